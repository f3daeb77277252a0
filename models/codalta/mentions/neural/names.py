"""An index of every name that a code has: titles, inclusion terms, vocabulary and keyphrases, as bags of roots."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.files.arrays import Runs, expand, top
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
            shared = np.bincount(np.concatenate(lists))
            # Fewer in common could not reach the least resemblance, however short the other root.
            numbers = np.flatnonzero(shared >= int(len(grams) * _LEAST_RESEMBLANCE / (2 - _LEAST_RESEMBLANCE)))
            dice = 2 * shared[numbers] / (self._sizes[numbers] + len(grams))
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


@dataclass(frozen=True, kw_only=True, slots=True)
class Overlap:
    """The names of some codes that a phrase may fit, as rows of the index, code after code."""

    rows: NDArray[np.int32]
    # How many of the rows each code has.
    sizes: NDArray[np.intp]
    # The share of the phrase's words that each name holds.
    explained: Floats


class NameIndex:
    def __init__(self, names: Names, translations: Mapping[str, Mapping[str, float]]) -> None:
        self._codes, self._starts = names.codes, names.starts
        self._numbers = {code: number for number, code in enumerate(names.codes)}
        self.resemblance = Resemblance(names.roots, translations)
        self._bounds, self._roots = names.bags.indptr, names.bags.indices
        frequency = np.bincount(self._roots, minlength=len(names.roots))
        self._rarity = np.log1p(names.bags.shape[0] / frequency).astype(np.float32)
        # Each root's share of its name.
        self._shares = self._rarity[self._roots] / np.repeat(names.bags @ self._rarity, np.diff(self._bounds))
        by_root = names.bags.tocsc()
        self._holders = np.split(by_root.indices, by_root.indptr[1:-1])

    def compare(self, words: Sequence[str], given: Sequence[str], more: int) -> tuple[list[str], Overlap]:
        """The `given` codes that have a name, then the `more` codes that are named most like the words."""
        explained = self._explained(words)
        near = np.flatnonzero(explained > 0.5 * explained.max(initial=0))
        owners, cells = expand(self._bounds[near], self._bounds[near + 1])
        covered = np.bincount(owners, self._shares[cells] * self.resemblance.cover(words)[self._roots[cells]])
        fit = _harmonic(explained[near], covered.astype(np.float32))
        best = np.searchsorted(self._starts, near[top(fit, 4 * more)], "right") - 1
        found = list(dict.fromkeys(best.tolist()))[:more]
        numbers = list(dict.fromkeys([*(self._numbers[code] for code in given if code in self._numbers), *found]))
        return [self._codes[number] for number in numbers], self._overlap(np.array(numbers, np.intp), explained)

    def fits(
        self, overlaps: Sequence[Overlap], covers: Floats, contexts: Sequence[NDArray[np.intp]]
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each context, and in it each code's best name: the F1 of the phrase's and the name's shares, and those.

        A context gives each overlap the row of `covers` that says which roots stand there.
        """
        rows, explained = np.concatenate([o.rows for o in overlaps]), np.concatenate([o.explained for o in overlaps])
        by_code = Runs(np.concatenate([overlap.sizes for overlap in overlaps]))
        names, cells = expand(self._bounds[rows], self._bounds[rows + 1])
        owners = np.repeat(np.arange(len(overlaps)), [len(overlap.rows) for overlap in overlaps])[names]
        columns, shares = self._roots[cells], self._shares[cells]
        for context in contexts:
            covered = np.bincount(names, shares * covers[context[owners], columns]).astype(np.float32)
            fit = _harmonic(explained, covered)
            best = by_code.best(fit)
            yield fit[best], explained[best], covered[best]

    def _overlap(self, numbers: NDArray[np.intp], explained: Floats) -> Overlap:
        first = self._starts[numbers]
        owners, rows = expand(first, self._starts[numbers + 1])
        # A name that holds none of the words fits no better than the code's first.
        kept = (explained[rows] > 0) | (rows == first[owners])
        rows = rows[kept]
        return Overlap(rows=rows.astype(np.int32), sizes=np.bincount(owners[kept]), explained=explained[rows])

    def _explained(self, words: Sequence[str]) -> Floats:
        alike = list(map(self.resemblance.alike, words))
        weights = [self._rarity[known[-1]] if len(known) else self._rarity.mean() for known, _ in alike]
        explained = np.zeros(len(self._bounds) - 1, np.float32)
        for (known, strengths), weight in zip(alike, weights, strict=True):
            if holders := [self._holders[root] for root in known.tolist()]:
                # Of a name's roots that are like the word, only the last counts, and that is the most alike.
                shares = np.repeat(strengths * (weight / sum(weights)), list(map(len, holders)))
                explained[np.concatenate(holders, dtype=np.intp)] += shares
        return explained


def _harmonic(one: Floats, other: Floats) -> Floats:
    mean: Floats = 2 * one * other / np.maximum(one + other, np.float32(1e-9))
    return mean
