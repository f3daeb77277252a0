"""An index of every name that a code has: titles, inclusion terms, vocabulary and keyphrases, as bags of roots."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from codalta.files.arrays import expand
from codalta.mentions.neural.code_space import Floats
from codalta.text.spelling import roots
from codalta.text.words import per_word

_LEAST_RESEMBLANCE = 0.55
_MOST_ALIKE = 12

Alike = tuple[NDArray[np.intp], Floats]
# Words in brackets are optional in ICD's titles.
_OPTIONAL = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def _trigrams(root: str) -> set[str]:
    padded = f"^^{root}$"
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


class Resemblance:
    """Finds, among known roots, the cognates and translations of any root."""

    def __init__(self, known: Sequence[str], translations: Mapping[str, Mapping[str, float]]) -> None:
        self.numbers = {root: number for number, root in enumerate(known)}
        self._translations = translations
        grams = [_trigrams(root) for root in known]
        self._sizes = np.array([len(own) for own in grams])
        holders = defaultdict(list)
        for number, own in enumerate(grams):
            for gram in own:
                holders[gram].append(number)
        self._holders = {gram: np.array(numbers) for gram, numbers in holders.items()}
        self.alike = per_word(self._alike)

    def _alike(self, root: str) -> Alike:
        """Known roots with their resemblance from 0 to 1, weakest first."""
        found: dict[int, float] = {}
        grams = _trigrams(root)
        if len(root) > 3 and root.isalpha() and (lists := [self._holders[g] for g in grams if g in self._holders]):
            numbers, shared = np.unique(np.concatenate(lists), return_counts=True)
            dice = 2 * shared / (self._sizes[numbers] + len(grams))
            close = dice >= _LEAST_RESEMBLANCE
            found = dict(zip(numbers[close].tolist(), ((dice[close] - 0.3) / 0.7).tolist(), strict=True))
        for other, strength in {**self._translations.get(root, {}), root: 1.0}.items():
            if (number := self.numbers.get(other)) is not None:
                found[number] = max(found.get(number, 0.0), strength)
        best = sorted(found, key=found.__getitem__)[-_MOST_ALIKE:]
        return np.array(best, np.intp), np.array([found[number] for number in best], np.float32)

    def cover(self, words: Sequence[str]) -> Floats:
        """For each known root, its resemblance to the closest of these."""
        covered = np.zeros(len(self.numbers), np.float32)
        if words:
            numbers, strengths = map(np.concatenate, zip(*map(self.alike, words), strict=True))
            np.maximum.at(covered, numbers, strengths)
        return covered


@dataclass(frozen=True, kw_only=True)
class Names:
    """Rows are names, grouped by code: code `i` has the rows from `starts[i]` up to `starts[i + 1]`."""

    codes: list[str]
    starts: NDArray[np.int64]
    roots: list[str]
    bags: csr_array

    @classmethod
    def build(cls, names: Iterable[tuple[str, str]], base: "Names | None" = None) -> Self:
        """From pairs of code and name."""
        bags = {(code, tuple(sorted(roots(_OPTIONAL.sub(" ", name))))) for code, name in names}
        rows = sorted(row for row in bags.union(base._rows() if base else ()) if row[1])
        known = sorted({root for _, bag in rows for root in bag})
        numbers = {root: number for number, root in enumerate(known)}
        codes, starts = np.unique([code for code, _ in rows], return_index=True)
        return cls.from_arrays(
            {
                "codes": codes,
                "starts": np.append(starts, len(rows)),
                "roots": np.array(known),
                "columns": np.array([numbers[root] for _, bag in rows for root in bag], np.int32),
                "rows": np.cumsum([0, *(len(bag) for _, bag in rows)], dtype=np.int32),
            }
        )

    def _rows(self) -> list[tuple[str, tuple[str, ...]]]:
        words = [self.roots[column] for column in self.bags.indices.tolist()]
        owners = np.repeat(self.codes, np.diff(self.starts)).tolist()
        return [(code, tuple(words[a:b])) for code, (a, b) in zip(owners, pairwise(self.bags.indptr), strict=True)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"codes": np.array(self.codes), "starts": self.starts, "roots": np.array(self.roots)}
        return arrays | {"columns": self.bags.indices, "rows": self.bags.indptr}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        cells = (np.ones(len(arrays["columns"]), np.float32), arrays["columns"], arrays["rows"])
        bags = csr_array(cells, (len(arrays["rows"]) - 1, len(arrays["roots"])))
        return cls(codes=arrays["codes"].tolist(), starts=arrays["starts"], roots=arrays["roots"].tolist(), bags=bags)


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """How a phrase compares with each name of some codes. A code's rows run from its start, and name it as owner."""

    starts: NDArray[np.intp]
    owners: NDArray[np.intp]
    shares: csr_array
    # The share of the phrase's words that each name holds.
    explained: Floats

    def best(self, cover: Floats) -> tuple[Floats, Floats, Floats]:
        """For each code's best name: the F1 of the two shares, and the shares of the phrase and of the name."""
        covered = self.shares @ cover
        fit = _harmonic(self.explained, covered)
        rows = np.lexsort((-fit, self.owners))[self.starts]
        return fit[rows], self.explained[rows], covered[rows]


