"""The work queue: claim a job under a token and a lease, and store its result only under that token."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import sqlalchemy as sa

from codalta_integrations.submission import fingerprint
from codalta_worker.domain.states import JobReason, JobState, Queue, Stage
from codalta_worker.ledger import timestamps
from codalta_worker.ledger.database import now, upsert
from codalta_worker.ledger.tables import documents, jobs, locks, notes
from codalta_worker.ledger.timestamps import Timestamp

# The document id of a periodic job.
NO_DOCUMENT = 0
# The time that keeps each stage from its destination.
PAUSES = {
    **dict.fromkeys((Stage.DELIVERY, Stage.POLLING, Stage.RECONCILING), Timestamp.PAUSED_UNTIL),
    Stage.SENDING: Timestamp.SENDING_PAUSED_UNTIL,
}
_OUTAGES_IN_COMPANY = 2
_LIVE_THEN_BACKFILL = (False, True)
_RESET = {"attempts": 0, "postponements": 0, "reason": None, "detail": None, "failed_at": None, "dismissal": None}

# Every document runs these several times, and building one takes longer than running it.
_at_stage = jobs.c.stage == sa.bindparam("at_stage")
_claimed = jobs.c.token == sa.bindparam("claim")
_DUE = (
    sa.select(jobs)
    .where(_at_stage, jobs.c.backfill == sa.bindparam("backfill"), jobs.c.due_at <= sa.bindparam("moment"))
    .order_by(jobs.c.due_at)
    .limit(sa.bindparam("limit", type_=sa.Integer))
    .with_for_update(skip_locked=True)
)
# Each reads one end of a range of the index, however long the backlog.
_NEXT_DUE = {
    (stage, backfill): sa.select(sa.func.min(jobs.c.due_at)).where(jobs.c.stage == stage, jobs.c.backfill == backfill)
    for stage in Stage
    for backfill in _LIVE_THEN_BACKFILL
}
_EVERY_NEXT_DUE = sa.select(*(each.scalar_subquery() for each in _NEXT_DUE.values()))
_own_stay = sa.select(notes.c.stay_id).where(notes.c.document_id == sa.bindparam("document")).scalar_subquery()
_FELLOWS = (
    sa.select(jobs)
    .where(
        _at_stage,
        jobs.c.document_id.in_(sa.select(notes.c.document_id).where(notes.c.stay_id == _own_stay)),
        jobs.c.document_id != sa.bindparam("document"),
        jobs.c.state == JobState.WAITING,
        jobs.c.token.is_(None),
    )
    .order_by(jobs.c.document_id)
    .with_for_update(skip_locked=True)
)
_TAKE = jobs.update().where(_at_stage, jobs.c.document_id == sa.bindparam("document"))
_LOCK_DOCUMENT = (
    sa.select(documents.c.id).where(documents.c.id == sa.bindparam("document")).with_for_update(key_share=True)
)
_LOCK_JOB = sa.select(jobs.c.again).where(_claimed).with_for_update()
_CHANGE = jobs.update().where(_claimed)
_DELETE = jobs.delete().where(_claimed)


class LeaseLostError(Exception):
    """Another worker has the job now, or the job was cancelled."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Claim:
    """A job that one worker holds until its lease ends."""

    stage: Stage
    document: int
    token: str
    backfill: bool
    # Counting this attempt.
    attempts: int
    postponements: int
    # Why the previous try did not finish, and when.
    reason: JobReason | None
    failed_at: datetime | None
    waited: timedelta

    @property
    def has_failed(self) -> bool:
        """Whether the job itself may be what goes wrong: it has used an attempt, or keeps meeting an outage."""
        return self.attempts > 1 or (self.reason is JobReason.UNAVAILABLE and self.postponements >= _OUTAGES_IN_COMPANY)


def enqueue(connection: sa.Connection, stage: Stage, document: int = NO_DOCUMENT, *, backfill: bool = False) -> None:
    """Make the job due now, with its attempts reset. A running job runs again afterwards, never twice at once."""
    moment = now(connection)
    job = {"stage": stage, "document_id": document, "backfill": backfill, "queued_at": moment, "due_at": moment}
    connection.execute(_enqueueing(connection.dialect.name), job)


