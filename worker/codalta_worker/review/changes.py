"""Applies a coder's change in one transaction: the decisions, the audit entry and the delivery jobs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from codalta.codes import Kind, PresentOnAdmission, Span
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.decisions import Place, key_of
from codalta_worker.domain.states import Stage
from codalta_worker.domain.stays import Stay
from codalta_worker.domain.worksheet import Worksheet
from codalta_worker.ledger import audit, deliveries, jobs, requeue, reviews, settling, signatures, withdrawals
from codalta_worker.ledger.database import Exclusive, Ledger, now
from codalta_worker.ledger.reviews import Review
from codalta_worker.monitoring import metrics
from codalta_worker.review import checking
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.editing import SIGNED, ChangeRefusedError, Editor

_Code = Annotated[str, Field(max_length=12)]


class Change(BaseModel, frozen=True):
    action: Literal[
        "accept", "reject", "add", "replace", "principal", "poa", "move", "times", "quote", "unquote", "undo",
        "sign", "reopen", "withdraw", "restore", "retry",
    ]  # fmt: skip
    # The review's version on the coder's page.
    version: int
    kind: Kind = Kind.DIAGNOSIS
    code: _Code = ""
    new_code: _Code = ""
    poa: PresentOnAdmission | None = None
    # The words that justify a code, and their document if it is not the page's own.
    note: int = 0
    start: int = 0
    end: int = 0
    # The position to move to, the times that a procedure was done, or which evidence to remove.
    number: int = 0
    # The doubtful edits that the signer has chosen to pass, separated by spaces.
    overrides: str = ""


class ConflictError(ChangeRefusedError):
    """The review is no longer as the coder saw it."""


def apply(
    ledger: Ledger, codebook: Codebook, person: Person, document: int, change: Change, *, sends_hl7: bool = False
) -> None:
    """`document` is any of the stay's notes."""
    action = AuditAction(change.action)
    if action is AuditAction.RETRY:
        if not requeue.retry(ledger, [document]):
            raise ChangeRefusedError("El documento ya no está retenido.")
        with ledger.write() as connection:
            audit.record(connection, person, action, document)
        return
    if action not in (AuditAction.REJECT, AuditAction.REOPEN, *_ON_THE_RECORD):
        # Loading the catalogue is slow the first time, so it must not happen inside the transaction.
        codebook.load()
    with ledger.write(Exclusive.FILING) as connection:
        review = reviews.load(connection, document)
        if review is None or review.version != change.version:
            raise ConflictError("El episodio ha cambiado mientras lo tenía abierto, y su cambio no se ha guardado.")
        if action in _ON_THE_RECORD:
            audit.record(connection, person, action, document, _ON_THE_RECORD[action](connection, review, person))
            return
        stay, sheet, detail = _write(connection, review, codebook, person, change)
        notes = [note.document for note in stay.notes]
        is_first_signature = sheet.signed and not audit.has_happened(connection, notes, action)
        audit.record(connection, person, action, document, detail)
        jobs.enqueue_for(connection, Stage.DELIVERY, stay.basis)
        if sheet.signed and sends_hl7:
            deliveries.open_for(connection, stay.id, Stage.SENDING, next(iter(sheet.notes)))
        if sheet.signed != bool(review.signed_at):
            settling.settle(connection, [stay.id])
    if is_first_signature:
        for labels, count in sheet.outcomes().items():
            metrics.REVIEWED_CODES.labels(*labels).inc(count)


def _withdraw(connection: sa.Connection, review: Review, person: Person) -> str:
    """Returns the detail for the audit trail."""
    if not review.kept:
        raise ChangeRefusedError("No queda ninguna discrepancia con la historia clínica.")
    withdrawals.request(connection, review.kept, person.name)
    jobs.enqueue_for(connection, Stage.DELIVERY, review.kept)
    return " ".join(review.disputed)


