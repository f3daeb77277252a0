"""Purges old text. Hashes, identifiers and bare codes stay, because deduplication and retraction need them."""

from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from codalta.codes import Coding
from codalta_worker.ledger.database import Exclusive, Ledger, now
from codalta_worker.ledger.tables import documents, jobs, messages, reviews
from codalta_worker.review.verdicts import Progress


def purge(ledger: Ledger, age: timedelta, limit: int) -> int:
    """Purge up to `limit` documents unchanged for `age`. One with work pending, even held, keeps its text."""
    with ledger.write(Exclusive.FILING) as connection:
        moment = now(connection)
        report = documents.alias("report")
        report_is_recent = (report.c.id == documents.c.successor_id) & (report.c.changed_at >= moment - age)
        old = sa.select(documents.c.id, documents.c.coding).where(
            documents.c.purged_at.is_(None),
            documents.c.changed_at < moment - age,
            documents.c.id.not_in(sa.select(jobs.c.document_id)),
            # An addendum's text is needed for as long as its report's is.
            ~sa.exists().where(jobs.c.document_id == documents.c.successor_id),
            ~sa.exists().where(report_is_recent),
        )
        rows = connection.execute(old.limit(limit).with_for_update(key_share=True, of=documents)).all()
        for row in rows:
            bare = row.coding and without_quotes(row.coding)
            purged = documents.update().values(report=None, coding=bare, purged_at=moment)
            connection.execute(purged.where(documents.c.id == row.id))
            connection.execute(messages.update().where(messages.c.document_id == row.id).values(body=None))
            unsigned = reviews.update().where(reviews.c.document_id == row.id, reviews.c.progress == Progress.PENDING)
            connection.execute(unsigned.values(progress=Progress.LAPSED))
    return len(rows)


def without_quotes(coding: Coding) -> Coding:
    return replace(coding, codes=tuple(replace(code, evidence=(), reason=None) for code in coding.codes))
