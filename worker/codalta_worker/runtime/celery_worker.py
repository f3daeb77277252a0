"""`codalta worker`. Celery's main process only consumes. Its one child runs the threads, sweeps and reports."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from celery import shared_task, signals
from celery.worker import state
from prometheus_client import start_http_server

from codalta.errors import InputError
from codalta_worker import private_files
from codalta_worker.domain.states import Queue
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.schema import migrate
from codalta_worker.monitoring import logs
from codalta_worker.runtime import broker
from codalta_worker.runtime.local_workers import LocalWorkers
from codalta_worker.runtime.sweeper import Sweeper
from codalta_worker.settings import Settings
from codalta_worker.stages import periodic

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 5
_FULL_SECONDS = 1
# No thread holds one while it waits for a coder or the FHIR server, so many share a few.
_CONNECTIONS = 6
# The child is spawned, not forked, so it learns its queues from its environment.
_QUEUES_VARIABLE = "_CODALTA_WORKER_QUEUES"
_CHILD_FAILED = signal.SIGUSR2


def run(settings: Settings, queues: Sequence[Queue]) -> int:
    """Work until SIGTERM, and return the exit status."""
    app = broker.celery_app(settings)
    app.conf.imports = [__name__]
    with Ledger(settings.ledger_url) as ledger:
        migrate(ledger)
        periodic.schedule(settings, ledger)
    if settings.heartbeat_file:
        settings.heartbeat_file.unlink(missing_ok=True)
    os.environ[_QUEUES_VARIABLE] = " ".join(queues)
    signal.signal(_CHILD_FAILED, lambda *_: setattr(state, "should_stop", 1))
    worker = app.Worker(
        hostname=f"codalta-{os.getpid()}@{socket.gethostname()}",
        queues=[broker.queue_name(queue) for queue in queues],
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


class _WorkerProcess:
    def __init__(self, settings: Settings, queues: Sequence[Queue]) -> None:
        # Nothing here is closed: Celery ends its children abruptly, and the ledger is made to survive that.
        ledger = Ledger(settings.ledger_url, _CONNECTIONS)
        self._sweeper = Sweeper(broker.celery_app(settings), ledger)
        self._workers = LocalWorkers(settings, ledger, queues, self._sweeper.nudge)
        self._is_stopping = False
        if settings.metrics_port is not None:
            try:
                start_http_server(settings.metrics_port, settings.host)
            except OSError as error:
                raise InputError(f"cannot serve metrics on port {settings.metrics_port}: {error.strerror}") from None
        self._workers.start()
        self._sweeper.start()
        if settings.heartbeat_file:
            _touch(settings.heartbeat_file)
        threading.Thread(target=self._watch, args=[settings.heartbeat_file], daemon=True).start()
        logger.info("worker ready", extra={"queues": queues})

    def work(self, queue: Queue) -> None:
        """Wake a thread, which works until nothing is due. A full worker pauses, so that others get the wake-ups."""
        deadline = time.monotonic() + _FULL_SECONDS
        self._workers.nudge(queue)
        while self._workers.is_full(queue) and time.monotonic() < deadline:
            time.sleep(_FULL_SECONDS / 20)

    def stop(self) -> None:
        self._is_stopping = True
        self._workers.stop(self._workers.longest_turn(Queue.CODING))

    def _watch(self, heartbeat: Path | None) -> None:
        """Touch the heartbeat file, even while the broker or the database is down, which a restart would not mend."""
        while (self._sweeper.alive() and self._workers.alive()) or self._is_stopping:
            if heartbeat:
                _touch(heartbeat)
            time.sleep(_HEARTBEAT_SECONDS)
        logger.error("a thread is stuck, so the worker starts again")
        os._exit(1)


def _touch(file: Path) -> None:
    try:
        private_files.make_folder(file.parent)
        file.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"cannot write the heartbeat file {file}: {error.strerror}") from None


_child: _WorkerProcess | None = None


def _start_child(**_: object) -> None:
    global _child
    try:
        settings = Settings.load()
        logs.configure(settings.log_level)
        _child = _WorkerProcess(settings, [Queue(name) for name in os.environ[_QUEUES_VARIABLE].split()])
    except Exception as error:
        # Celery would log this and keep a child that can do nothing.
        cause = str(error) if isinstance(error, InputError) else logs.describe(error)
        logger.error("the worker cannot start", extra={"error": cause})
        os.kill(os.getppid(), _CHILD_FAILED)


def _stop_child(**_: object) -> None:
    if _child:
        _child.stop()


def _wake(queue: str) -> None:
    if _child:
        _child.work(Queue(queue))


shared_task(name=broker.TASK)(_wake)
signals.worker_process_init.connect(_start_child)
signals.worker_process_shutdown.connect(_stop_child)
# Any receiver keeps Celery from setting up its own logging.
signals.setup_logging.connect(lambda **_: None, weak=False)
