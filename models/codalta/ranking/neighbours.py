"""What the most similar training documents were coded with."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

VOTERS = 30


@dataclass(frozen=True, kw_only=True, slots=True)
class TrainingCase:
    """A training document reduced to the lexicon's stems that occur in it, so no other word enters a pack."""

    stems: tuple[str, ...]
    codes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Ballot:
    codes: frozenset[str]
    categories: frozenset[str]


@dataclass(frozen=True, kw_only=True, slots=True)
class Prior:
    """What is known of codes before a document's mentions are read."""

    frequency: Counter[str]
    # The nearest cases, each with its share of the vote.
    voters: list[tuple[_Ballot, float]]
    own_codes: frozenset[str]

    def signals(self, code: str) -> dict[str, float]:
        category = code[:3]
        return {
            "frequency": self.frequency[code] - (code in self.own_codes),
            "votes": sum([share for ballot, share in self.voters if code in ballot.codes]),
            "category_votes": sum([share for ballot, share in self.voters if category in ballot.categories]),
        }


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    cases: list[TrainingCase] = field(default_factory=list)

    @cached_property
    def frequency(self) -> Counter[str]:
        return Counter(code for case in self.cases for code in case.codes)

    @cached_property
    def _ballots(self) -> list[_Ballot]:
        return [_Ballot(frozenset(case.codes), frozenset(code[:3] for code in case.codes)) for case in self.cases]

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
        postings = [self._postings[stem] for stem in sorted(self._postings.keys() & stems)]
        similarity = np.zeros(len(self.cases))
        if postings:
            numbers, weights = map(np.concatenate, zip(*postings, strict=True))
            similarity += np.bincount(numbers, weights, len(self.cases))
        if leave_out is not None:
            similarity[leave_out] = 0
        nearest = np.argsort(-similarity, kind="stable")[:VOTERS]
        shares = similarity[nearest] ** 2 / max(float(np.sum(similarity[nearest] ** 2)), 1e-9)
        voters = [(self._ballots[number], share) for number, share in zip(nearest, shares.tolist(), strict=True)]
        own = frozenset(() if leave_out is None else self.cases[leave_out].codes)
        return Prior(frequency=self.frequency, voters=voters, own_codes=own)
