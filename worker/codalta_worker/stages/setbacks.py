"""What becomes of a job that did not finish: try later, hold, or fail."""

import logging
import random
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from codalta_integrations.attachments import UnreadableError
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError, UnavailableError
from codalta_worker import metrics
from codalta_worker.ledger import jobs, marks
from codalta_worker.ledger.database import now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.marks import Mark
from codalta_worker.ledger.tables import documents
from codalta_worker.logs import describe
from codalta_worker.settings import Settings
from codalta_worker.stages.context import HoldError
from codalta_worker.states import DOCUMENT_STAGES, JobState, Reason

logger = logging.getLogger(__name__)

# A server that is unwell fails one document and takes another. By default, so many tries span about eight minutes.
FREE_TRIES = 8


class CrashedError(Exception):
    """The job was claimed as often as is allowed, and no try came back."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Setback:
    state: JobState
    reason: Reason
    detail: str
    # False where the document is not at fault.
    uses_attempt: bool = True
    # The FHIR server seems to be down, so the next job would fare no better.
    outage: bool = False
    # How long the FHIR server asked to be left alone.
    pause_seconds: float = 0


def others_got_through(connection: sa.Connection, claim: Claim) -> bool:
    """Whether another document has been delivered since this one last found the server unavailable."""
    if claim.stage not in DOCUMENT_STAGES or claim.reason is not Reason.UNAVAILABLE or not claim.set_back_at:
        return False
    latest = connection.scalar(sa.select(sa.func.max(documents.c.delivered_at)))
    return latest is not None and latest > claim.set_back_at


def classify(error: Exception, claim: Claim, settings: Settings, *, singled_out: bool) -> Setback:
    """Only our own errors have messages that are known to be free of patient data."""
    match error:
        case HoldError():
            return Setback(state=JobState.HELD, reason=error.reason, detail=str(error))
        case UnreadableError():
            return Setback(state=JobState.HELD, reason=Reason(error.cause), detail=str(error))
        case AmbiguousError():
            return Setback(state=JobState.HELD, reason=Reason.AMBIGUOUS, detail=str(error))
        case NoMatchError():
            # An outage may have used up the wait, so the first miss is never the last.
            overdue = claim.reason is Reason.NO_MATCH and claim.waited.total_seconds() > settings.patient_wait_seconds
            state = JobState.HELD if overdue else JobState.WAITING
            return Setback(state=state, reason=Reason.NO_MATCH, detail=str(error), uses_attempt=False)
        case UnavailableError() if singled_out and error.retry_after is None:
            return _singled_out(error, claim, settings)
        case UnavailableError():
            return Setback(
                state=JobState.WAITING,
                reason=Reason.UNAVAILABLE,
                detail=str(error),
                uses_attempt=False,
                outage=True,
                pause_seconds=error.retry_after or 0,
            )
        case CrashedError():
            detail = f"a worker died or ran out of time on the last of {settings.max_attempts} attempts"
            return Setback(state=JobState.FAILED, reason=Reason.CRASHED, detail=detail)
        case RejectedError():
            return _counted(Reason.REJECTED, str(error), claim, settings)
        case _:
            return _counted(Reason.ERROR, describe(error), claim, settings)


def _singled_out(error: UnavailableError, claim: Claim, settings: Settings) -> Setback:
    """An HTTP 500 or a time-out looks like an outage, unless the server takes other documents all the while."""
    detail = f"{error}, though it takes other documents"
    counts = claim.postponements >= FREE_TRIES
    if counts and claim.attempts >= settings.max_attempts:
        return Setback(state=JobState.FAILED, reason=Reason.REJECTED, detail=detail)
    return Setback(state=JobState.WAITING, reason=Reason.UNAVAILABLE, detail=detail, uses_attempt=counts)


def _counted(reason: Reason, detail: str, claim: Claim, settings: Settings) -> Setback:
    """A chore never fails for good, since nobody could release it."""
    if claim.stage not in DOCUMENT_STAGES:
        return Setback(state=JobState.WAITING, reason=reason, detail=detail, uses_attempt=False)
    state = JobState.FAILED if claim.attempts >= settings.max_attempts else JobState.WAITING
    return Setback(state=state, reason=reason, detail=detail)


def record(connection: sa.Connection, claim: Claim, setback: Setback, settings: Settings) -> None:
    reason, detail = setback.reason, setback.detail
    delay = _backoff(claim.attempts - 1 + claim.postponements, settings)
    if setback.state is not JobState.WAITING:
        jobs.stop(connection, claim, setback.state, reason, detail)
    elif setback.uses_attempt:
        jobs.retry(connection, claim, delay, reason, detail)
    else:
        jobs.postpone(connection, claim, delay, reason, detail)
    if setback.pause_seconds:
        marks.put(connection, Mark.PAUSED_UNTIL, now(connection) + timedelta(seconds=setback.pause_seconds))
    metrics.ERRORS.labels(claim.stage, reason).inc()
    facts = {"stage": claim.stage, "document": claim.document or None, "reason": reason, "detail": detail}
    logger.warning("job %s", "postponed" if setback.state is JobState.WAITING else setback.state, extra=facts)


def _backoff(earlier_tries: int, settings: Settings) -> timedelta:
    """Jittered, so that what an outage delayed does not all return at once."""
    seconds = min(2.0 * 2 ** min(earlier_tries, 30), settings.max_backoff_seconds)
    return timedelta(seconds=seconds * random.uniform(0.75, 1))
