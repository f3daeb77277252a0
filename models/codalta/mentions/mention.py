"""The value that every source of candidates yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from codalta.codes import Kind, Span


@dataclass(frozen=True, kw_only=True, slots=True)
class Mention:
    """A place in the text that may mean a code. `score` is its source's own belief, from 0 to 1."""

    code: str
    kind: Kind
    spans: tuple[Span, ...]
    score: float
    stage: str
    # Whatever else the source knows, by name. The ranker learns what each is worth.
    signals: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class RankedCode:
    """How likely the text mentions a code, whether negated or not."""

    code: str
    kind: Kind
    confidence: float
    accepted: bool
    # Best first. Empty when only a document ranker suggests the code.
    mentions: tuple[Mention, ...]
    stages: tuple[str, ...]
