"""Gradient-boosted trees that turn a code's features into the probability that coders would assign it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Kind
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.candidates import Candidate
from codalta.ranking.forest import Forest, as_rows
from codalta.text.surroundings import offsets_in

# A much weaker mention must not stand as evidence: it could outvote the negation of the real one.
_EVIDENCE_SHARE = 0.6


def feature_matrix(candidates: Sequence[Candidate], names: Sequence[str]) -> NDArray[np.float32]:
    return as_rows([candidate.features for candidate in candidates], names)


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
        return RankedCode(
            code=candidate.code,
            kind=candidate.kind,
            confidence=confidence,
            accepted=confidence >= self.thresholds[candidate.kind],
            mentions=_evidence(candidate.mentions),
            features=candidate.features,
            stages=tuple(sorted({mention.stage for mention in candidate.mentions})),
        )


def _evidence(mentions: tuple[Mention, ...]) -> tuple[Mention, ...]:
    """Of a code's mentions, best first: the strong ones, and one for each place."""
    least = _EVIDENCE_SHARE * mentions[0].score
    if len(mentions) == 1 or mentions[1].score < least:
        return mentions[:1]
    taken: set[int] = set()
    kept = []
    for mention in mentions:
        if mention.score >= least and taken.isdisjoint(offsets := offsets_in(mention.spans)):
            taken |= offsets
            kept.append(mention)
    return tuple(kept)
