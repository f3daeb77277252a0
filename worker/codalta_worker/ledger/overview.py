"""What people and monitors ask the ledger. A document's state is derived here, so it cannot go stale."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from codalta_worker.ledger.database import now
from codalta_worker.ledger.tables import documents, jobs
from codalta_worker.lifecycle import Life
from codalta_worker.states import DOCUMENT_STAGES, JobState, Reason, Stage, State


@dataclass(frozen=True, kw_only=True, slots=True)
class JobGroup:
    stage: Stage
    state: JobState
    reason: Reason | None
    backfill: bool
    count: int
    oldest_seconds: float


@dataclass(frozen=True, kw_only=True, slots=True)
class Summary:
    """A document without its text or its patient."""

    id: int
    sender: str
    sender_id: str
    state: State
    stage: Stage | None
    reason: Reason | None
    detail: str | None
    attempts: int | None
    received_at: datetime
    delivered_at: datetime | None
    pack: str | None
    method: str | None
    flagged: bool
    successor_id: int | None


# The job that speaks for a document is the one at its earliest stage.
_other = jobs.alias("earlier")
_is_first = ~sa.exists().where(
    _other.c.document_id == jobs.c.document_id,
    sa.or_(
        (_other.c.stage == Stage.READING) & (jobs.c.stage != Stage.READING),
        (_other.c.stage == Stage.CODING) & (jobs.c.stage == Stage.DELIVERY),
    ),
)
WITH_JOB = documents.outerjoin(jobs, (jobs.c.document_id == documents.c.id) & _is_first)
STATE = sa.type_coerce(
    sa.case(
        (jobs.c.state == JobState.WAITING, jobs.c.stage),
        (jobs.c.state.is_not(None), jobs.c.state),
        (documents.c.life == Life.CURRENT, sa.literal_column(f"'{State.WRITTEN}'")),
        else_=documents.c.life,
    ),
    sa.String,
).label("state")


def job_groups(connection: sa.Connection) -> list[JobGroup]:
    moment = now(connection)
    by = jobs.c["state", "stage", "reason", "backfill"]
    query = sa.select(*by, sa.func.count().label("size"), sa.func.min(jobs.c.queued_at).label("oldest")).group_by(*by)
    return [
        JobGroup(
            stage=row.stage,
            state=row.state,
            reason=row.reason,
            backfill=row.backfill,
            count=row.size,
            oldest_seconds=max(0, (moment - row.oldest).total_seconds()),
        )
        for row in connection.execute(query)
    ]


def counts(connection: sa.Connection) -> dict[State, int]:
    states = sa.select(STATE).select_from(WITH_JOB).subquery()
    rows = connection.execute(sa.select(states.c.state, sa.func.count()).group_by(states.c.state))
    found = dict(rows.all())
    return {state: found.get(state, 0) for state in State}


def in_state(state: State) -> sa.ColumnElement[bool]:
    """A filter on WITH_JOB. The rare states start from the small table of jobs."""
    if state in (State.HELD, State.FAILED, *DOCUMENT_STAGES):
        return jobs.c.document_id.is_not(None) & (state.value == STATE)
    return jobs.c.document_id.is_(None) & (
        documents.c.life == (Life.CURRENT if state is State.WRITTEN else state.value)
    )


def in_trouble() -> sa.ColumnElement[bool]:
    """A filter on WITH_JOB. Awaiting a coder's signature is no trouble."""
    stalled, flagged = jobs.c.reason != Reason.UNSIGNED, documents.c.flagged == sa.true()
    # Naming them first spares a look at each of the others.
    few = sa.union(sa.select(jobs.c.document_id).where(stalled), sa.select(documents.c.id).where(flagged))
    return documents.c.id.in_(few) & (stalled | flagged)


def summaries(connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int) -> list[Summary]:
    """Newest first."""
    shown = documents.c["id", "header", "received_at", "delivered_at", "pack", "method", "flagged", "successor_id"]
    query = sa.select(*shown, STATE, *jobs.c["stage", "reason", "detail", "attempts"]).select_from(WITH_JOB)
    rows = connection.execute(query.where(*conditions).order_by(documents.c.id.desc()).limit(limit))
    return [_summary(row._asdict()) for row in rows]


def summary(connection: sa.Connection, document: int) -> Summary | None:
    return next(iter(summaries(connection, documents.c.id == document, limit=1)), None)


def chore_trouble(connection: sa.Connection) -> dict[Stage, str]:
    failing = sa.select(jobs.c.stage, jobs.c.detail).where(jobs.c.stage.not_in(DOCUMENT_STAGES))
    return {row.stage: row.detail for row in connection.execute(failing) if row.detail}


def _summary(row: dict[str, Any]) -> Summary:
    header = row.pop("header")
    state = State(row.pop("state"))
    return Summary(**row, state=state, sender=header.sender, sender_id=header.number)
