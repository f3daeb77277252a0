"""Which names hold which terms, and how far each name reaches.

A name speaks for its own code, and a little less for the codes under it and for its twins, which differ only in side
or encounter. A ward name speaks faintly for its whole family: "nefrectomía" is written for a few codes of 0TT0, and so
finds the rest.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from codalta.codes import Kind
from codalta.files.arrays import Array
from codalta.search.names import Final, Name, Source
from codalta.search.terms import DENIED, Terms, words_of

_PREFIX_LENGTHS = range(3, 8)
_FROM_ANCESTOR = 0.88
_FROM_TWIN = 0.96
_FROM_FAMILY = {Kind.DIAGNOSIS: 0.5, Kind.PROCEDURE: 0.75}
# "Sin complicaciones" is what a coder means by saying nothing, so it hardly counts as left unsaid.
_DENIED_MASS = 0.1
_WITHOUT_HEAD = 0.8
# The group of a name or a code that has none. It never scores.
_NONE = 0


class Index:
    def __init__(self, kind: Kind, finals: Sequence[Final], names: Sequence[Name], terms: Terms) -> None:
        # Every word that is written anywhere, with its term.
        self.words: dict[str, str] = {word: terms.of(word) for word in terms.synonyms}
        self._columns: dict[str, int] = {}
        by_name = self._terms_by_name(names, terms)
        self._by_term = by_name.tocsc()
        rarity = np.log1p(len(names) / np.maximum(np.diff(self._by_term.indptr), 1)).astype(np.float32)
        denied = np.array([term.startswith(DENIED) for term in self._columns])
        self._term_mass = rarity * np.where(denied, _DENIED_MASS, 1).astype(np.float32)
        self._name_mass = np.maximum(by_name @ self._term_mass, 1e-6)
        self._name_mass[[name.source is Source.SEVENTH_CHARACTER for name in names]] = np.inf
        self.is_ward = np.array([name.source is Source.WARD for name in names])
        self._link(kind, finals, names, terms, _fingerprints(by_name))

    def holding(self, qualities: dict[str, float]) -> Array:
        """For each name, the quality of the best of these terms that it holds."""
        found = np.zeros(len(self._name_mass), np.float32)
        starts, rows = self._by_term.indptr, self._by_term.indices
        for term, quality in sorted(qualities.items(), key=lambda item: item[1]):
            if (column := self._columns.get(term)) is not None:
                found[rows[starts[column] : starts[column + 1]]] = quality
        return found

    def share_said(self, qualities: dict[str, float]) -> Array:
        """For each name, how much of it these terms are, from 0 to 1. Its first word counts for more.

        So "prótesis de rodilla" is more of "prótesis total de rodilla" than of "retirada de prótesis de rodilla".
        """
        known = {self._columns[term]: quality for term, quality in qualities.items() if term in self._columns}
        masses = self._term_mass[list(known)] * np.array(list(known.values()), np.float32)
        shares = self._by_term[:, list(known)] @ masses / self._name_mass
        return np.asarray(shares * np.where(np.isin(self._heads, list(known)), 1, _WITHOUT_HEAD), np.float32)

    def by_code(self, by_name: Array) -> Array:
        """For each final code, the best score of the names that reach it."""
        rows = np.flatnonzero(by_name)
        by_group = np.zeros(self._group_count, np.float32)
        for groups in self._groups_of_names:
            np.maximum.at(by_group, groups[rows], by_name[rows])
        by_group[_NONE] = 0
        return np.asarray((by_group.take(self._groups_of_codes) * self._reach).max(axis=0))

    def among_twins(self, by_code: Array) -> Array:
        """For each final code, the highest value that it or a twin has."""
        highest = np.zeros(self._group_count, by_code.dtype)
        np.maximum.at(highest, self._twins, by_code)
        return np.asarray(highest[self._twins])

    def _terms_by_name(self, names: Sequence[Name], terms: Terms) -> csr_array:
        """Titles are made of a few thousand clauses, so each clause is read once. Sides are left out."""
        clauses: dict[str, int] = {}
        by_name = _matrix([clauses.setdefault(one, len(clauses)) for one in name.text.split(", ")] for name in names)
        written = [words_of(clause) for clause in clauses]
        self.words |= {word: terms.of(word) for word in dict.fromkeys(chain.from_iterable(written))}
        columns = {
            word: self._columns.setdefault(term, len(self._columns))
            for word, term in self.words.items()
            if term not in terms.sides
        }
        by_clause = _matrix(([columns[word] for word in words if word in columns] for words in written), self._columns)
        heads = np.array([next((columns[word] for word in words if word in columns), -1) for words in written])
        self._heads = heads[by_name.indices[by_name.indptr[:-1]]]
        product = csr_array(by_name @ by_clause)
        product.data[:] = 1
        return product

    def _link(self, kind: Kind, finals: Sequence[Final], names: Sequence[Name], terms: Terms, prints: Array) -> None:
        """Puts names and codes in groups. A name reaches the codes that share one with it."""
        groups: dict[Hashable, int] = {None: _NONE}

        def numbered(keys: Iterable[Hashable]) -> Array:
            return np.array([groups.setdefault(key, len(groups)) for key in keys], np.int32)

        def known(keys: Iterable[Hashable]) -> Array:
            return np.array([groups.get(key, _NONE) for key in keys], np.int32)

        own = numbered(name.key for name in names)
        # The first name of a stem is its title. Twins have the same, once the side is left out.
        titles = dict(zip(reversed([name.key for name in names]), reversed(prints.tolist()), strict=True))
        self._twins = numbered((final.code[:3], titles.get(final.stem, final.stem)) for final in finals)
        sideless = {
            family: tuple(term for term in map(terms.of, words_of(family)) if term not in terms.sides)
            for family in {final.family for final in finals}
        }
        families = numbered((final.code[:3], sideless[final.family]) for final in finals)
        prefixes = [known(final.code[:length] for final in finals) for length in _PREFIX_LENGTHS]
        sevenths = known(final.seventh for final in finals)
        stem_lengths = np.array([len(final.stem) for final in finals])
        self._group_count = len(groups)
        self._groups_of_codes = np.stack([*prefixes, sevenths, self._twins, families]).astype(np.intp)
        reach = [np.where(length < stem_lengths, _FROM_ANCESTOR, 1) for length in _PREFIX_LENGTHS]
        reach += [np.full(len(finals), each) for each in (1, _FROM_TWIN, _FROM_FAMILY[kind])]
        self._reach = np.array(reach, np.float32)

        twin_of, family_of = np.zeros((2, len(groups)), np.int32)
        for length, prefix in zip(_PREFIX_LENGTHS, prefixes, strict=True):
            twin_of[prefix[length >= stem_lengths]] = self._twins[length >= stem_lengths]
            if length > 3:
                family_of[prefix] = families
        # What is said of an open fracture or a sequela is not said of the plain initial encounter.
        twin_of[known(final.code for final in finals if final.encounter > "A")] = _NONE
        self._groups_of_names = [own, twin_of[own], np.where(self.is_ward, family_of[own], _NONE)]


def _matrix(rows: Iterable[Sequence[int]], columns: dict[str, int] | None = None) -> csr_array:
    listed = list(rows)
    indices = np.fromiter(chain.from_iterable(listed), np.int32)
    shape = (len(listed), len(columns) if columns else indices.max() + 1)
    return csr_array((np.ones(len(indices), np.float32), indices, np.cumsum([0, *map(len, listed)])), shape)


def _fingerprints(by_name: csr_array) -> Array:
    """A number for each name, the same for names with the same terms."""
    numbers = np.random.default_rng(0).integers(2**56, size=by_name.shape[1])
    return np.asarray(by_name.astype(np.int64) @ numbers)
