"""The worklist's queries. A page of ids is picked from narrow indexes, and only then are its rows read."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator, Field

from codalta.codes import Kind
from codalta.terminology.notation import spell
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import DOCUMENT_STAGES
from codalta_worker.domain.stays import Stay
from codalta_worker.ledger import overview, stays, tables
from codalta_worker.ledger.database import day_bounds
from codalta_worker.ledger.numbers import number_key
from codalta_worker.ledger.stays import StayFilters
from codalta_worker.ledger.tables import documents, jobs, notes, numbers, reviews

_NEVER_OPENED = (DocumentStatus.ANNOUNCED, DocumentStatus.DRAFT, DocumentStatus.MERGED, DocumentStatus.ADDENDUM)
PAGE_SIZE = 50
# Counting stops here, so that it costs the same on any ledger.
MOST_COUNTED = 10_000

_Day = Annotated[
    Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None, BeforeValidator(lambda day: day or None)
]


class Tray(StrEnum):
    PENDING = "pending"
    SIGNED = "signed"
    HELD = "held"
    FLAGGED = "flagged"
    NO_REPORT = "no_report"


class Order(StrEnum):
    DOUBT = "doubt"
    OLDEST = "oldest"
    NEWEST = "newest"


class Filters(BaseModel, frozen=True):
    tray: Tray = Tray.PENDING
    order: Order | None = None
    # The start of the principal diagnosis's code.
    principal: Annotated[str, Field(pattern=r"^[A-Za-z0-9. ]{0,12}$")] = ""
    since: _Day = None
    until: _Day = None
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1

    @property
    def is_of_reviews(self) -> bool:
        return self.tray in (Tray.PENDING, Tray.SIGNED)

    @property
    def ordering(self) -> Order:
        return self.order or (Order.DOUBT if self.tray is Tray.PENDING else Order.NEWEST)


def page(connection: sa.Connection, filters: Filters) -> list[int]:
    """The documents on a page, and one more if another page follows. A stay is there as its leading note."""
    if filters.tray is Tray.NO_REPORT:
        return []
    query = _members(filters.tray)
    document = query.selected_columns[0]
    if filters.is_of_reviews:
        query = query.where(*_conditions(filters))
    if filters.ordering is Order.DOUBT and filters.is_of_reviews:
        query = query.order_by(reviews.c.doubt.desc())
    query = query.order_by(document.asc() if filters.ordering is Order.OLDEST else document.desc())
    return list(connection.scalars(query.offset((filters.page - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1)))


def without_report(connection: sa.Connection, filters: Filters) -> list[Stay]:
    """A page of the discharges that have no report, and one more if another page follows."""
    chosen = StayFilters(awaits_report=True, since=filters.since, until=filters.until)
    return stays.listed(connection, chosen, PAGE_SIZE + 1, (filters.page - 1) * PAGE_SIZE)


def find(connection: sa.Connection, number: str) -> list[int]:
    """The latest documents that have, or had, that number for themselves, their patient or their episode.

    Of the notes that are coded together, only the leading one is given.
    """
    shown = documents.c.status.not_in(_NEVER_OPENED) | notes.c.text_key.is_not(None)
    found = sa.select(numbers.c.document_id, notes.c.stay_id).select_from(numbers.join(documents).outerjoin(notes))
    found = found.where(numbers.c.key == number_key(number), shown)
    matches = connection.execute(found.order_by(numbers.c.document_id.desc()).limit(PAGE_SIZE)).all()
    own = stays.load_all(connection, {row.stay_id for row in matches if row.stay_id})
    leads = {document: stay.counted[0].document for stay in own for document in stay.basis}
    return list(dict.fromkeys(leads.get(row.document_id, row.document_id) for row in matches))


def sizes(connection: sa.Connection) -> dict[Tray, int]:
    trays = Tray.PENDING, Tray.HELD, Tray.FLAGGED, Tray.NO_REPORT
    count = sa.select(sa.func.count())
    return {
        tray: connection.execute(count.select_from(_members(tray).limit(MOST_COUNTED).subquery())).scalar_one()
        for tray in trays
    }


def rows(connection: sa.Connection, ids: Sequence[int]) -> list[tuple[sa.Row[Any], Stay | None]]:
    """Each document with its stay, and that stay's review."""
    shown = [column for column in reviews.c if column.key not in ("stay_id", "basis", "seen", "decisions")]
    own = documents.c["id", "header", "status", "received_at", "flagged"]
    query = sa.select(*own, *shown, reviews.c.seen.is_not(None).label("reopened"), notes.c.stay_id, jobs.c.reason)
    joined = overview.WITH_JOB.outerjoin(notes, notes.c.document_id == documents.c.id)
    joined = joined.outerjoin(reviews, reviews.c.stay_id == notes.c.stay_id)
    found = {row.id: row for row in connection.execute(query.select_from(joined).where(documents.c.id.in_(ids)))}
    by_id = {
        stay.id: stay for stay in stays.load_all(connection, {row.stay_id for row in found.values() if row.stay_id})
    }
    return [(found[document], by_id.get(found[document].stay_id)) for document in ids]


def _members(tray: Tray) -> sa.Select[int]:
    if tray is Tray.NO_REPORT:
        return sa.select(tables.stays.c.id).where(tables.stays.c.awaits_report == sa.true())
    if tray is Tray.FLAGGED:
        return sa.select(documents.c.id).where(documents.c.flagged == sa.true())
    if tray is Tray.HELD:
        stalled = jobs.c.stage.in_(DOCUMENT_STAGES) & overview.IS_STALLED
        return sa.select(jobs.c.document_id).where(stalled).distinct()
    return sa.select(reviews.c.document_id).where(reviews.c.progress == ReviewStatus(tray))


def _conditions(filters: Filters) -> list[Any]:
    conditions = day_bounds(reviews.c.arrived_at, filters.since, filters.until)
    if prefix := spell(filters.principal, Kind.DIAGNOSIS):
        conditions.append(sa.func.substr(reviews.c.principal, 1, len(prefix)) == prefix)
    return conditions
