"""Gradient-boosted trees that turn a code's features into the probability that coders would assign it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Kind
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.candidates import Candidate
from codalta.ranking.forest import Forest

# A much weaker mention must not stand as evidence: it could outvote the negation of the real one.
_EVIDENCE_SHARE = 0.6


def feature_matrix(candidates: Sequence[Candidate], names: Sequence[str]) -> NDArray[np.float32]:
    rows = [[candidate.features.get(name, np.nan) for name in names] for candidate in candidates]
    return np.array(rows, dtype=np.float32).reshape(len(candidates), len(names))


@dataclass(frozen=True, kw_only=True)
class Ranker:
    trees: str
    thresholds: dict[Kind, float]

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.trees)

    def confidences(self, candidates: Sequence[Candidate]) -> list[float]:
        rows = feature_matrix(candidates, self._forest.feature_names)
        confidences: list[float] = self._forest.probabilities(rows).tolist()
        return confidences

    def rank(self, candidates: Sequence[Candidate]) -> tuple[RankedCode, ...]:
        """Best first."""
        ranked = map(self._ranked, candidates, self.confidences(candidates))
        return tuple(sorted(ranked, key=lambda code: (-code.confidence, code.code)))

    def _ranked(self, candidate: Candidate, confidence: float) -> RankedCode:
        strong = [m for m in candidate.mentions if m.score >= _EVIDENCE_SHARE * candidate.mentions[0].score]
        return RankedCode(
            code=candidate.code,
            kind=candidate.kind,
            confidence=confidence,
            accepted=confidence >= self.thresholds[candidate.kind],
            mentions=_one_per_place(strong),
            features=candidate.features,
            stages=tuple(sorted({mention.stage for mention in candidate.mentions})),
        )


def _one_per_place(mentions: Sequence[Mention]) -> tuple[Mention, ...]:
    if len(mentions) == 1:
        return tuple(mentions)
    taken: set[int] = set()
    kept = []
    for mention in mentions:
        characters = {offset for start, end in mention.spans for offset in range(start, end)}
        if taken.isdisjoint(characters):
            taken |= characters
            kept.append(mention)
    return tuple(kept)
