"""The worklist's queries. A page of ids is picked from narrow indexes, and only then are its rows read."""

from collections.abc import Collection, Sequence
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator, Field

from codalta.codes import Kind
from codalta.terminology.notation import spell
from codalta_worker.domain.audit import Person
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import DOCUMENT_STAGES
from codalta_worker.domain.stays import Stay
from codalta_worker.ledger import audit, overview, stays, tables
from codalta_worker.ledger.numbers import number_key
from codalta_worker.ledger.tables import documents, jobs, notes, numbers, reviews

_NEVER_OPENED = (DocumentStatus.ANNOUNCED, DocumentStatus.DRAFT, DocumentStatus.MERGED, DocumentStatus.ADDENDUM)
PAGE_SIZE = 50
# As a filter, the stays that have no service, or that no coder has touched.
NONE = "-"
_MOST_CHOICES = 500

Day = Annotated[
    Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None, BeforeValidator(lambda day: day or None)
]
Name = Annotated[str, Field(pattern=r"^[^\x00]{0,200}$")]


class Tray(StrEnum):
    PENDING = "pending"
    SIGNED = "signed"
    HELD = "held"
    FLAGGED = "flagged"
    NO_REPORT = "no_report"
    DISMISSED = "dismissed"


class Order(StrEnum):
    DOUBT = "doubt"
    OLDEST = "oldest"
    NEWEST = "newest"


class Filters(BaseModel, frozen=True):
    tray: Tray = Tray.PENDING
    order: Order | None = None
    # Of `Stay.day`, both included.
    since: Day = None
    until: Day = None
    service: Name = ""
    # Who last changed or signed the stay.
    coder: Name = ""
    # The start of the principal diagnosis's code.
    principal: Annotated[str, Field(pattern=r"^[A-Za-z0-9. ]{0,12}$")] = ""
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1

    @property
    def is_of_reviews(self) -> bool:
        return self.tray in (Tray.PENDING, Tray.SIGNED)

    @property
    def narrows(self) -> bool:
        return any((self.since, self.until, self.service, self.coder, self.principal))

    @property
    def ordering(self) -> Order:
        if self.tray is Tray.PENDING:
            return self.order or Order.DOUBT
        return Order.OLDEST if self.order is Order.OLDEST else Order.NEWEST


def page(connection: sa.Connection, filters: Filters) -> list[int]:
    """The documents on a page, or the stays where they have no report. A coded stay is there as its leading note."""
    return list(connection.scalars(_ordered(filters).offset((filters.page - 1) * PAGE_SIZE).limit(PAGE_SIZE)))


def following(connection: sa.Connection, filters: Filters, after: int | None, taken: Collection[int]) -> int | None:
    """The first free document after that one's place in the list, even if it has left. The end leads to the start."""
    if filters.tray is Tray.NO_REPORT:
        return None
    place = _place(connection, filters, after) if after else None
    listed, keys = _ordered(filters), sa.tuple_(*_keys(filters))
    free = listed.where(listed.selected_columns[0].not_in([*taken, *(place[-1:] if place else ())])).limit(1)
    if place:
        later = keys > place if filters.ordering is Order.OLDEST else keys < place
        if found := connection.scalar(free.where(later)):
            return found
    return connection.scalar(free)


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


def sizes(connection: sa.Connection, filters: Filters, trays: Collection[Tray] = tuple(Tray)) -> dict[Tray, int]:
    """How many each tray holds under those filters."""
    counts = (sa.select(sa.func.count()).select_from(_members(tray, filters).subquery()) for tray in trays)
    return dict(
        zip(trays, connection.execute(sa.select(*(each.scalar_subquery() for each in counts))).one(), strict=True)
    )


def services(connection: sa.Connection) -> list[str]:
    return _choices(connection, tables.stays.c.service)


def coders(connection: sa.Connection) -> list[str]:
    return _choices(connection, reviews.c.edited_by)


def at_work(connection: sa.Connection, person: Person) -> dict[int, str]:
    """Who else has each document open, by itself or as one of a stay's notes."""
    found = audit.others_at_work(connection, person)
    for document, name in list(found.items()):
        if (stay := stays.of_document(connection, document)) and document in stay.basis:
            found |= dict.fromkeys(stay.basis, name)
    return found


