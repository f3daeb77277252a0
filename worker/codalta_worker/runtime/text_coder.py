"""Codes the texts of `POST /api/code`, one at a time, in a child of the listener.

So a text reaches neither the ledger nor the broker, and waits behind no backlog. The child is as large as a coding
worker and few listeners need it, so by default the first text starts it.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from codalta.codes import Method, Report
from codalta.errors import InputError
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.attachments.formats import CONTROL_CHARACTERS
from codalta_worker.exports.results import as_record, flagged
from codalta_worker.runtime.coder_process import CoderProcess
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import LoadedCoders
from codalta_worker.stages.failures import CoderError


class ChildTextCoder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"backfill_method": settings.method})
        self._places = threading.Semaphore(settings.code_requests)
        self._turns = ThreadPoolExecutor(1, "text-coder")
        self._process: CoderProcess | None = CoderProcess(self._settings) if settings.code_warm else None

    def submit(self, report: Report) -> "Future[dict[str, Any]] | None":
        if not self._places.acquire(blocking=False):
            return None
        result = self._turns.submit(self._code, report)
        result.add_done_callback(lambda _: self._places.release())
        return result

    def stop(self) -> None:
        self._turns.shutdown(wait=False, cancel_futures=True)
        if self._process:
            self._process.stop()

    def _code(self, report: Report) -> dict[str, Any]:
        settings = self._settings
        task = partial(_read_and_code, report, settings.method, settings.code_seconds / 2)
        try:
            self._process = self._process or CoderProcess(settings)
            answer = self._process.run(task, settings.code_seconds)
        except InputError as error:
            raise CoderError(str(error)) from None
        if isinstance(answer, tuple):
            raise UnreadableError(*answer)
        return answer


def _read_and_code(
    report: Report, method: Method, parse_seconds: float, coders: LoadedCoders
) -> dict[str, Any] | tuple[Any, str]:
    """Runs in the child. A text that cannot be read gives the cause and the reason."""
    given = CONTROL_CHARACTERS.sub(" ", report.text)
    try:
        text = extract_text((given,), parse_seconds)
    except UnreadableError as error:
        return error.cause, str(error)
    (coding,) = coders[method].code_batch([replace(report, text=text)])
    return as_record(flagged(coding), text, given)