def _restore(connection: sa.Connection, review: Review, person: Person) -> str:
    if not review.withdrawn:
        raise ChangeRefusedError("La retirada ya no se puede deshacer.")
    withdrawals.undo(connection, review.withdrawn, person.name)
    jobs.enqueue_for(connection, Stage.DELIVERY, review.withdrawn)
    return " ".join(review.withdrawn_codes)


_ON_THE_RECORD = {AuditAction.WITHDRAW: _withdraw, AuditAction.RESTORE: _restore}


def _write(
    connection: sa.Connection, review: Review, codebook: Codebook, person: Person, change: Change
) -> tuple[Stay, Worksheet, str]:
    """Store the change. Returns the stay, its new worksheet, and the detail for the audit trail."""
    if not (review.is_open and review.sheet and review.stay):
        raise ConflictError("El episodio no se puede revisar ahora, y su cambio no se ha guardado.")
    undoes_signature = change.action == "undo" and review.signed_by == person.name
    if review.sheet.signed != (change.action == "reopen" or undoes_signature):
        raise ChangeRefusedError(SIGNED if review.sheet.signed else "No está firmado.")
    at = now(connection)
    editor = Editor(sheet=review.sheet, person=person.name, at=at, codebook=codebook)
    sheet = _edited(editor, change, review.document)
    reviews.save(connection, review.stay.id, sheet, person.name, at)
    if undoes_signature:
        signatures.forget(connection, review.stay.id)
    for failure in checking.run(sheet, codebook).doubtful.values() if sheet.signed else ():
        passed = f"{failure.code}: {failure.why.words('spanish')}"
        audit.record(connection, person, AuditAction.OVERRIDE, review.document, passed)
    return review.stay, sheet, _describe(review.sheet, sheet)


def _edited(editor: Editor, change: Change, document: int) -> Worksheet:
    words = Place(note=change.note or document, spans=(Span(change.start, change.end),))
    of_stay: dict[str, Callable[[], Worksheet]] = {
        "reopen": lambda: replace(editor.sheet, signed=False),
        "sign": lambda: editor.sign(change.overrides.split()),
        "undo": editor.undo,
        "add": lambda: editor.add(change.kind, change.new_code, words if change.end else None),
    }
    if change.action in of_stay:
        return of_stay[change.action]()
    line = editor.line(change.kind, change.code)
    if change.action == "poa":
        if not change.poa:
            raise ChangeRefusedError("Falta el valor de POA.")
        return editor.set_poa(line, change.poa)
    of_line: dict[str, Callable[[], Worksheet]] = {
        "accept": lambda: editor.accept(line),
        "reject": lambda: editor.reject(line),
        "replace": lambda: editor.substitute(line, change.new_code),
        "principal": lambda: editor.make_principal(line),
        "move": lambda: editor.move(line, change.number),
        "times": lambda: editor.set_times(line, change.number),
        "quote": lambda: editor.quote(line, words),
        "unquote": lambda: editor.unquote(line, change.number),
    }
    return of_line[change.action]()


def _describe(before: Worksheet, after: Worksheet) -> str:
    """The decisions that changed, or all that a signature covers, as in `+J18.9(DP,S) -J45.909 +0W9930Z(x2)`.

    `?I10` is undecided again. A change of order alone gives the new order.
    """
    earlier = {key_of(decision): decision for decision in before.decisions}
    words = []
    for decision in after.decisions:
        was = earlier.pop(key_of(decision), None)
        if decision.accepted if after.signed else decision != was:
            marks = ("DP" if decision.principal else None, decision.poa, f"x{decision.times}" * (decision.times > 1))
            listed = ",".join(filter(None, marks))
            kept = f"+{decision.code}({listed})" if listed else f"+{decision.code}"
            words.append(kept if decision.accepted else f"-{decision.code}")
    words += [f"?{code}" for _, code in earlier]
    if not words and before.workings.order != after.workings.order:
        words = [line.code.code for kind in Kind for line in after.reported(kind)]
    return " ".join(words)
