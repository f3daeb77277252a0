"""The sending stage: gives the HL7 receiver each signed stay's whole set of codes, or withdraws a set."""

import logging
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from codalta.codes import Kind
from codalta_integrations.hl7v2.outbound import SignedStay
from codalta_integrations.submission import fingerprint
from codalta_worker.domain.sending import Sent
from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.domain.stays import Stay
from codalta_worker.ledger import deliveries, jobs, reviews, stays, tables
from codalta_worker.ledger.database import Exclusive
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import documents
from codalta_worker.stages.context import HoldError, JobContext, NotYetError
from codalta_worker.stages.targets.hl7 import Hl7Target

logger = logging.getLogger(__name__)

# How long a stay waits for FHIR delivery's first try, which shows whose its encounter is.
_LOOKUP_WAIT = timedelta(minutes=1)
_job = tables.jobs.c
_UNTRIED = sa.select(_job.document_id).where(
    _job.document_id.in_(sa.bindparam("ids")),
    _job.stage == Stage.DELIVERY,
    _job.state == JobState.WAITING,
    _job.reason.is_(None),
)


def send(target: Hl7Target | None, context: JobContext, claim: Claim) -> None:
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
            if context.client and not message.withdrawn:
                _check_visit(connection, claim, stay)
            signed = _signed(connection, row, stay, message)
            has_procedures = any(code.kind is Kind.PROCEDURE for code in signed.codes)
            deliveries.begin(connection, row, message, signed.number, has_procedures=has_procedures)
        context.keep_lease()
        target.send(signed)
        with context.ledger.write() as connection:
            deliveries.acknowledge(connection, row, signed.number)
        logger.info("stay sent", extra={"document": claim.document, "codes": len(signed.codes)})


def _check_visit(connection: sa.Connection, claim: Claim, stay: Stay) -> None:
    if claim.waited < _LOOKUP_WAIT and connection.scalar(_UNTRIED, {"ids": list(stay.basis)}):
        raise NotYetError
    if any(note.has_foreign_visit for note in stay.counted):
        raise HoldError(JobReason.AMBIGUOUS, "the encounter is another patient's")


def _next(connection: sa.Connection, claim: Claim) -> tuple[sa.Row[Any], Stay, Sent] | None:
    """A corrected document has two stays to see to. The withdrawal from the old one goes first."""
    rows = {row.stay_id: row for row in deliveries.of_job(connection, claim.stage, claim.document)}
    found = ((rows[stay.id], stay) for stay in stays.load_all(connection, rows))
    due = [(row, stay, message) for row, stay in found if (message := deliveries.due(stay, row))]
    return min(due, key=lambda each: not each[2].withdrawn, default=None)


def _signed(connection: sa.Connection, row: sa.Row[Any], stay: Stay, message: Sent) -> SignedStay:
    sheet = None if message.withdrawn else reviews.sheet_of(connection, stay, reviews.row_of(connection, stay.id))
    assert sheet or message.withdrawn
    key = connection.execute(sa.select(documents.c.key).where(documents.c.id == row.document_id)).scalar_one()
    return SignedStay(
        key=fingerprint("stay", key),
        patient=message.named.patient,
        encounter=message.named.encounter,
        visit=stay.visit,
        codes=[line.code for kind in Kind for line in sheet.reported(kind)] if sheet else (),
        edition=sheet.coding.edition if sheet else "",
        signer=message.signed_by,
        signed_at=message.signed_at,
        inpatient=stay.lead.header.inpatient if stay.lead else True,
        had_procedures=row.had_procedures,
        number=deliveries.number_of(connection, row, message),
    )
