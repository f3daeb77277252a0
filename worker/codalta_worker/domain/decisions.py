"""A coder's decisions on codes. They hold offsets into the notes and never their words, so they survive a purge."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from codalta.codes import Code, Coding, Kind, PresentOnAdmission, Span, Status

CodeKey = tuple[Kind, str]


class ReviewStatus(StrEnum):
    PENDING = "pending"
    SIGNED = "signed"
    LAPSED = "lapsed"  # Its text was purged before anyone signed.
    IDLE = "idle"  # None of its stay's notes counts now. Its decisions and signature wait for one that does.


class ReviewOutcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    COMPLETED = "completed"
    ADDED = "added"


@dataclass(frozen=True, kw_only=True, slots=True)
class Place:
    """Where a piece of evidence is: in which document, and in which of its words."""

    note: int
    spans: tuple[Span, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class ReviewDecision:
    kind: Kind
    code: str
    accepted: bool
    person: str
    at: datetime
    title: str | None = None
    complete: bool = True
    principal: bool = False
    poa: PresentOnAdmission | None = None
    places: tuple[Place, ...] = ()
    # The model's status for the code at the time. None if the model had not found it.
    machine: Status | None = None
    # The code of the same kind that this one was put in place of.
    replaces: str | None = None
    # Made on an earlier text that was coded differently. It does not count until someone decides again.
    outdated: bool = False
    # Rejected while it was the coder's choice of principal diagnosis. The place waits for it, or for another choice.
    was_principal: bool = False
    # How often a procedure was done.
    times: int = 1
    # Evidence that a coder removed, which a later note must not bring back.
    dismissed: tuple[Place, ...] = ()


Decisions = tuple[ReviewDecision, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class EarlierReview:
    """A review as it was before it was pooled with another."""

    decisions: Decisions
    signed_by: str | None
    signed_at: datetime | None


def key_of(coded: Code | ReviewDecision) -> CodeKey:
    return coded.kind, coded.code


def places_of(code: Code) -> tuple[Place, ...]:
    return tuple(Place(note=int(each.note), spans=each.spans) for each in code.evidence if each.note)


def carried_over(decisions: Decisions, coding: Coding, *, changed: Collection[int], same_patient: bool) -> Decisions:
    """The decisions after a stay has gained a note, or the notes in `changed` have a new text or are gone.

    A decision stays valid if the patient is the same and the model gives its code the same status as before; so does
    the rejection of a code that is no longer found. Where its own notes are as they were, it also stays unless the
    model has turned against it. Any other is outdated: an accepted J18.9, for example, when a new text negates the
    pneumonia.
    """
    found = {key_of(code): code for code in coding.codes}

    def carry(decision: ReviewDecision) -> ReviewDecision:
        code = found.get(key_of(decision))
        kept = tuple(place for place in decision.places if place.note not in changed)
        untouched = kept == decision.places if decision.places else not changed
        alike = code.status is decision.machine if code else not decision.accepted
        holds = same_patient and (alike or (untouched and not _is_contradicted(decision, code)))
        offered = (place for place in (places_of(code) if code else ()) if place not in decision.dismissed)
        places = tuple(dict.fromkeys((*kept, *offered)))
        return replace(decision, places=places, outdated=decision.outdated or not holds)

    return tuple(map(carry, decisions))


def _is_contradicted(decision: ReviewDecision, code: Code | None) -> bool:
    status = code.status if code else None
    if not decision.accepted:
        return status is Status.PROPOSED
    return status is Status.EXCLUDED if decision.machine is None else status is not Status.PROPOSED


def pooled(*reviews: Decisions) -> Decisions:
    """The decisions of reviews that turn out to be of one stay. The first gives the principal diagnosis.

    A code that was rejected on one note and accepted on another is accepted, since that other note supports it.
    """
    every = [decision for review in reviews for decision in review]
    principal = next((key_of(each) for each in every if each.principal), None)
    result: dict[CodeKey, ReviewDecision] = {}
    for decision in every:
        both = [result.get(key_of(decision), decision), decision]
        best = min(both, key=lambda each: (each.outdated, not each.accepted))
        places = (place for each in both if each.accepted == best.accepted for place in each.places)
        # The FHIR server keeps the later of two decisions.
        latest = max(each.at for each in both)
        leads = best.accepted and key_of(best) == principal
        result[key_of(best)] = replace(
            best, places=tuple(dict.fromkeys(places)), at=latest, principal=leads, was_principal=False
        )
    return tuple(result.values())
