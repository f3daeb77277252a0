"""The delivery stage: makes the target hold what the ledger wants for a document, and stores the receipt."""

import logging
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from codalta_integrations.delivery import Receipt
from codalta_worker.domain.aim import Aim
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.ledger import checks, jobs
from codalta_worker.ledger.database import Exclusive, now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents
from codalta_worker.monitoring import metrics
from codalta_worker.stages import wanted
from codalta_worker.stages.context import JobContext, NotYetError
from codalta_worker.stages.targets.fhir import SubjectError
from codalta_worker.stages.targets.target import DeliveryTarget
from codalta_worker.stages.wanted import Wanted

logger = logging.getLogger(__name__)

# A replaced document waits this long for its successor, so that the codes they share are never retracted.
_HANDOVER = timedelta(minutes=1)
_FLAGGED = sa.select(*documents.c["id", "receipt"]).where(documents.c.id.in_(sa.bindparam("ids")), documents.c.flagged)


def deliver(target: DeliveryTarget, context: JobContext, claim: Claim) -> None:
    want = wanted.load(context.settings, context.ledger, claim.document)
    if want.row.status is DocumentStatus.REPLACED and want.row.successor_busy and claim.waited < _HANDOVER:
        raise NotYetError
    lock = partial(_lock, context, claim, want)
    try:
        receipt = None if want.request.aim is Aim.LEAVE else target.deliver(want.request, lock)
    except SubjectError as error:
        # The new codes can be written later, but those of another patient or an earlier text must be retracted now.
        if retraction := want.fallback:
            _flag(context, claim, target.deliver(retraction, lock) or Receipt())
        raise error.cause from None
    if receipt == Receipt() and want.request.aim is not Aim.WRITE and not want.row.receipt:
        # There was nothing to retract, so nothing has been delivered.
        receipt = None
    _finish(context, claim, want, receipt or _disputed(want))
    if receipt and want.stay and len(want.stay.notes) > 1:
        _look_again_at_fellows(context, want, receipt)


def _disputed(want: Wanted) -> Receipt | None:
    """Flag the codes that a coder accepted, if they now wait under a patient or visit that is named differently."""
    row, decisions = want.row, want.review.decisions if want.review else ()
    accepted = tuple(each.code for each in decisions if each.accepted)
    if want.request.standing.renamed and row.receipt and accepted:
        undoing = want.request.delivery.restoration
        standing = row.receipt.written + row.receipt.kept or (undoing.references if undoing else ())
        return Receipt(kept=standing, kept_codes=accepted)
    return None


def _look_again_at_fellows(context: JobContext, want: Wanted, receipt: Receipt) -> None:
    """Deliver again the stay's notes that are flagged for a code which this one has just taken over or retracted."""
    before = want.row.receipt or Receipt()
    settled = {*receipt.written} - {*before.written} | {*receipt.retracted} - {*before.retracted}
    fellows = [note.document for note in want.stay.notes if note.document != want.row.id] if want.stay else []
    with context.ledger.read() as connection:
        flagged = connection.execute(_FLAGGED, {"ids": fellows}).all()
    if again := [row.id for row in flagged if row.receipt and settled.intersection(row.receipt.kept)]:
        with context.ledger.write(Exclusive.FILING) as connection:
            jobs.enqueue_for(connection, Stage.DELIVERY, again)


def _lock(context: JobContext, claim: Claim, want: Wanted, names: list[str]) -> None:
    """Take the locks. This is the last step before writing, and no write's outcome is known until it is checked."""
    with context.ledger.write() as connection:
        if not jobs.lock_for_update(connection, claim) or not all(
            jobs.take_lock(connection, claim.token, name) for name in names
        ):
            raise NotYetError
        if want.request.aim is Aim.WRITE and want.row.written_for is None:
            written_for = want.request.standing.meant
            connection.execute(UPDATE_DOCUMENT, {"document": claim.document, "written_for": written_for})
        if context.client:
            checks.schedule(connection, claim.document)


def _flag(context: JobContext, claim: Claim, receipt: Receipt) -> None:
    """Store a retraction's receipt while the delivery is still pending, so that a coder sees the codes that it left."""
    with context.ledger.write() as connection:
        if jobs.lock_for_update(connection, claim):
            _store(connection, claim, receipt)


def _store(connection: sa.Connection, claim: Claim, receipt: Receipt, **more: object) -> None:
    values = {"document": claim.document, "receipt": receipt, "flagged": bool(receipt.kept), **more}
    connection.execute(UPDATE_DOCUMENT, values)


def _finish(context: JobContext, claim: Claim, want: Wanted, receipt: Receipt | None) -> None:
    row, request = want.row, want.request
    with context.ledger.write() as connection:
        if request.standing.awaits_signature:
            jobs.stop(connection, claim, JobState.HELD, JobReason.UNSIGNED, "it awaits a coder's signature")
        else:
            jobs.finish(connection, claim)
        if receipt is None:
            return
        moment = now(connection)
        written_for = request.standing.meant if request.aim is Aim.WRITE else row.written_for
        sheet = want.sheet if request.aim is Aim.WRITE else None
        flagged = bool(receipt.kept) or bool(sheet and sheet.lacks_diagnosis and next(iter(sheet.notes)) == row.id)
        _store(connection, claim, receipt, delivered_at=moment, written_for=written_for, flagged=flagged)
    counts = {"written": len(receipt.written), "retracted": len(receipt.retracted), "kept": len(receipt.kept)}
    for action, count in counts.items():
        metrics.RESOURCES.labels(action).inc(count)
    # A delivery that a coder or the reconciler caused would distort the turnaround time.
    repeated = row.delivered_at and row.delivered_at >= row.changed_at
    if not (claim.backfill or repeated or (want.review and want.review.edited_by) or row.withdrawn_by):
        metrics.TURNAROUND_SECONDS.observe((moment - row.changed_at).total_seconds())
    logger.info("document delivered", extra={"document": claim.document, **counts})
