"""Sentence boundaries."""

import re
from dataclasses import dataclass

from codalta.codes import Span
from codalta.text.words import Word, split_words

_BOUNDARY = re.compile(r"(?<=[.!?])\s+(?![a-záéíóúñ\s])|\s*\n\s*")


@dataclass(frozen=True, kw_only=True, slots=True)
class Sentence:
    span: Span
    words: tuple[Word, ...]


def split_sentences(text: str) -> tuple[Sentence, ...]:
    edges = [0, *(edge for match in _BOUNDARY.finditer(text) for edge in match.span()), len(text)]
    spans = map(Span, edges[::2], edges[1::2])
    return tuple(Sentence(span=span, words=words) for span in spans if (words := split_words(text, *span)))
