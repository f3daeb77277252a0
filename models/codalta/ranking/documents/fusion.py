"""Three ways to turn the members' votes into one score, and the map from a score to a probability."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from codalta.files.arrays import Array
from codalta.ranking.documents.shortlist import UNRANKED, Votes
from codalta.ranking.forest import Forest

# Ranges of training frequency, on a log scale as in Almagro et al. The first holds the codes never seen.
FREQUENCY_EDGES = np.array([1, 2, 6, 16, 43, 111, 279, 649])
_DECAY = 0.85


class VoteFusion(Protocol):
    """A frozen dataclass of arrays."""

    def score(self, votes: Votes) -> Array: ...


def frequency_ranges(votes: Votes) -> Array:
    return np.searchsorted(FREQUENCY_EDGES, votes.frequency, "right")


def position_weights(votes: Votes) -> Array:
    return np.where(votes.positions < UNRANKED, _DECAY ** votes.positions.astype(float), 0)


def regression_inputs(votes: Votes) -> Array:
    return np.column_stack([np.log1p(votes.frequency), votes.length, votes.is_procedure, position_weights(votes)])


def boosting_inputs(votes: Votes) -> Array:
    columns = [votes.is_procedure, votes.frequency, votes.length, votes.scores, votes.positions, votes.features]
    return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True, kw_only=True, slots=True)
class Borda:
    """A weighted Borda count. `trust` is the weight, by kind, frequency range and member."""

    trust: Array

    def score(self, votes: Votes) -> Array:
        trust = self.trust[votes.is_procedure.astype(int), frequency_ranges(votes)]
        return np.asarray((position_weights(votes) * trust).sum(axis=1))


@dataclass(frozen=True, kw_only=True, slots=True)
class Regression:
    """The posterior mean of a Bayesian linear regression."""

    slopes: Array
    intercept: Array

    def score(self, votes: Votes) -> Array:
        return np.asarray(regression_inputs(votes) @ self.slopes + self.intercept)


@dataclass(frozen=True, kw_only=True)
class Boosted:
    """Boosted trees, which also read the features of the evidence. `model` is the bytes of LightGBM's text format."""

    model: Array

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.model.tobytes().decode())

    def score(self, votes: Votes) -> Array:
        return self._forest.probabilities(boosting_inputs(votes))


@dataclass(frozen=True, kw_only=True, slots=True)
class Calibration:
    """How often validation codes with each score were right, and the probability from which a code is accepted."""

    scores: Array
    probabilities: Array
    threshold: Array

    def probability(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.probabilities))


FUSIONS: Mapping[str, type[Any]] = {"borda": Borda, "regression": Regression, "boosted": Boosted}
