"""The coding stage: from a batch of reports to their codes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa

from codalta.codes import Coding, Method, Report
from codalta_worker.domain.states import Stage
from codalta_worker.ledger import jobs, reviews
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.jobs import Claim, LeaseLostError
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents
from codalta_worker.monitoring import metrics
from codalta_worker.settings import Settings
from codalta_worker.stages.context import JobContext

if TYPE_CHECKING:
    from codalta.coder import Coder

logger = logging.getLogger(__name__)


class BatchCoder(Protocol):
    """A coder in this process, or one in a child."""

    def code_batch(self, reports: Sequence[Report], /) -> Sequence[Coding]: ...


Coders = Mapping[Method, BatchCoder]

_REPORTS = sa.select(*documents.c["id", "report"], documents.c.coding.is_not(None).label("recoding")).where(
    documents.c.id.in_(sa.bindparam("ids"))
)


def load_coders(settings: Settings) -> Mapping[Method, "Coder"]:
    """A coder for each method that the settings name."""
    from codalta.coder import Coder  # Slow to import, and only a process that codes needs it.

    coders: dict[Method, Coder] = {}
    for method in dict.fromkeys([settings.method, settings.backfill_method]):
        device = "cpu" if method == "lexicon" else settings.device
        coder = coders[method] = Coder.load(settings.pack, settings.site, device, method)
        coder.warm_up()
        logger.info("coder loaded", extra={"pack": coder.pack_id, "device": coder.device, "method": method})
    live = coders[settings.method]
    metrics.observe_coder(live.pack_id, live.device, partial(metrics.own_memory, live.device))
    return coders


def code(context: JobContext, coders: Coders, claims: Sequence[Claim]) -> None:
    with context.ledger.read() as connection:
        rows = {row.id: row for row in connection.execute(_REPORTS, {"ids": [claim.document for claim in claims]})}
    settings = context.settings
    batches: dict[Method, list[Claim]] = defaultdict(list)
    for claim in claims:
        # Recoding is queued as backfill, but uses the live method, since its purpose is to get the best codes.
        backfilling = claim.backfill and not rows[claim.document].recoding
        batches[settings.backfill_method if backfilling else settings.method].append(claim)
    for method, batch in batches.items():
        reports = [rows[claim.document].report for claim in batch]
        metrics.BATCH_SIZE.observe(len(batch))
        for claim, report, coding in zip(batch, reports, coders[method].code_batch(reports), strict=True):
            with suppress(LeaseLostError):
                _save(context.ledger, claim, report, coding, method)


def _save(ledger: Ledger, claim: Claim, report: Report, coding: Coding, method: Method) -> None:
    with ledger.write() as connection:
        if not jobs.finish(connection, claim):
            return
        connection.execute(
            UPDATE_DOCUMENT, {"document": claim.document, "coding": coding, "pack": coding.pack, "method": method}
        )
        reviews.save_coding(connection, claim.document, report, coding)
        jobs.enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)
    metrics.observe_coding(coding)
    logger.info("document coded", extra={"document": claim.document, "proposed": len(coding.proposed)})
