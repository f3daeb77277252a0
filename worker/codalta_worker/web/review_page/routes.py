"""The routes of the worklist, the document page and the code search."""

from typing import Annotated

from fastapi import APIRouter, FastAPI, Form, HTTPException, Query, Request, Response
from fastapi.staticfiles import StaticFiles

from codalta.codes import Kind
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.exports.cmbd import MAX_CODES
from codalta_worker.ledger import audit, overview, reviews
from codalta_worker.review import changes, worklist
from codalta_worker.review.changes import Change, ConflictError
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import ChangeRefusedError
from codalta_worker.review.highlighting import stretches
from codalta_worker.review.worklist import Filters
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
    return _list(request, service, person, ids, filters=filters, number=None)


# Numbers and a report's words travel in the body, since proxies log addresses.
@_router.post("/find")
def find(request: Request, service: TheService, person: ThePerson, number: _Words = "") -> Response:
    with service.ledger.read() as connection:
        ids = worklist.find(connection, number)
    if len(ids) == 1:
        return redirect(f"{ROOT}/{ids[0]}")
    return _list(request, service, person, ids, filters=Filters(), number=number)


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
        taken = audit.others_at_work(connection, person)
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
        changes.apply(service.ledger, request.app.state.codebook, person, document, change)
    except ChangeRefusedError as error:
        status = 409 if isinstance(error, ConflictError) else 422
        return _document(request, service, person, document, status, refusal=str(error))
    service.workers.nudge()
    return _document(request, service, person, document)


def _list(request: Request, service: Service, person: Person, ids: list[int], **values: object) -> Response:
    shown = ids[: worklist.PAGE_SIZE]
    with service.ledger.read() as connection:
        values |= {
            "rows": worklist.rows(connection, shown),
            "sizes": worklist.sizes(connection),
            "at_work": audit.others_at_work(connection, person),
        }
    if shown:
        with service.ledger.write() as connection:
            audit.record(connection, person, AuditAction.LIST, None, " ".join(map(str, shown)))
    return render(
        request, "worklist.html", 200, more=len(ids) > len(shown), most_counted=worklist.MOST_COUNTED, **values
    )


def _document(
    request: Request, service: Service, person: Person, document: int, status: int = 200, refusal: str | None = None
) -> Response:
    with service.ledger.read() as connection:
        review, summary = reviews.load(connection, document), overview.summary(connection, document)
        if not (review and summary):
            raise HTTPException(404, "Ese documento no existe.")
        colleague = audit.others_at_work(connection, person).get(document)
        predecessors = reviews.disputed_predecessors(connection, document)
        trail = audit.trail(connection, document, _TRAIL_SHOWN)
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
        stretches=stretches(review.report.text, lines) if review.report else (),
        trail=trail,
        colleague=colleague,
        predecessors=predecessors,
        refusal=refusal,
        max_codes=MAX_CODES,
    )
