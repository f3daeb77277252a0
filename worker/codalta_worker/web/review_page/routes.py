"""The routes of the worklist, the stay's page and the code search."""

from collections.abc import Callable
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Form, HTTPException, Query, Request, Response
from fastapi.staticfiles import StaticFiles

from codalta.codes import Kind
from codalta_worker import options
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.stays import Stay
from codalta_worker.exports.cmbd import MAX_CODES
from codalta_worker.ledger import audit, overview, reviews, stays
from codalta_worker.ledger.tables import documents
from codalta_worker.review import changes, worklist
from codalta_worker.review.changes import Change, ConflictError
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import ChangeRefusedError
from codalta_worker.review.highlighting import stretches
from codalta_worker.review.worklist import Filters, Tray
from codalta_worker.web.review_page import sign_in
from codalta_worker.web.review_page.rendering import ROOT, STATIC, PageRoute, redirect, render
from codalta_worker.web.review_page.sign_in import ThePerson
from codalta_worker.web.service import DocumentId, Service, TheService

_router = APIRouter(prefix=ROOT, route_class=PageRoute)

_TRAIL_SHOWN = 100
_LOOKS = (AuditAction.VIEW, AuditAction.FETCH)

_Words = Annotated[str, Form(max_length=200)]


def install(app: FastAPI, service: Service) -> None:
    app.state.codebook = Codebook(service.settings.site)
    sign_in.install(app, service)
    app.mount(f"{ROOT}/static", StaticFiles(directory=STATIC))
    app.include_router(sign_in.router)
    app.include_router(_router)


@_router.get("")
def show_worklist(
    request: Request, service: TheService, person: ThePerson, filters: Annotated[Filters, Query()]
) -> Response:
    with service.ledger.read() as connection:
        ids = worklist.page(connection, filters)
        unreported = worklist.without_report(connection, filters) if filters.tray is Tray.NO_REPORT else []
    return _list(request, service, person, ids, unreported, filters=filters, number=None)


# Numbers and a report's words travel in the body, since proxies log addresses.
@_router.post("/find")
def find(request: Request, service: TheService, person: ThePerson, number: _Words = "") -> Response:
    with service.ledger.read() as connection:
        ids = worklist.find(connection, number)
    if len(ids) == 1:
        return redirect(f"{ROOT}/{ids[0]}")
    return _list(request, service, person, ids, [], filters=Filters(), number=number)


@_router.post("/catalogue")
def search_catalogue(request: Request, _: ThePerson, kind: Annotated[Kind, Form()], query: _Words = "") -> Response:
    choice = request.app.state.codebook.choose(query, kind)
    return render(request, "options.html", choice=choice, query=query)


@_router.get("/next")
def next_document(
    service: TheService, person: ThePerson, filters: Annotated[Filters, Query()], request: Request
) -> Response:
    """Redirect to the worklist's next document that no colleague has open."""
    with service.ledger.read() as connection:
        taken = _at_work(connection, person)
        ids = worklist.page(connection, filters)
    listed = list(map(str, ids))
    if (left := request.query_params.get("after")) in listed:
        at = listed.index(left)
        ids = ids[at + 1 :] + ids[:at]
    return redirect(next((f"{ROOT}/{each}" for each in ids if each not in taken), ROOT))


@_router.get("/{document}")
def show_document(request: Request, service: TheService, person: ThePerson, document: DocumentId) -> Response:
    return _document(request, service, person, document)


@_router.post("/{document}")
def change_document(
    request: Request, service: TheService, person: ThePerson, document: DocumentId, change: Annotated[Change, Form()]
) -> Response:
    try:
        changes.apply(
            service.ledger,
            request.app.state.codebook,
            person,
            document,
            change,
            sends_hl7=bool(service.settings.hl7_target),
        )
    except ChangeRefusedError as error:
        status = 409 if isinstance(error, ConflictError) else 422
        return _document(request, service, person, document, status, refusal=str(error))
    service.workers.nudge()
    return _document(request, service, person, document)


def _list(
    request: Request, service: Service, person: Person, ids: list[int], unreported: list[Stay], **values: object
) -> Response:
    shown = ids[: worklist.PAGE_SIZE]
    values |= {"unreported": unreported[: worklist.PAGE_SIZE], "more": len(ids or unreported) > worklist.PAGE_SIZE}
    with service.ledger.read() as connection:
        values |= {
            "rows": worklist.rows(connection, shown),
            "sizes": worklist.sizes(connection),
            "at_work": _at_work(connection, person),
            "numbers": _numbers(service),
        }
    if shown or unreported:
        with service.ledger.write() as connection:
            audit.record(connection, person, AuditAction.LIST, None, " ".join(map(str, shown)))
    return render(request, "worklist.html", 200, most_counted=worklist.MOST_COUNTED, **values)


def _at_work(connection: sa.Connection, person: Person) -> dict[int, str]:
    """Who else has each document open, by itself or as one of a stay's notes."""
    at_work = audit.others_at_work(connection, person)
    for document, name in list(at_work.items()):
        if (stay := stays.of_document(connection, document)) and document in stay.basis:
            at_work |= dict.fromkeys(stay.basis, name)
    return at_work


def _numbers(service: Service) -> Callable[[PatientVisit], tuple[str, str]]:
    systems = options.identifier_systems(service.settings)
    return lambda named: systems.numbers(named.patient, named.encounter)


def _document(
    request: Request, service: Service, person: Person, document: int, status: int = 200, refusal: str | None = None
) -> Response:
    with service.ledger.read() as connection:
        review, summary = reviews.load(connection, document), overview.summary(connection, document)
        if not (review and summary):
            raise HTTPException(404, "Ese documento no existe.")
        notes = review.stay.notes if review.stay else ()
        fellows = overview.summaries(
            connection, documents.c.id.in_([note.document for note in notes]), limit=len(notes)
        )
        colleague = _at_work(connection, person).get(document)
        predecessors = reviews.disputed_predecessors(connection, document)
        trail = audit.trail(connection, [note.document for note in notes] or [document], _TRAIL_SHOWN)
    # An accepted change has its own audit entry.
    if request.method == "GET" or refusal:
        with service.ledger.write() as connection:
            audit.record(connection, person, AuditAction.VIEW, document)
    if status == 409 and (last := next((entry for entry in trail if entry.action not in _LOOKS), None)):
        refusal = f"{refusal} Último cambio registrado: {last.person}."
    lines = list(review.sheet.lines.values()) if review.sheet else []
    return render(
        request,
        "document.html",
        status,
        review=review,
        summary=summary,
        lines=lines,
        stretches={each: stretches(each, report.text, lines) for each, report in review.reports.items() if report},
        fellows=[each for each in fellows if each.id != document],
        numbers=_numbers(service),
        trail=trail,
        colleague=colleague,
        predecessors=predecessors,
        refusal=refusal,
        max_codes=MAX_CODES,
    )
