"""Times a worker's coder processes together, without the ledger."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from codalta.codes import Method, Report
from codalta.evaluation.speed import Pace, count_words
from codalta_worker.runtime.coder_process import CoderProcess, start_coders
from codalta_worker.settings import Settings


def measure_processes(settings: Settings, reports: Sequence[Report], method: Method) -> tuple[int, Pace]:
    """How many processes the settings give, and their pace. Each codes every report, so that all are kept busy."""
    chosen = {"method": method, "backfill_method": method, "log_level": "warning"}
    processes = start_coders(settings.model_copy(update=chosen))
    size = settings.batch_size
    batches = [[[report] for report in reports[start : start + size]] for start in range(0, len(reports), size)]

    def code_all(process: CoderProcess) -> None:
        for batch in batches:
            process.code_stays(method, batch)

    try:
        with ThreadPoolExecutor(len(processes)) as threads:
            started = time.perf_counter()
            list(threads.map(code_all, processes))
            seconds = time.perf_counter() - started
    finally:
        for process in processes:
            process.stop()
    count = len(processes)
    return count, Pace(documents=count * len(reports), words=count * count_words(reports), seconds=seconds)
