"""Scores every final code of one kind against a query."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from codalta.codes import Kind
from codalta.files.arrays import Array
from codalta.search.index import Index
from codalta.search.names import Final, Name, Source
from codalta.search.query import Qualities, Query, QueryWord
from codalta.terminology.attributes import Side
from codalta.terminology.catalogue import Catalogue

# The share of the query that a code's names hold between them weighs 1. These weigh against that.
_CLOSEST_NAME = 0.55
_TIER = 0.018
_HAS_WARD_NAME = {Kind.DIAGNOSIS: 0.03, Kind.PROCEDURE: 0.1}
# A procedure with no side is on another body part. A diagnosis with none may well be the one that is wanted.
_SAME_SIDE = {Kind.DIAGNOSIS: 0.07, Kind.PROCEDURE: 0.18}
_SIDE_NOT_ASKED = -0.035
_BOTH_FOR_ONE = -0.2
_LATER_ENCOUNTER = -0.04
_OPPOSITE = 0.35
# A coder starts with the word that matters.
_FIRST_WORD = 1.4
_FILLER = 0.25
# A code is shown if it holds this share of what the best one holds.
_ENOUGH = 0.55
_CANDIDATES = 1000
_FIRST_LATER_ENCOUNTER = "D"


class Ranker:
    def __init__(
        self, kind: Kind, finals: Sequence[Final], names: Sequence[Name], index: Index, catalogue: Catalogue
    ) -> None:
        self._finals, self._index, self._same_side = finals, index, _SAME_SIDE[kind]
        self._codes = [final.code for final in finals]
        self._ward_names = {row: name for row, name in enumerate(names) if name.source is Source.WARD}
        named = {name.key for name in self._ward_names.values()}
        prior = _HAS_WARD_NAME[kind] * np.array([code in named for code in self._codes])
        if kind is Kind.DIAGNOSIS:
            prior += _TIER * np.array([catalogue.commonness(code) for code in self._codes])
        # Twins share most of it, so that the side that was asked for comes before the commoner one.
        self._prior = 0.8 * index.among_twins(prior) + 0.2 * prior
        self._prior += _LATER_ENCOUNTER * np.array([final.encounter >= _FIRST_LATER_ENCOUNTER for final in finals])
        self._sides = {side: np.array([final.side is side for final in finals]) for side in Side}

    def under(self, prefix: str) -> slice:
        return slice(bisect_left(self._codes, prefix), bisect_left(self._codes, prefix + "~"))

    def rank(self, query: Query, within: slice | None) -> Iterator[tuple[str, str]]:
        """Codes, best first, each with its closest ward name or "". Of one injury's encounters, only the best."""
        held, by_name = self._match(query)
        scores = held + _CLOSEST_NAME * self._index.by_code(by_name) + self._prior + self._side_scores(query.side)
        if within is None:
            scores[(held <= 0) | (held < _ENOUGH * held.max())] = -np.inf
        else:
            scores[: within.start] = scores[within.stop :] = -np.inf
        rows = np.flatnonzero(np.isfinite(scores))
        rows = rows[np.argsort(-scores[rows], kind="stable")[:_CANDIDATES]]
        closest = self._closest_ward_names(by_name)
        seen = set()
        for final in (self._finals[row] for row in rows.tolist()):
            injury = final.stem if final.encounter else final.code
            if injury not in seen or not query.words:
                seen.add(injury)
                yield final.code, closest.get(final.code, "")

    def _match(self, query: Query) -> tuple[Array, Array]:
        """The share of the query that each code holds, and how close each name is to the whole query."""
        index = self._index
        by_code, by_name = np.zeros(len(self._codes), np.float32), index.holding({})
        said: Qualities = {}
        total = 0.0
        first = next((word for word in query.words if not word.is_filler), None)
        for word in query.words:
            holding = self._holding(word)
            weight = self._weight(holding) * (_FIRST_WORD if word is first else _FILLER if word.is_filler else 1)
            held = index.by_code(holding)
            if (opposite := index.holding({word.opposite: 1})).any():
                held -= _OPPOSITE * (index.by_code(opposite) > 0.9) * (held < 0.9)
            by_code += weight * held
            by_name += weight * holding
            total += weight
            for qualities in (word.qualities, *(each for phrase in word.phrases for each in phrase)):
                said |= {term: max(quality, said.get(term, 0)) for term, quality in qualities.items()}
        if not total:
            return by_code, by_name
        return by_code / total, by_name / total * (0.25 + 0.75 * index.share_said(said))

    def _holding(self, word: QueryWord) -> Array:
        """An abbreviation is held as it is written, or by most of a phrase that it stands for."""
        holding = self._index.holding(word.qualities)
        for phrase in word.phrases:
            share = sum(map(self._index.holding, phrase), np.float32(0)) / len(phrase)
            holding = np.maximum(holding, share**2 * (share > 0.5))
        return holding

    def _weight(self, holding: Array) -> float:
        """The fewer names hold a word, the more it weighs."""
        count = np.count_nonzero(holding >= 0.9 * holding.max()) if holding.any() else len(holding) / 20
        return float(np.log1p(len(holding) / max(count, 30)))

    def _side_scores(self, asked: Side | None) -> Array:
        right, left, both = (self._sides[side] for side in Side)
        if asked is None:
            return np.asarray(_SIDE_NOT_ASKED * (right | left | both))
        if asked is Side.BILATERAL:
            return np.asarray(2 * self._same_side * both)
        other = left if asked is Side.RIGHT else right
        return np.where(other, -np.inf, self._same_side * self._sides[asked] + _BOTH_FOR_ONE * both)

    def _closest_ward_names(self, by_name: Array) -> dict[str, str]:
        rows = np.flatnonzero((by_name > 0.5) & self._index.is_ward)
        names = (self._ward_names[row] for row in rows[np.argsort(by_name[rows], kind="stable")].tolist())
        return {name.key: name.text for name in names}
