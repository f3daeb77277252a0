"""Runs the parsers in a child process, which can be stopped. A thread that is stuck in a parser cannot."""

import atexit
import contextlib
import json
import math
import os
import resource
import signal
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import Unreadable, UnreadableError, too_long
from codalta_integrations.attachments.formats import format_of
from codalta_integrations.attachments.notes import Reading
from codalta_integrations.attachments.parsers import parse
from codalta_integrations.submission import Attachment

# Starting a child takes far longer than parsing a report, so it is reused. Replacing it bounds memory leaks.
_FILES_PER_CHILD = 200
_LIMITS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CORE: 0}
_GRACE_SECONDS = 5


class _ParserProcess:
    def __init__(self) -> None:
        self._connection, far_end = Pipe()
        self._files = 0
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=far_end.fileno(),
                # A parser's warnings may quote the report.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Ctrl-C would otherwise end the child, and the file being parsed would be reported as corrupt.
                start_new_session=True,
            )

    @property
    def usable(self) -> bool:
        return self._files < _FILES_PER_CHILD and self._process.poll() is None

    def parse(self, attachment: Attachment, seconds: float) -> Reading:
        file_format = format_of(attachment)
        self._files += 1
        try:
            self._connection.send_bytes(json.dumps({"media_type": attachment.media_type, "seconds": seconds}).encode())
            self._connection.send_bytes(attachment.data)
            if not self._connection.poll(seconds):
                raise UnreadableError(Unreadable.TIMEOUT, f"reading the {file_format} took too long")
            answer = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            reason = f"the {file_format} reader ended with status {self._process.wait()}"
            raise UnreadableError(Unreadable.CORRUPT, reason) from None
        if "cause" in answer:
            raise UnreadableError(Unreadable(answer["cause"]), answer["reason"])
        return Reading(**answer)

    def stop(self) -> None:
        if self._process.returncode is None:
            # The whole group, since the child may be waiting for Tesseract.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()


# One child for each thread that parses at once, or a scan would keep the others past their time-outs.
_idle: list[_ParserProcess] = []


def parse_in_child(attachment: Attachment, seconds: float) -> Reading:
    child = _take_child()
    try:
        reading = child.parse(attachment, seconds)
    except BaseException:
        # The child may still be parsing, and its late answer must not be taken for the next file's.
        child.stop()
        raise
    _idle.append(child)
    return reading


def _take_child() -> _ParserProcess:
    with contextlib.suppress(IndexError):
        while not (child := _idle.pop()).usable:
            child.stop()
        return child
    return _ParserProcess()


@atexit.register
def _stop_children() -> None:
    for child in _idle:
        child.stop()


def _serve(connection: Connection) -> None:
    """The child's side: a request and a file come in, and an answer goes out."""
    while True:
        request = json.loads(connection.recv_bytes())
        data = connection.recv_bytes()
        # Ends a stuck child whose parent was killed.
        signal.alarm(max(math.ceil(request["seconds"]), 0) + _GRACE_SECONDS)
        answer = _answer(Attachment(media_type=request["media_type"], data=data))
        signal.alarm(0)
        connection.send_bytes(json.dumps(answer).encode())


def _answer(attachment: Attachment) -> dict[str, str | bool]:
    file_format = format_of(attachment)
    try:
        reading = parse(attachment)
        if len(reading.text) > MAX_TEXT_LENGTH:
            raise too_long()
        return {"text": reading.text, "recognised": reading.recognised}
    except UnreadableError as error:
        return {"cause": error.cause, "reason": str(error)}
    except (MemoryError, RecursionError):
        return {"cause": Unreadable.TOO_LARGE, "reason": f"reading the {file_format} takes too much memory"}
    except ImportError:
        # A broken installation is not the document's fault.
        raise
    except Exception:
        return {"cause": Unreadable.CORRUPT, "reason": f"the {file_format} is damaged"}


if __name__ == "__main__":
    for limit, value in _LIMITS.items():
        # Not every system lets these be set.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    with contextlib.suppress(EOFError):
        _serve(Connection(sys.stdin.fileno()))