def enqueue_for(connection: sa.Connection, stage: Stage, ids: Iterable[int], *, backfill: bool = False) -> None:
    """Queue documents that the transaction may not have locked yet."""
    for document in sorted(ids):
        lock_document(connection, document)
        enqueue(connection, stage, document, backfill=backfill)


@cache
def _enqueueing(dialect: str) -> sa.Insert:
    slate = {"state": JobState.WAITING, **_RESET}
    insert = upsert(dialect, jobs).values(again=False, **slate)
    claimed = jobs.c.token.is_not(None)
    changes = {
        "again": claimed,
        "backfill": jobs.c.backfill & insert.excluded.backfill,
        "due_at": sa.case((claimed, jobs.c.due_at), else_=insert.excluded.due_at),
        "queued_at": sa.case((jobs.c.state == JobState.WAITING, jobs.c.queued_at), else_=insert.excluded.queued_at),
    }
    return insert.on_conflict_do_update(index_elements=jobs.primary_key, set_=slate | changes)


def bring_forward(connection: sa.Connection, stage: Stage, due_at: datetime) -> None:
    """Have a sleeping periodic job run by that time."""
    sleeping = (jobs.c.document_id == NO_DOCUMENT) & (jobs.c.stage == stage) & jobs.c.token.is_(None)
    connection.execute(jobs.update().where(sleeping, jobs.c.due_at > due_at).values(due_at=due_at))


def cancel(connection: sa.Connection, document: int, *stages: Stage) -> None:
    connection.execute(jobs.delete().where(jobs.c.document_id == document, jobs.c.stage.in_(stages)))


def due_stages(connection: sa.Connection) -> set[Stage]:
    next_due = zip(_NEXT_DUE, connection.execute(_EVERY_NEXT_DUE).one(), strict=True)
    moment = now(connection)
    due = {stage for (stage, _), due_at in next_due if due_at and due_at <= moment}
    return {stage for stage in due if not _paused(connection, stage, moment)}


def claim(connection: sa.Connection, stage: Stage, lease: timedelta, limit: int = 1) -> list[Claim]:
    """Claim due live jobs, or else due backfill jobs. A batch never mixes them, which would slow the live ones.

    A delivery takes along the waiting deliveries of its stay's other notes.
    """
    moment = now(connection)
    if _paused(connection, stage, moment):
        return []
    for backfill in _LIVE_THEN_BACKFILL:
        wanted = {"at_stage": stage, "backfill": backfill, "moment": moment, "limit": limit}
        if rows := connection.execute(_DUE, wanted).all():
            break
    else:
        return []
    # A job that has failed before runs alone, so that a document that breaks the coder fails its batch only once.
    rows = rows[:1] if rows[0].attempts else [row for row in rows if not row.attempts]
    claims = [_new_claim(row, moment) for row in rows]
    if stage is Stage.DELIVERY and not claims[0].has_failed:
        fellows = connection.execute(_FELLOWS, {"at_stage": stage, "document": claims[0].document})
        claims += [each for row in fellows if not (each := _new_claim(row, moment)).has_failed]
    leased = {"at_stage": stage, "due_at": moment + lease, "again": False}
    connection.execute(
        _TAKE, [leased | {"document": each.document, "token": each.token, "attempts": each.attempts} for each in claims]
    )
    return claims


def _new_claim(job: sa.Row[Any], moment: datetime) -> Claim:
    """The attempt is counted at the claim, since a worker that crashes cannot count it later."""
    return Claim(
        stage=job.stage,
        document=job.document_id,
        token=uuid.uuid4().hex,
        backfill=job.backfill,
        attempts=job.attempts + 1,
        postponements=job.postponements,
        reason=job.reason,
        failed_at=job.failed_at,
        waited=moment - job.queued_at,
    )


def renew(connection: sa.Connection, claim: Claim, lease: timedelta) -> None:
    """Extend the lease. An expired one is lost even if nobody took the job, since its locks may have been taken."""
    moment = now(connection)
    update = jobs.update().where(jobs.c.token == claim.token, jobs.c.due_at > moment).values(due_at=moment + lease)
    if not connection.execute(update).rowcount:
        raise LeaseLostError


