"""From sentences and phrases to the arrays that the network reads."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from codalta.text.sentences import Sentence
from codalta.text.words import Word, split_words

# The widest entity, from its first word to its last.
WIDTH = 24
# Windows of a long sentence overlap by WIDTH words, so every entity lies whole in one of them.
_WINDOW_WORDS = 50
# With this many pieces a word, a window fits an encoder's 512 positions whatever the text.
_PIECES_PER_WORD = 10
_PIECES_PER_PHRASE = 40


@dataclass(frozen=True, slots=True)
class Pieces:
    """Token ids, and for each unit to be pooled (a word, or a whole phrase) its positions among them."""

    ids: tuple[int, ...]
    units: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class Window:
    words: tuple[Word, ...]
    pieces: Pieces
    # Entities that start at these words are this window's to report.
    owned: range
    # The words that have more context here than in any other window.
    central: range


class Batch(NamedTuple):
    ids: NDArray[np.int64]
    mask: NDArray[np.int64]
    pooling: NDArray[np.float32]


class Encoding:
    def __init__(self, tokenizer_json: str) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._opening, self._closing = self._tokenizer.encode("").ids

    def phrase(self, text: str) -> Pieces:
        ids = self._tokenizer.encode(_encodable(text), add_special_tokens=False).ids[:_PIECES_PER_PHRASE]
        return Pieces((self._opening, *ids, self._closing), (tuple(range(len(ids) + 2)),))

    def words(self, text: str) -> list[list[int]]:
        """The pieces of each word of a phrase, without its punctuation."""
        words = (text[word.start : word.end] for word in split_words(text))
        return [self._tokenizer.encode(word, add_special_tokens=False).ids[:_PIECES_PER_WORD] for word in words]

    def windows(self, text: str, sentence: Sentence) -> Iterator[Window]:
        words = sentence.words
        own, following = self._pieces_by_word(text, sentence)
        stride = _WINDOW_WORDS - WIDTH
        for start in range(0, max(len(words) - WIDTH, 1), stride):
            end = min(start + _WINDOW_WORDS, len(words))
            ids, units = [self._opening], []
            for index in range(start, end):
                pieces = (own[index] + following[index])[:_PIECES_PER_WORD]
                units.append(tuple(range(len(ids), len(ids) + min(len(own[index]), len(pieces)))))
                ids += pieces
            # The first word of a later window lacks its left context, so the window before reports it.
            owned = range(start > 0, stride + 1 if end < len(words) else end - start)
            central = range(WIDTH // 2 if start else 0, stride + WIDTH // 2 if end < len(words) else end - start)
            encoded = Pieces((*ids, self._closing), tuple(units))
            yield Window(words=words[start:end], pieces=encoded, owned=owned, central=central)

    def _pieces_by_word(self, text: str, sentence: Sentence) -> tuple[list[list[int]], list[list[int]]]:
        """Each word's pieces, and the punctuation that follows it."""
        words, origin = sentence.words, sentence.words[0].start
        encoded = self._tokenizer.encode(_encodable(text[origin : sentence.span.end]), add_special_tokens=False)
        starts = [word.start - origin for word in words]
        own: list[list[int]] = [[] for _ in words]
        following: list[list[int]] = [[] for _ in words]
        for piece, (start, end) in zip(encoded.ids, encoded.offsets, strict=True):
            index = max(bisect_right(starts, end - 1) - 1, 0)
            (own if start < words[index].end - origin else following)[index].append(piece)
        return own, following


def _encodable(text: str) -> str:
    """JSON can carry half a surrogate pair, which the tokenizer refuses. The length stays the same."""
    return text.encode(errors="replace").decode()


def pad(rows: Sequence[Pieces]) -> Batch:
    length, units = max(len(row.ids) for row in rows), max(len(row.units) for row in rows)
    ids, mask = np.zeros((2, len(rows), length), np.int64)
    pooling = np.zeros((len(rows), units, length), np.float32)
    cells: list[int] = []
    shares: list[float] = []
    for number, row in enumerate(rows):
        ids[number, : len(row.ids)] = row.ids
        mask[number, : len(row.ids)] = 1
        cells += [unit * length + position for unit, own in enumerate(row.units, number * units) for position in own]
        shares += [1 / len(own) for own in row.units for _ in own]
    pooling.put(cells, shares)
    return Batch(ids, mask, pooling)


def by_length(lengths: Sequence[int], budget: int, most_padding: float = math.inf) -> Iterator[list[int]]:
    """Positions of rows of similar length, in groups of at most `budget` tokens once padded."""
    group: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        length = lengths[index]
        if group and ((len(group) + 1) * length > budget or len(group) * length - tokens > most_padding):
            yield group
            group, tokens = [], 0
        group.append(index)
        tokens += length
    if group:
        yield group
