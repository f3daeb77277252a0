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
from codalta_worker.addressee import Addressee
from codalta_worker.ledger import jobs, locks, tables
from codalta_worker.ledger.database import now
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
    whom, before = Addressee.of(document.header), document.written_for
    # Since codes were written, the sender has named the patient or the encounter otherwise; and has meant another.
    renamed = before is not None and whom.renames(before)
    moved = renamed and (whom.names_another_visit(before) or record.is_another_patient(document.key, before, whom))
    retraction = Parcel(
        document=document.id,
        header=document.header,
        delivery=_remains(document, moved=moved),
        lock=partial(_lock, context, claim, whom),
    )
    current = document.life is Life.CURRENT
    coded = current and document.coding and not document.unread
    finish = partial(_finish, context, claim, document)

    if coded and context.settings.hold_until_signed and not document.signed_at:
        finish(_meanwhile(record, retraction, document) if renamed else None, unsigned=True)
    elif coded and document.report:
        try:
            receipt = record.write(replace(retraction, delivery=_delivery(document, renamed=renamed)))
        except (NoMatchError, AmbiguousError, RejectedError) as error:
            amended = renamed or (document.delivered_at and document.delivered_at < document.changed_at)
            # New codes can wait. The wrong patient's, and an earlier text's, cannot.
            if moved or (amended and not isinstance(error, RejectedError)):
                _flag(context, claim, record.retract(retraction))
            raise
        finish(receipt, written_for=whom)
    elif current and renamed:
        finish(_meanwhile(record, retraction, document))
    elif coded or not before or (current and document.under_way):
        # The text is purged, or nothing is on the record, or new codes are about to take the place of what is.
        finish(None)
    elif document.life is Life.REPLACED and document.successor_under_way and claim.waited < _HANDOVER:
        raise NotYetError
    else:
        finish(record.retract(retraction))


def _meanwhile(record: Record, retraction: Parcel, document: sa.Row[Any]) -> Receipt | None:
    """A renamed document cannot be written yet. Its codes stay unless it has moved, flagged if a coder accepted any."""
    if retraction.delivery.withdrawal:
        return record.retract(retraction)
    if document.receipt and any(verdict.accepted for verdict in document.verdicts or ()):
        return Receipt(kept=document.receipt.written + document.receipt.kept)
    return None


def _delivery(document: sa.Row[Any], *, renamed: bool) -> Delivery:
    """The writer finds the episode, and so sees for itself whether a renamed document has moved."""
    delivery = store.sheet_of(document).delivery(document.key, document.report.text)
    return replace(delivery, withdrawal=_withdrawal(document, moved=renamed))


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


def _lock(context: Context, claim: Claim, whom: Addressee, names: list[str]) -> None:
    """The last step before anything is written, so it also notes that there may be something to retract."""
    with context.ledger.write() as connection:
        if not jobs.own(connection, claim) or not all(locks.take(connection, claim.token, name) for name in names):
            raise NotYetError
        first = documents.update().where(documents.c.id == claim.document, documents.c.written_for.is_(None))
        connection.execute(first.values(written_for=whom))


def _flag(context: Context, claim: Claim, receipt: Receipt) -> None:
    """A coder learns of the confirmed codes that a retraction left, though the delivery is still to come."""
    with context.ledger.write() as connection:
        if jobs.own(connection, claim):
            flag = documents.update().values(receipt=receipt, flagged=bool(receipt.kept))
            connection.execute(flag.where(documents.c.id == claim.document))


def _finish(
    context: Context,
    claim: Claim,
    document: sa.Row[Any],
    receipt: Receipt | None,
    *,
    written_for: Addressee | None = None,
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
