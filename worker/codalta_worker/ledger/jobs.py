"""The work queue: claim a job under a token and a lease, and store its result only under that token."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from codalta_integrations.submission import fingerprint
from codalta_worker.ledger import marks
from codalta_worker.ledger.database import now, upsert
from codalta_worker.ledger.marks import Mark
from codalta_worker.ledger.tables import documents, jobs, locks
from codalta_worker.states import JobState, Reason, Stage

# The document of a chore.
NO_DOCUMENT = 0
_PAUSABLE = (Stage.DELIVERY, Stage.POLLING)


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
    # Why the previous try did not finish.
    reason: Reason | None
    waited: timedelta


def enqueue(connection: sa.Connection, stage: Stage, document: int = NO_DOCUMENT, *, backfill: bool = False) -> None:
    """Make the job due with a clean slate. If it is running, it runs again afterwards, never twice at once."""
    moment = now(connection)
    slate = {"state": JobState.WAITING, "attempts": 0, "postponements": 0, "reason": None, "detail": None}
    insert = upsert(connection, jobs).values(
        stage=stage, document_id=document, backfill=backfill, queued_at=moment, due_at=moment, again=False, **slate
    )
    claimed = jobs.c.token.is_not(None)
    changes = {
        "again": claimed,
        "backfill": jobs.c.backfill & insert.excluded.backfill,
        "due_at": sa.case((claimed, jobs.c.due_at), else_=insert.excluded.due_at),
        "queued_at": sa.case((jobs.c.state == JobState.WAITING, jobs.c.queued_at), else_=insert.excluded.queued_at),
    }
    connection.execute(insert.on_conflict_do_update(index_elements=jobs.primary_key, set_=slate | changes))


def withdraw(connection: sa.Connection, document: int, *stages: Stage) -> None:
    connection.execute(jobs.delete().where(jobs.c.document_id == document, jobs.c.stage.in_(stages)))


def due_stages(connection: sa.Connection) -> set[Stage]:
    moment = now(connection)
    tests = [sa.exists().where(jobs.c.stage == stage, jobs.c.due_at <= moment) for stage in Stage]
    found = connection.execute(sa.select(*tests)).one()
    return {stage for stage, due in zip(Stage, found, strict=True) if due and not _paused(connection, stage, moment)}


def claim(connection: sa.Connection, stage: Stage, lease: timedelta, limit: int = 1) -> list[Claim]:
    """Due jobs, live traffic first. The attempt counts now, since a crash would not count it later."""
    moment = now(connection)
    if _paused(connection, stage, moment):
        return []
    rows = connection.execute(
        sa.select(jobs)
        .where(jobs.c.stage == stage, jobs.c.due_at <= moment)
        .order_by(jobs.c.backfill, jobs.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True)
    ).all()
    # A job that has been tried goes alone, so that a poison document takes no other with it twice.
    rows = rows[:1] if rows and rows[0].attempts else [row for row in rows if not row.attempts]
    claims = []
    for row in rows:
        token = uuid.uuid4().hex
        connection.execute(
            jobs.update()
            .where(jobs.c.stage == stage, jobs.c.document_id == row.document_id)
            .values(token=token, due_at=moment + lease, attempts=row.attempts + 1, again=False)
        )
        claims.append(
            Claim(
                stage=stage,
                document=row.document_id,
                token=token,
                backfill=row.backfill,
                attempts=row.attempts + 1,
                postponements=row.postponements,
                reason=row.reason,
                waited=moment - row.queued_at,
            )
        )
    return claims


def renew(connection: sa.Connection, claim: Claim, lease: timedelta) -> None:
    """A lease that has run out stays lost even if nobody took the job, since somebody may have taken its locks."""
    moment = now(connection)
    update = jobs.update().where(jobs.c.token == claim.token, jobs.c.due_at > moment).values(due_at=moment + lease)
    if not connection.execute(update).rowcount:
        raise LeaseLostError


def lock(connection: sa.Connection, claim: Claim, name: str) -> bool:
    """Take a lock until the claim ends. False if another running job has it."""
    key = fingerprint(name)
    insert = upsert(connection, locks).values(name=key, token=claim.token)
    # The update changes nothing. It makes rivals wait here, so that the next statement sees the winner's job.
    holder = connection.execute(
        insert.on_conflict_do_update(index_elements=[locks.c.name], set_={"name": key}).returning(locks.c.token)
    ).scalar_one()
    if holder == claim.token:
        return True
    if connection.scalar(sa.select(sa.exists().where(jobs.c.token == holder, jobs.c.due_at > now(connection)))):
        return False
    connection.execute(locks.update().where(locks.c.name == key).values(token=claim.token))
    return True


def own(connection: sa.Connection, claim: Claim) -> bool:
    """Hold the document and its job for this transaction. False if the document changed since the claim."""
    # The document first, as filing does, or the two would deadlock.
    connection.execute(
        sa.select(documents.c.id).where(documents.c.id == claim.document).with_for_update(key_share=True)
    )
    again = connection.scalar(sa.select(jobs.c.again).where(jobs.c.token == claim.token).with_for_update())
    if again is None:
        raise LeaseLostError
    return not again


def finish(connection: sa.Connection, claim: Claim) -> bool:
    """End the job. False if it must run again, and then its result is out of date."""
    if not _end(connection, claim):
        return False
    connection.execute(jobs.delete().where(jobs.c.token == claim.token))
    return True


def recur(connection: sa.Connection, claim: Claim, delay: timedelta) -> None:
    """End a chore's run and set its next."""
    due = now(connection) + delay
    _release(connection, claim, due_at=due, queued_at=due, attempts=0, postponements=0, reason=None, detail=None)


def retry(connection: sa.Connection, claim: Claim, delay: timedelta, reason: Reason, detail: str) -> None:
    _release(connection, claim, due_at=now(connection) + delay, reason=reason, detail=detail)


def postpone(
    connection: sa.Connection, claim: Claim, delay: timedelta, reason: Reason | None = None, detail: str | None = None
) -> None:
    """Try later and give the attempt back: the document is not at fault."""
    why = {"reason": reason, "detail": detail, "postponements": claim.postponements + 1} if reason else {}
    _release(connection, claim, due_at=now(connection) + delay, attempts=claim.attempts - 1, **why)


def stop(connection: sa.Connection, claim: Claim, state: JobState, reason: Reason, detail: str) -> None:
    """Leave the job until a person or a new message releases it."""
    stopped = _release(connection, claim, state=state, due_at=None, reason=reason, detail=detail)
    if stopped and claim.stage is not Stage.DELIVERY:
        # Codes written from an earlier text may have to go.
        enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)


def _release(connection: sa.Connection, claim: Claim, **values: Any) -> bool:
    if not _end(connection, claim):
        return False
    connection.execute(jobs.update().where(jobs.c.token == claim.token).values(token=None, **values))
    return True


def _end(connection: sa.Connection, claim: Claim) -> bool:
    current = own(connection, claim)
    if claim.stage is Stage.DELIVERY:
        connection.execute(locks.delete().where(locks.c.token == claim.token))
    if not current:
        again = jobs.update().where(jobs.c.token == claim.token).values(token=None, again=False, due_at=now(connection))
        connection.execute(again)
    return current


def _paused(connection: sa.Connection, stage: Stage, moment: datetime) -> bool:
    return stage in _PAUSABLE and (marks.get(connection, Mark.PAUSED_UNTIL) or moment) > moment
