"""Queries for `codalta status`, the API and the metrics. A document's state is derived here, and never stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from codalta.errors import InputError
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import DOCUMENT_STAGES, ORDINARY_WAITS, Dismissal, JobReason, JobState, Stage, State
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.tables import documents, jobs, stays


@dataclass(frozen=True, slots=True)
class JobGroup:
    state: JobState
    stage: Stage
    reason: JobReason | None
    backfill: bool
    count: int
    oldest_seconds: float


@dataclass(frozen=True, kw_only=True, slots=True)
class DocumentSummary:
    """A document without its text or its patient."""

    id: int
    sender: str
    sender_id: str
    state: State
    stage: Stage | None
    reason: JobReason | None
    detail: str | None
    dismissal: Dismissal | None
    attempts: int | None
    received_at: datetime
    delivered_at: datetime | None
    pack: str | None
    method: str | None
    flagged: bool
    successor_id: int | None


@dataclass(frozen=True, kw_only=True, slots=True)
class StatusReport:
    counts: dict[State, int]
    documents: list[DocumentSummary]
    more: bool
    failing_chores: dict[Stage, str]
    discharges_without_report: int


def _rank(job: sa.FromClause) -> sa.ColumnElement[int]:
    """A document's state comes from its job at the earliest stage. A dismissed job must not hide a retraction."""
    stage = sa.case(*((job.c.stage == each, place) for place, each in enumerate(DOCUMENT_STAGES)))
    return stage + sa.case((job.c.dismissal.is_not(None), len(DOCUMENT_STAGES)), else_=0)


_other = jobs.alias("earlier")
_is_first = ~sa.exists().where(_other.c.document_id == jobs.c.document_id, _rank(_other) < _rank(jobs))
WITH_JOB = documents.outerjoin(jobs, (jobs.c.document_id == documents.c.id) & _is_first)
IS_STALLED = sa.and_(jobs.c.dismissal.is_(None), *(jobs.c.reason != reason for reason in ORDINARY_WAITS))
STATE = sa.type_coerce(
    sa.case(
        (jobs.c.dismissal.is_not(None), sa.literal_column(f"'{State.DISMISSED}'")),
        (jobs.c.state == JobState.WAITING, jobs.c.stage),
        (jobs.c.state.is_not(None), jobs.c.state),
        (documents.c.status == DocumentStatus.CURRENT, sa.literal_column(f"'{State.WRITTEN}'")),
        else_=documents.c.status,
    ),
    sa.String,
).label("state")
_WITHOUT_REPORT = sa.select(sa.func.count()).where(stays.c.awaits_report == sa.true())


def job_groups(connection: sa.Connection) -> list[JobGroup]:
    """Without the dismissed ones, which nobody need attend to."""
    moment = now(connection)
    by = jobs.c.state, jobs.c.stage, jobs.c.reason, jobs.c.backfill
    query = (
        sa.select(*by, sa.func.count(), sa.func.min(jobs.c.queued_at)).where(jobs.c.dismissal.is_(None)).group_by(*by)
    )
    return [
        JobGroup(state, stage, reason, backfill, count, max(0, (moment - oldest).total_seconds()))
        for state, stage, reason, backfill, count, oldest in connection.execute(query)
    ]


def counts(connection: sa.Connection) -> dict[State, int]:
    states = sa.select(STATE).select_from(WITH_JOB).subquery()
    rows = connection.execute(sa.select(states.c.state, sa.func.count()).group_by(states.c.state))
    found = dict(rows.all())
    return {state: found.get(state, 0) for state in State}


def in_state(state: State) -> sa.ColumnElement[bool]:
    """A filter on WITH_JOB. For a state that has a job, it lets the query start from the small table of jobs."""
    if state in (State.HELD, State.FAILED, State.DISMISSED, *DOCUMENT_STAGES):
        return jobs.c.document_id.is_not(None) & (state.value == STATE)
    return jobs.c.document_id.is_(None) & (
        documents.c.status == (DocumentStatus.CURRENT if state is State.WRITTEN else state.value)
    )


def needs_attention() -> sa.ColumnElement[bool]:
    """A filter on WITH_JOB for flagged documents and stalled ones, except those in an ordinary wait."""
    stalled, flagged = IS_STALLED, documents.c.flagged == sa.true()
    # Selecting their ids first avoids a scan of all documents.
    few = sa.union(sa.select(jobs.c.document_id).where(stalled), sa.select(documents.c.id).where(flagged))
    return documents.c.id.in_(few) & (stalled | flagged)


def summaries(connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int) -> list[DocumentSummary]:
    """The newest matches first."""
    shown = documents.c["id", "header", "received_at", "delivered_at", "pack", "method", "flagged", "successor_id"]
    job = jobs.c["stage", "reason", "detail", "dismissal", "attempts"]
    query = sa.select(*shown, STATE, *job).select_from(WITH_JOB)
    rows = connection.execute(query.where(*conditions).order_by(documents.c.id.desc()).limit(limit))
    return [_summary(row._asdict()) for row in rows]


def summary(connection: sa.Connection, document: int) -> DocumentSummary | None:
    return next(iter(summaries(connection, documents.c.id == document, limit=1)), None)


def _summary(row: dict[str, Any]) -> DocumentSummary:
    header = row.pop("header")
    state = State(row.pop("state"))
    return DocumentSummary(**row, state=state, sender=header.sender, sender_id=header.number)


def status_report(ledger: Ledger, ids: Sequence[int] | None, state: State | None, limit: int) -> StatusReport:
    chosen = (
        documents.c.id.in_(ids) if ids else sa.true(),
        in_state(state) if state else sa.true(),
        sa.true() if ids or state else needs_attention(),
    )
    with ledger.read() as connection:
        listed = summaries(connection, *chosen, limit=limit + 1)
        if ids and not listed:
            raise InputError("no such document")
        periodic = sa.select(jobs.c.stage, jobs.c.detail).where(jobs.c.stage.not_in(DOCUMENT_STAGES))
        return StatusReport(
            counts=counts(connection),
            documents=listed[:limit],
            more=len(listed) > limit,
            failing_chores={row.stage: row.detail for row in connection.execute(periodic) if row.detail},
            discharges_without_report=connection.execute(_WITHOUT_REPORT).scalar_one(),
        )
