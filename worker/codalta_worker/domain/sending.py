"""What a destination that takes whole signed stays should be sent next."""

from dataclasses import dataclass, replace
from datetime import datetime

from codalta_integrations.submission import Reference
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.stays import Stay


@dataclass(frozen=True, kw_only=True, slots=True)
class Sent:
    """One message to the destination: a signature's codes, or their withdrawal."""

    named: PatientVisit
    signed_by: str
    signed_at: datetime
    notes: tuple[int, ...]
    withdrawn: bool = False


def wanted(stay: Stay, last: Sent | None) -> Sent | None:
    """The signature in force, or the withdrawal of a set that no longer belongs to the stay.

    None if there is neither: a reopened stay keeps its codes at the destination until it is signed again.
    """
    unread = any(note.reading and note.is_under_way for note in stay.counted)
    if stay.signed_by and stay.signed_at and stay.counted and stay.is_settled and not unread:
        notes = tuple(sorted(stay.basis))
        named = PatientVisit(patient=_numbers(stay.named.patient), encounter=_numbers(stay.named.encounter))
        return Sent(named=named, signed_by=stay.signed_by, signed_at=stay.signed_at, notes=notes)
    if last and not (stay.has_report and all(_belongs(document, stay) for document in last.notes)):
        return replace(last, withdrawn=True)
    return last if last and last.withdrawn else None


def _numbers(named: Reference) -> Reference:
    return Reference(identifiers=named.identifiers)


def _belongs(document: int | None, stay: Stay) -> bool:
    """Whether a note, or the one that has replaced it, is still about this stay."""
    for _ in stay.notes:
        note = stay.note(document) if document else None
        if not note or note.status is not DocumentStatus.REPLACED:
            return note is not None
        document = note.successor
    return False
