"""The routes of the stay's page and the code search."""

from typing import Annotated

from fastapi import APIRouter, FastAPI, Form, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

from codalta.codes import Kind
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.exports.cmbd import MAX_CODES
from codalta_worker.ledger import audit, deliveries, overview, reviews, stays
from codalta_worker.ledger.tables import documents
from codalta_worker.review import amendments, changes, checking, worklist
from codalta_worker.review.changes import Change, ConflictError
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import ChangeRefusedError
from codalta_worker.review.highlighting import stretches
from codalta_worker.web.review_page import figures, held, lists, sign_in
from codalta_worker.web.review_page.rendering import ROOT, STATIC, PageRoute, numbers_of, render
from codalta_worker.web.review_page.sign_in import ThePerson
from codalta_worker.web.service import DocumentId, Service, TheService

_router = APIRouter(prefix=ROOT, route_class=PageRoute)

# How far back to look for who made the last change.
_LATEST_ENTRIES = 100
_LOOKS = (AuditAction.VIEW, AuditAction.FETCH)

_Words = Annotated[str, Form(max_length=200)]


def install(app: FastAPI, service: Service) -> None:
    app.state.codebook = Codebook(service.settings.site)
    sign_in.install(app, service)
    app.mount(f"{ROOT}/static", StaticFiles(directory=STATIC))
    # Ours come last, since `/{document}` matches any name.
    for router in (sign_in.router, lists.router, figures.router, held.router, _router):
        app.include_router(router)


@_router.post("/catalogue")
def search_catalogue(request: Request, _: ThePerson, kind: Annotated[Kind, Form()], query: _Words = "") -> Response:
    choice = request.app.state.codebook.choose(query, kind)
    return render(request, "options.html", choice=choice, query=query)


@_router.post("/catalogue/notes")
def show_notes(request: Request, _: ThePerson, kind: Annotated[Kind, Form()], code: _Words = "") -> Response:
    return render(request, "code_notes.html", notes=request.app.state.codebook.notes(code, kind))


@_router.get("/{document}")
def show_document(request: Request, service: TheService, person: ThePerson, document: DocumentId) -> Response:
    return _document(request, service, person, document)


@_router.post("/{document}/trail")
def show_trail(request: Request, service: TheService, person: ThePerson, document: DocumentId) -> Response:
    with service.ledger.write() as connection:
        if not overview.summary(connection, document):
            raise HTTPException(404, "Ese documento no existe.")
        audit.record(connection, person, AuditAction.VIEW, document)
    with service.ledger.read() as connection:
        stay = stays.of_document(connection, document)
        trail = audit.trail(connection, [note.document for note in stay.notes] if stay else [document])
    return render(request, "trail.html", trail=trail)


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
        colleague = worklist.at_work(connection, person).get(document)
        predecessors = reviews.disputed_predecessors(connection, document)
        concerned = [note.document for note in notes] or [document]
        trail = audit.trail(connection, concerned, _LATEST_ENTRIES) if status == 409 else ()
        earlier = reviews.earlier_texts(connection, review)
        # What a lifted signature has left where only a signature sends anything.
        unsigned = review.stay if review.is_open and not review.signed_at else None
        sent = unsigned and deliveries.standing(connection, unsigned)
        written = unsigned and service.settings.hold_until_signed and reviews.has_written_codes(connection, unsigned)
    # An accepted change has its own audit entry.
    if request.method == "GET" or refusal:
        with service.ledger.write() as connection:
            audit.record(connection, person, AuditAction.VIEW, document)
    if status == 409 and (last := next((entry for entry in trail if entry.action not in _LOOKS), None)):
        refusal = f"{refusal} Último cambio registrado: {last.person}."
    sheet = review.sheet
    lines = list(sheet.lines.values()) if sheet else []
    reported = {kind: sheet.reported(kind) if sheet else [] for kind in Kind}
    texts = {each: report.text for each, report in review.reports.items() if report}
    return render(
        request,
        "document.html",
        status,
        review=review,
        summary=summary,
        lines=lines,
        reported=reported,
        positions={line.key: at for each in reported.values() for at, line in reversed(list(enumerate(each, 1)))},
        checks=sheet and checking.run(sheet, request.app.state.codebook),
        stretches={each: stretches(each, text, lines) for each, text in texts.items()},
        differences={each: amendments.differences(text, texts[each]) for each, text in earlier.items()},
        fellows=[each for each in fellows if each.id != document],
        numbers=numbers_of(service),
        colleague=colleague,
        predecessors=predecessors,
        sent=sent,
        written=written,
        refusal=refusal,
        max_codes=MAX_CODES,
    )