def rows(connection: sa.Connection, ids: Sequence[int]) -> list[tuple[sa.Row[Any], Stay | None]]:
    """Each document with its stay, and that stay's review."""
    shown = reviews.c["version", "progress", "questions", "diagnoses", "procedures", "principal", "principal_title"]
    people = reviews.c["edited_by", "signed_by", "signed_at"]
    own = (*documents.c["id", "header", "status", "received_at", "flagged"], *jobs.c["reason", "dismissal"])
    query = sa.select(*own, *shown, *people, reviews.c.seen.is_not(None).label("reopened"), notes.c.stay_id)
    joined = overview.WITH_JOB.outerjoin(notes, notes.c.document_id == documents.c.id)
    joined = joined.outerjoin(reviews, reviews.c.stay_id == notes.c.stay_id)
    found = {row.id: row for row in connection.execute(query.select_from(joined).where(documents.c.id.in_(ids)))}
    by_id = {
        stay.id: stay for stay in stays.load_all(connection, {row.stay_id for row in found.values() if row.stay_id})
    }
    return [(found[document], by_id.get(found[document].stay_id)) for document in ids if document in found]


def dated(table: sa.Table, since: date | None, until: date | None, service: str) -> list[sa.ColumnElement[bool]]:
    """Conditions on a table that has a `day` and a `service`."""
    conditions = [table.c.day >= since] if since else []
    conditions += [table.c.day <= until] if until else []
    return conditions + ([table.c.service == ("" if service == NONE else service)] if service else [])


def _choices(connection: sa.Connection, column: sa.Column[str]) -> list[str]:
    """The column's values. Each is one step in its index, where DISTINCT would read all of it."""
    first = sa.select(sa.func.min(column).label("value")).where(column > "").cte(recursive=True)
    step = sa.select(sa.func.min(column)).where(column > first.c.value).scalar_subquery()
    values = first.union_all(sa.select(step).select_from(first).where(first.c.value.is_not(None)))
    return list(filter(None, connection.scalars(sa.select(values.c.value).limit(_MOST_CHOICES))))


def _keys(filters: Filters) -> list[sa.ColumnElement[Any]]:
    """What orders a tray. The last is its members' id."""
    if filters.is_of_reviews:
        return [reviews.c.doubt if filters.ordering is Order.DOUBT else reviews.c.day, reviews.c.document_id]
    return [tables.stays.c.day, tables.stays.c.id] if filters.tray is Tray.NO_REPORT else [documents.c.id]


def _place(connection: sa.Connection, filters: Filters, document: int) -> tuple[Any, ...] | None:
    if not filters.is_of_reviews:
        return (document,)
    own = sa.select(*_keys(filters)).where(reviews.c.stay_id == stays.id_of(connection, document))
    row = connection.execute(own).one_or_none()
    return tuple(row) if row else None


def _ordered(filters: Filters) -> sa.Select[int]:
    keys = (key.asc() if filters.ordering is Order.OLDEST else key.desc() for key in _keys(filters))
    return _members(filters.tray, filters).order_by(*keys)


def _members(tray: Tray, filters: Filters) -> sa.Select[int]:
    days = filters.since, filters.until, filters.service
    if tray in (Tray.PENDING, Tray.SIGNED):
        own = reviews.c.progress == ReviewStatus(tray)
        return sa.select(reviews.c.document_id).where(own, *dated(reviews, *days), *_worked(filters))
    source: sa.FromClause = tables.stays
    if tray is Tray.NO_REPORT:
        query = sa.select(tables.stays.c.id).where(tables.stays.c.awaits_report == sa.true())
    else:
        query = sa.select(documents.c.id).where(_is_in(tray))
        source = documents.outerjoin(notes).outerjoin(tables.stays) if filters.narrows else documents
    if worked := _worked(filters):
        source = source.outerjoin(reviews, reviews.c.stay_id == tables.stays.c.id)
    return query.select_from(source).where(*dated(tables.stays, *days), *worked)


def _is_in(tray: Tray) -> sa.ColumnElement[bool]:
    if tray is Tray.FLAGGED:
        return documents.c.flagged == sa.true()
    chosen = overview.IS_STALLED if tray is Tray.HELD else jobs.c.dismissal.is_not(None)
    return documents.c.id.in_(sa.select(jobs.c.document_id).where(jobs.c.stage.in_(DOCUMENT_STAGES), chosen))


def _worked(filters: Filters) -> list[sa.ColumnElement[bool]]:
    conditions = []
    if filters.coder:
        # As an expression, so that SQLite keeps to the index that gives the order and covers the query.
        conditions.append(sa.func.coalesce(reviews.c.edited_by, NONE) == filters.coder)
    if prefix := spell(filters.principal, Kind.DIAGNOSIS):
        conditions.append(sa.func.substr(reviews.c.principal, 1, len(prefix)) == prefix)
    return conditions
