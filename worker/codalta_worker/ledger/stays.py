"""Reads stays, and finds them by their names."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from codalta_integrations.submission import Identifier, Reference
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import Stage
from codalta_worker.domain.stays import Listing, Note, Stay, stay_keys
from codalta_worker.domain.worksheet import CodedNote
from codalta_worker.ledger import tables
from codalta_worker.ledger.tables import documents, jobs, notes, reviews, stays

_ids: sa.BindParameter[int] = sa.bindparam("ids", expanding=True)
_reading, _coding = jobs.alias("reading"), jobs.alias("coding")
_STAYS = (
    sa.select(
        *stays.c["id", "named", "admission", "day", "service", "awaits_report"],
        *reviews.c["basis", "pooled", "progress", "document_id", "signed_by", "signed_at"],
    )
    .select_from(stays.outerjoin(reviews))
    .where(stays.c.id.in_(_ids))
)
_NOTES = (
    sa.select(
        *notes.c["stay_id", "on_server", "dated_at", "text_key", "left_at_version"],
        *documents.c["header", "received_at", "changed_at", "flagged"],
        documents.c.id.label("document"),
        documents.c.status.label("status"),
        documents.c.successor_id.label("successor"),
        documents.c.coding.is_not(None).label("is_coded"),
        documents.c.report.is_not(None).label("has_text"),
        _reading.c.state.label("reading"),
        _coding.c.state.label("coding"),
        sa.func.coalesce(_reading.c.reason, _coding.c.reason).label("reason"),
        sa.func.coalesce(_reading.c.dismissal, _coding.c.dismissal).label("dismissal"),
    )
    .select_from(
        notes.join(documents)
        .outerjoin(_reading, (_reading.c.document_id == documents.c.id) & (_reading.c.stage == Stage.READING))
        .outerjoin(_coding, (_coding.c.document_id == documents.c.id) & (_coding.c.stage == Stage.CODING))
    )
    .where(notes.c.stay_id.in_(_ids))
)
_STAY_OF = sa.select(notes.c.stay_id).where(notes.c.document_id == sa.bindparam("document"))
_CONTENTS = (
    sa.select(*documents.c["id", "report", "coding"], notes.c.text_key)
    .join_from(documents, notes)
    .where(documents.c.id.in_(_ids))
)
_KEYED = sa.select(tables.stay_keys.c.stay_id).where(tables.stay_keys.c.key.in_(sa.bindparam("keys", expanding=True)))
_NAMED = sa.select(*stays.c["id", "named"]).where(stays.c.id.in_(_KEYED)).order_by(stays.c.id)


@dataclass(frozen=True, kw_only=True, slots=True)
class StayFilters:
    # Whole numbers, as their sender writes them.
    patient: str = ""
    visit: str = ""
    # Of `Stay.day`, both included.
    since: date | None = None
    until: date | None = None
    awaits_report: bool | None = None
    # A stay's id.
    before: int | None = None


def load(connection: sa.Connection, stay: int) -> Stay | None:
    return next(iter(load_all(connection, [stay])), None)


def load_all(connection: sa.Connection, ids: Iterable[int]) -> list[Stay]:
    """In the order given. One that has meanwhile been joined to another is left out."""
    wanted = {"ids": list(ids)}
    rows = {row.id: row for row in connection.execute(_STAYS, wanted)}
    own = defaultdict(list)
    for row in connection.execute(_NOTES, wanted):
        fields = row._asdict()
        own[fields.pop("stay_id")].append(Note(**fields))
    return [_stay(rows[stay], own[stay]) for stay in wanted["ids"] if stay in rows]


def id_of(connection: sa.Connection, document: int) -> int | None:
    stay: int | None = connection.scalar(_STAY_OF, {"document": document})
    return stay


def of_document(connection: sa.Connection, document: int) -> Stay | None:
    stay = id_of(connection, document)
    return load(connection, stay) if stay else None


def coded_notes(connection: sa.Connection, wanted: Collection[Note]) -> dict[int, CodedNote]:
    """Their texts and codes, in order. One whose text has changed since its stay was read is left out."""
    rows = {row.id: row for row in connection.execute(_CONTENTS, {"ids": [note.document for note in wanted]})}
    return {
        note.document: CodedNote(report=row.report, coding=row.coding)
        for note in wanted
        if (row := rows[note.document]).coding and row.text_key == note.text_key
    }


def sharing_a_key(connection: sa.Connection, named: PatientVisit) -> dict[int, PatientVisit]:
    """The names of the stays that these names may mean, oldest first. Either the patient or the visit may be empty."""
    return {row.id: row.named for row in connection.execute(_NAMED, {"keys": list(stay_keys(named))})}


def listed(connection: sa.Connection, filters: StayFilters, limit: int, offset: int = 0) -> list[Stay]:
    """The matches, newest first."""
    chosen = sa.select(stays.c.id).where(*conditions(filters)).order_by(stays.c.id.desc())
    return load_all(connection, connection.scalars(chosen.offset(offset).limit(limit)))


def conditions(filters: StayFilters) -> list[sa.ColumnElement[bool]]:
    # A stay that its only note has left is kept for what was sent of it, and is no stay to show.
    found: list[sa.ColumnElement[bool]] = [
        stays.c.admission.is_not(None) | sa.exists().where(notes.c.stay_id == stays.c.id)
    ]
    if filters.patient or filters.visit:
        patient, visit = (
            Reference(identifiers=(Identifier(value=each),) * bool(each)) for each in (filters.patient, filters.visit)
        )
        keys = list(stay_keys(PatientVisit(patient=patient, encounter=visit)))
        found.append(stays.c.id.in_(sa.select(tables.stay_keys.c.stay_id).where(tables.stay_keys.c.key.in_(keys))))
    if filters.awaits_report is not None:
        found.append(stays.c.awaits_report == filters.awaits_report)
    found += [stays.c.day >= filters.since] if filters.since else []
    found += [stays.c.day <= filters.until] if filters.until else []
    return found + ([stays.c.id < filters.before] if filters.before else [])


def _stay(row: sa.Row[Any], own: list[Note]) -> Stay:
    return Stay(
        id=row.id,
        named=row.named,
        admission=row.admission,
        notes=tuple(sorted(own, key=lambda note: (note.dated_at, note.document))),
        listed_as=Listing(row.day, row.service, row.awaits_report),
        reviewed=row.basis,
        pooled=bool(row.pooled),
        progress=row.progress,
        listed_under=row.document_id,
        signed_by=row.signed_by,
        signed_at=row.signed_at,
    )
