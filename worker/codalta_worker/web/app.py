"""The HTTP application: probes and metrics, which are open, and the routes that need a credential."""

import logging
from collections.abc import Mapping

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from starlette.exceptions import HTTPException

from codalta_integrations.fhir.inbound.notifications import operation_outcome
from codalta_worker.ledger.database import LedgerUnavailableError
from codalta_worker.ledger.probe import require_writable
from codalta_worker.monitoring.metrics import LedgerCollector
from codalta_worker.web import api, coding, fhir, openapi
from codalta_worker.web.review_page import routes as review
from codalta_worker.web.review_page.rendering import ROOT, problem_page, redirect
from codalta_worker.web.service import Service, TheService

logger = logging.getLogger(__name__)

_ISSUE_TYPES = {401: "login", 404: "not-found", 405: "not-supported", 408: "timeout", 413: "too-long", 503: "transient"}

_open = APIRouter()


def create_app(service: Service) -> FastAPI:
    # The generated documentation pages would be open, and load scripts from outside.
    app = FastAPI(title="Codalta", openapi_url=None)
    app.state.service = service
    for router in (_open, fhir.router):
        app.include_router(router)
    openapi.install(app, api.router, coding.router)
    review.install(app, service)
    for kind in (HTTPException, LedgerUnavailableError, Exception):
        app.add_exception_handler(kind, _explain)
    return app


@_open.get("/", include_in_schema=False)
def home() -> Response:
    return redirect(ROOT)


# Asynchronous, so that it answers while every thread waits for the database.
@_open.get("/healthz")
async def health(service: TheService) -> dict[str, str]:
    if not service.workers.alive():
        raise HTTPException(503, "a worker thread has stopped")
    return {"status": "ok"}


@_open.get("/readyz")
def readiness(service: TheService) -> dict[str, str]:
    """Ready when the ledger can be written, since taking a message needs nothing else."""
    require_writable(service.ledger)
    return {"status": "ok"}


@_open.get("/metrics")
def metrics(service: TheService) -> Response:
    page = generate_latest(REGISTRY) + generate_latest(LedgerCollector(service.ledger))
    return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _problem(request, error.status_code, error.detail, error.headers)
    if isinstance(error, LedgerUnavailableError):
        logger.warning("%s", error)
        return _problem(request, 503, "the ledger is unavailable; try again", {"Retry-After": "5"})
    return _problem(request, 500, "internal error; see the log", None)


def _is_a_person(request: Request) -> bool:
    is_for_programs = request.url.path.startswith(("/api", fhir.router.prefix))
    return "text/html" in request.headers.get("accept", "") and not is_for_programs


def _problem(request: Request, status: int, text: str, headers: Mapping[str, str] | None) -> Response:
    if request.url.path.startswith(ROOT) or (status == 404 and _is_a_person(request)):
        return problem_page(request, status)
    if request.url.path.startswith(fhir.router.prefix):
        outcome = operation_outcome("error", _ISSUE_TYPES.get(status, "processing"), text)
        return fhir.FhirResponse(outcome, status, headers)
    return JSONResponse({"detail": text}, status, headers)
