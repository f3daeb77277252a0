"""The threads that do a process's work, in `codalta serve` and in a Celery worker.

Each coding thread has a coder process of its own, so that neither a GPU nor the other cores wait for one's Python.
Each delivery thread has one stay in flight, and one more thread does the delivery queue's other stages.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from codalta_worker import options
from codalta_worker.domain.states import Queue, Stage
from codalta_worker.ledger.database import Ledger
from codalta_worker.runtime.coder_process import start_coders
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import Coders
from codalta_worker.stages.context import JobContext
from codalta_worker.stages.runner import JobRunner

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CLOSING_SECONDS = 10
_LOCK_SECONDS = 5
# A turn is a coding batch and the reading before it, or a poll, which may page through a long outage's documents.
_TURN_LEASES = {Queue.CODING: 3, Queue.DELIVERY: 30}


class _Crew:
    """Threads that take the same stages. One is woken at a time, and wakes the next if it finds work."""

    def __init__(self, queue: Queue, stages: Sequence[Stage], on_progress: Callable[[], None], *, polls: bool) -> None:
        self.queue = queue
        self.threads: list[threading.Thread] = []
        # When each thread that is at work began its turn.
        self.turns: dict[int, float] = {}
        self._stages = stages
        self._on_progress = on_progress
        self._polls = polls
        self._changed = threading.Condition()
        self._is_called = polls
        self._is_stopping = False

    def add(self, context: JobContext, coders: Coders) -> None:
        arguments = len(self.threads), JobRunner(context, coders, self.wake)
        self.threads.append(threading.Thread(target=self._run, args=arguments, name=self._stages[-1], daemon=True))

    def wake(self) -> None:
        with self._changed:
            self._is_called = True
            self._changed.notify()

    def dismiss(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def _run(self, number: int, runner: JobRunner) -> None:
        while self._await_call(_POLL_SECONDS if self._polls and not number else None):
            while not self._is_stopping and self._turn(number, runner):
                self._on_progress()

    def _await_call(self, seconds: float | None) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._is_called or self._is_stopping, seconds)
            self._is_called = False
            return not self._is_stopping

    def _turn(self, number: int, runner: JobRunner) -> bool:
        self.turns[number] = time.monotonic()
        try:
            return runner.turn(self.queue, self._stages)
        except Exception:
            logger.exception("a turn failed")
            return False
        finally:
            del self.turns[number]


class LocalWorkers:
    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        queues: Sequence[Queue] = tuple(Queue),
        wake_others: Callable[[], None] | None = None,
    ) -> None:
        """Returns once every coder is warm. Without `wake_others` there is no broker, and the threads poll."""
        self._settings = settings
        self._client = options.fhir_client(settings) if settings.fhir_url else None
        self._coders = start_coders(settings) if Queue.CODING in queues else []
        self._crews: list[_Crew] = []

        def pass_on() -> None:
            self.nudge()
            if wake_others:
                wake_others()

        def hire(queue: Queue, stages: Sequence[Stage], each: Sequence[Coders]) -> None:
            self._crews.append(crew := _Crew(queue, stages, pass_on, polls=not wake_others))
            for coders in each:
                crew.add(JobContext(settings, ledger, self._client, _LOCK_SECONDS), coders)

        if Queue.CODING in queues:
            hire(Queue.CODING, Queue.CODING.stages, [process.coders for process in self._coders])
        if Queue.DELIVERY in queues:
            # The outbox keeps no thread waiting.
            hire(Queue.DELIVERY, [Stage.DELIVERY], [{}] * (settings.stays_in_flight if self._client else 1))
            hire(Queue.DELIVERY, [stage for stage in Queue.DELIVERY.stages if stage is not Stage.DELIVERY], [{}])

    def start(self) -> None:
        for thread in self._threads(*Queue):
            thread.start()

    def stop(self, coding_seconds: float = _CLOSING_SECONDS) -> None:
        """Stop the threads, giving coding that long to finish its turns, and delivery up to one lease."""
        for crew in self._crews:
            crew.dismiss()
        _join(self._threads(Queue.CODING), coding_seconds)
        for process in self._coders:
            process.stop()
        _join(self._threads(*Queue), self._settings.lease_seconds)
        if self._client:
            self._client.close()

    def nudge(self, *queues: Queue) -> None:
        for crew in self._crews:
            if not queues or crew.queue in queues:
                crew.wake()

    def is_full(self, queue: Queue) -> bool:
        return all(len(crew.turns) == len(crew.threads) for crew in self._crews if crew.queue is queue)

    def alive(self) -> bool:
        """False if a thread has died, or is stuck in its turn."""
        oldest = {queue: time.monotonic() - self.longest_turn(queue) for queue in Queue}
        stuck = any(began < oldest[crew.queue] for crew in self._crews for began in crew.turns.copy().values())
        return not stuck and all(thread.is_alive() for thread in self._threads(*Queue))

    def longest_turn(self, queue: Queue) -> float:
        return _TURN_LEASES[queue] * self._settings.lease_seconds

    def _threads(self, *queues: Queue) -> list[threading.Thread]:
        return [thread for crew in self._crews if crew.queue in queues for thread in crew.threads]


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
