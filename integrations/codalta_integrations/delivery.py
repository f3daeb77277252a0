"""What is sent to a delivery target, and the receipt that comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from codalta.codes import Code, Coding, Kind
from codalta_integrations.submission import fingerprint

# How often one procedure may be counted in a stay.
MOST_TIMES = 9


@dataclass(frozen=True, kw_only=True, slots=True)
class Verification:
    """A coder's acceptance or rejection of a code. The code's evidence points into the delivery's text."""

    code: Code
    accepted: bool
    person: str
    at: datetime
    # How often a procedure was done.
    times: int = 1


@dataclass(frozen=True, kw_only=True, slots=True)
class Withdrawal:
    """Permission to retract codes that a coder confirmed and that the document no longer supports."""

    # The coder who asked. None when the document has moved to another patient or visit, which needs no request.
    person: str | None
    at: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Restoration:
    """A coder's undoing of a withdrawal. Those of these resources that it retracted are confirmed again."""

    references: tuple[str, ...]
    person: str
    at: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class DeliveredCode:
    """A code to deliver, with the coder's verification if there is one."""

    code: Code
    verification: Verification | None = None
    # False for a code that a coder added and that the model had not found.
    machine_made: bool = True
    undone_at: datetime | None = None
    # Which of the times that a procedure was done. Each is a resource of its own.
    occurrence: int = 1

    @property
    def rejected(self) -> bool:
        return self.verification is not None and not self.verification.accepted


@dataclass(frozen=True, kw_only=True, slots=True)
class Delivery:
    """A document's current text and codes, whole. `key` never changes, and only its hash leaves the service."""

    key: str
    text: str
    coding: Coding
    verifications: tuple[Verification, ...] = ()
    withdrawal: Withdrawal | None = None
    restoration: Restoration | None = None
    # The codes that are mere proposals again, with when a coder undid the decision on each.
    undone: Mapping[tuple[Kind, str], datetime] = field(default_factory=dict)

    @property
    def items(self) -> list[DeliveredCode]:
        """The proposed codes and the verified ones. Where a code was verified twice, the later verification counts."""
        proposed = {(code.kind, code.code): code for code in self.coding.proposed}
        items = {name: DeliveredCode(code=code, undone_at=self.undone.get(name)) for name, code in proposed.items()}
        found = {(code.kind, code.code) for code in self.coding.codes}
        for verification in sorted(self.verifications, key=lambda each: each.at):
            name = verification.code.kind, verification.code.code
            items[name] = DeliveredCode(code=verification.code, verification=verification, machine_made=name in found)
        repeats = (
            replace(item, occurrence=occurrence, machine_made=False)
            for item in items.values()
            if item.verification and item.verification.accepted
            for occurrence in range(2, item.verification.times + 1)
        )
        return [*items.values(), *repeats]


@dataclass(frozen=True, kw_only=True, slots=True)
class Receipt:
    """The result of a delivery, as references to Conditions and Procedures, or the path of a file in the outbox."""

    # All that are in force for the document, whether or not this delivery changed them.
    written: tuple[str, ...] = ()
    retracted: tuple[str, ...] = ()
    # Left as a person decided, although the document now says otherwise. The document is flagged for a coder.
    kept: tuple[str, ...] = ()
    # Their codes, by which a coder knows them.
    kept_codes: tuple[str, ...] = field(default=(), compare=False)


def stay_key(patient: str, visit: str | None, document: str) -> str:
    """Equal for the documents of one stay. A document that names no visit is a stay by itself.

    The caller names the patient and the visit as well as it can: by a server's references, or by the sender's numbers.
    The key is part of the identifiers on FHIR servers, so the way in which a caller names them must not change.
    """
    return fingerprint(patient, visit or document)