def lock_document(connection: sa.Connection, document: int) -> None:
    """Lock the document's row until the transaction ends."""
    connection.execute(_LOCK_DOCUMENT, {"document": document})


def lock_for_update(connection: sa.Connection, claim: Claim) -> bool:
    """Lock the document and its job for this transaction. False if the document has changed since the claim."""
    # The document first, as filing does, or the two would deadlock.
    lock_document(connection, claim.document)
    again = connection.scalar(_LOCK_JOB, {"claim": claim.token})
    if again is None:
        raise LeaseLostError
    return not again


def finish(connection: sa.Connection, claim: Claim) -> bool:
    """End the job. False if it must run again, and then its result is out of date."""
    if not _end(connection, claim):
        return False
    connection.execute(_DELETE, {"claim": claim.token})
    return True


def recur(connection: sa.Connection, claim: Claim, delay: timedelta) -> None:
    """End a periodic job's run and schedule the next."""
    due = now(connection) + delay
    _release(connection, claim, due_at=due, queued_at=due, **_RESET)


def retry(connection: sa.Connection, claim: Claim, delay: timedelta, reason: JobReason, detail: str) -> None:
    moment = now(connection)
    _release(connection, claim, due_at=moment + delay, reason=reason, detail=detail, failed_at=moment)


def postpone(connection: sa.Connection, claim: Claim, delay: timedelta, reason: JobReason, detail: str) -> None:
    """Try again later without using up an attempt, because the document is not at fault."""
    moment = now(connection)
    counts = {"attempts": claim.attempts - 1, "postponements": claim.postponements + 1}
    _release(connection, claim, due_at=moment + delay, reason=reason, detail=detail, failed_at=moment, **counts)


def give_way(connection: sa.Connection, claim: Claim, delay: timedelta) -> None:
    """Put the job back so that another can go first. This counts as neither an attempt nor a postponement."""
    _release(connection, claim, due_at=now(connection) + delay, attempts=claim.attempts - 1)


def stop(connection: sa.Connection, claim: Claim, state: JobState, reason: JobReason, detail: str) -> None:
    """Hold or fail the job, until a person or a new message releases it."""
    stopped = _release(connection, claim, state=state, due_at=None, reason=reason, detail=detail)
    if stopped and claim.stage in Queue.CODING.stages:
        # Codes written from an earlier text may have to be retracted.
        enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)


def _release(connection: sa.Connection, claim: Claim, **values: Any) -> bool:
    if not _end(connection, claim):
        return False
    connection.execute(_CHANGE, {"claim": claim.token, "token": None, **values})
    return True


def _end(connection: sa.Connection, claim: Claim) -> bool:
    current = lock_for_update(connection, claim)
    if claim.stage is Stage.DELIVERY:
        connection.execute(locks.delete().where(locks.c.token == claim.token))
    if not current:
        connection.execute(_CHANGE, {"claim": claim.token, "token": None, "again": False, "due_at": now(connection)})
    return current


def _paused(connection: sa.Connection, stage: Stage, moment: datetime) -> bool:
    return stage in PAUSES and (timestamps.get(connection, PAUSES[stage]) or moment) > moment


def take_lock(connection: sa.Connection, token: str, name: str) -> bool:
    """Take a named lock for as long as the job with this token runs. False if another running job has it."""
    key = fingerprint(name)
    insert = upsert(connection.dialect.name, locks).values(name=key, token=token)
    # The update changes nothing. It makes rivals wait here, so that the next statement sees the winner's job.
    holder = connection.execute(
        insert.on_conflict_do_update(index_elements=[locks.c.name], set_={"name": key}).returning(locks.c.token)
    ).scalar_one()
    if holder == token:
        return True
    if connection.scalar(sa.select(sa.exists().where(jobs.c.token == holder, jobs.c.due_at > now(connection)))):
        return False
    connection.execute(locks.update().where(locks.c.name == key).values(token=token))
    return True
