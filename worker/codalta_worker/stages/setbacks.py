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
from codalta_worker.logs import describe
from codalta_worker.settings import Settings
from codalta_worker.stages.context import HoldError
from codalta_worker.states import DOCUMENT_STAGES, JobState, Reason

logger = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 3600


class CrashedError(Exception):
    """The job was claimed as often as is allowed, and no try came back."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Setback:
    state: JobState
    reason: Reason
    detail: str
    # False where the document is not at fault.
    uses_attempt: bool = True
    # How long the FHIR server asked to be left alone.
    pause_seconds: float = 0


def classify(error: Exception, claim: Claim, settings: Settings) -> Setback:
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
        case UnavailableError():
            pause = min(error.retry_after or 0, _LONGEST_PAUSE_SECONDS)
            reason = Reason.UNAVAILABLE
            return Setback(
                state=JobState.WAITING, reason=reason, detail=str(error), uses_attempt=False, pause_seconds=pause
            )
        case CrashedError():
            detail = f"a worker died or ran out of time on the last of {settings.max_attempts} attempts"
            return Setback(state=JobState.FAILED, reason=Reason.CRASHED, detail=detail)
    reason, detail = (
        (Reason.REJECTED, str(error)) if isinstance(error, RejectedError) else (Reason.ERROR, describe(error))
    )
    if claim.stage not in DOCUMENT_STAGES:
        return Setback(state=JobState.WAITING, reason=reason, detail=detail, uses_attempt=False)
    state = JobState.FAILED if claim.attempts >= settings.max_attempts else JobState.WAITING
    return Setback(state=state, reason=reason, detail=detail)


def record(connection: sa.Connection, claim: Claim, setback: Setback, settings: Settings) -> None:
    reason, detail = setback.reason, setback.detail
    if setback.state is not JobState.WAITING:
        jobs.stop(connection, claim, setback.state, reason, detail)
    elif setback.uses_attempt:
        jobs.retry(connection, claim, _backoff(claim.attempts - 1, settings), reason, detail)
    else:
        jobs.postpone(connection, claim, _backoff(claim.postponements, settings), reason, detail)
    if setback.pause_seconds:
        marks.put(connection, Mark.PAUSED_UNTIL, now(connection) + timedelta(seconds=setback.pause_seconds))
    metrics.ERRORS.labels(claim.stage, reason).inc()
    facts = {"stage": claim.stage, "document": claim.document or None, "reason": reason, "detail": detail}
    logger.warning("job %s", "postponed" if setback.state is JobState.WAITING else setback.state, extra=facts)


def _backoff(earlier_tries: int, settings: Settings) -> timedelta:
    """Jittered, so that what an outage delayed does not all return at once."""
    seconds = min(2.0 * 2 ** min(earlier_tries, 30), settings.max_backoff_seconds)
    return timedelta(seconds=seconds * random.uniform(0.75, 1))
