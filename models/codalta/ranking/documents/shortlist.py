"""A report's shortlist: the codes that any member of the ensemble ranks, with the features that a fusion reads.

The members are the keyphrases, the base (the pack's other layers) and the document rankers.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from codalta.codes import Kind, Span
from codalta.files.arrays import Array, expand, largest_within, ranks_within, take
from codalta.mentions.keyphrases import (
    BASES,
    SECTIONS,
    STAGE,
    ContentWords,
    KnowledgeBase,
    Links,
    Occurrences,
    match,
    tokenise,
)
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.documents.rankers import DocumentRanker, Terms
from codalta.text.document import Document
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section

Negation = Callable[[Document], Iterable[Span]]

# A mention below this confidence is a guess, and worse evidence than a phrase that the hospital taught.
_NAMED_FROM = 0.05
# The anchors are the two members that bring evidence. They are in every fusion, before the document rankers.
BASE = "base"
ANCHORS = (STAGE, BASE)
_KEYPHRASES_AT, _BASE_AT = range(len(ANCHORS))
UNRANKED = 1000

_ANCHOR_DEPTH = 80
RANKER_DEPTH = 20
_REPORTS_AT_ONCE = 64

# For the diagnoses, the patient's history and the procedures: whether each section is part of them.
_ZONES = [
    np.array([section in zone for section in SECTIONS])
    for zone in (DIAGNOSIS_SECTIONS, HISTORY_SECTIONS - {Section.FAMILY_HISTORY}, {Section.PROCEDURES})
]
_NEARLY = 0.8
_NOT_FAMILY = np.array([section is not Section.FAMILY_HISTORY for section in SECTIONS])


@dataclass(frozen=True, kw_only=True, slots=True)
class Votes:
    """Candidates as rows. `scores` and `positions` have a column for each member; positions count within a kind."""

    is_procedure: Array
    frequency: Array
    length: Array
    scores: Array
    positions: Array
    features: Array

    def of_members(self, members: Sequence[int]) -> tuple[Array, Self]:
        """The rows that these members put forward, and the votes as if there had been no other member."""
        rows = np.flatnonzero((self.positions[:, members] < UNRANKED).any(axis=1))
        votes = take(self, rows)
        return rows, replace(votes, scores=votes.scores[:, members], positions=votes.positions[:, members])


@dataclass(frozen=True, kw_only=True, slots=True)
class ReportShortlist:
    codes: tuple[tuple[Kind, str], ...]
    mentions: tuple[tuple[Mention, ...], ...]
    votes: Votes


@dataclass(frozen=True, kw_only=True, slots=True)
class _Marks:
    """One anchor's evidence, as columns: tokens from `first` up to `stop` stand for the candidate in row `row`."""

    row: Array
    first: Array
    stop: Array
    score: Array


