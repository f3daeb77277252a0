"""The value that every source of candidates yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Kind, Span


@dataclass(frozen=True, kw_only=True, slots=True)
class Mention:
    """A place in the text that may mean a code. `score` is its source's own belief, from 0 to 1."""

    code: str
    kind: Kind
    spans: tuple[Span, ...]
    score: float
    stage: str
    # From a hospital's own vocabulary.
    local: bool = False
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
    # What its ranker knew of it, by name.
    features: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class Linked:
    """What the find and link steps made of one document."""

    codes: Sequence[RankedCode] = ()
    # The network's assertion logits, by the offset at which each word starts. None if it has no such head.
    assertions: Mapping[int, NDArray[np.float32]] | None = None
    # The codes again, as a hospital's coded discharges rank them. None if the pack learned none.
    by_hospital: Sequence[RankedCode] | None = None

    @property
    def ranked(self) -> tuple[RankedCode, ...]:
        return tuple(self.codes if self.by_hospital is None else self.by_hospital)
