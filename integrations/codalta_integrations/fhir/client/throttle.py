"""Keeps all of a process's requests back while the server says that it is busy."""

import threading
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2

from codalta_integrations.fhir.errors import UnavailableError

_LONGEST_RETRY_AFTER = 3600
# After a 429 that names no time.
_UNNAMED_SECONDS = 0.5
# A longer pause is raised to the caller, whose lease would run out during the wait.
_LONGEST_WAIT_SECONDS = 3


class Throttle:
    def __init__(self) -> None:
        self._until = 0.0
        self._turn = threading.Lock()

    def notice(self, status: int, retry_after: float | None = None) -> None:
        if status == 429 or retry_after is not None:
            seconds = _UNNAMED_SECONDS if retry_after is None else retry_after
            with self._turn:
                self._until = max(self._until, time.monotonic() + seconds)

    def wait(self) -> None:
        """Return when a request may go, or raise UnavailableError with the time that is left."""
        latest = time.monotonic() + _LONGEST_WAIT_SECONDS
        while (left := self._until - time.monotonic()) > 0:
            if self._until > latest:
                raise UnavailableError("the FHIR server is busy, and has asked for a pause (Retry-After)", left)
            time.sleep(left)


def retry_after_in(response: httpx2.Response) -> float | None:
    """The seconds for which a busy server asks to be left alone."""
    is_busy = response.status_code == 429 or response.is_server_error
    value = response.headers.get("Retry-After", "").strip() if is_busy else ""
    try:
        seconds = int(value) if value.isdecimal() else _seconds_until(value)
    except (ValueError, TypeError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _seconds_until(http_date: str) -> float:
    return (parsedate_to_datetime(http_date) - datetime.now(UTC)).total_seconds()