class Ensemble:
    """The knowledge base and the document rankers. `frequencies` counts each code's training reports."""

    def __init__(self, keyphrases: KnowledgeBase, rankers: Mapping[str, DocumentRanker], frequencies: Array) -> None:
        self.keyphrases, self.rankers, self.frequencies = keyphrases, rankers, frequencies
        self._columns = {code: column for column, code in enumerate(keyphrases.codes)}
        self._is_procedure = np.array([kind is Kind.PROCEDURE for kind, _ in keyphrases.codes], bool)
        self.kinds = frozenset(kind for kind, _ in keyphrases.codes)

    @property
    def members(self) -> tuple[str, ...]:
        return (*ANCHORS, *self.rankers)

    def shortlists(
        self, documents: Sequence[Document], base: Sequence[Sequence[RankedCode]], negated: Negation
    ) -> Iterator[ReportShortlist]:
        for start in range(0, len(documents), _REPORTS_AT_ONCE):
            tokens = [tokenise(found, negated(found)) for found in documents[start : start + _REPORTS_AT_ONCE]]
            occurrences = [match(self.keyphrases.phrases.key, found) for found in tokens]
            terms = Terms.of(occurrences, len(self.keyphrases.wordings))
            scores = [ranker.score(terms) * (self.frequencies > 0) for ranker in self.rankers.values()]
            for row, found in enumerate(tokens):
                yield self._shortlist(found, occurrences[row], base[start + row], [matrix[row] for matrix in scores])

    def _shortlist(
        self, tokens: ContentWords, occurrences: Occurrences, base: Sequence[RankedCode], ranker_scores: list[Array]
    ) -> ReportShortlist:
        # Training without labels of a kind would count every code of that kind as wrong.
        base = [found for found in base if found.kind in self.kinds]
        # The base may name codes that no training report had. They get columns after the learnt ones.
        unseen = [(found.kind, found.code) for found in base if (found.kind, found.code) not in self._columns]
        column_of = ChainMap(self._columns, {code: len(self._columns) + at for at, code in enumerate(unseen)})
        from_base = {column_of[found.kind, found.code]: found for found in base}
        is_procedure = np.append(self._is_procedure, np.array([kind is Kind.PROCEDURE for kind, _ in unseen], bool))
        places, links = self.keyphrases.hits(occurrences)

        scores = self._scores(len(is_procedure), links, from_base, ranker_scores)
        positions = _positions(scores, is_procedure)
        # The candidates. From here on, a row is a place among them.
        columns = np.flatnonzero((positions < UNRANKED).any(axis=1))
        every_code = (*self.keyphrases.codes, *unseen)
        codes = tuple(every_code[column] for column in columns.tolist())
        frequency = np.append(self.frequencies, np.zeros(len(unseen)))[columns]

        # Features come from the anchors' candidates alone, so that they stay the same whichever rankers are chosen.
        listed = positions[links.code, _KEYPHRASES_AT] < UNRANKED
        places, links = take(places, listed), take(links, listed)
        from_base = {column: found for column, found in from_base.items() if positions[column, _BASE_AT] < UNRANKED}
        rows = np.searchsorted(columns, links.code)
        own = _Marks(row=rows, first=places.first, stop=places.first + places.length, score=links.strength)
        given = _base_marks({int(np.searchsorted(columns, at)): found for at, found in from_base.items()}, tokens)
        _, categories = np.unique([kind + code[:3] for kind, code in codes], return_inverse=True)
        setting = (tokens, categories, is_procedure[columns])
        features = [
            *_describe(own, given, *setting),
            *_describe(given, own, *setting),
            *_describe_links(rows, links, self.keyphrases.phrases.tagged, frequency),
        ]
        votes = Votes(
            is_procedure=is_procedure[columns],
            frequency=frequency,
            length=np.array([len(code.replace(".", "")) for _, code in codes], np.int8),
            scores=scores[columns],
            positions=positions[columns],
            features=np.stack(features, axis=1).astype(np.float32),
        )
        phrases = self.keyphrases.mentions(tokens, places, links)
        # The base's mentions name the code itself, so they replace the phrases that only go with it.
        # Otherwise an affirmed "enalapril" would keep the code of a negated "HTA".
        evidence = phrases | {
            column: found.mentions
            for column, found in from_base.items()
            if found.mentions and (found.confidence >= _NAMED_FROM or column not in phrases)
        }
        mentions = tuple(tuple(evidence.get(column, ())) for column in columns.tolist())
        return ReportShortlist(codes=codes, mentions=mentions, votes=votes)

    def _scores(
        self, codes: int, links: Links, from_base: Mapping[int, RankedCode], ranker_scores: Sequence[Array]
    ) -> Array:
        """By code and member. A code that a member does not rank has 0."""
        learnt = len(self._columns)
        scores = np.zeros((codes, len(self.members)), np.float32)
        scores[:learnt, _KEYPHRASES_AT] = _keyphrase_scores(links, learnt)
        scores[list(from_base), _BASE_AT] = [max(found.confidence, 1e-6) for found in from_base.values()]
        for member, found in enumerate(ranker_scores, len(ANCHORS)):
            scores[:learnt, member] = found
        return scores


def _keyphrase_scores(links: Links, size: int) -> Array:
    """Each code's best phrase in each section, summed over the sections."""
    best = ranks_within(links.code * len(BASES) + links.base, links.strength) == 0
    return np.bincount(links.code[best], links.strength[best], size)


def _positions(scores: Array, is_procedure: Array) -> Array:
    positions = np.full(scores.shape, UNRANKED, np.int16)
    for member in range(scores.shape[1]):
        scored = np.flatnonzero(scores[:, member] > 0)
        ranks = ranks_within(is_procedure[scored], scores[scored, member])
        depth = _ANCHOR_DEPTH if member < len(ANCHORS) else RANKER_DEPTH
        positions[scored[ranks < depth], member] = ranks[ranks < depth]
    return positions


