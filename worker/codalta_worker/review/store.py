"""Reviews in the ledger. Whoever changes one holds its document's row first."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding, Kind, Report
from codalta_integrations.fhir.delivery import Receipt
from codalta_integrations.submission import Submission, fingerprint
from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.tables import documents, numbers, reviews
from codalta_worker.lifecycle import Life
from codalta_worker.review import audit
from codalta_worker.review.sheet import Sheet
from codalta_worker.review.verdicts import Deed, Person, Progress, carried_over

_SERVICE = Person(name="Codalta", account="service")


@dataclass(frozen=True, kw_only=True, slots=True)
class Review:
    document: int
    life: Life
    header: Submission
    received_at: datetime
    report: Report | None
    receipt: Receipt | None
    # None until the text in force has been coded.
    sheet: Sheet | None
    version: int
    signed_by: str | None
    signed_at: datetime | None

    @property
    def is_open(self) -> bool:
        """Whether there is a current text, with its codes, to work on."""
        return self.life is Life.CURRENT and self.sheet is not None and self.report is not None


WITH_REVIEW = documents.outerjoin(reviews)


def load(connection: sa.Connection, document: int) -> Review | None:
    query = sa.select(documents, reviews).select_from(WITH_REVIEW).where(documents.c.id == document)
    if not (row := connection.execute(query).one_or_none()):
        return None
    return Review(
        document=document,
        life=row.life,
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
    """The reports that this one replaced, whose confirmed codes still stand on the record."""
    flagged = sa.select(documents.c.id).where(documents.c.flagged == sa.true(), documents.c.successor_id == document)
    return list(connection.scalars(flagged))


def hold(connection: sa.Connection, document: int) -> None:
    connection.execute(sa.select(documents.c.id).where(documents.c.id == document).with_for_update(key_share=True))


def sheet_of(row: sa.Row[Any]) -> Sheet:
    """From a coded row of WITH_REVIEW."""
    return Sheet(report=row.report, coding=row.coding, verdicts=row.verdicts or (), signed=row.signed_at is not None)


def save(connection: sa.Connection, document: int, sheet: Sheet, person: str, at: datetime) -> None:
    signature = {"signed_by": person, "signed_at": at} if sheet.signed else {"signed_by": None, "signed_at": None}
    _update(connection, document, **_columns(sheet), **signature, edited_by=person)


def withdraw(connection: sa.Connection, document: int, person: str, at: datetime) -> None:
    _update(connection, document, withdrawn_by=person, withdrawn_at=at)


def take_coding(connection: sa.Connection, document: int, report: Report, coding: Coding) -> None:
    """Put a coded document on the worklist. Verdicts outlast a new coding; a signature lasts while its text does."""
    own = sa.select(documents.c.header, reviews).select_from(WITH_REVIEW)
    row = connection.execute(own.where(documents.c.id == document)).one()
    basis = {"text_key": fingerprint(report.text), "patient_key": row.header.patient.key}
    sheet = Sheet(report=report, coding=coding, verdicts=row.verdicts or (), signed=row.signed_at is not None)
    index_numbers(connection, document, row.header)
    if row.version is None:
        received = sa.select(documents.c.received_at).where(documents.c.id == document).scalar_subquery()
        new = {"document_id": document, "arrived_at": received, "version": 1}
        connection.execute(reviews.insert().values(**new, **basis, **_columns(sheet)))
    elif row.text_key == basis["text_key"]:
        _update(connection, document, **basis, **_columns(sheet))
    else:
        verdicts = carried_over(sheet.verdicts, coding, same_patient=row.patient_key == basis["patient_key"])
        reopened = replace(sheet, verdicts=verdicts, signed=False)
        _update(connection, document, **basis, **_columns(reopened), signed_by=None, signed_at=None)
        audit.record(connection, _SERVICE, Deed.NEW_TEXT, document)


def index_numbers(connection: sa.Connection, document: int, header: Submission) -> None:
    """Let the document be found by its own, its patient's and its episode's numbers."""
    links = header.patient, header.encounter
    values = {header.number, *(each.value for link in links for each in link.identifiers)}
    values |= {link.reference.rpartition("/")[2] for link in links if link.reference}
    rows = [{"key": key, "document_id": document} for key in set(map(number_key, values))]
    connection.execute(upsert(connection, numbers).values(rows).on_conflict_do_nothing())


def number_key(number: str) -> str:
    """People leave out leading zeros."""
    return fingerprint(number.strip().casefold().lstrip("0"))


def _update(connection: sa.Connection, document: int, **values: Any) -> None:
    changed = reviews.update().where(reviews.c.document_id == document)
    connection.execute(changed.values(version=reviews.c.version + 1, **values))


def _columns(sheet: Sheet) -> dict[str, Any]:
    principal = sheet.principal
    return {
        "progress": Progress.SIGNED if sheet.signed else Progress.PENDING,
        "doubt": sheet.doubt,
        "questions": sheet.questions,
        "diagnoses": len(sheet.counted(Kind.DIAGNOSIS)),
        "procedures": len(sheet.counted(Kind.PROCEDURE)),
        "principal": principal and principal.code,
        "principal_title": principal and principal.title,
        "verdicts": sheet.verdicts,
    }
