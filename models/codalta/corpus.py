"""Documents that people have coded, for training and evaluation."""

from dataclasses import dataclass

from codalta.codes import Kind, Span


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