def _base_marks(by_row: Mapping[int, RankedCode], tokens: ContentWords) -> _Marks:
    found = [(row, mention.spans, code.confidence) for row, code in by_row.items() for mention in code.mentions]
    marks = _Marks(
        row=np.array([row for row, _, _ in found], int),
        first=np.searchsorted(tokens.end, [min(spans).start for _, spans, _ in found], "right"),
        stop=np.searchsorted(tokens.start, [max(spans).end for _, spans, _ in found]),
        score=np.array([confidence for _, _, confidence in found], np.float32),
    )
    return take(marks, marks.first < marks.stop)


def _describe(
    marks: _Marks, others: _Marks, tokens: ContentWords, categories: Array, is_procedure: Array
) -> list[Array]:
    """Features of one anchor's evidence, by candidate: its strength, its place, and what competes for its words."""
    size = len(categories)
    best = take(marks, ranks_within(marks.row, marks.score) == 0)

    def of_best(values: Array) -> Array:
        return _spread(best.row, values, size)

    def strongest(where: Array) -> Array:
        return largest_within(marks.row, marks.score * where, size)

    score = of_best(best.score)
    section, affirmed = tokens.section[marks.first], ~tokens.negated[marks.first]
    away_from_best = (marks.stop <= of_best(best.first)[marks.row]) | (marks.first >= of_best(best.stop)[marks.row])
    return [
        score,
        # Beside the other codes of its category: the best of them, and their sum.
        score - largest_within(categories, score, size)[categories],
        np.bincount(categories, score, size)[categories] - score,
        # The best mark's length and place in the report, and how many marks come near it in strength.
        of_best(best.stop - best.first),
        of_best(best.first / max(len(tokens.start), 1)),
        np.bincount(marks.row, marks.score >= _NEARLY * score[marks.row], size),
        strongest(away_from_best),
        strongest(affirmed & _NOT_FAMILY[section]),
        *(strongest(affirmed & zone[section]) for zone in _ZONES),
        # Beside the other codes that have the same words as evidence.
        of_best(best.score - _strongest_over(best, marks, tokens, is_procedure)),
        of_best(best.score - _strongest_over(best, others, tokens, is_procedure)),
        of_best(_strongest_around(best, marks, tokens, is_procedure)),
    ]


def _describe_links(rows: Array, links: Links, tagged: Array, frequencies: Array) -> list[Array]:
    """Features of each candidate's best link, and the keyphrase paper's own score: the sum of its weights."""
    size = len(frequencies)
    is_best = ranks_within(rows, links.strength) == 0
    best, at = take(links, is_best), rows[is_best]
    _, once = np.unique(np.stack([rows, links.phrase, links.base]), axis=1, return_index=True)
    statistics = (
        best.weight,
        best.together,
        best.together / best.with_phrase,
        best.together / np.maximum(frequencies[at], 1),
        best.affinity,
        tagged[best.phrase],
    )
    return [
        *(_spread(at, column, size) for column in statistics),
        np.bincount(rows[once], links.weight[once], size),
        np.bincount(rows[once], links.strength[once], size),
        largest_within(rows, links.affinity, size),
    ]


def _spread(rows: Array, values: Array, size: int) -> Array:
    column = np.zeros(size, np.float32)
    column[rows] = values
    return column


def _cells(marks: _Marks, is_procedure: Array) -> tuple[Array, Array]:
    """Each mark's tokens. Diagnoses and procedures do not compete, so each token has a cell for either."""
    owners, positions = expand(marks.first, marks.stop)
    return owners, 2 * positions + is_procedure[marks.row[owners]]


def _strongest_over(marks: _Marks, rivals: _Marks, tokens: ContentWords, is_procedure: Array) -> Array:
    """For each mark, the best score of any rival that shares a word with it."""
    owners, cells = _cells(rivals, is_procedure)
    by_cell = largest_within(cells, rivals.score[owners], 2 * len(tokens.start))
    owners, cells = _cells(marks, is_procedure)
    return largest_within(owners, by_cell[cells], len(marks.row))


def _strongest_around(marks: _Marks, rivals: _Marks, tokens: ContentWords, is_procedure: Array) -> Array:
    """The same among longer rivals only: "hipertensión" inside "hipertensión portal"."""
    strongest = np.zeros(len(marks.row), np.float32)
    lengths = marks.stop - marks.first
    for length in np.unique(lengths):
        longer = take(rivals, rivals.stop - rivals.first > length)
        strongest[lengths == length] = _strongest_over(take(marks, lengths == length), longer, tokens, is_procedure)
    return strongest
