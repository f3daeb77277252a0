"""/api shows documents and releases the held and the failed."""

from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query

from codalta_integrations.intake import Fault, IgnoreCause
from codalta_worker.domain.audit import TOKEN_HOLDER, AuditAction
from codalta_worker.domain.states import MAX_ID, JobReason, State
from codalta_worker.ledger import audit, overview, requeue, skipped
from codalta_worker.ledger.overview import DocumentSummary
from codalta_worker.ledger.skipped import SkippedMessage
from codalta_worker.ledger.tables import documents, jobs
from codalta_worker.web.service import DocumentId, TheService
from codalta_worker.web.stays import list_stays

router = APIRouter()


@dataclass(frozen=True, kw_only=True, slots=True)
class DocumentDetail:
    document: DocumentSummary
    text: str | None
    coding: dict[str, Any] | None
    # References on the FHIR server, or the file in the outbox.
    written: tuple[str, ...]
    # Resources that were left as a person decided, although the document now says otherwise.
    kept: tuple[str, ...]


@router.get("/status")
def status(service: TheService) -> dict[State, int]:
    with service.ledger.read() as connection:
        return overview.counts(connection)


@router.get("/documents")
def list_documents(
    service: TheService,
    state: State | None = None,
    reason: JobReason | None = None,
    flagged: bool | None = None,
    before: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[DocumentSummary]:
    conditions = [
        overview.in_state(state) if state else sa.true(),
        jobs.c.reason == reason if reason else sa.true(),
        documents.c.flagged == flagged if flagged is not None else sa.true(),
        documents.c.id < before if before else sa.true(),
    ]
    with service.ledger.read() as connection:
        return overview.summaries(connection, *conditions, limit=limit)


@router.get("/documents/{document}")
def show_document(service: TheService, document: DocumentId) -> DocumentDetail:
    with service.ledger.read() as connection:
        if not (summary := overview.summary(connection, document)):
            raise HTTPException(404, "no such document")
        content = sa.select(*documents.c["report", "coding", "receipt"]).where(documents.c.id == document)
        report, coding, receipt = connection.execute(content).one()
    with service.ledger.write() as connection:
        audit.record(connection, TOKEN_HOLDER, AuditAction.FETCH, document)
    return DocumentDetail(
        document=summary,
        text=report.text if report else None,
        coding=coding.as_json() if coding else None,
        written=receipt.written if receipt else (),
        kept=receipt.kept if receipt else (),
    )


router.get("/stays")(list_stays)


@router.get("/skipped")
def list_skipped(
    service: TheService, cause: IgnoreCause | Fault | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[SkippedMessage]:
    with service.ledger.read() as connection:
        return skipped.latest(connection, cause, limit)


@router.post("/documents/{document}/retry")
def retry_document(service: TheService, document: DocumentId) -> dict[str, int]:
    if not requeue.retry(service.ledger, [document]):
        raise HTTPException(404, "no such document is held, failed or waiting to be tried again")
    service.workers.nudge()
    return {"released": 1}


@router.post("/retry")
def retry_all(service: TheService, reason: JobReason | None = None) -> dict[str, int]:
    released = requeue.retry(service.ledger, reason=reason)
    service.workers.nudge()
    return {"released": released}
