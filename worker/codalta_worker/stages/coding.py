"""From a batch of reports to their codes."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from codalta_worker import metrics
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.jobs import Claim, LeaseLostError
from codalta_worker.ledger.tables import documents
from codalta_worker.review import store
from codalta_worker.settings import Settings
from codalta_worker.states import Stage

if TYPE_CHECKING:
    from codalta.coder import Coder

logger = logging.getLogger(__name__)


def load_coder(settings: Settings) -> "Coder":
    from codalta.coder import Coder  # Slow to import, and only a process that codes needs it.

    coder = Coder.load(settings.pack, settings.site, settings.device)
    metrics.observe_coder(coder.pack_id, coder.device)
    logger.info("coder loaded", extra={"pack": coder.pack_id, "device": coder.device})
    return coder


def code(ledger: Ledger, coder: "Coder", claims: Sequence[Claim]) -> None:
    with ledger.read() as connection:
        wanted = sa.select(*documents.c["id", "report"]).where(documents.c.id.in_([claim.document for claim in claims]))
        reports = {row.id: row.report for row in connection.execute(wanted)}
    metrics.BATCH_SIZE.observe(len(claims))
    codings = coder.code_batch([reports[claim.document] for claim in claims])
    for claim, coding in zip(claims, codings, strict=True):
        try:
            with ledger.write() as connection:
                if not jobs.finish(connection, claim):
                    continue
                coded = documents.update().values(coding=coding, pack=coding.pack)
                connection.execute(coded.where(documents.c.id == claim.document))
                store.take_coding(connection, claim.document, reports[claim.document], coding)
                jobs.enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)
        except LeaseLostError:
            continue
        metrics.observe_coding(coding)
        logger.info("document coded", extra={"document": claim.document, "proposed": len(coding.proposed)})
