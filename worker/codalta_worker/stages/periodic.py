"""The periodic jobs: polling the FHIR server and purging old text. Each runs in one process at a time."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from codalta_integrations.fhir.inbound.subscriptions import changed_since
from codalta_worker import options
from codalta_worker.domain.states import Stage
from codalta_worker.ledger import jobs, retention, skipped, timestamps
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.timestamps import Timestamp
from codalta_worker.settings import Settings
from codalta_worker.stages import intake
from codalta_worker.stages.context import JobContext

logger = logging.getLogger(__name__)

_PURGE_EVERY = timedelta(hours=1)
# Intake waits while a chunk is purged.
_PURGE_CHUNK = 25


def schedule(settings: Settings, ledger: Ledger) -> None:
    with ledger.write() as connection:
        if settings.poll:
            request_poll(connection)
        if settings.fhir_url:
            jobs.enqueue(connection, Stage.RECONCILING)
        jobs.enqueue(connection, Stage.PURGING)


def request_poll(connection: sa.Connection) -> None:
    """Queue a poll. The first covers only the overlap before now; older documents need `codalta backfill`."""
    if timestamps.get(connection, Timestamp.POLLED_UNTIL) is None:
        timestamps.put(connection, Timestamp.POLLED_UNTIL, now(connection))
    jobs.enqueue(connection, Stage.POLLING)


def poll(context: JobContext, claim: Claim) -> None:
    settings, ledger = context.settings, context.ledger
    with ledger.read() as connection:
        started = now(connection)
        since = (timestamps.get(connection, Timestamp.POLLED_UNTIL) or started) - timedelta(
            seconds=settings.poll_overlap_seconds
        )
    if context.client:
        for outcome in changed_since(context.client, since, options.intake(settings)):
            context.keep_lease()
            intake.receive_fetched(ledger, intake.Channel.POLL, outcome, options.identifier_systems(settings))
    with ledger.write() as connection:
        if context.client and settings.poll is not False:
            jobs.recur(connection, claim, timedelta(seconds=settings.poll_seconds))
        else:
            jobs.finish(connection, claim)
        if context.client:
            timestamps.put(connection, Timestamp.POLLED_UNTIL, started)


def purge(context: JobContext, claim: Claim) -> None:
    days, replay_days = context.settings.retention_days, context.settings.replay_days
    purged = retention.purge(context.ledger, timedelta(days=days), _PURGE_CHUNK) if days else 0
    if purged:
        logger.info("text purged", extra={"documents": purged})
    dropped = skipped.purge(context.ledger, timedelta(days=min(replay_days, days or replay_days)), _PURGE_CHUNK)
    with context.ledger.write() as connection:
        jobs.recur(connection, claim, timedelta() if _PURGE_CHUNK in (purged, dropped) else _PURGE_EVERY)
