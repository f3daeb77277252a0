"""Purges old text. Hashes, identifiers and bare codes stay, because deduplication and retraction need them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.worksheet import without_quotes
from codalta_worker.ledger.database import Exclusive, Ledger, now
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents, jobs, messages, notes, reviews


def purge(ledger: Ledger, age: timedelta, limit: int) -> int:
    """Purge up to `limit` documents unchanged for `age`.

    One with work pending, even held, keeps its text, and a dismissed one keeps it for `age` more. So does a current one
    whose stay has codes that no one has signed, since nobody could review them without it. A stay's current notes are
    purged together.
    """
    # Unsigned documents may make the search long, and intake waits only while the few that it found are checked again.
    with ledger.read() as connection:
        found = connection.scalars(
            _purgeable(now(connection) - age).order_by(documents.c.changed_at).limit(limit)
        ).all()
    if not found:
        return 0
    with ledger.write(Exclusive.FILING) as connection:
        moment = now(connection)
        still = _purgeable(moment - age).add_columns(documents.c.coding).where(documents.c.id.in_(found))
        codings = {
            row.id: row.coding for row in connection.execute(still.with_for_update(key_share=True, of=documents))
        }
        if codings:
            _erase(connection, codings, moment)
    return len(codings)


def _purgeable(before: datetime) -> sa.Select[Any]:
    successor = documents.alias("successor")
    # A row merged into an addendum is purged after the addendum, which is purged after its report.
    awaits_report = (successor.c.status == DocumentStatus.ADDENDUM) & successor.c.purged_at.is_(None)
    in_use = (successor.c.changed_at >= before) | awaits_report | _is_needed(successor, before)
    is_pending = jobs.c.dismissal.is_(None) | (jobs.c.failed_at >= before)
    return sa.select(documents.c.id).where(
        documents.c.purged_at.is_(None),
        documents.c.changed_at < before,
        ~sa.exists().where(jobs.c.document_id == documents.c.id, is_pending),
        ~_is_needed(documents, before),
        # An addendum's text is needed for as long as its report's is.
        ~sa.exists().where(jobs.c.document_id == documents.c.successor_id, is_pending),
        ~sa.exists().where(successor.c.id == documents.c.successor_id, in_use),
    )


def _is_needed(table: sa.FromClause, before: datetime) -> sa.ColumnElement[bool]:
    """Whether it is a current note of a stay that has unsigned codes, or that has had a note lately."""
    own, fellow, other = notes.alias(), notes.alias(), documents.alias()
    is_own = own.c.document_id == table.c.id
    has_codes = reviews.c.diagnoses + reviews.c.procedures > 0
    unsigned = sa.exists().where(
        is_own, reviews.c.stay_id == own.c.stay_id, reviews.c.progress == ReviewStatus.PENDING, has_codes
    )
    recent = sa.exists().where(
        is_own, fellow.c.stay_id == own.c.stay_id, other.c.id == fellow.c.document_id, other.c.changed_at >= before
    )
    return (table.c.status == DocumentStatus.CURRENT) & (unsigned | recent)


def _erase(connection: sa.Connection, codings: Mapping[int, Coding | None], moment: datetime) -> None:
    """Erase the text and the quotes in few statements, since intake waits meanwhile."""
    purged = UPDATE_DOCUMENT.values(report=None, purged_at=moment)
    bare = [{"document": document, "coding": coding and without_quotes(coding)} for document, coding in codings.items()]
    connection.execute(purged, bare)
    connection.execute(messages.update().where(messages.c.document_id.in_(codings)).values(body=None))
    connection.execute(notes.update().where(notes.c.document_id.in_(codings)).values(earlier_text=None))
    unsigned = reviews.update().where(
        reviews.c.stay_id.in_(sa.select(notes.c.stay_id).where(notes.c.document_id.in_(codings))),
        reviews.c.document_id.in_(codings),
        reviews.c.progress == ReviewStatus.PENDING,
    )
    connection.execute(unsigned.values(progress=ReviewStatus.LAPSED))
