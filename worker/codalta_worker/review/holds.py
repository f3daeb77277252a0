"""What a coder can do with a held document: see it as it came, code it by hand, dismiss it."""

import sqlalchemy as sa

from codalta_integrations.submission import Attachment
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.states import ORDINARY_WAITS, Dismissal, JobReason, JobState, Queue, Stage, State
from codalta_worker.domain.stays import BY_HAND, Note
from codalta_worker.ledger import audit, jobs, overview, reviews, settling, stays, tables
from codalta_worker.ledger.database import Exclusive, Ledger, now
from codalta_worker.ledger.overview import DocumentSummary
from codalta_worker.ledger.reviews import Review
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents, messages, notes
from codalta_worker.review.editing import SIGNED, ChangeRefusedError

_job = tables.jobs.c
_IS_HELD = _job.stage.in_(Queue.CODING.stages) & (_job.state != JobState.WAITING) & _job.reason.not_in(ORDINARY_WAITS)


def originals(connection: sa.Connection, document: int) -> list[str | Attachment]:
    """The texts and files of the messages in force, unless they are purged or only linked to."""
    parts = connection.scalar(sa.select(documents.c.parts).where(documents.c.id == document)) or ()
    found = connection.execute(sa.select(*messages.c["id", "body"]).where(messages.c.id.in_(parts)))
    bodies = {row.id: row.body for row in found if row.body}
    content = (piece for part in parts if part in bodies for piece in bodies[part].content)
    return [piece for piece in content if (piece.strip() if isinstance(piece, str) else piece.data)]


def can_be_coded_by_hand(note: Note | None) -> bool:
    """Not if it is unclear whose it is, nor while an earlier text of its still gives codes."""
    return bool(note and note.is_current and not note.counts)


def code_by_hand(ledger: Ledger, person: Person, document: int) -> None:
    """Have it join its stay with no text, until a message brings another."""
    with ledger.write(Exclusive.FILING) as connection:
        jobs.lock_document(connection, document)
        if not connection.scalar(sa.select(sa.exists().where(_job.document_id == document, _IS_HELD))):
            raise ChangeRefusedError("El documento ya no está retenido por su lectura ni por su codificación.")
        stay = stays.of_document(connection, document)
        note = stay.note(document) if stay else None
        if not (note and can_be_coded_by_hand(note)):
            raise ChangeRefusedError("Este documento no se puede codificar a mano.")
        jobs.cancel(connection, document, *Queue.CODING.stages)
        connection.execute(
            UPDATE_DOCUMENT, {"document": document, "report": note.header.report(BY_HAND), "coding": None}
        )
        jobs.enqueue(connection, Stage.CODING, document)
        audit.record(connection, person, AuditAction.BY_HAND, document)
        settling.settle_stay_of(connection, document)


def hold_again(ledger: Ledger, person: Person, document: int) -> None:
    """Undo `code_by_hand`: the document is read again. The stay's decisions are kept."""
    with ledger.write(Exclusive.FILING) as connection:
        review = reviews.load(connection, document)
        if not (review and review.is_open and review.sheet and review.sheet.texts.get(document) == BY_HAND):
            raise ChangeRefusedError("Este documento no se está codificando a mano.")
        if review.signed_at:
            raise ChangeRefusedError(SIGNED)
        jobs.enqueue_for(connection, Stage.READING, [document])
        audit.record(connection, person, AuditAction.NOT_BY_HAND, document)


def can_be_dismissed(summary: DocumentSummary, review: Review) -> bool:
    """One that is held unread or uncoded; or one that counts in an unsigned stay, and that the record will not take.

    A retraction that is stuck cannot be set aside, since wrong codes stand until it is done.
    """
    if summary.dismissal or summary.reason in (None, *ORDINARY_WAITS):
        return False
    if summary.stage in Queue.CODING.stages:
        return summary.state in (State.HELD, State.FAILED)
    is_refused = summary.stage is Stage.DELIVERY and summary.reason is not JobReason.UNAVAILABLE
    return is_refused and review.is_open and not review.signed_at


def dismiss(ledger: Ledger, person: Person, document: int, why: Dismissal) -> None:
    """It keeps a job and its content, so a retry or a new message brings it back."""
    with ledger.write(Exclusive.FILING) as connection:
        jobs.lock_document(connection, document)
        summary, review = overview.summary(connection, document), reviews.load(connection, document)
        if not (summary and review and can_be_dismissed(summary, review)):
            raise ChangeRefusedError("El documento ya no está retenido, o no se puede descartar.")
        own = tables.jobs.update().where(_job.document_id == document)
        if summary.stage is Stage.DELIVERY:
            # Held as if unread, it leaves its stay, and whatever the record has of it is retracted.
            jobs.enqueue(connection, Stage.READING, document)
            held = {"state": JobState.HELD, "due_at": None, "reason": summary.reason, "detail": summary.detail}
            connection.execute(own.where(_job.stage == Stage.READING).values(held))
            jobs.enqueue(connection, Stage.DELIVERY, document)
        connection.execute(own.where(_IS_HELD).values(dismissal=why, failed_at=now(connection)))
        audit.record(connection, person, AuditAction.DISMISS, document, why)
        settling.settle_stay_of(connection, document)


def is_being_tried(connection: sa.Connection, document: int) -> bool:
    """Whether a job of the document or its stay has yet to succeed or to be set back."""
    fellows = sa.select(notes.c.document_id).where(notes.c.stay_id == stays.id_of(connection, document))
    ours = _job.document_id.in_([document, *connection.scalars(fellows)])
    return bool(connection.scalar(sa.select(sa.exists().where(ours, _job.reason.is_(None)))))
