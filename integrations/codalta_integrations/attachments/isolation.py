"""Runs the parsers in a child process, which can be stopped. A thread that is stuck in a parser cannot."""

import atexit
import json
import subprocess
import sys
import threading
from multiprocessing.connection import Pipe

from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.forms import Form
from codalta_integrations.obstacles import Obstacle

# Starting a child takes far longer than parsing a report, so one serves many. This bounds what a parser can leak.
_FILES_PER_CHILD = 200


class _Child:
    def __init__(self) -> None:
        self._connection, far_end = Pipe()
        self._files = 0
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "codalta_integrations.attachments.child"],
                stdin=far_end.fileno(),
                # Parsers quote what they stumble on.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Ctrl-C would otherwise end it, and the file in hand would pass for corrupt.
                start_new_session=True,
            )

    @property
    def usable(self) -> bool:
        return self._files < _FILES_PER_CHILD and self._process.poll() is None

    def parse(self, form: Form, data: bytes, seconds: float) -> str:
        self._files += 1
        try:
            self._connection.send_bytes(json.dumps({"form": form, "seconds": seconds}).encode())
            self._connection.send_bytes(data)
            if not self._connection.poll(seconds):
                raise UnreadableError(Obstacle.TIMEOUT, f"reading the {form} took too long")
            answer = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            reason = f"the {form} reader ended with status {self._process.wait()}"
            raise UnreadableError(Obstacle.CORRUPT, reason) from None
        if "cause" in answer:
            raise UnreadableError(Obstacle(answer["cause"]), answer["reason"])
        return str(answer["text"])

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


_turn = threading.Lock()
_child: _Child | None = None


def parse_apart(form: Form, data: bytes, seconds: float) -> str:
    global _child
    with _turn:
        if _child is None or not _child.usable:
            _stop_child()
            _child = _Child()
        try:
            return _child.parse(form, data, seconds)
        except BaseException:
            # It may still be at work, and its late answer must never be taken for the next file's.
            _child.stop()
            raise


@atexit.register
def _stop_child() -> None:
    if _child:
        _child.stop()
