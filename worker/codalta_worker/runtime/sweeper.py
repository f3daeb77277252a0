"""Wakes workers for whatever the ledger says is due. A lost wake-up costs a second, never a document."""

import logging
import threading
from typing import Any

from celery import Celery

from codalta_worker.domain.states import Queue
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.monitoring import metrics
from codalta_worker.runtime import broker

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 1
# Wake-ups are identical, so more than this many would only pile up while workers are busy or down.
_ENOUGH_WAKEUPS = 4


class Sweeper:
    def __init__(self, app: Celery, ledger: Ledger) -> None:
        self._app = app
        self._ledger = ledger
        self._connection: Any = None
        self._failing = False
        self._stopping = False
        self._nudged = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sweeper", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.nudge()
        self._thread.join()

    def nudge(self) -> None:
        """Sweep now. Returns at once, so a slow broker delays no acknowledgement."""
        self._nudged.set()

    def alive(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        while not self._stopping:
            self._nudged.clear()
            try:
                with self._ledger.read() as connection:
                    due = jobs.due_stages(connection)
            except LedgerUnavailableError:
                due = set()
            self._wake([queue for queue in Queue if due.intersection(queue.stages)])
            self._nudged.wait(_SWEEP_SECONDS)
        self._disconnect()

    def _wake(self, queues: list[Queue]) -> None:
        try:
            for queue in queues:
                self._publish(queue)
                self._failing = False
        except Exception as error:
            metrics.WAKEUP_ERRORS.inc()
            if not self._failing:
                logger.warning("the broker cannot be reached", extra={"error": type(error).__name__})
            self._failing = True
            self._disconnect()

    def _publish(self, queue: Queue) -> None:
        self._connection = self._connection or broker.connect(self._app)
        channel = self._connection.default_channel
        name = broker.queue_name(queue)
        if self._app.amqp.queues[name].queue_declare(channel=channel).message_count < _ENOUGH_WAKEUPS:
            self._app.send_task(
                broker.TASK,
                args=[queue.value],
                queue=name,
                producer=self._app.amqp.Producer(channel),
                ignore_result=True,
                retry=False,
            )

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.collect(socket_timeout=0)
        self._connection = None
