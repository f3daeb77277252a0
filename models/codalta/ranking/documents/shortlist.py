"""The codes that any member puts forward for a report, with all that a fusion may know of them."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from codalta.codes import Kind, Span
from codalta.files.arrays import Array, ranks_within, take
from codalta.mentions.keyphrases import STAGE, KnowledgeBase
from codalta.mentions.keyphrases.knowledge import BASES, Links
from codalta.mentions.keyphrases.phrases import ContentWords, Occurrences, match, tokenise
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.documents.clues import Marks, category_numbers, describe, describe_links
from codalta.ranking.documents.terms import DocumentRanker, Terms
from codalta.text.document import Document

Negation = Callable[[Document], Iterable[Span]]

# The two members that bring evidence. They are in every fusion, before the document rankers.
BASE = "base"
ANCHORS = (STAGE, BASE)
_KEYPHRASES_AT, _BASE_AT = range(len(ANCHORS))
UNRANKED = 1000

_ANCHOR_DEPTH = 80
RANKER_DEPTH = 20
_REPORTS_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True, slots=True)
class Votes:
    """Candidates as rows. `scores` and `positions` have a column for each member; positions count within a kind."""

    is_procedure: Array
    frequency: Array
    length: Array
    scores: Array
    positions: Array
    clues: Array

    def of_members(self, members: Sequence[int]) -> tuple[Array, Self]:
        """The rows that these members put forward, and the votes as if there had been no other member."""
        rows = np.flatnonzero((self.positions[:, members] < UNRANKED).any(axis=1))
        votes = take(self, rows)
        return rows, replace(votes, scores=votes.scores[:, members], positions=votes.positions[:, members])


@dataclass(frozen=True, kw_only=True, slots=True)
class Nominees:
    codes: tuple[tuple[Kind, str], ...]
    mentions: tuple[tuple[Mention, ...], ...]
    votes: Votes


class Panel:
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
    ) -> Iterator[Nominees]:
        for start in range(0, len(documents), _REPORTS_AT_ONCE):
            tokens = [tokenise(found, negated(found)) for found in documents[start : start + _REPORTS_AT_ONCE]]
            occurrences = [match(self.keyphrases.phrases.key, found) for found in tokens]
            terms = Terms.of(occurrences, len(self.keyphrases.wordings))
            scores = [ranker.score(terms) * (self.frequencies > 0) for ranker in self.rankers.values()]
            for row, found in enumerate(tokens):
                yield self._shortlist(found, occurrences[row], base[start + row], [matrix[row] for matrix in scores])

    def _shortlist(
        self, tokens: ContentWords, occurrences: Occurrences, base: Sequence[RankedCode], ranker_scores: list[Array]
    ) -> Nominees:
        # A history without labels of a kind would count every code of that kind as wrong.
        base = [found for found in base if found.kind in self.kinds]
        # The base may name codes that the history never had. They get columns after the history's own.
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

        # Clues are drawn from the anchors' candidates alone, so that they stay the same whichever rankers are chosen.
        listed = positions[links.code, _KEYPHRASES_AT] < UNRANKED
        places, links = take(places, listed), take(links, listed)
        from_base = {column: found for column, found in from_base.items() if positions[column, _BASE_AT] < UNRANKED}
        rows = np.searchsorted(columns, links.code)
        own = Marks(row=rows, first=places.first, stop=places.first + places.length, score=links.strength)
        given = _base_marks({int(np.searchsorted(columns, at)): found for at, found in from_base.items()}, tokens)
        setting = (tokens, category_numbers(codes), is_procedure[columns])
        clues = [
            *describe(own, given, *setting),
            *describe(given, own, *setting),
            *describe_links(rows, links, self.keyphrases.phrases.tagged, frequency),
        ]
        votes = Votes(
            is_procedure=is_procedure[columns],
            frequency=frequency,
            length=np.array([len(code.replace(".", "")) for _, code in codes], np.int8),
            scores=scores[columns],
            positions=positions[columns],
            clues=np.stack(clues, axis=1).astype(np.float32),
        )
        evidence = _evidence(self.keyphrases.mentions(tokens, places, links), from_base)
        mentions = tuple(evidence.get(column, ()) for column in columns.tolist())
        return Nominees(codes=codes, mentions=mentions, votes=votes)

    def _scores(
        self, codes: int, links: Links, from_base: Mapping[int, RankedCode], ranker_scores: Sequence[Array]
    ) -> Array:
        """By code and member. 0 is no opinion."""
        learnt = len(self._columns)
        scores = np.zeros((codes, len(self.members)), np.float32)
        scores[:learnt, _KEYPHRASES_AT] = _keyphrase_scores(links, learnt)
        scores[list(from_base), _BASE_AT] = [max(found.confidence, 1e-6) for found in from_base.values()]
        for member, found in enumerate(ranker_scores, len(ANCHORS)):
            scores[:learnt, member] = found
        return scores


def _evidence(
    phrases: Mapping[int, Sequence[Mention]], from_base: Mapping[int, RankedCode]
) -> dict[int, tuple[Mention, ...]]:
    """The base's mentions name the code itself, and a phrase that only goes with it must not overrule them.

    Were "enalapril" to join a negated "HTA", the code would stand.
    """
    evidence = {column: tuple(mentions) for column, mentions in phrases.items()}
    return evidence | {column: found.mentions for column, found in from_base.items() if found.mentions}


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


def _base_marks(by_row: Mapping[int, RankedCode], tokens: ContentWords) -> Marks:
    found = [(row, mention.spans, code.confidence) for row, code in by_row.items() for mention in code.mentions]
    marks = Marks(
        row=np.array([row for row, _, _ in found], int),
        first=np.searchsorted(tokens.end, [min(spans).start for _, spans, _ in found], "right"),
        stop=np.searchsorted(tokens.start, [max(spans).end for _, spans, _ in found]),
        score=np.array([confidence for _, _, confidence in found], np.float32),
    )
    return take(marks, marks.first < marks.stop)
