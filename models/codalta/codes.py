"""What goes into the coder and what comes out."""

from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

from codalta.reasons import Reason

MAX_TEXT_LENGTH = 500_000

PresentOnAdmission = Literal["S", "N", "D", "I", "E"]
Device = Literal["auto", "cpu", "cuda"]
# How mentions are found: by all that a pack holds, without its network, or by the three neural stages alone.
Method = Literal["fused", "lexicon", "cascade"]


class Kind(StrEnum):
    DIAGNOSIS = "diagnosis"
    PROCEDURE = "procedure"


class Status(StrEnum):
    PROPOSED = "proposed"
    REVIEW = "review"
    EXCLUDED = "excluded"


class Sex(StrEnum):
    FEMALE = "female"
    MALE = "male"


class NoteKind(StrEnum):
    """What a note is to its stay, the weightiest first."""

    DISCHARGE = "discharge"
    # Closes a part of the stay, as when the patient leaves intensive care.
    TRANSFER = "transfer"
    OPERATION = "operation"
    PATHOLOGY = "pathology"
    OTHER = "other"


class Assertion(StrEnum):
    """What a text says of a mention. Packs store scores in this order."""

    PRESENT = "present"
    ABSENT = "absent"
    DOUBTFUL = "doubtful"
    PLANNED = "planned"
    # Over before this stay. A chronic disease in the history is present.
    PAST = "past"
    RELATIVE = "relative"
    # The words name no condition here, as in the name of a laboratory test.
    NONE = "none"


class Span(NamedTuple):
    """Zero-based code points, end excluded."""

    start: int
    end: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Report:
    """A text, with what the sending system knows of its patient."""

    text: str
    sex: Sex | None = None
    age_years: float | None = None
    inpatient: bool = True
    # Where each addendum begins in the text, when the sender sent it as one.
    addenda: tuple[int, ...] = ()
    # As one of a stay's notes: what it is, and what its evidence calls it.
    kind: NoteKind = NoteKind.DISCHARGE
    name: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Evidence:
    """Words that justify a code. `text` is the fragments in order, joined by a space."""

    text: str
    spans: tuple[Span, ...]
    # In a stay's codes, the name of the note that the spans point into.
    note: str | None = None

    @classmethod
    def quote(cls, source: str, spans: tuple[Span, ...], note: str | None = None) -> Self:
        return cls(text=" ".join(source[start:end] for start, end in spans), spans=spans, note=note)


@dataclass(frozen=True, kw_only=True, slots=True)
class Code:
    """One decision about the episode. Only a proposed code is written to a record."""

    code: str
    kind: Kind
    status: Status
    confidence: float
    title: str | None = None
    # False for a prefix that the edition in force does not accept as a final code.
    complete: bool = True
    principal: bool = False
    poa: PresentOnAdmission | None = None
    # Why it is not proposed.
    why: Reason | None = None
    evidence: tuple[Evidence, ...] = ()
    stages: tuple[str, ...] = ()
    # For people to read. No rule may depend on them.
    rules: tuple[str, ...] = ()

    @property
    def reason(self) -> str | None:
        """`why` in English. It may quote the report, so it is patient data."""
        return self.why.words() if self.why else None


@dataclass(frozen=True, kw_only=True, slots=True)
class Coding:
    """The coder's answer for one report, or for one stay."""

    codes: tuple[Code, ...]
    pack: str
    edition: str
    # Why the whole report needs a person, such as not being in Spanish. Nothing is proposed then.
    why: Reason | None = None

    @property
    def review_reason(self) -> str | None:
        return self.why.words() if self.why else None

    @property
    def proposed(self) -> tuple[Code, ...]:
        return tuple(code for code in self.codes if code.status is Status.PROPOSED)

    def as_json(self) -> dict[str, Any]:
        """The object that the command line and the API give, with reasons in English."""
        codes = [_as_json(code) for code in self.codes]
        return {"codes": codes, "pack": self.pack, "edition": self.edition, "review_reason": self.review_reason}


def _as_json(code: Code) -> dict[str, Any]:
    # `asdict` copies every value, which is slow.
    values = _values(code)
    values["evidence"] = tuple(
        {name: value for name, value in _values(one).items() if value is not None} for one in code.evidence
    )
    return dict(("reason", code.reason) if key == "why" else (key, value) for key, value in values.items())


def _values(instance: Code | Evidence) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def with_typed_reasons(coding: Any) -> Any:
    """A coding's JSON with `why` beside each English reason, as the API and a ledger's older rows lack it."""
    if isinstance(coding, dict):
        for owner, name in ((coding, "review_reason"), *((code, "reason") for code in coding["codes"])):
            if owner.get(name):
                owner["why"] = asdict(Reason.from_english(owner[name]))
    return coding
