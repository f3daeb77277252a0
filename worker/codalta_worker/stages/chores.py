"""Work that recurs: polling the FHIR server and purging old text. As jobs, each runs in one process at a time."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from codalta_integrations.fhir.subscriptions import changed_since
from codalta_worker import intake, options
from codalta_worker.ledger import jobs, marks, retention
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.marks import Mark
from codalta_worker.settings import Settings
from codalta_worker.stages.context import Context
from codalta_worker.states import Stage

logger = logging.getLogger(__name__)

_PURGE_EVERY = timedelta(hours=1)
# Intake waits while a chunk is purged.
_PURGE_CHUNK = 25


def schedule(settings: Settings, ledger: Ledger) -> None:
    with ledger.write() as connection:
        if settings.poll:
            request_poll(connection)
        if settings.retention_days:
            jobs.enqueue(connection, Stage.PURGING)


def request_poll(connection: sa.Connection) -> None:
    """The first poll looks back from now, by the overlap. Older documents are a backfill's."""
    if marks.get(connection, Mark.POLLED_UNTIL) is None:
        marks.put(connection, Mark.POLLED_UNTIL, now(connection))
    jobs.enqueue(connection, Stage.POLLING)


def poll(context: Context, claim: Claim) -> None:
    settings, ledger = context.settings, context.ledger
    with ledger.read() as connection:
        started = now(connection)
        since = (marks.get(connection, Mark.POLLED_UNTIL) or started) - timedelta(seconds=settings.poll_overlap_seconds)
    if context.client:
        for outcome in changed_since(context.client, since, options.intake(settings)):
            context.keep_lease()
            intake.collect(ledger, intake.Channel.POLL, outcome)
    with ledger.write() as connection:
        if context.client and settings.poll is not False:
            jobs.recur(connection, claim, timedelta(seconds=settings.poll_seconds))
        else:
            jobs.finish(connection, claim)
        if context.client:
            marks.put(connection, Mark.POLLED_UNTIL, started)


def purge(context: Context, claim: Claim) -> None:
    days = context.settings.retention_days
    purged = retention.purge(context.ledger, timedelta(days=days), _PURGE_CHUNK) if days else 0
    if purged:
        logger.info("text purged", extra={"documents": purged})
    with context.ledger.write() as connection:
        if days:
            jobs.recur(connection, claim, timedelta() if purged == _PURGE_CHUNK else _PURGE_EVERY)
        else:
            jobs.finish(connection, claim)
