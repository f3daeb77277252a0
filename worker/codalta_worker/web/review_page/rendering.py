"""Rendering, and what every route under /review has in common: limits, headers and errors in Spanish."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from codalta.codes import Kind
from codalta.terminology.titles.stored import in_spanish
from codalta_integrations.submission import fingerprint
from codalta_worker import options
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import ORDINARY_WAITS
from codalta_worker.domain.stays import BY_HAND
from codalta_worker.ledger.database import LedgerUnavailableError
from codalta_worker.review import holds, spanish
from codalta_worker.web.service import Service

logger = logging.getLogger(__name__)

ROOT = "/review"
STATIC = Path(__file__).with_name("static")
_MAX_FORM_BYTES = 16_000
_FORM_SECONDS = 30
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class NotSignedInError(Exception):
    pass


def _local_time(moment: datetime) -> str:
    return moment.astimezone().strftime("%d/%m/%Y %H:%M")


def _day(moment: date | None) -> str:
    """In its sender's zone, which is the hospital's."""
    return moment.strftime("%d/%m/%Y") if moment else "—"


def _age(moment: datetime) -> str:
    minutes = max(0, int((datetime.now(UTC) - moment).total_seconds()) // 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // 1440} d"


def _figure(value: float, places: int = 0) -> str:
    """With Spanish separators: 12.345,6."""
    return f"{value:,.{places}f}".translate(str.maketrans(",.", ".,"))


def _principal_title(stored: str | None, code: str) -> str:
    return in_spanish(code, Kind.DIAGNOSIS, stored) or ""


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"local_time": _local_time, "day": _day, "age": _age, "title_of": _principal_title}
_templates.filters["figure"] = _figure
# Goes in the static files' URLs, so that no browser runs a cached old script on a new page.
_RELEASE = fingerprint(*(file.read_text("utf-8") for file in sorted(STATIC.iterdir())))[:8]
_templates.globals |= {"spanish": spanish, "root": ROOT, "release": _RELEASE, "ordinary_waits": ORDINARY_WAITS}
_templates.globals |= {"by_hand": BY_HAND, "holds": holds}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    shared = {"person": getattr(request.state, "person", None), "csrf": request.session.get("csrf", "")}
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


def problem_page(request: Request, status: int) -> HTMLResponse:
    """For an error that no route has explained."""
    unknown = "Ha fallado algo en el servidor. Vuelva a cargar la página y, si se repite, avise a Sistemas."
    page = render(request, "problem.html", status, message="Esa página no existe." if status < 500 else unknown)
    page.headers.update(_HEADERS)
    return page


def numbers_of(service: Service) -> Callable[[PatientVisit], tuple[str, str]]:
    """For a template: gives a stay's record and visit numbers."""
    systems = options.identifier_systems(service.settings)
    return lambda named: systems.numbers(named.patient, named.encounter)


def redirect(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                await _read_form(request)
                response = await handle(request)
            except (NotSignedInError, HTTPException, RequestValidationError, LedgerUnavailableError) as error:
                response = _explain(request, error)
            response.headers.update(_HEADERS)
            return response

        return guarded


async def _read_form(request: Request) -> None:
    """Read the body under limits of size and time, since a form is parsed before its sender is authenticated."""
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > _MAX_FORM_BYTES:
        raise HTTPException(413, "La petición es demasiado grande, o no declara su tamaño.")
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            await request.body()
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "La petición no ha llegado entera.") from None


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case NotSignedInError() if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return redirect(f"{ROOT}/sign-in?{urlencode({'next': request.url.path})}")
        case NotSignedInError():
            status, message = 401, "No ha iniciado sesión, o la sesión ha caducado."
        case HTTPException():
            status, message = error.status_code, error.detail
        case LedgerUnavailableError():
            logger.warning("%s", error)
            status, message = 503, "La base de datos no responde. Vuelva a intentarlo en unos segundos."
        case _:
            status, message = 400, "La dirección o el formulario tienen un valor no válido."
    return render(request, "problem.html", status, message=message)
