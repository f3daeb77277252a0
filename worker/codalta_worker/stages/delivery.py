"""The delivery stage: makes the target hold what the ledger wants for a stay's notes, and stores the receipts."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from codalta_integrations.delivery import Receipt
from codalta_worker.domain.aim import Aim
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.ledger import checks, jobs
from codalta_worker.ledger.database import Exclusive, now
from codalta_worker.ledger.jobs import Claim, LeaseLostError
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents
from codalta_worker.monitoring import metrics
from codalta_worker.stages import wanted
from codalta_worker.stages.context import JobContext, NotYetError
from codalta_worker.stages.targets.target import DeliveryRequest, DeliveryTarget, SubjectError
from codalta_worker.stages.wanted import Wanted

logger = logging.getLogger(__name__)

# A replaced document waits this long for its successor, so that the codes they share are never retracted.
_HANDOVER = timedelta(minutes=1)
_LOCK_POLL_SECONDS = 0.2
_FLAGGED = sa.select(*documents.c["id", "receipt"]).where(documents.c.id.in_(sa.bindparam("ids")), documents.c.flagged)


class _LockedError(NotYetError):
    """Another writer has the patient."""


def deliver(target: DeliveryTarget, context: JobContext, claims: Sequence[Claim]) -> dict[Claim, Exception]:
    """Deliver the claimed notes together. Returns the jobs that are left unfinished, each with its cause."""
    wants = {claim: wanted.load(context.settings, context.ledger, claim.document) for claim in claims}
    written = {claim.document for claim, want in wants.items() if want.request.aim is Aim.WRITE}
    errors: dict[Claim, Exception] = {
        claim: NotYetError() for claim, want in wants.items() if _awaits_successor(claim, want, written)
    }
    due = {claim: want for claim, want in wants.items() if claim not in errors}
    write = partial(target.deliver, lock=partial(_lock, context, due), cautious=claims[0].has_failed)
    requests = {claim: want.request for claim, want in due.items() if want.request.aim is not Aim.LEAVE}
    results = dict(zip(requests, write(list(requests.values())), strict=True))
    receipts: dict[Claim, Receipt | None] = {}
    for claim, want in due.items():
        if not isinstance(result := results.get(claim), SubjectError):
            receipts[claim] = result
            continue
        errors[claim] = result.cause
        # The new codes can be written later, but those of another patient or an earlier text must be retracted now.
        if want.fallback:
            (retraction,) = write([want.fallback])
            _flag(context, claim, retraction if isinstance(retraction, Receipt) else Receipt())
    for claim, receipt in receipts.items():
        try:
            _conclude(context, claim, due[claim], receipt, {each.document for each in receipts})
        except LeaseLostError as error:
            errors[claim] = error
    return errors


def _awaits_successor(claim: Claim, want: Wanted, written: set[int]) -> bool:
    row = want.row
    is_on_its_way = row.successor_busy and row.successor_id not in written
    return row.status is DocumentStatus.REPLACED and is_on_its_way and claim.waited < _HANDOVER


def _conclude(context: JobContext, claim: Claim, want: Wanted, receipt: Receipt | None, together: set[int]) -> None:
    if receipt == Receipt() and want.request.aim is not Aim.WRITE and not want.row.receipt:
        # There was nothing to retract, so nothing has been delivered.
        receipt = None
    _finish(context, claim, want, receipt or _disputed(want))
    fellows = {note.document for note in want.stay.notes} - together if want.stay else None
    if receipt and fellows:
        _look_again_at(context, fellows, want, receipt)


def _disputed(want: Wanted) -> Receipt | None:
    """Flag the codes that a coder accepted, if they now wait under a patient or visit that is named differently."""
    row, decisions = want.row, want.review.decisions if want.review else ()
    accepted = tuple(each.code for each in decisions if each.accepted)
    if want.request.standing.renamed and row.receipt and accepted:
        undoing = want.request.delivery.restoration
        standing = row.receipt.written + row.receipt.kept or (undoing.references if undoing else ())
        return Receipt(kept=standing, kept_codes=accepted)
    return None


def _look_again_at(context: JobContext, fellows: set[int], want: Wanted, receipt: Receipt) -> None:
    """Deliver again the stay's notes that are flagged for a code which this one has just taken over or retracted."""
    before = want.row.receipt or Receipt()
    settled = {*receipt.written} - {*before.written} | {*receipt.retracted} - {*before.retracted}
    with context.ledger.read() as connection:
        flagged = connection.execute(_FLAGGED, {"ids": list(fellows)}).all()
    if again := [row.id for row in flagged if row.receipt and settled.intersection(row.receipt.kept)]:
        with context.ledger.write(Exclusive.FILING) as connection:
            jobs.enqueue_for(connection, Stage.DELIVERY, again)


def _lock(
    context: JobContext,
    wants: Mapping[Claim, Wanted],
    requests: Sequence[DeliveryRequest],
    names: Callable[[], list[str]],
) -> None:
    """Take the locks. This is the last step before writing, and no write's outcome is known until it is checked."""
    chosen = {request.document for request in requests}
    own = {claim: want for claim, want in wants.items() if claim.document in chosen}
    deadline = time.monotonic() + context.patience_seconds
    while True:
        try:
            return _try_locks(context, own, names())
        except _LockedError:
            # Giving way would mean asking the server for the patient again.
            if time.monotonic() >= deadline:
                raise
            time.sleep(_LOCK_POLL_SECONDS)
            context.keep_lease()


def _try_locks(context: JobContext, wants: Mapping[Claim, Wanted], names: list[str]) -> None:
    # Filing locks several documents too, in an order of its own.
    with context.ledger.write(Exclusive.FILING if len(wants) > 1 else None) as connection:
        if not all(jobs.lock_for_update(connection, claim) for claim in wants):
            raise NotYetError
        if not all(jobs.take_lock(connection, context.claims[0].token, name) for name in names):
            raise _LockedError
        for claim, want in wants.items():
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
