"""Brings a stay into line with its notes after any of them has changed: its dates, its codes and its review.

Call these in a transaction that holds `Exclusive.FILING`.
"""

from collections.abc import Iterable
from dataclasses import replace

import sqlalchemy as sa

from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.domain.stays import Note, Stay
from codalta_worker.ledger import deliveries, jobs, reviews, stays, tables

_RELIST = tables.stays.update().where(tables.stays.c.id == sa.bindparam("stay"))
_RELIST_REVIEW = tables.reviews.update().where(tables.reviews.c.stay_id == sa.bindparam("stay"))


def settle(connection: sa.Connection, ids: Iterable[int], *, coded: bool = False, backfill: bool = False) -> None:
    """`coded` says that their notes have just been coded together."""
    for stay in stays.load_all(connection, sorted(ids)):
        _await_report(connection, stay, backfill)
        if _is_ready(connection, stay, backfill, coded=coded):
            reviews.bring_up_to_date(connection, stay)
            jobs.enqueue_for(connection, Stage.DELIVERY, stay.basis, backfill=backfill)
            if not stay.is_settled:
                stay = replace(stay, reviewed=stay.basis, pooled=False, signed_by=None, signed_at=None)
        else:
            reviews.relist(connection, stay)
        relist(connection, [stay])
        deliveries.queue_changes(connection, stay)


def settle_stay_of(connection: sa.Connection, document: int, *, backfill: bool = False) -> None:
    settle(connection, filter(None, [stays.id_of(connection, document)]), backfill=backfill)


def relist(connection: sa.Connection, changed: Iterable[Stay]) -> None:
    if stale := [stay for stay in changed if stay.listed_as != stay.listing]:
        connection.execute(_RELIST, [{"stay": stay.id, **stay.listing._asdict()} for stay in stale])
        connection.execute(_RELIST_REVIEW, [{"stay": stay.id, **reviews.copied(stay.listing)} for stay in stale])


def _await_report(connection: sa.Connection, stay: Stay, backfill: bool) -> None:
    """Release the notes that waited for a report; or, if it has gone, have the coding stage hold them again."""
    if stay.has_report:
        _code(connection, [note for note in stay.notes if note.reason is JobReason.NO_REPORT], backfill)
    else:
        _code(connection, [note for note in stay.counted if note.has_text and not note.coding], backfill)


def _is_ready(connection: sa.Connection, stay: Stay, backfill: bool, *, coded: bool) -> bool:
    """Whether to update the review now. If the notes must first be coded together again, that is queued."""
    if not stay.counted or stay.is_settled:
        return bool(stay.counted) and coded
    # Decisions are not given up while the text that may bear them out is on its way.
    lost = (stay.reviewed or {}).items() - stay.basis.items()
    if lost and any(note.is_under_way for note in stay.notes if not note.counts):
        return False
    codable = [note for note in stay.counted if note.has_text]
    if coded or not codable or any(note.coding in (JobState.HELD, JobState.FAILED) for note in codable):
        return True
    _code(connection, [note for note in codable if not note.coding], backfill)
    return False


def _code(connection: sa.Connection, notes: list[Note], backfill: bool) -> None:
    jobs.enqueue_for(connection, Stage.CODING, [note.document for note in notes], backfill=backfill)
