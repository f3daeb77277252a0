"""The work queue: claim a job under a token and a lease, and store its result only under that token."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import sqlalchemy as sa

from codalta_worker.ledger import locks, marks
from codalta_worker.ledger.database import dialect_insert, now
from codalta_worker.ledger.marks import Mark
from codalta_worker.ledger.tables import documents, jobs
from codalta_worker.states import JobState, Reason, Stage

# The document of a chore.
NO_DOCUMENT = 0
_PAUSABLE = (Stage.DELIVERY, Stage.POLLING)
_LIVE_THEN_BACKFILL = (False, True)
_CLEAN_SLATE = {"attempts": 0, "postponements": 0, "reason": None, "detail": None, "set_back_at": None}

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
_TAKE = jobs.update().where(_at_stage, jobs.c.document_id == sa.bindparam("document"))
_HOLD_DOCUMENT = (
    sa.select(documents.c.id).where(documents.c.id == sa.bindparam("document")).with_for_update(key_share=True)
)
_HOLD_JOB = sa.select(jobs.c.again).where(_claimed).with_for_update()
_CHANGE = jobs.update().where(_claimed)
_DELETE = jobs.delete().where(_claimed)


class LeaseLostError(Exception):
    """Another worker has the job now, or the job was withdrawn."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Claim:
    stage: Stage
    document: int
    token: str
    backfill: bool
    # This one included.
    attempts: int
    postponements: int
    # Why the previous try did not finish, and when.
    reason: Reason | None
    set_back_at: datetime | None
    waited: timedelta


def enqueue(connection: sa.Connection, stage: Stage, document: int = NO_DOCUMENT, *, backfill: bool = False) -> None:
    """Make the job due with a clean slate. If it is running, it runs again afterwards, never twice at once."""
    moment = now(connection)
    job = {"stage": stage, "document_id": document, "backfill": backfill, "queued_at": moment, "due_at": moment}
    connection.execute(_enqueueing(connection.dialect.name), job)


@cache
def _enqueueing(dialect: str) -> sa.Insert:
    slate = {"state": JobState.WAITING, **_CLEAN_SLATE}
    insert = dialect_insert(dialect, jobs).values(again=False, **slate)
    claimed = jobs.c.token.is_not(None)
    changes = {
        "again": claimed,
        "backfill": jobs.c.backfill & insert.excluded.backfill,
        "due_at": sa.case((claimed, jobs.c.due_at), else_=insert.excluded.due_at),
        "queued_at": sa.case((jobs.c.state == JobState.WAITING, jobs.c.queued_at), else_=insert.excluded.queued_at),
    }
    return insert.on_conflict_do_update(index_elements=jobs.primary_key, set_=slate | changes)


def withdraw(connection: sa.Connection, document: int, *stages: Stage) -> None:
    connection.execute(jobs.delete().where(jobs.c.document_id == document, jobs.c.stage.in_(stages)))


def due_stages(connection: sa.Connection) -> set[Stage]:
    next_due = zip(_NEXT_DUE, connection.execute(_EVERY_NEXT_DUE).one(), strict=True)
    moment = now(connection)
    due = {stage for (stage, _), due_at in next_due if due_at and due_at <= moment}
    return {stage for stage in due if not _paused(connection, stage, moment)}


def claim(connection: sa.Connection, stage: Stage, lease: timedelta, limit: int = 1) -> list[Claim]:
    """Due live jobs, or else due backfill jobs: in one batch, the live ones would wait for the others."""
    moment = now(connection)
    if _paused(connection, stage, moment):
        return []
    for backfill in _LIVE_THEN_BACKFILL:
        wanted = {"at_stage": stage, "backfill": backfill, "moment": moment, "limit": limit}
        if rows := connection.execute(_DUE, wanted).all():
            break
    else:
        return []
    # A job that has been tried goes alone, so that a poison document takes no other with it twice.
    rows = rows[:1] if rows[0].attempts else [row for row in rows if not row.attempts]
    claims = [_new_claim(row, moment) for row in rows]
    leased = {"at_stage": stage, "due_at": moment + lease, "again": False}
    connection.execute(
        _TAKE, [leased | {"document": each.document, "token": each.token, "attempts": each.attempts} for each in claims]
    )
    return claims


def _new_claim(job: sa.Row[Any], moment: datetime) -> Claim:
    """The attempt counts now, since a crash would not count it later."""
    return Claim(
        stage=job.stage,
        document=job.document_id,
        token=uuid.uuid4().hex,
        backfill=job.backfill,
        attempts=job.attempts + 1,
        postponements=job.postponements,
        reason=job.reason,
        set_back_at=job.set_back_at,
        waited=moment - job.queued_at,
    )


def renew(connection: sa.Connection, claim: Claim, lease: timedelta) -> None:
    """A lease that has run out stays lost even if nobody took the job, since somebody may have taken its locks."""
    moment = now(connection)
    update = jobs.update().where(jobs.c.token == claim.token, jobs.c.due_at > moment).values(due_at=moment + lease)
    if not connection.execute(update).rowcount:
        raise LeaseLostError


def own(connection: sa.Connection, claim: Claim) -> bool:
    """Hold the document and its job for this transaction. False if the document changed since the claim."""
    # The document first, as filing does, or the two would deadlock.
    connection.execute(_HOLD_DOCUMENT, {"document": claim.document})
    again = connection.scalar(_HOLD_JOB, {"claim": claim.token})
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
    """End a chore's run and set its next."""
    due = now(connection) + delay
    _release(connection, claim, due_at=due, queued_at=due, **_CLEAN_SLATE)


def retry(connection: sa.Connection, claim: Claim, delay: timedelta, reason: Reason, detail: str) -> None:
    moment = now(connection)
    _release(connection, claim, due_at=moment + delay, reason=reason, detail=detail, set_back_at=moment)


def postpone(connection: sa.Connection, claim: Claim, delay: timedelta, reason: Reason, detail: str) -> None:
    """Try later and give the attempt back: the document is not at fault."""
    moment = now(connection)
    counts = {"attempts": claim.attempts - 1, "postponements": claim.postponements + 1}
    _release(connection, claim, due_at=moment + delay, reason=reason, detail=detail, set_back_at=moment, **counts)


def give_way(connection: sa.Connection, claim: Claim, delay: timedelta) -> None:
    """Let another job go first. Nothing went wrong, so nothing is counted."""
    _release(connection, claim, due_at=now(connection) + delay, attempts=claim.attempts - 1)


def stop(connection: sa.Connection, claim: Claim, state: JobState, reason: Reason, detail: str) -> None:
    """Leave the job until a person or a new message releases it."""
    stopped = _release(connection, claim, state=state, due_at=None, reason=reason, detail=detail)
    if stopped and claim.stage is not Stage.DELIVERY:
        # Codes written from an earlier text may have to go.
        enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)


def _release(connection: sa.Connection, claim: Claim, **values: Any) -> bool:
    if not _end(connection, claim):
        return False
    connection.execute(_CHANGE, {"claim": claim.token, "token": None, **values})
    return True


def _end(connection: sa.Connection, claim: Claim) -> bool:
    current = own(connection, claim)
    if claim.stage is Stage.DELIVERY:
        locks.release(connection, claim.token)
    if not current:
        connection.execute(_CHANGE, {"claim": claim.token, "token": None, "again": False, "due_at": now(connection)})
    return current


def _paused(connection: sa.Connection, stage: Stage, moment: datetime) -> bool:
    return stage in _PAUSABLE and (marks.get(connection, Mark.PAUSED_UNTIL) or moment) > moment
