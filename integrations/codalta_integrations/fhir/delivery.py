"""What is handed to the writer, and what it hands back."""

from dataclasses import dataclass, field
from datetime import datetime

from codalta.codes import Code, Coding
from codalta_integrations.submission import Link, fingerprint


@dataclass(frozen=True, kw_only=True, slots=True)
class CodeSystems:
    # From the Ministry of Health's draft ÚNICAS guide.
    diagnosis: str = "urn:oid:2.16.724.4.21.5.29"
    procedure: str = "urn:oid:2.16.724.4.21.5.30"


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    """A coder's verdict on a code, proposed or not. Its evidence points into the delivery's text."""

    code: Code
    accepted: bool
    person: str
    at: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Withdrawal:
    """Leave to retract the codes that coders confirmed and that the document no longer supports."""

    # None when the document turns out to be another patient's, and the coders' decisions go with it.
    person: str | None
    at: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Claim:
    """What one document says of one code."""

    code: Code
    decision: Decision | None = None
    # False for a code that a coder added unprompted.
    machine_made: bool = True

    @property
    def rejected(self) -> bool:
        return self.decision is not None and not self.decision.accepted


@dataclass(frozen=True, kw_only=True, slots=True)
class Delivery:
    """All that one document says now. `key` names the document for life, and only its hash leaves the service."""

    key: str
    text: str
    coding: Coding
    decisions: tuple[Decision, ...] = ()
    withdrawal: Withdrawal | None = None

    @property
    def claims(self) -> list[Claim]:
        claims = {(code.kind, code.code): Claim(code=code) for code in self.coding.proposed}
        found = {(code.kind, code.code) for code in self.coding.codes}
        for decision in sorted(self.decisions, key=lambda each: each.at):
            name = decision.code.kind, decision.code.code
            claims[name] = Claim(code=decision.code, decision=decision, machine_made=name in found)
        return list(claims.values())


def document_tag(key: str) -> str:
    return fingerprint("document", key)


@dataclass(frozen=True, kw_only=True, slots=True)
class Subject:
    """References on the server. Without an Encounter, the visit's number still tells which documents share codes."""

    patient: str
    encounter: str | None = None
    visit: Link = field(default_factory=Link)


@dataclass(frozen=True, kw_only=True, slots=True)
class Receipt:
    """References to Conditions and Procedures."""

    # All that stand for the document now, whether this call had to change them or not.
    written: tuple[str, ...] = ()
    retracted: tuple[str, ...] = ()
    # Left as a person decided, against what the document now says. Someone should look.
    kept: tuple[str, ...] = ()
