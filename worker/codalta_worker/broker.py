"""Celery's configuration, and the wake-ups that go through it. A message names a queue and carries nothing else."""

import logging
import os
import ssl
import threading
from typing import Any
from urllib.parse import urlsplit

from celery import Celery

from codalta.errors import InputError
from codalta_worker import metrics
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.settings import Settings
from codalta_worker.states import Queue

logger = logging.getLogger(__name__)

TASK = "codalta.wake"

_SWEEP_SECONDS = 1
_PUBLISH_TIMEOUT_SECONDS = 1
_CONSUME_TIMEOUT_SECONDS = 10
# Wake-ups are all alike, so more than this many would only pile up while workers are busy or gone.
_ENOUGH_WAKEUPS = 4
# A turn is a coding batch and the reading before it, or a poll, which may page through a long outage's documents.
_TIME_LIMIT_LEASES = {Queue.CODING: 3, Queue.DELIVERY: 30}


def queue_name(queue: Queue) -> str:
    return f"codalta.{queue}"


def celery_app(settings: Settings) -> Celery:
    if not settings.broker_url:
        raise InputError(
            "set CODALTA_BROKER_URL, as in redis://localhost:6379/0, or use `codalta serve`, which needs none"
        )
    url = settings.broker_url.get_secret_value()
    # Another program's variables would outrank our settings.
    for name in [name for name in os.environ if name.startswith(("CELERY_BROKER_", "CELERY_RESULT_"))]:
        del os.environ[name]
    app = Celery("codalta", broker=url, set_as_current=False)
    app.conf.update(
        broker_transport_options=_transport_options(url, _CONSUME_TIMEOUT_SECONDS),
        broker_use_ssl=_tls(url),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        task_default_queue=queue_name(Queue.CODING),
        task_ignore_result=True,
        accept_content=["json"],
        worker_pool_start_method="spawn",
        worker_concurrency=1,
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=600,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_redirect_stdouts=False,
    )
    return app


def connect(app: Celery) -> Any:
    """A connection that gives up quickly. Celery's own waits for over a minute on a frozen Redis."""
    options = _transport_options(app.conf.broker_url, _PUBLISH_TIMEOUT_SECONDS) | {"max_retries": 0}
    return app.connection_for_write(connect_timeout=_PUBLISH_TIMEOUT_SECONDS, transport_options=options, heartbeat=0)


class Sweeper:
    """Wakes workers for whatever the ledger says is due. A lost wake-up costs a second, never a document."""

    def __init__(self, app: Celery, settings: Settings, ledger: Ledger) -> None:
        self._app = app
        self._settings = settings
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
        self._connection = self._connection or connect(self._app)
        channel = self._connection.default_channel
        if self._app.amqp.queues[queue_name(queue)].queue_declare(channel=channel).message_count < _ENOUGH_WAKEUPS:
            self._app.send_task(
                TASK,
                args=[queue.value],
                queue=queue_name(queue),
                producer=self._app.amqp.Producer(channel),
                time_limit=_TIME_LIMIT_LEASES[queue] * self._settings.lease_seconds,
                ignore_result=True,
                retry=False,
            )

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.collect(socket_timeout=0)
        self._connection = None


def _tls(url: str) -> dict[str, Any] | None:
    """Left to itself, kombu checks no certificate."""
    address = urlsplit(url)
    verified: dict[str, dict[str, Any]] = {
        "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": address.hostname},
    }
    return verified.get(address.scheme)


def _transport_options(url: str, seconds: float) -> dict[str, Any]:
    """Without time-outs, a connection that died silently stalls its process for minutes."""
    if url.startswith("amqp"):
        return {"read_timeout": seconds, "write_timeout": seconds}
    return {
        "socket_timeout": seconds,
        "socket_connect_timeout": seconds,
        "socket_keepalive": True,
        "health_check_interval": 10,
        # With it, one acknowledgement that Redis misses keeps the worker's only prefetch slot for ever.
        "ack_emulation": False,
    }
