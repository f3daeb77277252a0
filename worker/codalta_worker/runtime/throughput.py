"""Times a worker's coder processes together, without the ledger."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean

from codalta.codes import Method, Report
from codalta.evaluation.speed import Pace, Speed, count_words, measure
from codalta_worker.runtime.coder_process import PATIENCE_SECONDS, running_coders
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import LoadedCoders


def measure_processes(settings: Settings, reports: Sequence[Report], method: Method) -> tuple[int, Speed]:
    """How many processes the settings give, and their speed. Each codes every report, so that all are kept busy."""
    task = partial(_measure, method, reports, settings.batch_size)
    with running_coders(settings, method) as processes, ThreadPoolExecutor(len(processes)) as threads:
        started = time.perf_counter()
        speeds = list(threads.map(lambda process: process.run(task, PATIENCE_SECONDS), processes))
        seconds = time.perf_counter() - started
    count = len(speeds)
    return count, Speed(
        pace=Pace(documents=count * len(reports), words=count * count_words(reports), seconds=seconds),
        network_seconds=mean(speed.network_seconds for speed in speeds),
        peak_bytes=sum(speed.peak_bytes for speed in speeds),
    )


def _measure(method: Method, reports: Sequence[Report], batch_size: int, coders: LoadedCoders) -> Speed:
    return measure(coders[method], reports, batch_size)
