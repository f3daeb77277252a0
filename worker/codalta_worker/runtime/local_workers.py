"""The workers of `codalta serve`: one thread for each queue, polling the ledger."""

import logging
import threading

from codalta_worker.domain.states import Queue
from codalta_worker.ledger.database import Ledger
from codalta_worker.runtime.coder_process import CoderProcess
from codalta_worker.settings import Settings
from codalta_worker.stages.context import JobContext
from codalta_worker.stages.runner import JobRunner

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CLOSING_SECONDS = 10


class LocalWorkers:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings = settings
        self._coder = CoderProcess(settings, observed=True)
        self._contexts = {queue: JobContext(settings, ledger) for queue in Queue}
        self._nudged = {queue: threading.Event() for queue in Queue}
        self._threads = {
            queue: threading.Thread(target=self._run, args=[queue], name=queue, daemon=True) for queue in Queue
        }
        self._stopping = False

    def start(self) -> None:
        for thread in self._threads.values():
            thread.start()

    def stop(self) -> None:
        """Stop the threads, giving coding a few seconds to finish its turn, and delivery up to one lease."""
        self._stopping = True
        self.nudge()
        self._threads[Queue.CODING].join(_CLOSING_SECONDS)
        self._coder.stop()
        for thread in self._threads.values():
            thread.join(self._settings.lease_seconds)

    def nudge(self) -> None:
        for event in self._nudged.values():
            event.set()

    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads.values())

    def _run(self, queue: Queue) -> None:
        with self._contexts[queue] as context:
            runner = JobRunner(context, self._coder.coders)
            while not self._stopping:
                self._nudged[queue].clear()
                try:
                    if runner.turn(queue):
                        self.nudge()
                except Exception:
                    logger.exception("a turn failed")
                self._nudged[queue].wait(_POLL_SECONDS)
