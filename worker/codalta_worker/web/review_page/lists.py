"""The routes of the worklist."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, Field

from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.states import MAX_ID
from codalta_worker.ledger import audit, stays
from codalta_worker.review import worklist
from codalta_worker.review.worklist import PAGE_SIZE, Filters, Tray
from codalta_worker.web.review_page.rendering import ROOT, PageRoute, numbers_of, redirect, render
from codalta_worker.web.review_page.sign_in import ThePerson
from codalta_worker.web.service import Service, TheService

router = APIRouter(prefix=ROOT, route_class=PageRoute)

_Id = Annotated[int, Field(ge=1, le=MAX_ID)]


class _Onward(Filters, frozen=True):
    # The document that the coder is leaving.
    after: _Id | None = None


@router.get("")
def show_worklist(
    request: Request, service: TheService, person: ThePerson, filters: Annotated[Filters, Query()]
) -> Response:
    with service.ledger.read() as connection:
        ids = worklist.page(connection, filters)
    return _list(request, service, person, ids, filters, searching=False)


# A number travels in the body, since proxies log addresses. The answer has an address, so that Back can return to it.
@router.post("/find")
def find(service: TheService, _: ThePerson, number: Annotated[str, Form(max_length=200)] = "") -> Response:
    with service.ledger.read() as connection:
        ids = worklist.find(connection, number)
    return redirect(f"{ROOT}/{ids[0]}" if len(ids) == 1 else f"{ROOT}/found?{urlencode({'id': ids}, doseq=True)}")


@router.get("/found")
def show_found(
    request: Request,
    service: TheService,
    person: ThePerson,
    ids: Annotated[list[_Id], Query(alias="id", max_length=PAGE_SIZE, default_factory=list)],
) -> Response:
    return _list(request, service, person, ids, Filters(), searching=True)


@router.get("/next")
def next_document(service: TheService, person: ThePerson, filters: Annotated[_Onward, Query()]) -> Response:
    """Redirect to the list's next document that no colleague has open or, if there is none, to the list."""
    with service.ledger.read() as connection:
        found = worklist.following(connection, filters, filters.after, worklist.at_work(connection, person))
    return redirect(f"{ROOT}/{found}" if found else address(ROOT, filters, page=None, after=None))


def address(path: str, filters: BaseModel, **changes: Any) -> str:
    """The address with those filters. An empty change takes one off."""
    values = filters.model_dump(mode="json", exclude_defaults=True) | changes
    query = urlencode({name: value for name, value in values.items() if value})
    return f"{path}?{query}" if query else path


def _list(
    request: Request, service: Service, person: Person, ids: list[int], filters: Filters, *, searching: bool
) -> Response:
    unreported = filters.tray is Tray.NO_REPORT
    with service.ledger.read() as connection:
        rows = [] if unreported else worklist.rows(connection, ids)
        values: dict[str, object] = {
            "unreported": stays.load_all(connection, ids) if unreported else [],
            "sizes": worklist.sizes(connection, filters),
            "at_work": worklist.at_work(connection, person),
            "services": worklist.services(connection),
            "coders": worklist.coders(connection),
        }
    if ids:
        with service.ledger.write() as connection:
            audit.record(connection, person, AuditAction.LIST, None, " ".join(str(row.id) for row, _ in rows))
    month_end = datetime.now().astimezone().date().replace(day=1) - timedelta(days=1)
    values |= {
        "numbers": numbers_of(service),
        "address": partial(address, ROOT, filters, page=None),
        "last_month": {"since": month_end.replace(day=1), "until": month_end},
        "page_size": worklist.PAGE_SIZE,
    }
    return render(request, "worklist.html", 200, rows=rows, filters=filters, searching=searching, **values)
