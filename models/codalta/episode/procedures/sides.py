"""Reads the side of an operation. It is taken from the report's words, and never assumed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codalta.codes import Span
from codalta.episode.procedures import WORDS
from codalta.episode.procedures.axes import TARGET_GROUPS
from codalta.episode.procedures.operations import Operation, Reading
from codalta.episode.procedures.wording import tokens_in, with_pairs
from codalta.files.arrays import Array
from codalta.terminology.procedure_tables import values_of
from codalta.text.phrases import Phrases
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS

_SIDES = {side: Phrases(WORDS.in_order(side)) for side in ("right", "left", "bilateral")}
# As a ward abbreviates them, in capitals: "yugular D".
_LETTERS = {"D": "right", "I": "left"}
_OF_THE_SITE = np.array(TARGET_GROUPS) == 1
# How much the words before a side must say for a body part, for the side to be that part's.
_ABOUT_THE_PART = 1.5
_WORDS_BEFORE = 5
# Sides that disagree decide nothing, unless one is this much better supported.
_CLEARLY = 1.5


class Stated(NamedTuple):
    side: str
    span: Span
    sentence: int


class Sided(NamedTuple):
    """The prefixes of the sides that were operated on, which are none if the report does not say."""

    prefixes: Sequence[str]
    support: Sequence[Span] = ()
    # 0 where the phrase has it or none is needed, and more the further away it was found.
    distance: int = 0


class Sides:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    @cached_property
    def _stated(self) -> list[Stated]:
        return sorted(self._find(), key=lambda one: one.span)

    def _find(self) -> Iterator[Stated]:
        case = self._reading.case
        for side, phrases in _SIDES.items():
            for span in case.spans_of(phrases):
                at = case.document.sentence_index(span.start)
                if at is not None and self._reading.sentences[at].section not in HISTORY_SECTIONS:
                    yield Stated(side, span, at)
        for at in {one.sentence for one in self._reading.operations}:
            sentence = self._reading.sentences[at]
            for word, written, gap in zip(sentence.words[1:], sentence.written[1:], sentence.gaps[2:], strict=True):
                if written in _LETTERS and gap[:1] not in ("+", "-", "/"):
                    yield Stated(_LETTERS[written], word.span, at)

    @cached_property
    def _subjects(self) -> list[Array]:
        """What the words before each side say for each part."""
        around, scorer = self._reading.case.around, self._reading.scorer
        before = (
            around.clause_before(one.span.start, _WORDS_BEFORE) + around.inside(*one.span) for one in self._stated
        )
        return [scorer.evidence(with_pairs(tokens_in([word.folded for word in words]))) for words in before]

    def of(self, operation: Operation, target: int) -> Sided:
        """Both sides give the bilateral value if the body part has one, and otherwise two codes (guideline B4.3)."""
        prefixes = self._reading.weights.targets[target].split()
        by_side: dict[str, str] = {values_of(prefix)[-1].side: prefix for prefix in prefixes}
        if len(prefixes) == 1:
            return Sided(prefixes)
        for distance, stated in enumerate(self._candidates(operation, target)):
            if sides := {one.side for one in stated}:
                if len(sides) > 1 or "bilateral" in sides:
                    sides = {"bilateral"} if "bilateral" in by_side else {"right", "left"}
                chosen = [prefix for side, prefix in by_side.items() if side in sides]
                return Sided(chosen, [one.span for one in stated[:2]], distance)
        return Sided(())

    def _candidates(self, operation: Operation, target: int) -> Iterator[list[Stated]]:
        """From the nearest place to the furthest. Only the phrase itself can give two sides."""
        yield self._in_phrase(operation)
        kin = [one for one in self._reading.kin(operation, target) if one.presence > 0.3]
        yield _agreed([stated for one in kin for stated in self._in_phrase(one)])
        in_sentence = [one for one in self._stated if one.sentence == operation.sentence]
        yield _agreed([one for one in in_sentence if one.span.start > operation.span.start])
        yield self._of_body_part(operation, target)
        yield _agreed(in_sentence)
        sentences = self._reading.sentences
        yield _agreed([one for one in self._stated if sentences[one.sentence].section in DIAGNOSIS_SECTIONS])

    def _in_phrase(self, operation: Operation) -> list[Stated]:
        """The first side, and the other too in `derecha e izquierda`. A later one is of the access or the lesion."""
        start, end = operation.span
        stated = [one for one in self._stated if start < one.span.end and one.span.start < end]
        return [one for one in stated if one.span.start - stated[0].span.end <= len(" e ")]

    def _of_body_part(self, operation: Operation, target: int) -> list[Stated]:
        """The side that the report gives this body part anywhere, as in `derrame pleural derecho`."""
        parts = self._reading.weights.target_parts[target][_OF_THE_SITE]
        votes: Counter[str] = Counter()
        about = []
        for stated, subject in zip(self._stated, self._subjects, strict=True):
            if (strength := subject[0, parts].sum() + 2 * subject[1, parts].sum()) >= _ABOUT_THE_PART:
                is_near = abs(stated.sentence - operation.sentence) <= 1
                is_concluded = self._reading.sentences[stated.sentence].section in DIAGNOSIS_SECTIONS
                votes[stated.side] += strength * (1 + is_near + is_concluded)
                about.append(stated)
        (side, most), (_, next_most) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
        return [one for one in about if one.side == side] if most >= _CLEARLY * next_most else []


def _agreed(stated: list[Stated]) -> list[Stated]:
    return stated if len({one.side for one in stated}) == 1 else []
