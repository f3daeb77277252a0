"""What is new in a stay since a coder last signed it, or began to work on it."""

from dataclasses import dataclass
from datetime import datetime

from codalta_worker.domain.decisions import places_of
from codalta_worker.domain.stays import Basis
from codalta_worker.domain.worksheet import LineStatus, Worksheet


@dataclass(frozen=True, kw_only=True, slots=True)
class Seen:
    """The notes that a coder had before them, and their signature if they got so far."""

    basis: Basis
    signed_by: str | None
    signed_at: datetime | None
    # Some of the decisions were made while a note was another patient's.
    other_patient: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class News:
    since: Seen
    # Documents.
    added: list[int]
    changed: list[int]
    gone: list[int]
    # Codes: those that were not there to decide, and those to decide again.
    new_codes: list[str]
    outdated_codes: list[str]
    # The model's principal diagnosis, if a coder's choice keeps it from being the stay's.
    other_principal: str | None


def news(since: Seen, basis: Basis, sheet: Worksheet) -> News:
    added = [document for document in basis if document not in since.basis]
    new, outdated = [], []
    for line in sheet.lines.values():
        only_there = {place.note for place in places_of(line.code)} <= set(added)
        # A signature leaves no proposal undecided.
        unseen = only_there or (since.signed_at is not None and line.status is LineStatus.PROPOSED)
        new += [line.code.code] if unseen and line.status in (LineStatus.PROPOSED, LineStatus.REVIEW) else []
        outdated += [line.code.code] if line.status is LineStatus.OUTDATED else []
    overruled = (line for line in sheet.lines.values() if line.counts and not line.code.principal)
    return News(
        since=since,
        added=added,
        changed=[document for document, text in basis.items() if since.basis.get(document, text) != text],
        gone=[document for document in since.basis if document not in basis],
        new_codes=new,
        outdated_codes=outdated,
        other_principal=next((line.code.code for line in overruled if line.machine and line.machine.principal), None),
    )
