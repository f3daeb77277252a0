"""A coder's decisions on codes. They hold offsets into the report and never its words, so they survive a purge."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from codalta.codes import Code, Coding, Kind, PresentOnAdmission, Span, Status

CodeKey = tuple[Kind, str]
EvidenceSpans = tuple[tuple[Span, ...], ...]


class ReviewStatus(StrEnum):
    PENDING = "pending"
    SIGNED = "signed"
    LAPSED = "lapsed"  # Its text was purged before anyone signed.


class ReviewOutcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    COMPLETED = "completed"
    ADDED = "added"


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
    places: EvidenceSpans = ()
    # The model's status for the code at the time. None if the model had not found it.
    machine: Status | None = None
    # The code of the same kind that this one was put in place of.
    replaces: str | None = None
    # Made on an earlier text that was coded differently. It does not count until someone decides again.
    outdated: bool = False


def key_of(coded: Code | ReviewDecision) -> CodeKey:
    return coded.kind, coded.code


def spans_of(code: Code) -> EvidenceSpans:
    return tuple(evidence.spans for evidence in code.evidence)


def carried_over(
    decisions: tuple[ReviewDecision, ...], coding: Coding, *, same_patient: bool
) -> tuple[ReviewDecision, ...]:
    """The decisions after the text has changed.

    A decision stays valid if the patient is the same and the model gives its code the same status as before; so does
    the rejection of a code that is no longer found. Any other is outdated: an accepted J18.9, for example, when the new
    text negates the pneumonia.
    """
    found = {key_of(code): code for code in coding.codes}

    def carry(decision: ReviewDecision) -> ReviewDecision:
        code = found.get(key_of(decision))
        alike = code.status is decision.machine if code else not decision.accepted
        outdated = decision.outdated or not (alike and same_patient)
        return replace(decision, places=spans_of(code) if code else (), outdated=outdated)

    return tuple(map(carry, decisions))
