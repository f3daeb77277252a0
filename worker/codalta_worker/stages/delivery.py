"""The delivery stage: writes a document's codes to the target, or retracts those that it no longer supports."""

import logging
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding
from codalta_integrations.attachments.errors import Unreadable
from codalta_integrations.delivery import Delivery, Receipt, Withdrawal
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.domain.worksheet import without_quotes
from codalta_worker.ledger import jobs, reviews, tables
from codalta_worker.ledger.database import now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents
from codalta_worker.monitoring import metrics
from codalta_worker.stages.context import JobContext, NotYetError
from codalta_worker.stages.targets.target import DeliveryRequest, DeliveryTarget

logger = logging.getLogger(__name__)

# A replaced document waits this long for its successor, so that the codes they share are never retracted.
_HANDOVER = timedelta(minutes=1)

_job = tables.jobs.c
_own_job = _job.document_id == documents.c.id
# A cover note says that the report is elsewhere, not that its codes are wrong.
_awaits_text = (_job.state == JobState.WAITING) | (_job.reason == JobReason(Unreadable.ELSEWHERE))
_DOCUMENT = sa.select(
    documents,
    tables.reviews,
    sa.exists().where(_own_job, _job.stage == Stage.READING).label("unread"),
    sa.exists().where(_own_job, _job.stage != Stage.DELIVERY, _awaits_text).label("under_way"),
    sa.exists().where(_job.document_id == documents.c.successor_id, _job.reason.is_(None)).label("successor_under_way"),
).select_from(reviews.WITH_REVIEW)


def deliver(target: DeliveryTarget, context: JobContext, claim: Claim) -> None:
    with context.ledger.read() as connection:
        document = connection.execute(_DOCUMENT.where(documents.c.id == claim.document)).one()
    visit, before = PatientVisit.of(document.header), document.written_for
    # Since the last delivery, the patient or visit may be named differently (renamed), and may be another (moved).
    renamed = before is not None and visit.renames(before)
    moved = renamed and (visit.names_another_visit(before) or target.is_another_patient(document.key, before, visit))
    retraction = DeliveryRequest(
        document=document.id,
        header=document.header,
        delivery=_retraction(document, moved=moved),
        lock=partial(_lock, context, claim, visit),
    )
    current = document.status is DocumentStatus.CURRENT
    coded = current and document.coding and not document.unread
    finish = partial(_finish, context, claim, document)

    if coded and context.settings.hold_until_signed and not document.signed_at:
        finish(_while_unwritable(target, retraction, document) if renamed else None, unsigned=True)
    elif coded and document.report:
        try:
            receipt = target.write(replace(retraction, delivery=_delivery(document, renamed=renamed)))
        except (NoMatchError, AmbiguousError, RejectedError) as error:
            amended = renamed or (document.delivered_at and document.delivered_at < document.changed_at)
            # The new codes can be written later, but those of another patient or an earlier text must be retracted now.
            if moved or (amended and not isinstance(error, RejectedError)):
                _flag(context, claim, target.retract(retraction))
            raise
        finish(receipt, written_for=visit)
    elif current and renamed:
        finish(_while_unwritable(target, retraction, document))
    elif coded or not before or (current and document.under_way):
        # The text is purged, or nothing is on the record, or new codes are about to take the place of what is.
        finish(None)
    elif document.status is DocumentStatus.REPLACED and document.successor_under_way and claim.waited < _HANDOVER:
        raise NotYetError
    else:
        finish(target.retract(retraction))


def _while_unwritable(target: DeliveryTarget, retraction: DeliveryRequest, document: sa.Row[Any]) -> Receipt | None:
    """Retract a renamed document's codes if it has moved. Otherwise keep them, flagged if a coder accepted any."""
    if retraction.delivery.withdrawal:
        return target.retract(retraction)
    if document.receipt and any(decision.accepted for decision in document.decisions or ()):
        return Receipt(kept=document.receipt.written + document.receipt.kept)
    return None


def _delivery(document: sa.Row[Any], *, renamed: bool) -> Delivery:
    """The delivery to write. The writer resolves the stay, and drops the withdrawal if it turns out to be the same."""
    delivery = reviews.sheet_of(document).delivery(document.key, document.report.text)
    return replace(delivery, withdrawal=_withdrawal(document, moved=renamed))


def _withdrawal(document: sa.Row[Any], *, moved: bool) -> Withdrawal | None:
    """The permission to retract confirmed codes. A coder's request lapses when the document changes again."""
    if document.withdrawn_at and document.withdrawn_at >= document.changed_at:
        return Withdrawal(person=document.withdrawn_by, at=document.withdrawn_at)
    return Withdrawal(person=None, at=document.changed_at) if moved else None


def _retraction(document: sa.Row[Any], *, moved: bool) -> Delivery:
    """The codes to mark as retracted. None if the document has moved, since they would appear under the new patient."""
    nothing = Coding(codes=(), pack=document.pack or "", edition="")
    coding = without_quotes(nothing if moved else document.coding or nothing)
    return Delivery(key=document.key, text="", coding=coding, withdrawal=_withdrawal(document, moved=moved))


def _lock(context: JobContext, claim: Claim, visit: PatientVisit, names: list[str]) -> None:
    """Take the locks. This is the last step before writing, so it also records whom the codes are written for."""
    with context.ledger.write() as connection:
        if not jobs.lock_for_update(connection, claim) or not all(
            jobs.take_lock(connection, claim.token, name) for name in names
        ):
            raise NotYetError
        first = documents.update().where(documents.c.id == claim.document, documents.c.written_for.is_(None))
        connection.execute(first.values(written_for=visit))


def _flag(context: JobContext, claim: Claim, receipt: Receipt) -> None:
    """Store a retraction's receipt while the delivery is still pending, so that a coder sees the codes that it left."""
    with context.ledger.write() as connection:
        if jobs.lock_for_update(connection, claim):
            connection.execute(
                UPDATE_DOCUMENT, {"document": claim.document, "receipt": receipt, "flagged": bool(receipt.kept)}
            )


def _finish(
    context: JobContext,
    claim: Claim,
    document: sa.Row[Any],
    receipt: Receipt | None,
    *,
    written_for: PatientVisit | None = None,
    unsigned: bool = False,
) -> None:
    with context.ledger.write() as connection:
        if unsigned:
            jobs.stop(connection, claim, JobState.HELD, JobReason.UNSIGNED, "it awaits a coder's signature")
        else:
            jobs.finish(connection, claim)
        # A corrected patient or visit is not coded again, so its numbers are indexed here.
        reviews.index_numbers(connection, claim.document, document.header)
        if receipt is None:
            return
        moment = now(connection)
        delivered = UPDATE_DOCUMENT.values(
            receipt=receipt,
            flagged=bool(receipt.kept) or (written_for is not None and reviews.sheet_of(document).lacks_diagnosis),
            delivered_at=moment,
            written_for=written_for or document.written_for,
        )
        connection.execute(delivered, {"document": claim.document})
    counts = {"written": len(receipt.written), "retracted": len(receipt.retracted), "kept": len(receipt.kept)}
    for action, count in counts.items():
        metrics.RESOURCES.labels(action).inc(count)
    # A delivery that a coder caused would distort the turnaround time.
    if not (claim.backfill or document.edited_by or document.withdrawn_by):
        metrics.TURNAROUND_SECONDS.observe((moment - document.changed_at).total_seconds())
    logger.info("document delivered", extra={"document": claim.document, **counts})
