"""Coders in child processes. A thread could not be stopped, and would share one core's Python with the others."""

import logging
import math
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from codalta.codes import Coding, Method, Report
from codalta.errors import InputError
from codalta_integrations.attachments.errors import Unreadable
from codalta_worker.domain.states import JobReason
from codalta_worker.monitoring import logs, metrics
from codalta_worker.runtime import capacity
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import Coders, LoadedCoders, load_coders
from codalta_worker.stages.context import HoldError
from codalta_worker.stages.failures import CoderDiedError, CoderError

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

COMMAND = [sys.executable, "-P", "-m", __name__]
_GRACE_SECONDS = 5
# For a command's task, which has no lease to keep.
PATIENCE_SECONDS = 86_400


class CoderProcess:
    """Starts the child and waits for its coders. One that dies or runs out of time is replaced at the next batch."""

    def __init__(self, settings: Settings, threads: int = 1) -> None:
        self._settings = settings
        self._threads = threads
        # As the child last reported them.
        self.pack, self.device, self.memory = "", "", 0.0
        self._start()

    @property
    def coders(self) -> Coders:
        return {method: _Remote(self, method) for method in (self._settings.method, self._settings.backfill_method)}

    def code_stays(self, method: Method, stays: Sequence[Sequence[Report]]) -> Sequence[Coding]:
        seconds = self._settings.lease_seconds
        try:
            return self.run(partial(_code_stays, method, stays), seconds)
        except TimeoutError:
            detail = f"coding took more than CODALTA_LEASE_SECONDS ({seconds:g} s)"
            raise HoldError(JobReason(Unreadable.TIMEOUT), detail) from None

    def run(self, task: Callable[[LoadedCoders], Answer], seconds: float) -> Answer:
        """The task's result in the child, which must not be a string. Raises TimeoutError or CoderError."""
        if self._process.poll() is not None:
            self._connection.close()
            self._start()
        try:
            self._connection.send((task, seconds))
            if in_time := self._connection.poll(seconds):
                answer, self.memory = self._connection.recv()
        except (EOFError, OSError):
            raise CoderDiedError(f"the coder's process ended with status {self._process.wait()}") from None
        if not in_time:
            self.stop()
            raise TimeoutError
        if isinstance(answer, str):
            raise CoderError(answer)
        result: Answer = answer
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._connection, far_end = Pipe()
        environment = {**os.environ, "OMP_NUM_THREADS": str(self._threads)}
        with far_end:
            # In a session of its own, or Ctrl-C would end it in the middle of a batch.
            self._process = subprocess.Popen(COMMAND, stdin=far_end.fileno(), env=environment, start_new_session=True)
        try:
            self._connection.send(self._settings)
            answer, self.memory = self._connection.recv()
        except (EOFError, OSError):
            answer = f"the coder's process ended with status {self._process.wait()} as it started"
        if isinstance(answer, str):
            self.stop()
            raise InputError(answer)
        self.pack, self.device = answer


def start_coders(settings: Settings) -> list[CoderProcess]:
    """A worker's coder processes, each of them warm. Their pack and their memory become this process's metrics."""
    layout = capacity.layout(settings, capacity.this_machine())
    with ThreadPoolExecutor(layout.processes) as starters:
        starts = [starters.submit(CoderProcess, settings, layout.threads) for _ in range(layout.processes)]
    processes = [start.result() for start in starts if not start.exception()]
    if error := next(filter(None, (start.exception() for start in starts)), None):
        if not processes:
            raise error
        # A small card may have room for only some.
        logger.warning("some coder processes did not start", extra={"error": str(error)})
    logger.info("coders ready", extra={"processes": len(processes), "threads": layout.threads})
    metrics.observe_coder(processes[0].pack, processes[0].device, lambda: sum(each.memory for each in processes))
    return processes


@contextmanager
def running_coders(settings: Settings, method: Method) -> Iterator[list[CoderProcess]]:
    """As many processes as a worker would start, for a command that codes by one method."""
    chosen = {"method": method, "backfill_method": method, "log_level": "warning"}
    processes = start_coders(settings.model_copy(update=chosen))
    try:
        yield processes
    finally:
        for process in processes:
            process.stop()


@dataclass(frozen=True, slots=True)
class _Remote:
    process: CoderProcess
    method: Method

    def code_stays(self, stays: Sequence[Sequence[Report]]) -> Sequence[Coding]:
        return self.process.code_stays(self.method, stays)


def _code_stays(method: Method, stays: Sequence[Sequence[Report]], coders: Coders) -> Sequence[Coding]:
    return coders[method].code_stays(stays)


def _serve(connection: Connection) -> None:
    """The child's side. Each answer is a result or an error's description, with the memory that the coder holds."""
    settings: Settings = connection.recv()
    logs.configure(settings.log_level)
    try:
        coders = load_coders(settings)
    except InputError as error:
        connection.send((str(error), 0))
        return
    live = coders[settings.method]
    answer: Any = live.pack_id, live.device
    while True:
        connection.send((answer, metrics.own_memory(live.device)))
        task, seconds = connection.recv()
        # Ends a stuck child whose parent was killed.
        signal.alarm(math.ceil(seconds) + _GRACE_SECONDS)
        try:
            answer = task(coders)
        except Exception as error:
            answer = logs.describe(error)
        signal.alarm(0)


def main() -> None:
    with suppress(EOFError, ConnectionError):
        _serve(Connection(sys.stdin.fileno()))


if __name__ == "__main__":
    main()
