"""What the ledger keeps of a coder's work. It holds offsets into the report, and never its words."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from codalta.codes import Code, Coding, Kind, PresentOnAdmission, Span, Status

Name = tuple[Kind, str]
Places = tuple[tuple[Span, ...], ...]


class Progress(StrEnum):
    PENDING = "pending"
    SIGNED = "signed"
    LAPSED = "lapsed"  # Its text was purged before anyone signed.


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    COMPLETED = "completed"
    ADDED = "added"


class Deed(StrEnum):
    """What the audit trail records."""

    LIST = "list"
    VIEW = "view"
    FETCH = "fetch"
    ACCEPT = "accept"
    REJECT = "reject"
    ADD = "add"
    REPLACE = "replace"
    PRINCIPAL = "principal"
    POA = "poa"
    SIGN = "sign"
    REOPEN = "reopen"
    WITHDRAW = "withdraw"
    RETRY = "retry"
    NEW_TEXT = "new_text"
    EXPORT = "export"


@dataclass(frozen=True, kw_only=True, slots=True)
class Person:
    name: str
    # Unique and lasting, which a name is not.
    account: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    kind: Kind
    code: str
    accepted: bool
    person: str
    at: datetime
    title: str | None = None
    complete: bool = True
    principal: bool = False
    poa: PresentOnAdmission | None = None
    places: Places = ()
    # What the machine said of the code then. None if it had not found it.
    machine: Status | None = None
    # The code of the same kind that this one was put in place of.
    replaces: str | None = None
    # Made on an earlier text that read differently, so it counts for nothing until someone decides again.
    outdated: bool = False


def name_of(coded: Code | Verdict) -> Name:
    return coded.kind, coded.code


def places_of(code: Code) -> Places:
    return tuple(evidence.spans for evidence in code.evidence)


def carried_over(verdicts: tuple[Verdict, ...], coding: Coding, *, same_patient: bool) -> tuple[Verdict, ...]:
    """The verdicts on a changed text. One stands where the machine reads its code as it did before."""
    found = {name_of(code): code for code in coding.codes}

    def carry(verdict: Verdict) -> Verdict:
        code = found.get(name_of(verdict))
        alike = code.status is verdict.machine if code else not verdict.accepted
        outdated = verdict.outdated or not (alike and same_patient)
        return replace(verdict, places=places_of(code) if code else (), outdated=outdated)

    return tuple(map(carry, verdicts))
