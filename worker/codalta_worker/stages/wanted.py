"""Reads from the ledger what a document should have on the record."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding
from codalta_integrations.attachments.errors import Unreadable
from codalta_integrations.delivery import Delivery, Withdrawal
from codalta_worker.domain.aim import Aim, Standing
from codalta_worker.domain.lifecycle import DocumentStatus, last_successor
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import JobReason, JobState, Queue, Stage
from codalta_worker.domain.stays import Stay
from codalta_worker.domain.worksheet import Worksheet, without_quotes
from codalta_worker.ledger import reviews, stays, tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.filing import stored_snapshot
from codalta_worker.ledger.tables import documents, messages
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.target import DeliveryRequest

_job = tables.jobs.c
_own_job = _job.document_id == documents.c.id
_successors_job = _job.document_id == documents.c.successor_id
_is_for_fhir = _job.stage != Stage.SENDING
# A cover note says that the report is elsewhere, not that its codes are wrong.
_awaits_text = (_job.state == JobState.WAITING) | (_job.reason == JobReason(Unreadable.ELSEWHERE))
_DOCUMENT = (
    sa.select(
        documents,
        *tables.notes.c["withdrawn_by", "withdrawn_at", "withdrawn"],
        sa.exists().where(_own_job, _job.stage == Stage.READING).label("unread"),
        sa.exists().where(_own_job, _job.reason == JobReason.PURGED).label("lacks_text"),
        sa.exists().where(_own_job, _job.stage.in_(Queue.CODING.stages), _awaits_text).label("under_way"),
        sa.exists().where(_own_job, _is_for_fhir, _job.state == JobState.WAITING).label("busy"),
        sa.exists().where(_own_job, _job.stage == Stage.DELIVERY, _job.state == JobState.FAILED).label("failed"),
        sa.exists().where(_successors_job, _is_for_fhir, _job.reason.is_(None)).label("successor_busy"),
    )
    .select_from(documents.outerjoin(tables.notes))
    .where(documents.c.id == sa.bindparam("document"))
)
_IS_PURGED = sa.select(messages.c.body.is_(None)).where(messages.c.id == sa.bindparam("message"))


@dataclass(frozen=True, slots=True)
class Wanted:
    # The document's row, and its stay's review.
    row: sa.Row[Any]
    review: sa.Row[Any] | None
    stay: Stay | None
    # None unless the document counts in its stay, and that is coded.
    sheet: Worksheet | None
    request: DeliveryRequest

    @property
    def fallback(self) -> DeliveryRequest | None:
        """The retraction to make if its codes cannot be written, since those on the record may be out of date."""
        row = self.row
        if row.delivered_at and row.changed_at <= row.delivered_at and not self.request.standing.renamed:
            return None
        return replace(self.request, aim=Aim.RETRACT, delivery=_delivery(row, None))


def load(settings: Settings, ledger: Ledger, document: int) -> Wanted:
    with ledger.read() as connection:
        row = connection.execute(_DOCUMENT, {"document": document}).one()
        # An addendum to a purged report is held, but the report's own codes are as good as they were.
        only_added_to = row.lacks_text and connection.scalar(_IS_PURGED, {"message": row.parts[0]})
        meant = PatientVisit.of(row.header)
        if row.status is DocumentStatus.REPLACED:
            # A replacement for another patient says that this report was on the wrong record.
            successor = last_successor(document, partial(stored_snapshot, connection))
            meant = replace(meant, patient=successor.header.patient or meant.patient)
        stay = stays.of_document(connection, document)
        review = reviews.row_of(connection, stay.id) if stay else None
        counts = stay is not None and document in stay.basis
        sheet = reviews.sheet_of(connection, stay, review) if stay and counts else None
    coded = sheet is not None and not row.unread
    standing = Standing(
        status=row.status,
        meant=meant,
        written_for=row.written_for,
        coded=coded,
        under_way=row.under_way or (counts and not sheet and not row.unread),
        purged=bool(only_added_to) or (coded and not row.report),
        awaits_signature=coded and settings.hold_until_signed and not (sheet and sheet.signed),
        withdrawn=_withdrawal(row) is not None,
    )
    delivery = _delivery(row, sheet if standing.aim is Aim.WRITE else None)
    if review and review.seen and review.seen.other_patient:
        # Only a signature, which runs the edits, confirms a code for the new patient.
        delivery = replace(delivery, verifications=tuple(each for each in delivery.verifications if not each.accepted))
    request = DeliveryRequest(
        document=document,
        header=row.header,
        changed_at=row.changed_at,
        on_server=note.on_server if stay and (note := stay.note(document)) else None,
        standing=standing,
        aim=standing.aim,
        delivery=delivery,
    )
    return Wanted(row, review, stay, sheet, request)


def _delivery(row: sa.Row[Any], sheet: Worksheet | None) -> Delivery:
    if sheet:
        delivery = sheet.delivery(row.id, row.key)
    else:
        coding = without_quotes(row.coding or Coding(codes=(), pack=row.pack or "", edition=""))
        delivery = Delivery(key=row.key, text="", coding=coding)
    undoing = row.withdrawn and row.withdrawn.restoration
    restoration = undoing if undoing and undoing.at >= row.changed_at else None
    return replace(delivery, withdrawal=_withdrawal(row), restoration=restoration)


def _withdrawal(row: sa.Row[Any]) -> Withdrawal | None:
    """A coder's request to retract confirmed codes. It lapses when the document changes again."""
    if row.withdrawn_at and row.withdrawn_at >= row.changed_at:
        return Withdrawal(person=row.withdrawn_by, at=row.withdrawn_at)
    return None
