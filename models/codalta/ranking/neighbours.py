"""What the most similar training documents were coded with."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

VOTERS = 30


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    """A training document reduced to the lexicon's stems that occur in it, so no other word enters a pack."""

    stems: tuple[str, ...]
    codes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class Prior:
    """What is known of codes before a document's mentions are read."""

    frequency: Counter[str]
    votes: dict[str, float]
    category_votes: dict[str, float]
    own_codes: frozenset[str]

    def signals(self, code: str) -> dict[str, float]:
        return {
            "frequency": self.frequency[code] - (code in self.own_codes),
            "votes": self.votes.get(code, 0.0),
            "category_votes": self.category_votes.get(code[:3], 0.0),
        }


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    cases: list[Case] = field(default_factory=list)

    @cached_property
    def frequency(self) -> Counter[str]:
        return Counter(code for case in self.cases for code in case.codes)

    @cached_property
    def _postings(self) -> dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]]:
        """For each stem, the cases that hold it and what it adds to their similarity."""
        holders = defaultdict(list)
        for number, case in enumerate(self.cases):
            for stem in case.stems:
                holders[stem].append(number)
        weights = {stem: np.log(1 + len(self.cases) / len(numbers)) ** 2 for stem, numbers in holders.items()}
        norms = np.sqrt([sum(weights[stem] for stem in case.stems) for case in self.cases])
        return {stem: (np.array(numbers), weights[stem] / norms[numbers]) for stem, numbers in holders.items()}

    def prior(self, stems: Set[str], leave_out: int | None = None) -> Prior:
        similarity = np.zeros(len(self.cases))
        for stem in sorted(self._postings.keys() & stems):
            numbers, weights = self._postings[stem]
            similarity[numbers] += weights
        if leave_out is not None:
            similarity[leave_out] = 0
        nearest = np.argsort(-similarity, kind="stable")[:VOTERS]
        shares = similarity[nearest] ** 2 / max(float(np.sum(similarity[nearest] ** 2)), 1e-9)
        votes: dict[str, float] = defaultdict(float)
        category_votes: dict[str, float] = defaultdict(float)
        for number, share in zip(nearest, shares.tolist(), strict=True):
            for code in self.cases[number].codes:
                votes[code] += share
            for category in {code[:3] for code in self.cases[number].codes}:
                category_votes[category] += share
        own = frozenset(() if leave_out is None else self.cases[leave_out].codes)
        return Prior(frequency=self.frequency, votes=votes, category_votes=category_votes, own_codes=own)
