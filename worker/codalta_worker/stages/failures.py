"""What becomes of a job that did not finish: try later, hold, or fail."""

import logging
import random
from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa

from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError, UnavailableError
from codalta_worker.domain.states import DOCUMENT_STAGES, JobReason, JobState, Queue, Stage
from codalta_worker.ledger import jobs, settling, timestamps
from codalta_worker.ledger.database import now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import deliveries, documents
from codalta_worker.ledger.timestamps import Timestamp
from codalta_worker.monitoring import metrics
from codalta_worker.monitoring.logs import describe
from codalta_worker.settings import Settings
from codalta_worker.stages.context import HoldError

logger = logging.getLogger(__name__)

# A struggling server fails some documents and takes others, so this many tries are not counted. By default they span
# about eight minutes.
FREE_TRIES = 8


class CrashedError(Exception):
    """The job has been claimed as often as is allowed, and no attempt reported a result."""


class CoderError(Exception):
    """The coder failed in its own process. The error's text never quotes the document."""

    reason = JobReason.ERROR


class CoderDiedError(CoderError):
    """The coder's process ended in the middle of its work."""

    reason = JobReason.CRASHED


@dataclass(frozen=True, kw_only=True, slots=True)
class JobFailure:
    reason: JobReason
    detail: str
    state: JobState = JobState.WAITING
    # False where the document is not at fault.
    uses_attempt: bool = True
    # The FHIR server seems to be down, so the next job would fare no better.
    outage: bool = False
    # How long the FHIR server asked to be left alone.
    pause_seconds: float = 0


def others_got_through(connection: sa.Connection, claim: Claim) -> bool:
    """Whether another document has been delivered since this one last found the server unavailable."""
    if claim.stage not in DOCUMENT_STAGES or claim.reason is not JobReason.UNAVAILABLE or not claim.failed_at:
        return False
    success = deliveries.c.acknowledged_at if claim.stage is Stage.SENDING else documents.c.delivered_at
    latest = connection.scalar(sa.select(sa.func.max(success)))
    return latest is not None and latest > claim.failed_at


def classify(error: Exception, claim: Claim, settings: Settings, *, singled_out: bool) -> JobFailure:
    """What to do about the error. Only our own errors' messages are kept, since others may hold patient data."""
    match error:
        case HoldError():
            return JobFailure(state=JobState.HELD, reason=error.reason, detail=str(error))
        case UnreadableError():
            return JobFailure(state=JobState.HELD, reason=JobReason(error.cause), detail=str(error))
        case AmbiguousError():
            return JobFailure(state=JobState.HELD, reason=JobReason.AMBIGUOUS, detail=str(error))
        case NoMatchError():
            # An outage may have used up the waiting time, so a document is never held at its first miss.
            overdue = (
                claim.reason is JobReason.NO_MATCH and claim.waited.total_seconds() > settings.patient_wait_seconds
            )
            state = JobState.HELD if overdue else JobState.WAITING
            return JobFailure(state=state, reason=JobReason.NO_MATCH, detail=str(error), uses_attempt=False)
        case UnavailableError() if singled_out and error.retry_after is None:
            return _singled_out(error, claim, settings)
        case UnavailableError():
            pause = error.retry_after or 0
            return JobFailure(
                reason=JobReason.UNAVAILABLE, detail=str(error), uses_attempt=False, outage=True, pause_seconds=pause
            )
        case CrashedError():
            detail = f"a worker died or ran out of time on the last of {settings.max_attempts} attempts"
            return JobFailure(state=JobState.FAILED, reason=JobReason.CRASHED, detail=detail)
        case RejectedError():
            return _counted(JobReason.REJECTED, str(error), claim, settings)
        case CoderError():
            return _counted(error.reason, str(error), claim, settings)
        case _:
            return _counted(JobReason.ERROR, describe(error), claim, settings)


def _singled_out(error: UnavailableError, claim: Claim, settings: Settings) -> JobFailure:
    """The server fails on this document while it takes others, so after some free tries the attempts count."""
    detail = f"{error}, though it takes other documents"
    counts = claim.postponements >= FREE_TRIES
    if counts and claim.attempts >= settings.max_attempts:
        return JobFailure(state=JobState.FAILED, reason=JobReason.REJECTED, detail=detail)
    return JobFailure(reason=JobReason.UNAVAILABLE, detail=detail, uses_attempt=counts)


def _counted(reason: JobReason, detail: str, claim: Claim, settings: Settings) -> JobFailure:
    """A failure that uses an attempt. A periodic job never fails for good, since no command would release it."""
    if claim.stage not in DOCUMENT_STAGES:
        return JobFailure(reason=reason, detail=detail, uses_attempt=False)
    state = JobState.FAILED if claim.attempts >= settings.max_attempts else JobState.WAITING
    return JobFailure(state=state, reason=reason, detail=detail)


def record(connection: sa.Connection, claim: Claim, failure: JobFailure, settings: Settings) -> None:
    reason, detail = failure.reason, failure.detail
    delay = _backoff(claim.attempts - 1 + claim.postponements, settings)
    if failure.state is not JobState.WAITING:
        jobs.stop(connection, claim, failure.state, reason, detail)
        if claim.stage in Queue.CODING.stages:
            settling.settle_stay_of(connection, claim.document, backfill=claim.backfill)
    elif failure.uses_attempt:
        jobs.retry(connection, claim, delay, reason, detail)
    elif failure.pause_seconds and claim.stage is Stage.DELIVERY:
        # The pause is its back-off. Counting it would soon have each note go alone, in more requests.
        jobs.postpone(connection, replace(claim, postponements=claim.postponements - 1), delay, reason, detail)
    else:
        jobs.postpone(connection, claim, delay, reason, detail)
    if failure.pause_seconds:
        pause = jobs.PAUSES.get(claim.stage, Timestamp.PAUSED_UNTIL)
        until = now(connection) + timedelta(seconds=failure.pause_seconds)
        timestamps.put(connection, pause, max(until, timestamps.get(connection, pause) or until))
    metrics.ERRORS.labels(claim.stage, reason).inc()
    facts = {"stage": claim.stage, "document": claim.document or None, "reason": reason, "detail": detail}
    logger.warning("job %s", "postponed" if failure.state is JobState.WAITING else failure.state, extra=facts)


def _backoff(earlier_tries: int, settings: Settings) -> timedelta:
    """An exponential delay with jitter, so that the jobs delayed by an outage do not all return at once."""
    seconds = min(2.0 * 2 ** min(earlier_tries, 30), settings.max_backoff_seconds)
    return timedelta(seconds=seconds * random.uniform(0.75, 1))
