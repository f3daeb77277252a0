"""An index of every name that a code has: titles, inclusion terms, vocabulary and keyphrases, as bags of roots."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.files.arrays import Runs, distinct, expand, top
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


def _by_trigram(known: Sequence[str]) -> tuple[dict[str, NDArray[np.intp]], NDArray[np.intp]]:
    """The numbers of the roots that hold each of their `_trigrams`, and how many each root has."""
    text = "".join([f"^^{root}$" for root in known])
    letters = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
    lengths = np.array(list(map(len, known)), np.intp) + 3
    owners, starts = expand(lengths.cumsum() - lengths, lengths.cumsum() - 2)
    # A code point has 21 bits.
    keys = letters[starts] << 42 | letters[starts + 1] << 21 | letters[starts + 2]
    order = keys.argsort(kind="stable")
    keys, owners, starts = keys[order], owners[order], starts[order]
    is_first = np.diff(keys, prepend=-1) != 0
    is_new = is_first | (np.diff(owners, prepend=-1) != 0)
    owners, edges = owners[is_new], [*np.flatnonzero(is_first[is_new]).tolist(), None]
    grams = (text[start : start + 3] for start in starts[is_first].tolist())
    holders = {gram: owners[low:high] for gram, (low, high) in zip(grams, pairwise(edges), strict=True)}
    return holders, np.bincount(owners)


class Resemblance:
    """Finds, among known roots, the cognates and translations of any root."""

    def __init__(self, known: Sequence[str], translations: Mapping[str, Mapping[str, float]]) -> None:
        self.numbers = {root: number for number, root in enumerate(known)}
        self._translations = translations
        self._holders, self._sizes = _by_trigram(known)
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

    def covers(self, texts: Collection[Sequence[str]]) -> Floats:
        """A row for each text: each known root's resemblance to the closest of its words."""
        covered = np.zeros((len(texts), len(self.numbers)), np.float32)
        if alike := [self.alike(word) for words in texts for word in words]:
            numbers, strengths = zip(*alike, strict=True)
            offsets = (len(self.numbers) * np.arange(len(texts))).repeat(list(map(len, texts)))
            cells = np.concatenate(numbers) + offsets.repeat(list(map(len, numbers)))
            np.maximum.at(covered.ravel(), cells, np.concatenate(strengths))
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


