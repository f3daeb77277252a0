"""What goes into the coder and what comes out."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, Self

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


@dataclass(frozen=True, kw_only=True, slots=True)
class Evidence:
    """Words that justify a code. `text` is the fragments in order, joined by a space."""

    text: str
    spans: tuple[Span, ...]

    @classmethod
    def quote(cls, source: str, spans: tuple[Span, ...]) -> Self:
        return cls(text=" ".join(source[start:end] for start, end in spans), spans=spans)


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
    # May quote a cue from the report, so it is patient data.
    reason: str | None = None
    evidence: tuple[Evidence, ...] = ()
    stages: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Coding:
    """The coder's answer for one report."""

    codes: tuple[Code, ...]
    pack: str
    edition: str
    # Why the whole report needs a person, such as not being in Spanish. Nothing is proposed then.
    review_reason: str | None = None

    @property
    def proposed(self) -> tuple[Code, ...]:
        return tuple(code for code in self.codes if code.status is Status.PROPOSED)
