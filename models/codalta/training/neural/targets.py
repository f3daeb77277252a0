"""Turn a corpus's evidence into what the heads should answer for each window."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Assertion, Kind
from codalta.corpus import Label, LabelledMention
from codalta.mentions.neural.encoding import WIDTH, Encoding, Pieces, Window
from codalta.mentions.neural.entities import BEGIN, HEAD_TAIL, INSIDE, KINDS, NEXT_WORD
from codalta.text.document import Document
from codalta.text.words import Word

IGNORED = -100
# In words, and in pieces. Together they keep a reworded window within an encoder's positions.
_LONGEST_REWORDING, _LONGEST_REWORDED = 7, 200
_Label = TypeVar("_Label", Label, LabelledMention)


@dataclass(frozen=True, kw_only=True, slots=True)
class Target:
    code: str
    kind: Kind
    positions: tuple[int, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class AssertionTarget:
    positions: tuple[int, ...]
    assertion: Assertion
    arose: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class TaggedWindow:
    pieces: Pieces
    targets: tuple[Target, ...]
    assertions: tuple[AssertionTarget, ...]
    # Whether the targets are all of its entities. If not, the entity heads learn nothing from it.
    complete: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Lesson:
    """A document with what the network may learn from it."""

    document: Document
    labels: Sequence[Label]
    mentions: Sequence[LabelledMention]
    complete: bool


def tag_windows(lessons: Sequence[Lesson], encoding: Encoding) -> list[TaggedWindow]:
    located = [[(label, _groups(one.document, label)) for label in one.labels] for one in lessons]
    heads = Counter((label.kind, groups[0][0].stem) for own in located for label, groups in own if len(groups) == 1)
    tagged = []
    for lesson, labels in zip(lessons, located, strict=True):
        # Evidence can be pages apart ("left eye … biopsy"). The entity is the piece that usually heads one.
        entities = [
            (label, max(groups, key=lambda group: heads[label.kind, group[0].stem]))
            for label, groups in labels
            if groups
        ]
        mentions = [(one, groups[0]) for one in lesson.mentions if (groups := _groups(lesson.document, one))]
        for sentence in lesson.document.sentences:
            for window in encoding.windows(lesson.document.text, sentence):
                targets = tuple(
                    Target(code=label.code, kind=label.kind, positions=positions)
                    for label, positions in _within(window, entities)
                )
                assertions = tuple(
                    AssertionTarget(positions=positions, assertion=one.assertion, arose=one.arose)
                    for one, positions in _within(window, mentions)
                    if positions[0] in window.central
                )
                tagged.append(
                    TaggedWindow(pieces=window.pieces, targets=targets, assertions=assertions, complete=lesson.complete)
                )
    return tagged


def reworded(row: TaggedWindow, target: Target, words: Sequence[Sequence[int]], code: str) -> list[TaggedWindow]:
    """The window with the target's words replaced by those of another code; or none, if that would cut an entity.

    `words` holds each new word's pieces.
    """
    first, last, ids, units = target.positions[0], target.positions[-1], row.pieces.ids, row.pieces.units
    others = [one for one in row.targets if one.positions != target.positions]
    said = [one for one in row.assertions if one.positions != target.positions]
    is_crossed = any(one.positions[0] <= last and first <= one.positions[-1] for own in (others, said) for one in own)
    is_whole = len(target.positions) == last - first + 1 and units[first] and units[last]
    if is_crossed or not is_whole or not 0 < len(words) <= _LONGEST_REWORDING or len(ids) > _LONGEST_REWORDED:
        return []
    new_ids, new_units = list(ids[: units[first][0]]), list(units[:first])
    for pieces in words:
        new_units.append(tuple(range(len(new_ids), len(new_ids) + len(pieces))))
        new_ids += pieces
    rest = units[last][-1] + 1
    new_units += [tuple(at + len(new_ids) - rest for at in unit) for unit in units[last + 1 :]]
    place = tuple(range(first, first + len(words)))

    def moved(positions: tuple[int, ...]) -> tuple[int, ...]:
        return place if positions[0] == first else tuple(at + (place[-1] - last) * (at > last) for at in positions)

    targets = (*others, replace(target, code=code))
    return [
        replace(
            row,
            pieces=Pieces((*new_ids, *ids[rest:]), tuple(new_units)),
            targets=tuple(replace(one, positions=moved(one.positions)) for one in targets),
            assertions=tuple(replace(one, positions=moved(one.positions)) for one in row.assertions),
        )
    ]


def _within(window: Window, placed: Sequence[tuple[_Label, list[Word]]]) -> Iterator[tuple[_Label, tuple[int, ...]]]:
    position = {word: index for index, word in enumerate(window.words)}
    for label, words in placed:
        if words[0] in position and words[-1] in position:
            yield label, tuple(position[word] for word in words)


def _groups(document: Document, label: Label | LabelledMention) -> list[list[Word]]:
    """The evidence's words, split wherever one entity could not hold them."""
    groups: list[list[Word]] = []
    for number in sorted({n for span in label.spans if (n := document.sentence_index(span.start)) is not None}):
        first = -WIDTH
        for index, word in enumerate(document.sentences[number].words):
            if any(word.start < end and start < word.end for start, end in label.spans):
                if index - first >= WIDTH:
                    first = index
                    groups.append([])
                groups[-1].append(word)
    return groups


def tag_array(rows: Sequence[TaggedWindow], length: int) -> NDArray[np.int64]:
    """BIO can hold neither gaps nor overlaps, so it takes the longest continuous entities that fit."""
    tags = np.full((len(rows), length, len(KINDS)), IGNORED, np.int64)
    for own, row in zip(tags, rows, strict=True):
        if not row.complete:
            continue
        own[: len(row.pieces.units)] = 0
        for target in sorted(row.targets, key=lambda target: -len(target.positions)):
            stretch = own[target.positions[0] : target.positions[-1] + 1, KINDS.index(target.kind)]
            if len(stretch) == len(target.positions) and not stretch.any():
                stretch[0], stretch[1:] = BEGIN, INSIDE
    return tags


def grid_array(rows: Sequence[TaggedWindow], length: int) -> NDArray[np.bool_]:
    grid = np.zeros((len(rows), length, WIDTH, len(KINDS), 2), np.bool_)
    for own, row in zip(grid, rows, strict=True):
        for target in row.targets:
            for first, second, relation in _relations(target.positions):
                own[first, second - first, KINDS.index(target.kind), relation] = True
    return grid


def _relations(positions: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    yield positions[0], positions[-1], HEAD_TAIL
    yield from ((first, second, NEXT_WORD) for first, second in pairwise(positions))