class _Touched(NamedTuple):
    """The names that hold some of a phrase's words, in order, and the share of them that each holds."""

    rows: NDArray[np.intp]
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

    def compare(
        self, phrases: Sequence[Sequence[str]], given: Iterable[Iterable[int]], more: int
    ) -> tuple[list[list[int]], list[Overlap]]:
        """For each phrase's words: its `given` codes that have a name, then the `more` that are named most alike."""
        scratch = np.zeros(len(self._totals), np.float32)
        touched = [self._explained(words, scratch) for words in phrases]
        numbers = [
            [number for number in dict.fromkeys([*own, *found]) if number >= 0]
            for own, found in zip(given, self._nearest(phrases, touched, more), strict=True)
        ]
        return numbers, list(self._overlaps(numbers, touched, scratch))

    def _nearest(self, phrases: Sequence[Sequence[str]], touched: Sequence[_Touched], most: int) -> Iterator[list[int]]:
        near = [(own.explained > 0.5 * own.explained.max(initial=0)).nonzero()[0] for own in touched]
        rows = np.concatenate([own.rows.take(places) for own, places in zip(touched, near, strict=True)])
        explained = np.concatenate([own.explained.take(places) for own, places in zip(touched, near, strict=True)])
        sizes = list(map(len, near))
        [covered] = self._covered(rows, sizes, self.resemblance.covers(phrases), [np.arange(len(phrases))])
        fit = _harmonic(explained, covered)
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            best = rows[start:stop][top(fit[start:stop], 4 * most)]
            yield list(dict.fromkeys(self._owners[best].tolist()))[:most]

    def fits(
        self, overlaps: Sequence[Overlap], covers: Floats, contexts: Sequence[NDArray[np.intp]]
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each context, and in it each code's best name: the F1 of the phrase's and the name's shares, and those.

        A context gives each overlap the row of `covers` that says which roots stand there.
        """
        rows, explained = np.concatenate([o.rows for o in overlaps]), np.concatenate([o.explained for o in overlaps])
        by_code = Runs(np.concatenate([overlap.sizes for overlap in overlaps]))
        for covered in self._covered(rows, [len(overlap.rows) for overlap in overlaps], covers, contexts):
            fit = _harmonic(explained, covered)
            best = by_code.best(fit)
            yield fit[best], explained[best], covered[best]

    def _covered(
        self, rows: NDArray[Any], sizes: Sequence[int], covers: Floats, contexts: Iterable[NDArray[np.intp]]
    ) -> Iterator[Floats]:
        """For each context, the share of each name that stands there. `rows` come in runs of these `sizes`."""
        names, cells = expand(self._bounds.take(rows), self._bounds.take(rows + 1))
        columns = self._roots.take(cells).astype(np.intp)
        rarity, totals = self._rarity.take(columns), self._totals.take(rows)
        for context in contexts:
            found = covers.take((context * covers.shape[1]).repeat(sizes).take(names) + columns)
            # Rounded, so that names which are equally covered tie.
            yield (np.bincount(names, rarity * found) / totals).astype(np.float32)

    def _overlaps(self, codes: Sequence[list[int]], touched: Sequence[_Touched], scratch: Floats) -> Iterator[Overlap]:
        numbers = np.fromiter(chain.from_iterable(codes), np.intp)
        first = self._starts[numbers]
        owners, rows = expand(first, self._starts[numbers + 1])
        bounds = list(accumulate(map(len, codes), initial=0))
        explained = np.empty(len(rows), np.float32)
        for own, (start, stop) in zip(touched, pairwise(owners.searchsorted(bounds).tolist()), strict=True):
            scratch[own.rows] = own.explained
            explained[start:stop] = scratch.take(rows[start:stop])
            scratch[own.rows] = 0
        # A name that holds none of the words fits no better than the code's first.
        kept = ((explained > 0) | (rows == first[owners])).nonzero()[0]
        owners, rows, explained = owners[kept], rows[kept].astype(np.int32), explained[kept]
        sizes, edges = np.bincount(owners), owners.searchsorted(bounds).tolist()
        for (low, high), (start, stop) in zip(pairwise(bounds), pairwise(edges), strict=True):
            # Copies, as one may be kept for much longer than the others.
            yield Overlap(
                rows=rows[start:stop].copy(), sizes=sizes[low:high].copy(), explained=explained[start:stop].copy()
            )

    def _explained(self, words: Sequence[str], scratch: Floats) -> _Touched:
        """`scratch` has a zero for each name, and is left so."""
        alike = list(map(self.resemblance.alike, words))
        weights = [self._rarity.item(known[-1]) if len(known) else self._usual_rarity for known, _ in alike]
        firsts, total = self._first_holders, sum(weights)
        every = [self._holders[:0]]
        for (known, strengths), weight in zip(alike, weights, strict=True):
            if holders := [self._holders[firsts[root] : firsts[root + 1]] for root in known.tolist()]:
                every += holders
                names = np.concatenate(holders, dtype=np.intp)
                # Of a name's roots that are like the word, only the last counts, and that is the most alike.
                scratch[names] = scratch.take(names) + (strengths * (weight / total)).repeat(list(map(len, holders)))
        rows = distinct(np.concatenate(every)).astype(np.intp)
        touched = _Touched(rows, scratch.take(rows))
        scratch[rows] = 0
        return touched


def _harmonic(one: Floats, other: Floats) -> Floats:
    mean: Floats = 2 * one * other / np.maximum(one + other, np.float32(1e-9))
    return mean
