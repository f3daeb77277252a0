"""One change by one coder, in one transaction: the verdicts, the audit entry and the delivery job."""

from dataclasses import replace
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from codalta.codes import Kind, PresentOnAdmission, Span
from codalta_worker import metrics
from codalta_worker.ledger import jobs, release
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.review import audit, store
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import Editor, RefusedError, Verdicts
from codalta_worker.review.sheet import Sheet
from codalta_worker.review.store import Review
from codalta_worker.review.verdicts import Deed, Person, name_of
from codalta_worker.states import Stage

_Code = Annotated[str, Field(max_length=12)]


class Change(BaseModel, frozen=True):
    action: Literal["accept", "reject", "add", "replace", "principal", "poa", "sign", "reopen", "withdraw", "retry"]
    # Of the review as the coder saw it.
    version: int
    kind: Kind = Kind.DIAGNOSIS
    code: _Code = ""
    new_code: _Code = ""
    poa: PresentOnAdmission | None = None
    # The words that justify an added code.
    start: int = 0
    end: int = 0


class ConflictError(RefusedError):
    """The review is no longer as the coder saw it."""


def apply(ledger: Ledger, codebook: Codebook, person: Person, document: int, change: Change) -> None:
    deed = Deed(change.action)
    if deed is Deed.RETRY:
        if not release.retry(ledger, [document]):
            raise RefusedError("El documento ya no está retenido.")
        with ledger.write() as connection:
            audit.record(connection, person, deed, document)
        return
    if deed not in (Deed.REJECT, Deed.SIGN, Deed.REOPEN, Deed.WITHDRAW):
        # The first use takes seconds, which a transaction must not.
        codebook.load(change.kind)
    with ledger.write() as connection:
        store.hold(connection, document)
        review = store.load(connection, document)
        if review is None or review.version != change.version:
            raise ConflictError("El documento ha cambiado mientras lo tenía abierto, y su cambio no se ha guardado.")
        is_first_signature = deed is Deed.SIGN and not audit.has_happened(connection, document, deed)
        sheet, detail = _write(connection, review, codebook, person, change)
        audit.record(connection, person, deed, document, detail)
        jobs.enqueue(connection, Stage.DELIVERY, document)
    if is_first_signature and sheet:
        for labels, count in sheet.outcomes().items():
            metrics.REVIEWED_CODES.labels(*labels).inc(count)
    if deed is Deed.SIGN:
        _look_again_at_predecessors(ledger, document)


def _look_again_at_predecessors(ledger: Ledger, document: int) -> None:
    """What the signed report confirms is no longer in dispute. Apart, since filing holds the older row first."""
    with ledger.write() as connection:
        for predecessor in store.disputed_predecessors(connection, document):
            store.hold(connection, predecessor)
            jobs.enqueue(connection, Stage.DELIVERY, predecessor)


def _write(
    connection: sa.Connection, review: Review, codebook: Codebook, person: Person, change: Change
) -> tuple[Sheet | None, str]:
    """The new sheet, and the change in a few words."""
    at = now(connection)
    if change.action == "withdraw":
        if not (review.receipt and review.receipt.kept):
            raise RefusedError("No queda ninguna discrepancia con la historia clínica.")
        store.withdraw(connection, review.document, person.name, at)
        return None, " ".join(review.receipt.kept)
    if not (review.is_open and review.sheet):
        raise ConflictError("El documento no se puede revisar ahora, y su cambio no se ha guardado.")
    if review.sheet.signed != (change.action == "reopen"):
        raise RefusedError("Está firmado: reábralo para cambiarlo." if review.sheet.signed else "No está firmado.")
    verdicts = _verdicts(Editor(sheet=review.sheet, person=person.name, at=at, codebook=codebook), change)
    sheet = replace(review.sheet, verdicts=verdicts, signed=change.action == "sign")
    store.save(connection, review.document, sheet, person.name, at)
    return sheet, _describe(review.sheet, sheet)


def _verdicts(editor: Editor, change: Change) -> Verdicts:
    match change.action:
        case "reopen":
            return editor.sheet.verdicts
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
    raise RefusedError("Falta el valor de POA.")


def _describe(before: Sheet, after: Sheet) -> str:
    """The verdicts that changed, or all that a signature covers, as in `+J18.9(DP,S) -J45.909`."""
    earlier = {name_of(verdict): verdict for verdict in before.verdicts}
    words = []
    for verdict in after.verdicts:
        is_named = verdict.accepted if after.signed else verdict != earlier.get(name_of(verdict))
        if is_named:
            marks = ",".join(filter(None, ("DP" if verdict.principal else None, verdict.poa)))
            kept = f"+{verdict.code}({marks})" if marks else f"+{verdict.code}"
            words.append(kept if verdict.accepted else f"-{verdict.code}")
    return " ".join(words)
