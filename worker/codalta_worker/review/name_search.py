"""Finding a code by its words, in Spanish or English."""

import heapq
import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from codalta.codes import Kind
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare
from codalta.text.words import STOP_WORDS, split_words

_MOST_FOUND = 40
# A code has several names, so more names are looked at than codes are shown.
_MOST_NAMES = 10 * _MOST_FOUND
_MOST_WORDS = 12
_SHORTEST_STEM = 4


class _Name(NamedTuple):
    folded: str
    code: str
    text: str
    is_english: bool


class NameIndex:
    """Every name of one kind of code. It takes seconds to build."""

    def __init__(self, kind: Kind, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._kind, self._catalogue = kind, catalogue
        self._names = list(_every_name(kind, catalogue, vocabulary))

    def search(self, query: str) -> list[tuple[str, str]]:
        """Codes, closest first, each with a name in which every word of the query starts a word, its ending aside."""
        words = [word for word in split_words(query) if word.folded not in STOP_WORDS][:_MOST_WORDS]
        stems = [word.folded[: max(len(shared_start(word.folded, word.stem)), _SHORTEST_STEM)] for word in words]
        names = self._names if words else []
        for stem in sorted(stems, key=len, reverse=True):
            start = f" {stem}"
            names = [name for name in names if start in name.folded]

        def distance(name: _Name) -> tuple[int, bool, int]:
            return sum(f" {word.folded} " not in name.folded for word in words), name.is_english, len(name.folded)

        best: dict[str, str] = {}
        for name in heapq.nsmallest(_MOST_NAMES, names, key=distance):
            if self._catalogue.knows(name.code, self._kind):
                best.setdefault(name.code, name.text)
        return list(best.items())[:_MOST_FOUND]


def shared_start(one: str, other: str) -> str:
    return "".join(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _every_name(kind: Kind, catalogue: Catalogue, vocabulary: Vocabulary) -> Iterator[_Name]:
    spanish = [(term.code, term.text) for term in vocabulary if term.kind is kind]
    spanish += [(code, title) for each, code, title in catalogue.imported_titles() if each is kind]
    for code, text in spanish:
        yield _Name(_folded(text), code, text, is_english=False)
    for entry in catalogue.entries(kind):
        # An injury is found once, and its seventh character is chosen next.
        if kind is Kind.PROCEDURE or len(bare(entry.code)) < 7:
            yield from (_Name(_folded(text), entry.code, text, is_english=True) for text in entry.names)


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return f" {' '.join(re.findall('[a-z0-9]+', plain))} "
