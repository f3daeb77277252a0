"""What the most similar training documents were coded with."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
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


@dataclass(frozen=True, kw_only=True, slots=True)
class Prior:
    """What is known of codes before a document's mentions are read."""

    frequency: Counter[str]
    # The share of the nearest cases' vote that goes to a code, and to a category.
    votes: Callable[[str], float]
    category_votes: Callable[[str], float]
    own_codes: frozenset[str]

    def signals(self, code: str) -> dict[str, float]:
        return {
            "frequency": self.frequency.get(code, 0) - (code in self.own_codes),
            "votes": self.votes(code),
            "category_votes": self.category_votes(code[:3]),
        }


class _Ballots:
    """What each case votes for: its codes, or their categories."""

    def __init__(self, cases: Iterable[Set[str]]) -> None:
        self._numbers: dict[str, int] = {}
        self._cases = [np.array(list(map(self._number, names)), np.int32) for names in cases]

    def _number(self, name: str) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    def count(self, voters: NDArray[np.intp], shares: NDArray[np.float64]) -> Callable[[str], float]:
        # One more place, which stays empty, is for what no case has.
        votes = _sums([self._cases[voter] for voter in voters.tolist()], shares, len(self._numbers) + 1)
        return lambda name: votes.item(self._numbers.get(name, -1))


def _sums(places: Sequence[NDArray[np.int32]], weights: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """Adds each weight at all of its places."""
    if not places:
        return np.zeros(size)
    return np.bincount(np.concatenate(places), weights.repeat(list(map(len, places))), size).astype(np.float64)


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    cases: list[TrainingCase] = field(default_factory=list)

    @cached_property
    def frequency(self) -> Counter[str]:
        return Counter(code for case in self.cases for code in case.codes)

    @cached_property
    def _codes(self) -> _Ballots:
        return _Ballots(set(case.codes) for case in self.cases)

    @cached_property
    def _categories(self) -> _Ballots:
        return _Ballots({code[:3] for code in case.codes} for case in self.cases)

    @cached_property
    def _holders(self) -> dict[str, NDArray[np.int32]]:
        """For each stem, the cases that hold it."""
        holders = defaultdict(list)
        for number, case in enumerate(self.cases):
            for stem in case.stems:
                holders[stem].append(number)
        return {stem: np.array(numbers, np.int32) for stem, numbers in holders.items()}

    @cached_property
    def _norms(self) -> NDArray[np.float64]:
        return np.sqrt(self._shared(self._holders.keys())).clip(1e-9)

    def _shared(self, stems: Set[str]) -> NDArray[np.float64]:
        """For each case, the weight of those of the stems that it holds. A rare stem weighs more."""
        holders = list(map(self._holders.__getitem__, sorted(self._holders.keys() & stems)))
        weights = np.log(1 + len(self.cases) / np.array(list(map(len, holders)))) ** 2
        return _sums(holders, weights, len(self.cases))

    def prior(self, stems: Set[str], leave_out: int | None = None) -> Prior:
        similarity = self._shared(stems) / self._norms
        if leave_out is not None:
            similarity[leave_out] = 0
        nearest = np.argsort(-similarity, kind="stable")[:VOTERS]
        shares = similarity[nearest] ** 2 / max(float(np.sum(similarity[nearest] ** 2)), 1e-9)
        return Prior(
            frequency=self.frequency,
            votes=self._codes.count(nearest, shares),
            category_votes=self._categories.count(nearest, shares),
            own_codes=frozenset(() if leave_out is None else self.cases[leave_out].codes),
        )
