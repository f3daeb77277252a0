"""The sending stage: gives a destination each signed stay's whole set of codes, or withdraws a set that it was given."""

import logging
from typing import Any

import sqlalchemy as sa

from codalta.codes import Kind
from codalta_integrations.hl7v2.outbound import SignedStay
from codalta_worker.domain.sending import Sent
from codalta_worker.domain.stays import Stay
from codalta_worker.ledger import deliveries, jobs, reviews, stays
from codalta_worker.ledger.database import Exclusive
from codalta_worker.ledger.jobs import Claim
from codalta_worker.stages.context import HoldError, JobContext, NotYetError
from codalta_worker.domain.states import JobReason
from codalta_worker.stages.targets.target import StayTarget

logger = logging.getLogger(__name__)


def send(target: StayTarget | None, context: JobContext, claim: Claim) -> None:
    while True:
        with context.ledger.write(Exclusive.FILING) as connection:
            if not jobs.lock_for_update(connection, claim):
                raise NotYetError
            if not (due := _next(connection, claim)):
                jobs.finish(connection, claim)
                return
            if target is None:
                raise HoldError(JobReason.UNAVAILABLE, "CODALTA_HL7_TARGET is not set for this worker")
            row, stay, message = due
            number = deliveries.begin(connection, row, message)
            signed = _signed(connection, stay, message, number)
        context.keep_lease()
        target.send(signed)
        with context.ledger.write() as connection:
            deliveries.acknowledge(connection, row, number)
        logger.info("stay sent", extra={"document": claim.document, "codes": len(signed.codes)})


def _next(connection: sa.Connection, claim: Claim) -> tuple[sa.Row[Any], Stay, Sent] | None:
    """A corrected document has two stays to see to. The withdrawal from the old one goes first."""
    rows = {row.stay_id: row for row in deliveries.of_job(connection, claim.stage, claim.document)}
    found = ((rows[stay.id], stay) for stay in stays.load_all(connection, rows))
    due = [(row, stay, message) for row, stay in found if (message := deliveries.due(stay, row))]
    return min(due, key=lambda each: not each[2].withdrawn, default=None)


def _signed(connection: sa.Connection, stay: Stay, message: Sent, number: int) -> SignedStay:
    raise NotImplementedError
