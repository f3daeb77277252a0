"""Brings the record in line with a document: its codes stand only while they come from its current text."""

import logging
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding
from codalta_integrations.fhir.delivery import Delivery, Receipt, Withdrawal
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError
from codalta_worker import metrics
from codalta_worker.ledger import jobs, locks, tables
from codalta_worker.ledger.database import now
from codalta_worker.ledger.filing import addressee
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.retention import without_quotes
from codalta_worker.ledger.tables import documents, reviews
from codalta_worker.lifecycle import Life
from codalta_worker.review import store
from codalta_worker.stages.context import Context, NotYetError
from codalta_worker.stages.records import Parcel, Record
from codalta_worker.states import JobState, Reason, Stage

logger = logging.getLogger(__name__)

# A replaced document waits this long for its successor, so that the codes they share are never retracted.
_HANDOVER = timedelta(minutes=1)

_job = tables.jobs.c
_own_job = _job.document_id == documents.c.id
_DOCUMENT = sa.select(
    documents,
    reviews,
    sa.exists().where(_own_job, _job.stage == Stage.READING).label("unread"),
    sa.exists().where(_own_job, _job.stage != Stage.DELIVERY, _job.state == JobState.WAITING).label("under_way"),
    sa.exists().where(_job.document_id == documents.c.successor_id, _job.reason.is_(None)).label("successor_under_way"),
).select_from(store.WITH_REVIEW)


def deliver(record: Record, context: Context, claim: Claim) -> None:
    with context.ledger.read() as connection:
        document = connection.execute(_DOCUMENT.where(documents.c.id == claim.document)).one()
    whom = addressee(document.header)
    # The sender has corrected the patient or the encounter since codes were written.
    moved = document.written_for not in (None, whom)
    retraction = Parcel(
        document=document.id,
        header=document.header,
        delivery=_remains(document, moved=moved),
        lock=partial(_lock, context, claim, whom),
    )
    coded = document.life is Life.CURRENT and document.coding and not document.unread
    recoding = document.life is Life.CURRENT and document.under_way
    finish = partial(_finish, context, claim, document)

    if coded and context.settings.hold_until_signed and not document.signed_at:
        finish(record.retract(retraction) if moved else None, unsigned=True)
    elif coded and document.report:
        finish(_write(record, retraction, document, moved=moved), written_for=whom)
    elif coded or not document.written_for or (recoding and not moved):
        # The text is purged, or nothing is on the record, or new codes are about to take the place of what is.
        finish(None)
    elif document.life is Life.REPLACED and document.successor_under_way and claim.waited < _HANDOVER:
        raise NotYetError
    else:
        finish(record.retract(retraction))


def _write(record: Record, retraction: Parcel, document: sa.Row[Any], *, moved: bool) -> Receipt:
    try:
        return record.write(replace(retraction, delivery=_delivery(document, moved=moved)))
    except (NoMatchError, AmbiguousError, RejectedError) as error:
        amended = document.delivered_at and document.delivered_at < document.changed_at
        # New codes can wait. The wrong patient's, and an earlier text's, cannot.
        if moved or (amended and not isinstance(error, RejectedError)):
            record.retract(retraction)
        raise


def _delivery(document: sa.Row[Any], *, moved: bool) -> Delivery:
    delivery = store.sheet_of(document).delivery(document.key, document.report.text)
    return replace(delivery, withdrawal=_withdrawal(document, moved=moved))


def _withdrawal(document: sa.Row[Any], *, moved: bool) -> Withdrawal | None:
    """A coder's request covers the document as it stood then."""
    if document.withdrawn_at and document.withdrawn_at >= document.changed_at:
        return Withdrawal(person=document.withdrawn_by, at=document.withdrawn_at)
    return Withdrawal(person=None, at=document.changed_at) if moved else None


def _remains(document: sa.Row[Any], *, moved: bool) -> Delivery:
    """What a retraction repeats. It goes under the latest patient, who must get nothing that was another's."""
    nothing = Coding(codes=(), pack=document.pack or "", edition="")
    coding = without_quotes(nothing if moved else document.coding or nothing)
    return Delivery(key=document.key, text="", coding=coding, withdrawal=_withdrawal(document, moved=moved))


def _lock(context: Context, claim: Claim, whom: str, names: list[str]) -> None:
    """The last step before anything is written, so it also notes that there may be something to retract."""
    with context.ledger.write() as connection:
        if not jobs.own(connection, claim) or not all(locks.take(connection, claim.token, name) for name in names):
            raise NotYetError
        first = documents.update().where(documents.c.id == claim.document, documents.c.written_for.is_(None))
        connection.execute(first.values(written_for=whom))


def _finish(
    context: Context,
    claim: Claim,
    document: sa.Row[Any],
    receipt: Receipt | None,
    *,
    written_for: str | None = None,
    unsigned: bool = False,
) -> None:
    with context.ledger.write() as connection:
        if unsigned:
            jobs.stop(connection, claim, JobState.HELD, Reason.UNSIGNED, "it awaits a coder's signature")
        else:
            jobs.finish(connection, claim)
        # A corrected patient or episode comes this way without being coded again.
        store.index_numbers(connection, claim.document, document.header)
        if receipt is None:
            return
        moment = now(connection)
        delivered = documents.update().values(
            receipt=receipt,
            flagged=bool(receipt.kept),
            delivered_at=moment,
            written_for=written_for or document.written_for,
        )
        connection.execute(delivered.where(documents.c.id == claim.document))
    counts = {"written": len(receipt.written), "retracted": len(receipt.retracted), "kept": len(receipt.kept)}
    for action, count in counts.items():
        metrics.RESOURCES.labels(action).inc(count)
    # A delivery that a coder set off says nothing of the service's speed.
    if not (claim.backfill or document.edited_by or document.withdrawn_by):
        metrics.TURNAROUND_SECONDS.observe((moment - document.changed_at).total_seconds())
    logger.info("document delivered", extra={"document": claim.document, **counts})
