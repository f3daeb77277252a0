"""`GET /api/stays`: stays with their dates, their documents and their one set of codes."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Query

from codalta.codes import Status
from codalta_integrations.visits import DischargeKind
from codalta_worker import options
from codalta_worker.domain.audit import TOKEN_HOLDER, AuditAction
from codalta_worker.domain.states import MAX_ID
from codalta_worker.domain.stays import Stay, StayState
from codalta_worker.domain.worksheet import Line, LineStatus, Worksheet
from codalta_worker.ledger import audit, overview, reviews, stays
from codalta_worker.ledger.overview import DocumentSummary
from codalta_worker.ledger.stays import StayFilters
from codalta_worker.ledger.tables import documents
from codalta_worker.settings import Settings
from codalta_worker.web.service import TheService

# What a coder's decision makes of a code's status.
_DECIDED = {
    LineStatus.ACCEPTED: Status.PROPOSED,
    LineStatus.REJECTED: Status.EXCLUDED,
    LineStatus.OUTDATED: Status.REVIEW,
}

# An empty number would match every stay.
_Number = Annotated[str | None, Query(max_length=200, pattern=r"\S")]


@dataclass(frozen=True, kw_only=True, slots=True)
class StayDetail:
    id: int
    state: StayState
    # The record number and the visit number.
    patient: str | None
    visit: str | None
    admitted: datetime | None
    discharged: datetime | None
    service: str | None
    discharge_kind: DischargeKind | None
    signed_by: str | None
    signed_at: datetime | None
    # Oldest first, ended ones too.
    documents: list[DocumentSummary]
    # As `codalta code` gives them, with each coder's `decision`. Evidence names its `note` and that `document`'s id.
    codes: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class StayList:
    stays: list[StayDetail]


def list_stays(
    service: TheService,
    visit: _Number = None,
    patient: _Number = None,
    since: date | None = None,
    until: date | None = None,
    awaits_report: bool | None = None,
    before: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> StayList:
    """Stays, newest first. `since` and `until` go by the day of discharge or, failing that, of the report's arrival."""
    filters = StayFilters(
        visit=(visit or "").strip(),
        patient=(patient or "").strip(),
        since=since,
        until=until,
        awaits_report=awaits_report,
        before=before,
    )
    with service.ledger.read() as connection:
        found = stays.listed(connection, filters, limit)
        details = [_detail(connection, service.settings, stay) for stay in found]
    if found:
        with service.ledger.write() as connection:
            for stay in found:
                audit.record(connection, TOKEN_HOLDER, AuditAction.FETCH, stay.lead.document if stay.lead else None)
    return StayList(details)


def _detail(connection: sa.Connection, settings: Settings, stay: Stay) -> StayDetail:
    patient, visit = options.identifier_systems(settings).numbers(stay.named.patient, stay.named.encounter)
    ids = [note.document for note in stay.notes]
    summaries = overview.summaries(connection, documents.c.id.in_(ids), limit=len(ids))
    sheet = reviews.sheet_of(connection, stay, reviews.row_of(connection, stay.id))
    is_signed = sheet is not None and sheet.signed
    return StayDetail(
        id=stay.id,
        state=stay.state,
        patient=patient or None,
        visit=visit or None,
        admitted=stay.visit.admitted,
        discharged=stay.visit.discharged,
        service=stay.visit.service or None,
        discharge_kind=stay.visit.discharge_kind,
        signed_by=stay.signed_by if is_signed else None,
        signed_at=stay.signed_at if is_signed else None,
        documents=sorted(summaries, key=lambda each: ids.index(each.id)),
        codes=_codes(stay, sheet) if sheet else [],
    )


def _codes(stay: Stay, sheet: Worksheet) -> list[dict[str, Any]]:
    lines = list(sheet.lines.values())
    decided = (replace(line.code, status=_status(line), why=None if line.counts else line.code.why) for line in lines)
    codes: list[dict[str, Any]] = replace(sheet.coding, codes=tuple(decided)).as_json()["codes"]
    numbers = {str(note.document): note.header.number for note in stay.notes}
    for line, code in zip(lines, codes, strict=True):
        code["decision"] = line.status if line.status in _DECIDED else None
        code["times"] = line.times
        for evidence in code["evidence"]:
            evidence |= {"note": numbers[evidence["note"]], "document": int(evidence["note"])}
    return codes


def _status(line: Line) -> Status:
    return _DECIDED.get(line.status) or Status(line.status)
