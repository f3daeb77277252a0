"""Documents that people have coded, for training and evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass

from codalta.codes import Assertion, Kind, Span


@dataclass(frozen=True, kw_only=True, slots=True)
class Label:
    """A code in capitals, with its dot if a diagnosis. Without spans, it labels the whole document."""

    code: str
    kind: Kind
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelledDocument:
    id: str
    text: str
    labels: tuple[Label, ...]
    principal: str | None = None
    patient: str | None = None

    def codes(self, kind: Kind) -> frozenset[str]:
        return frozenset(label.code for label in self.labels if label.kind is kind)


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelledMention:
    spans: tuple[Span, ...]
    # None if the label says only that another code is wrong or vague.
    code: str | None
    kind: Kind
    assertion: Assertion
    arose: bool
    # Its sentence states it, and the text later shows that it was not so.
    overturned: bool = False
    vague_code: str | None = None
    wrong_code: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class CodedStay:
    """All the codes that a coder would sign for a report."""

    principal: str
    # Each with its POA marker.
    diagnoses: Mapping[str, str]
    procedures: tuple[str, ...]
    # Prefixes that count neither way, and prefixes that would be false.
    optional: tuple[str, ...]
    never: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class TeachingDocument:
    id: str
    text: str
    mentions: tuple[LabelledMention, ...]
    # With a stay, every mention is labelled. Without one, only the candidates that were shown to the labeller.
    stay: CodedStay | None = None
    # Kept from the network, so that the decision is fitted on its answers for text that it has not learned.
    held: bool = False
