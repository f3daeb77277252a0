"""What the evidence for a code looks like in one report: its strength, its place, and what competes for its words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codalta.files.arrays import Array, expand, largest_within, ranks_within, take
from codalta.mentions.keyphrases.knowledge import Links
from codalta.mentions.keyphrases.phrases import SECTIONS, ContentWords
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section

# For the diagnoses, the patient's history and the procedures: whether each section is part of them.
_ZONES = [
    np.array([section in zone for section in SECTIONS])
    for zone in (DIAGNOSIS_SECTIONS, HISTORY_SECTIONS - {Section.FAMILY_HISTORY}, {Section.PROCEDURES})
]
_NEARLY = 0.8
_NOT_FAMILY = np.array([section is not Section.FAMILY_HISTORY for section in SECTIONS])


@dataclass(frozen=True, kw_only=True, slots=True)
class Marks:
    """One source's evidence, as columns: tokens from `first` up to `stop` stand for the candidate in row `row`."""

    row: Array
    first: Array
    stop: Array
    score: Array


def describe(marks: Marks, others: Marks, tokens: ContentWords, categories: Array, is_procedure: Array) -> list[Array]:
    """Columns, by candidate, on one source's evidence. `others` is the other source's."""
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
        # Beside the other codes that claim the same words.
        of_best(best.score - _strongest_over(best, marks, tokens, is_procedure)),
        of_best(best.score - _strongest_over(best, others, tokens, is_procedure)),
        of_best(_strongest_around(best, marks, tokens, is_procedure)),
    ]


def describe_links(rows: Array, links: Links, tagged: Array, frequencies: Array) -> list[Array]:
    """Columns, by candidate, on its best link, and the keyphrase paper's own score: the sum of its weights."""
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


def category_numbers(codes: Sequence[tuple[str, str]]) -> Array:
    numbers: dict[tuple[str, str], int] = {}
    return np.array([numbers.setdefault((kind, code[:3]), len(numbers)) for kind, code in codes], int)


def _spread(rows: Array, values: Array, size: int) -> Array:
    column = np.zeros(size, np.float32)
    column[rows] = values
    return column


def _cells(marks: Marks, is_procedure: Array) -> tuple[Array, Array]:
    """Each mark's tokens. Diagnoses and procedures do not compete, so each token has a cell for either."""
    owners, positions = expand(marks.first, marks.stop)
    return owners, 2 * positions + is_procedure[marks.row[owners]]


def _strongest_over(marks: Marks, rivals: Marks, tokens: ContentWords, is_procedure: Array) -> Array:
    """For each mark, the best score of any rival that shares a word with it."""
    owners, cells = _cells(rivals, is_procedure)
    by_cell = largest_within(cells, rivals.score[owners], 2 * len(tokens.start))
    owners, cells = _cells(marks, is_procedure)
    return largest_within(owners, by_cell[cells], len(marks.row))


def _strongest_around(marks: Marks, rivals: Marks, tokens: ContentWords, is_procedure: Array) -> Array:
    """The same among longer rivals only: "hipertensión" inside "hipertensión portal"."""
    strongest = np.zeros(len(marks.row), np.float32)
    lengths = marks.stop - marks.first
    for length in np.unique(lengths):
        longer = take(rivals, rivals.stop - rivals.first > length)
        strongest[lengths == length] = _strongest_over(take(marks, lengths == length), longer, tokens, is_procedure)
    return strongest
