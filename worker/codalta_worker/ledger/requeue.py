"""Queues documents again at an operator's request: `retry` and `recode`."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from codalta.codes import Method
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import DOCUMENT_STAGES, JobReason, Stage
from codalta_worker.ledger import jobs, tables
from codalta_worker.ledger.database import Exclusive, Ledger
from codalta_worker.ledger.tables import documents

# Short transactions let live traffic through.
_CHUNK = 100


def retry(ledger: Ledger, ids: Sequence[int] | None = None, reason: JobReason | None = None) -> int:
    """Make held, failed and backed-off documents due now, with new attempts. Returns how many.

    One that a coder has dismissed must be named, and must not have been purged.
    """
    job = tables.jobs.c
    is_purged = sa.exists().where(documents.c.id == job.document_id, documents.c.purged_at.is_not(None))
    stalled = sa.select(job.document_id, job.stage, job.backfill).where(
        job.stage.in_(DOCUMENT_STAGES),
        job.token.is_(None),
        job.reason == reason if reason else job.reason.is_not(None),
        job.dismissal.is_(None) if ids is None else job.document_id.in_(ids) & (job.dismissal.is_(None) | ~is_purged),
    )
    with ledger.read() as connection:
        found = list(connection.scalars(stalled.with_only_columns(job.document_id).distinct()))
    for start in range(0, len(found), _CHUNK):
        with ledger.write(Exclusive.FILING) as connection:
            for row in connection.execute(stalled.where(job.document_id.in_(found[start : start + _CHUNK]))).all():
                jobs.enqueue(connection, row.stage, row.document_id, backfill=row.backfill)
    return len(found)


def recode(
    ledger: Ledger, ids: Sequence[int] | None = None, since: datetime | None = None, coded_by: Method | None = None
) -> int:
    """Queue current documents that still have their text, behind live traffic. Returns how many."""
    codable = sa.select(documents.c.id).where(
        documents.c.status == DocumentStatus.CURRENT,
        documents.c.report.is_not(None),
        ~sa.exists().where(tables.jobs.c.document_id == documents.c.id, tables.jobs.c.dismissal.is_not(None)),
        sa.true() if ids is None else documents.c.id.in_(ids),
        sa.true() if since is None else documents.c.received_at >= since,
        sa.true() if coded_by is None else documents.c.method == coded_by,
    )
    queued, last = 0, 0
    while True:
        with ledger.write(Exclusive.FILING) as connection:
            following = codable.where(documents.c.id > last).order_by(documents.c.id).limit(_CHUNK)
            chunk = connection.scalars(following.with_for_update(key_share=True)).all()
            for document in chunk:
                jobs.enqueue(connection, Stage.CODING, document, backfill=True)
        if not chunk:
            return queued
        queued, last = queued + len(chunk), chunk[-1]
