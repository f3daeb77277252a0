"""An index of every name that a code has: titles, inclusion terms, vocabulary and keyphrases, as bags of roots."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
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
        self._sizes = np.empty(len(known), np.intp)
        holders = defaultdict(list)
        for number, grams in enumerate(map(_trigrams, known)):
            self._sizes[number] = len(grams)
            for gram in grams:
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

    # In order.
    codes: NDArray[np.str_]
    starts: NDArray[np.int64]
    roots: list[str]
    # Name `i` has the roots whose numbers are in `columns`, from `rows[i]` up to `rows[i + 1]`.
    columns: NDArray[np.int32]
    rows: NDArray[np.int32]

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
        words = [self.roots[column] for column in self.columns.tolist()]
        owners = np.repeat(self.codes, np.diff(self.starts)).tolist()
        return [(code, tuple(words[a:b])) for code, (a, b) in zip(owners, pairwise(self.rows), strict=True)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {**vars(self), "roots": np.array(self.roots)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        codes, starts, columns, rows = (arrays[name] for name in ("codes", "starts", "columns", "rows"))
        return cls(codes=codes, starts=starts, roots=arrays["roots"].tolist(), columns=columns, rows=rows)


@dataclass(frozen=True, kw_only=True, slots=True)
class Overlap:
    """The names of some codes that a phrase may fit, as rows of the index, code after code."""

    rows: NDArray[np.int32]
    # How many of the rows each code has.
    sizes: NDArray[np.intp]
    # The share of the phrase's words that each name holds.
    explained: Floats


class NameIndex:
    """It knows a code by its position in `codes`."""

    def __init__(self, names: Names, translations: Mapping[str, Mapping[str, float]]) -> None:
        self.codes, self._starts = names.codes, names.starts
        self.resemblance = Resemblance(names.roots, translations)
        self._bounds, self._roots = names.rows, names.columns
        shape = len(names.rows) - 1, len(names.roots)
        bags = csr_array((np.ones(len(names.columns), np.float32), names.columns, names.rows), shape)
        by_root = bags.tocsc()
        self._holders, self._first_holders = by_root.indices, by_root.indptr.tolist()
        self._rarity = np.log1p(shape[0] / np.diff(by_root.indptr)).astype(np.float32)
        self._usual_rarity = float(self._rarity.sum() / max(len(self._rarity), 1))
        # A root's share of a name is its rarity over this.
        self._totals = bags @ self._rarity.astype(np.float64)
        self._owners = np.repeat(np.arange(len(names.codes), dtype=np.int32), np.diff(names.starts))

    def numbers(self, codes: Sequence[str]) -> NDArray[np.int32]:
        """Each code's position, or -1 if it has no name."""
        wanted = np.array(codes, str)
        places = self.codes.searchsorted(wanted).astype(np.int32)
        return np.where(np.append(self.codes, "")[places] == wanted, places, -1)

    def compare(self, words: Sequence[str], given: Iterable[int], more: int) -> tuple[NDArray[np.intp], Overlap]:
        """The `given` codes that have a name, then the `more` codes that are named most like the words."""
        explained, near = self._explained(words)
        found: Iterable[int] = ()
        if len(near):
            names, cells = expand(self._bounds[near], self._bounds[near + 1])
            columns = self._roots.take(cells)
            covered = np.bincount(names, self._rarity.take(columns) * self.resemblance.cover(words).take(columns))
            fit = _harmonic(explained[near], _share(covered, self._totals[near]))
            found = islice(dict.fromkeys(self._owners[near[top(fit, 4 * more)]].tolist()), more)
        numbers = np.array([number for number in dict.fromkeys([*given, *found]) if number >= 0], np.intp)
        return numbers, self._overlap(numbers, explained)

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
        columns = self._roots.take(cells)
        rarity, totals = self._rarity.take(columns), self._totals[rows]
        for context in contexts:
            found = covers.take((context * covers.shape[1]).take(owners) + columns)
            covered = _share(np.bincount(names, rarity * found), totals)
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

    def _explained(self, words: Sequence[str]) -> tuple[Floats, NDArray[np.intp]]:
        """The share of the words that each name holds, and the names that hold more than half of the most."""
        alike = list(map(self.resemblance.alike, words))
        weights = [float(self._rarity[known[-1]]) if len(known) else self._usual_rarity for known, _ in alike]
        explained, highest = np.zeros(len(self._totals), np.float32), 0.0
        firsts, total = self._first_holders, sum(weights)
        for (known, strengths), weight in zip(alike, weights, strict=True):
            if holders := [self._holders[firsts[root] : firsts[root + 1]] for root in known.tolist()]:
                names = np.concatenate(holders, dtype=np.intp)
                # Of a name's roots that are like the word, only the last counts, and that is the most alike.
                shares = explained.take(names) + (strengths * (weight / total)).repeat(list(map(len, holders)))
                explained[names] = shares
                highest = max(highest, shares.max())
        return explained, (explained > 0.5 * highest).nonzero()[0]


def _share(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """Rounded, so that names which are equally covered tie."""
    share: Floats = (part / whole).astype(np.float32)
    return share


def _harmonic(one: Floats, other: Floats) -> Floats:
    mean: Floats = 2 * one * other / np.maximum(one + other, np.float32(1e-9))
    return mean
