"""Runs the MLLP and HTTP listeners until SIGTERM or Ctrl-C."""

import asyncio
import logging
import signal
from collections.abc import Callable
from functools import partial

from codalta_integrations.hl7v2 import mllp
from codalta_integrations.intake import IntakeOutcome
from codalta_worker import options
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.ledger.schema import migrate
from codalta_worker.monitoring import metrics
from codalta_worker.runtime.text_coder import ChildTextCoder
from codalta_worker.settings import Settings
from codalta_worker.stages import intake, periodic
from codalta_worker.web import server as http
from codalta_worker.web.review_page import warming
from codalta_worker.web.service import Service, Workers, api_token

logger = logging.getLogger(__name__)


def run(settings: Settings, make_workers: Callable[[Ledger], Workers]) -> None:
    with Ledger(settings.ledger_url) as ledger:
        workers = make_workers(ledger)
        migrate(ledger)
        periodic.schedule(settings, ledger)
        text_coder = ChildTextCoder(settings) if settings.code_requests else None
        token = api_token(settings)
        service = Service(settings=settings, ledger=ledger, workers=workers, text_coder=text_coder, token=token)
        workers.start()
        try:
            asyncio.run(_listen(service))
        finally:
            if text_coder:
                text_coder.stop()
            workers.stop()


async def _listen(service: Service) -> None:
    settings = service.settings
    server = http.create_server(service)
    # uvicorn raises the signal again once it has closed, which by default would end the workers in mid-job.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    with http.bind(settings) as http_socket:
        handler = partial(_take_hl7, service)
        async with mllp.listen(handler, options.mllp(settings), options.intake(settings), _count_limit) as mllp_port:
            http_port = http_socket.getsockname()[1]
            logger.info("listening", extra={"host": settings.host, "mllp_port": mllp_port, "http_port": http_port})
            if not settings.api_token:
                print(f"API token (set CODALTA_API_TOKEN to choose one): {service.token}", flush=True)
            warming.start(server)
            await server.serve([http_socket])


def _take_hl7(service: Service, outcome: IntakeOutcome) -> None:
    try:
        result = intake.receive(
            service.ledger, intake.Channel.MLLP, outcome, options.identifier_systems(service.settings)
        )
    except LedgerUnavailableError as error:
        logger.warning("%s", error)
        raise
    if result is not intake.Disposition.IGNORED:
        service.workers.nudge()


def _count_limit(limit: str) -> None:
    metrics.CONNECTIONS_CLOSED.labels(limit).inc()
