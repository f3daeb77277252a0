"""Applies a coder's change in one transaction: the decisions, the audit entry and the delivery job."""

from dataclasses import replace
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from codalta.codes import Kind, PresentOnAdmission, Span
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.decisions import key_of
from codalta_worker.domain.states import Stage
from codalta_worker.domain.worksheet import Worksheet
from codalta_worker.ledger import audit, jobs, requeue, reviews
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.reviews import Review
from codalta_worker.monitoring import metrics
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import ChangeRefusedError, Decisions, Editor

_Code = Annotated[str, Field(max_length=12)]


class Change(BaseModel, frozen=True):
    action: Literal["accept", "reject", "add", "replace", "principal", "poa", "sign", "reopen", "withdraw", "retry"]
    # The review's version on the coder's page.
    version: int
    kind: Kind = Kind.DIAGNOSIS
    code: _Code = ""
    new_code: _Code = ""
    poa: PresentOnAdmission | None = None
    # The words that justify an added code.
    start: int = 0
    end: int = 0


class ConflictError(ChangeRefusedError):
    """The review is no longer as the coder saw it."""


def apply(ledger: Ledger, codebook: Codebook, person: Person, document: int, change: Change) -> None:
    action = AuditAction(change.action)
    if action is AuditAction.RETRY:
        if not requeue.retry(ledger, [document]):
            raise ChangeRefusedError("El documento ya no está retenido.")
        with ledger.write() as connection:
            audit.record(connection, person, action, document)
        return
    if action not in (AuditAction.REJECT, AuditAction.SIGN, AuditAction.REOPEN, AuditAction.WITHDRAW):
        # Loading the catalogue takes seconds the first time, so it must not happen inside the transaction.
        codebook.load(change.kind)
    with ledger.write() as connection:
        jobs.lock_document(connection, document)
        review = reviews.load(connection, document)
        if review is None or review.version != change.version:
            raise ConflictError("El documento ha cambiado mientras lo tenía abierto, y su cambio no se ha guardado.")
        is_first_signature = action is AuditAction.SIGN and not audit.has_happened(connection, document, action)
        sheet, detail = _write(connection, review, codebook, person, change)
        audit.record(connection, person, action, document, detail)
        jobs.enqueue(connection, Stage.DELIVERY, document)
    if is_first_signature and sheet:
        for labels, count in sheet.outcomes().items():
            metrics.REVIEWED_CODES.labels(*labels).inc(count)
    if action is AuditAction.SIGN:
        _look_again_at_predecessors(ledger, document)


def _look_again_at_predecessors(ledger: Ledger, document: int) -> None:
    """Redeliver the flagged reports that this one replaced, since its signature may now support their codes.

    This needs its own transaction: filing locks the older row first, and the opposite order would deadlock.
    """
    with ledger.write() as connection:
        for predecessor in reviews.disputed_predecessors(connection, document):
            jobs.lock_document(connection, predecessor)
            jobs.enqueue(connection, Stage.DELIVERY, predecessor)


def _write(
    connection: sa.Connection, review: Review, codebook: Codebook, person: Person, change: Change
) -> tuple[Worksheet | None, str]:
    """Store the change. Returns the new worksheet, and the detail for the audit trail."""
    at = now(connection)
    if change.action == "withdraw":
        if not (review.receipt and review.receipt.kept):
            raise ChangeRefusedError("No queda ninguna discrepancia con la historia clínica.")
        reviews.withdraw(connection, review.document, person.name, at)
        return None, " ".join(review.receipt.kept)
    if not (review.is_open and review.sheet):
        raise ConflictError("El documento no se puede revisar ahora, y su cambio no se ha guardado.")
    if review.sheet.signed != (change.action == "reopen"):
        raise ChangeRefusedError(
            "Está firmado: reábralo para cambiarlo." if review.sheet.signed else "No está firmado."
        )
    decisions = _decisions(Editor(sheet=review.sheet, person=person.name, at=at, codebook=codebook), change)
    sheet = replace(review.sheet, decisions=decisions, signed=change.action == "sign")
    reviews.save(connection, review.document, sheet, person.name, at)
    return sheet, _describe(review.sheet, sheet)


def _decisions(editor: Editor, change: Change) -> Decisions:
    match change.action:
        case "reopen":
            return editor.sheet.decisions
        case "sign":
            return editor.sign()
        case "add":
            return editor.add(change.kind, change.new_code, Span(change.start, change.end) if change.end else None)
    line = editor.line(change.kind, change.code)
    match change.action:
        case "accept":
            return editor.accept(line)
        case "reject":
            return editor.reject(line)
        case "replace":
            return editor.substitute(line, change.new_code)
        case "principal":
            return editor.make_principal(line)
        case "poa" if change.poa:
            return editor.set_poa(line, change.poa)
    raise ChangeRefusedError("Falta el valor de POA.")


def _describe(before: Worksheet, after: Worksheet) -> str:
    """The decisions that changed, or all that a signature covers, as in `+J18.9(DP,S) -J45.909`."""
    earlier = {key_of(decision): decision for decision in before.decisions}
    words = []
    for decision in after.decisions:
        is_named = decision.accepted if after.signed else decision != earlier.get(key_of(decision))
        if is_named:
            marks = ",".join(filter(None, ("DP" if decision.principal else None, decision.poa)))
            kept = f"+{decision.code}({marks})" if marks else f"+{decision.code}"
            words.append(kept if decision.accepted else f"-{decision.code}")
    return " ".join(words)
