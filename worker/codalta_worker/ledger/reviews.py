"""Loads and saves reviews. Lock the document's row before changing its review."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding, Kind, Report
from codalta_integrations.delivery import Receipt
from codalta_integrations.submission import Submission, fingerprint
from codalta_worker.domain.audit import SERVICE, AuditAction
from codalta_worker.domain.decisions import ReviewStatus, carried_over
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.worksheet import Worksheet
from codalta_worker.ledger import audit
from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.tables import documents, numbers, reviews


@dataclass(frozen=True, kw_only=True, slots=True)
class Review:
    document: int
    status: DocumentStatus
    header: Submission
    received_at: datetime
    report: Report | None
    receipt: Receipt | None
    # None until the text in force has been coded.
    sheet: Worksheet | None
    version: int
    signed_by: str | None
    signed_at: datetime | None

    @property
    def is_open(self) -> bool:
        """Whether there is a current text, with its codes, to work on."""
        return self.status is DocumentStatus.CURRENT and self.sheet is not None and self.report is not None


WITH_REVIEW = documents.outerjoin(reviews)


def load(connection: sa.Connection, document: int) -> Review | None:
    query = sa.select(documents, reviews).select_from(WITH_REVIEW).where(documents.c.id == document)
    if not (row := connection.execute(query).one_or_none()):
        return None
    return Review(
        document=document,
        status=row.status,
        header=row.header,
        received_at=row.received_at,
        report=row.report,
        receipt=row.receipt,
        sheet=sheet_of(row) if row.coding else None,
        version=row.version or 0,
        signed_by=row.signed_by,
        signed_at=row.signed_at,
    )


def disputed_predecessors(connection: sa.Connection, document: int) -> list[int]:
    """The reports that this one replaced, whose confirmed codes are still in force on the record."""
    flagged = sa.select(documents.c.id).where(documents.c.flagged == sa.true(), documents.c.successor_id == document)
    return list(connection.scalars(flagged))


def sheet_of(row: sa.Row[Any]) -> Worksheet:
    """The worksheet of a row of WITH_REVIEW that has a coding."""
    return Worksheet(
        report=row.report, coding=row.coding, decisions=row.decisions or (), signed=row.signed_at is not None
    )


def save(connection: sa.Connection, document: int, sheet: Worksheet, person: str, at: datetime) -> None:
    signature = {"signed_by": person, "signed_at": at} if sheet.signed else {"signed_by": None, "signed_at": None}
    _update(connection, document, **_columns(sheet), **signature, edited_by=person)


def withdraw(connection: sa.Connection, document: int, person: str, at: datetime) -> None:
    _update(connection, document, withdrawn_by=person, withdrawn_at=at)


def save_coding(connection: sa.Connection, document: int, report: Report, coding: Coding) -> None:
    """Put a coded document on the worklist. Decisions are carried over; a signature is kept only for the same text."""
    own = sa.select(documents.c.header, reviews).select_from(WITH_REVIEW)
    row = connection.execute(own.where(documents.c.id == document)).one()
    basis = {"text_key": fingerprint(report.text), "patient_key": row.header.patient.key}
    sheet = Worksheet(report=report, coding=coding, decisions=row.decisions or (), signed=row.signed_at is not None)
    if row.version is None:
        received = sa.select(documents.c.received_at).where(documents.c.id == document).scalar_subquery()
        new = {"document_id": document, "arrived_at": received, "version": 1}
        connection.execute(reviews.insert().values(**new, **basis, **_columns(sheet)))
    elif row.text_key == basis["text_key"]:
        _update(connection, document, **basis, **_columns(sheet))
    else:
        decisions = carried_over(sheet.decisions, coding, same_patient=row.patient_key == basis["patient_key"])
        reopened = replace(sheet, decisions=decisions, signed=False)
        _update(connection, document, **basis, **_columns(reopened), signed_by=None, signed_at=None)
        audit.record(connection, SERVICE, AuditAction.NEW_TEXT, document)


def index_numbers(connection: sa.Connection, document: int, header: Submission) -> None:
    """Let the document be found by its own, its patient's and its episode's numbers."""
    subjects = header.patient, header.encounter
    values = {header.number, *(each.value for named in subjects for each in named.identifiers)}
    values |= {named.reference.rpartition("/")[2] for named in subjects if named.reference}
    rows = [{"key": key, "document_id": document} for key in set(map(number_key, values))]
    connection.execute(upsert(connection.dialect.name, numbers).values(rows).on_conflict_do_nothing())


def number_key(number: str) -> str:
    """A hash of the number without case or leading zeros, which people leave out."""
    return fingerprint(number.strip().casefold().lstrip("0"))


def _update(connection: sa.Connection, document: int, **values: Any) -> None:
    changed = reviews.update().where(reviews.c.document_id == document)
    connection.execute(changed.values(version=reviews.c.version + 1, **values))


def _columns(sheet: Worksheet) -> dict[str, Any]:
    principal = sheet.principal
    return {
        "progress": ReviewStatus.SIGNED if sheet.signed else ReviewStatus.PENDING,
        "doubt": sheet.doubt,
        "questions": sheet.questions,
        "diagnoses": len(sheet.counted(Kind.DIAGNOSIS)),
        "procedures": len(sheet.counted(Kind.PROCEDURE)),
        "principal": principal and principal.code,
        "principal_title": principal and principal.title,
        "decisions": sheet.decisions,
    }
