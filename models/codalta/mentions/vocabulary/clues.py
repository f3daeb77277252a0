"""Whether a document holds a word or phrase of a term's `when` column."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from codalta.assertion.context import Contexts
from codalta.codes import Span
from codalta.mentions.vocabulary.tokens import PLAIN, Tokens
from codalta.text.document import Document
from codalta.text.sections import Section
from codalta.text.words import per_word

ReadContexts = Callable[[Document], Contexts]


class _Stretch(NamedTuple):
    tokens: Tokens
    offset: int
    # The keys of its words, between spaces.
    keys: str


class Clues:
    """`split` has each sentence's tokens."""

    def __init__(self, document: Document, split: Sequence[Tokens], read: ReadContexts | None) -> None:
        self._document, self._split, self._read = document, split, read
        self._answers: dict[tuple[str, bool], bool] = {}

    def has(self, clue: str, *, affirmed: bool) -> bool:
        """If `affirmed`, the clue must be the patient's and not denied."""
        if (clue, affirmed) not in self._answers:
            places = self._places(_clue_keys(clue))
            self._answers[clue, affirmed] = any(not affirmed or self.affirms(place) for place in places)
        return self._answers[clue, affirmed]

    @cached_property
    def _stretches(self) -> list[_Stretch]:
        """The sentences outside the family history, and the headings between them."""
        text, end, found = self._document.text, 0, []
        for sentence, tokens in zip(self._document.sentences, self._split, strict=True):
            if (between := text[end : sentence.span.start]).strip():
                found.append((PLAIN.split(between), end))
            if sentence.section is not Section.FAMILY_HISTORY:
                found.append((tokens, sentence.span.start))
            end = sentence.span.end
        found.append((PLAIN.split(text[end:]), end))
        return [_Stretch(tokens, offset, _key_string(tokens)) for tokens, offset in found]

    @cached_property
    def _contexts(self) -> Contexts | None:
        return self._read(self._document) if self._read else None

    def _places(self, wanted: str) -> Iterator[Span]:
        length = len(wanted.split())
        for tokens, offset, keys in self._stretches:
            at = -1
            while length and (at := keys.find(wanted, at + 1)) >= 0:
                words = [index for index, key in enumerate(tokens.own_keys) if key][keys.count(" ", 0, at) :]
                yield tokens.span(words[0], words[length - 1], offset)

    def affirms(self, place: Span) -> bool:
        if self._contexts is None:
            return True
        context = self._contexts.of((place,))
        cue = context.negated or context.family
        # A clue may be a denial itself, as "troponinas negativas" is.
        return cue is None or (cue.span.start < place.end and place.start < cue.span.end)


def _key_string(tokens: Tokens) -> str:
    return f" {' '.join(filter(None, tokens.own_keys))} "


@per_word
def _clue_keys(clue: str) -> str:
    return _key_string(PLAIN.split(clue))
