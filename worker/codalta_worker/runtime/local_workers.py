"""The workers of `codalta serve`: one thread for each queue, polling the ledger."""

import logging
import threading
import time

from codalta_worker.domain.states import Queue
from codalta_worker.ledger.database import Ledger
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import load_coders
from codalta_worker.stages.context import JobContext
from codalta_worker.stages.runner import JobRunner

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_STUCK_LEASES = 3


class LocalWorkers:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings = settings
        self._coders = load_coders(settings)
        self._contexts = {queue: JobContext(settings, ledger) for queue in Queue}
        self._nudged = {queue: threading.Event() for queue in Queue}
        self._threads = [threading.Thread(target=self._run, args=[queue], name=queue, daemon=True) for queue in Queue]
        self._coding_turn_began = time.monotonic()
        self._stopping = False

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Stop the threads, giving each up to one lease to finish its turn."""
        self._stopping = True
        self.nudge()
        for thread in self._threads:
            thread.join(self._settings.lease_seconds)

    def nudge(self) -> None:
        for event in self._nudged.values():
            event.set()

    def alive(self) -> bool:
        """False if a thread has died or is stuck in the coder, which only a restart can mend."""
        stuck = time.monotonic() - self._coding_turn_began > _STUCK_LEASES * self._settings.lease_seconds
        return not stuck and all(thread.is_alive() for thread in self._threads)

    def _run(self, queue: Queue) -> None:
        with self._contexts[queue] as context:
            runner = JobRunner(context, self._coders)
            while not self._stopping:
                self._nudged[queue].clear()
                if queue is Queue.CODING:
                    self._coding_turn_began = time.monotonic()
                try:
                    if runner.turn(queue):
                        self.nudge()
                except Exception:
                    logger.exception("a turn failed")
                self._nudged[queue].wait(_POLL_SECONDS)