class NameIndex:
    def __init__(self, names: Names, translations: Mapping[str, Mapping[str, float]]) -> None:
        self._names = names
        self._numbers = {code: number for number, code in enumerate(names.codes)}
        self.resemblance = Resemblance(names.roots, translations)
        frequency = np.bincount(names.bags.indices, minlength=len(names.roots))
        self._rarity = np.log1p(names.bags.shape[0] / frequency).astype(np.float32)
        weighted = names.bags.multiply(self._rarity)
        self._shares = csr_array(weighted.multiply(1 / weighted.sum(axis=1)[:, None]), dtype=np.float32)

    @cached_property
    def _by_root(self) -> csc_array:
        return self._shares.tocsc()

    def compare(self, words: Sequence[str], given: Sequence[str], more: int) -> tuple[list[str], Overlap]:
        """The `given` codes that have a name, then the `more` codes that are named most like the words."""
        explained, cover = self._explained(words), self.resemblance.cover(words)
        columns = np.flatnonzero(cover)
        near = np.flatnonzero(explained > 0.5 * explained.max(initial=0))
        fit = _harmonic(explained[near], (self._by_root[:, columns] @ cover[columns])[near])
        owners = np.searchsorted(self._names.starts, near[np.argsort(-fit, kind="stable")[: 4 * more]], "right") - 1
        found = list(dict.fromkeys(owners.tolist()))[:more]
        numbers = list(dict.fromkeys([*(self._numbers[code] for code in given if code in self._numbers), *found]))
        return [self._names.codes[number] for number in numbers], self._overlap(np.array(numbers, np.intp), explained)

    def _overlap(self, numbers: NDArray[np.intp], explained: Floats) -> Overlap:
        first, stop = self._names.starts[numbers], self._names.starts[numbers + 1]
        owners, rows = expand(first, stop)
        starts = np.cumsum(stop - first) - (stop - first)
        return Overlap(starts=starts, owners=owners, shares=self._shares[rows], explained=explained[rows])

    def _explained(self, words: Sequence[str]) -> Floats:
        explained = np.zeros(self._shares.shape[0], np.float32)
        total = 1e-9
        for word in words:
            columns, strengths = self.resemblance.alike(word)
            weight = float(self._rarity[columns[-1]] if len(columns) else self._rarity.mean())
            held = np.zeros_like(explained)
            for column, strength in zip(columns, strengths, strict=True):
                held[self._by_root.indices[self._by_root.indptr[column] : self._by_root.indptr[column + 1]]] = (
                    weight * strength
                )
            explained += held
            total += weight
        explained /= total
        return explained


def _harmonic(one: Floats, other: Floats) -> Floats:
    mean: Floats = 2 * one * other / np.maximum(one + other, np.float32(1e-9))
    return mean
