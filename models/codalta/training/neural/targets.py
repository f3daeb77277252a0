"""Turn a corpus's evidence into what the entity heads should answer for each window."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Kind
from codalta.corpus import Label
from codalta.mentions.neural.encoding import WIDTH, Encoding, Window
from codalta.mentions.neural.entities import BEGIN, HEAD_TAIL, INSIDE, KINDS, NEXT_WORD
from codalta.text.document import Document
from codalta.text.words import Word
from codalta.training.examples import Example

IGNORED = -100


@dataclass(frozen=True, kw_only=True, slots=True)
class Target:
    code: str
    kind: Kind
    positions: tuple[int, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class TaggedWindow:
    window: Window
    targets: tuple[Target, ...]


def tag_windows(examples: Sequence[Example], encoding: Encoding) -> list[TaggedWindow]:
    located = [[(label, _groups(e.document, label)) for label in e.labelled.labels] for e in examples]
    heads = Counter((label.kind, groups[0][0].stem) for own in located for label, groups in own if len(groups) == 1)
    tagged = []
    for example, labels in zip(examples, located, strict=True):
        by_first_word = defaultdict(list)
        for label, groups in labels:
            if groups:
                # Evidence can be pages apart ("left eye … biopsy"). The entity is the piece that usually heads one.
                words = max(groups, key=lambda group: heads[label.kind, group[0].stem])
                by_first_word[words[0]].append((label, words))
        for sentence in example.document.sentences:
            for window in encoding.windows(example.document.text, sentence):
                position = {word: index for index, word in enumerate(window.words)}
                targets = tuple(
                    Target(code=label.code, kind=label.kind, positions=tuple(position[word] for word in words))
                    for first in window.words
                    for label, words in by_first_word.get(first, ())
                    if words[-1] in position
                )
                tagged.append(TaggedWindow(window=window, targets=targets))
    return tagged


def _groups(document: Document, label: Label) -> list[list[Word]]:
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
        own[: len(row.window.words)] = 0
        for target in sorted(row.targets, key=lambda target: -len(target.positions)):
            stretch = own[target.positions[0] : target.positions[-1] + 1, KINDS.index(target.kind)]
            if len(stretch) == len(target.positions) and not stretch.any():
                stretch[0], stretch[1:] = BEGIN, INSIDE
    return tags


def grid_array(rows: Sequence[TaggedWindow], length: int) -> NDArray[np.float32]:
    grid = np.zeros((len(rows), length, WIDTH, len(KINDS), 2), np.float32)
    for own, row in zip(grid, rows, strict=True):
        for target in row.targets:
            for first, second, relation in _relations(target.positions):
                own[first, second - first, KINDS.index(target.kind), relation] = 1
    return grid


def _relations(positions: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    yield positions[0], positions[-1], HEAD_TAIL
    yield from ((first, second, NEXT_WORD) for first, second in pairwise(positions))
