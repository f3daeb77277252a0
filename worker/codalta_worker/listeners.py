"""Runs the MLLP and HTTP listeners until SIGTERM or Ctrl-C."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable
from functools import partial

import uvicorn

from codalta.errors import InputError
from codalta_integrations.hl7v2 import mllp
from codalta_integrations.submission import Outcome
from codalta_worker import intake, metrics, options
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.ledger.schema import migrate
from codalta_worker.settings import Settings
from codalta_worker.stages import chores
from codalta_worker.web.access import api_token
from codalta_worker.web.app import create_app
from codalta_worker.web.service import Service, Workers

logger = logging.getLogger(__name__)

_CLOSING_SECONDS = 10
# Probes, scrapes and browsers hold connections too.
_SPARE_HTTP_CONNECTIONS = 64


def run(settings: Settings, make_workers: Callable[[Ledger], Workers]) -> None:
    with Ledger(settings.ledger_url) as ledger:
        workers = make_workers(ledger)
        migrate(ledger)
        chores.schedule(settings, ledger)
        service = Service(settings=settings, ledger=ledger, workers=workers, token=api_token(settings))
        workers.start()
        try:
            asyncio.run(_listen(service))
        finally:
            workers.stop()


async def _listen(service: Service) -> None:
    settings = service.settings
    server = _http_server(service)
    # uvicorn raises the signal again once it has closed, which by default would end the workers mid-turn.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    with _http_socket(settings) as http_socket:
        handler = partial(_take_hl7, service)
        async with mllp.listen(handler, options.mllp(settings), options.intake(settings), _count_limit) as mllp_port:
            http_port = http_socket.getsockname()[1]
            logger.info("listening", extra={"host": settings.host, "mllp_port": mllp_port, "http_port": http_port})
            if not settings.api_token:
                print(f"API token (set CODALTA_API_TOKEN to choose one): {service.token}", flush=True)
            await server.serve([http_socket])


async def _take_hl7(service: Service, _: bytes, outcome: Outcome) -> None:
    try:
        result = await asyncio.to_thread(intake.receive, service.ledger, intake.Channel.MLLP, outcome)
    except LedgerUnavailableError as error:
        logger.warning("%s", error)
        raise
    if result is not intake.Result.IGNORED:
        service.workers.nudge()


def _count_limit(limit: str) -> None:
    metrics.CONNECTIONS_CLOSED.labels(limit).inc()


def _http_server(service: Service) -> uvicorn.Server:
    settings = service.settings
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        # A path or a query may name a document.
        access_log=False,
        server_header=False,
        ws="none",
        limit_concurrency=settings.max_connections + _SPARE_HTTP_CONNECTIONS,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
        ssl_certfile=settings.http_tls_certificate,
        ssl_keyfile=settings.http_tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"the HTTP certificate or key is unusable: {error.strerror}") from None
    return uvicorn.Server(config)


def _http_socket(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen for HTTP on {settings.host}:{settings.http_port}: {error.strerror}") from None
