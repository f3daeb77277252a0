"""Celery's configuration. A message names a queue and carries nothing else."""

import os
import ssl
from typing import Any
from urllib.parse import urlsplit

from celery import Celery

from codalta.errors import InputError
from codalta_worker.domain.states import Queue
from codalta_worker.settings import Settings

TASK = "codalta.wake"

_PUBLISH_TIMEOUT_SECONDS = 1
_CONSUME_TIMEOUT_SECONDS = 10


def queue_name(queue: Queue) -> str:
    return f"codalta.{queue}"


def celery_app(settings: Settings) -> Celery:
    if not settings.broker_url:
        raise InputError(
            "set CODALTA_BROKER_URL, as in redis://localhost:6379/0, or use `codalta serve`, which needs none"
        )
    url = settings.broker_url.get_secret_value()
    # Celery prefers these variables to our settings, and they may be meant for another program.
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


def _tls(url: str) -> dict[str, Any] | None:
    """Options that verify the broker's certificate, which kombu does not do by default."""
    address = urlsplit(url)
    verified: dict[str, dict[str, Any]] = {
        "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": address.hostname},
    }
    return verified.get(address.scheme)


def _transport_options(url: str, seconds: float) -> dict[str, Any]:
    """Time-outs, without which a connection that died silently would stall its process for minutes."""
    if url.startswith("amqp"):
        return {"read_timeout": seconds, "write_timeout": seconds}
    return {
        "socket_timeout": seconds,
        "socket_connect_timeout": seconds,
        "socket_keepalive": True,
        "health_check_interval": 10,
        # With emulation, one acknowledgement that Redis misses would block the worker's only prefetch slot for ever.
        "ack_emulation": False,
    }
