"""Reads the side of an operation. It is taken from the report's words, and never assumed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codalta.codes import Span
from codalta.episode.procedures import WORDS
from codalta.episode.procedures.axes import SITE, TARGET_GROUPS
from codalta.episode.procedures.operations import Operation, Reading
from codalta.episode.procedures.wording import tokens_in, with_pairs
from codalta.files.arrays import Array
from codalta.terminology.procedure_tables import values_of
from codalta.text.phrases import Phrases
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS

_SIDES = {side: Phrases(WORDS.in_order(side)) for side in ("right", "left", "bilateral")}
_ONLY_A_SIDE, _BEFORE_ITS_PART = Phrases(WORDS.in_order("only a side")), WORDS["before its part"]
# As a ward abbreviates them, in capitals: "yugular D".
_LETTERS = {"D": "right", "I": "left"}
_OF_THE_SITE = np.array(TARGET_GROUPS) == 1
# How much the words before a side must say for a body part, for the side to be that part's.
_ABOUT_THE_PART = 1.5
# Below this they say nothing for it, and from this share of its name they name another.
_HINTS_AT_THE_PART, _NAMED = 0.5, 0.9
_WORDS_BEFORE, _WORDS_AFTER = 5, 2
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
    def _subjects(self) -> dict[Stated, Array]:
        return {one: self._subject(one) for one in self._stated}

    def _subject(self, stated: Stated) -> Array:
        """What the words that a side describes say for each part. `MID` names a part, but `derecho` fits them all."""
        around, (start, end) = self._reading.case.around, stated.span
        own = around.inside(start, end)
        words = around.clause_before(start, _WORDS_BEFORE) + own
        if own[0].folded in _BEFORE_ITS_PART:
            words += around.clause_after(end, _WORDS_AFTER)
        sides = _ONLY_A_SIDE.covered(words)
        return self._reading.scorer.evidence(with_pairs(tokens_in([one.folded for one in words if one not in sides])))

    def _strength(self, stated: Stated, target: int) -> float:
        """How much its words say for the target's body part."""
        subject, parts = self._subjects[stated], self._reading.weights.target_parts[target][_OF_THE_SITE]
        return float(subject[0, parts].sum() + 2 * subject[1, parts].sum())

    def _may_be_of(self, stated: Stated, target: int) -> bool:
        """It is not if it describes another body part, as in `vía en el brazo izquierdo`."""
        if self._strength(stated, target) >= _HINTS_AT_THE_PART:
            return True
        return bool(self._subjects[stated][1, self._reading.weights.target_parts[:, SITE]].max() < _NAMED)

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
        in_sentence = [one for one in in_sentence if self._may_be_of(one, target)]
        yield _agreed([one for one in in_sentence if one.span.start > operation.span.start])
        yield self._of_body_part(operation, target)
        yield _agreed(in_sentence)
        yield _agreed(self._diagnosed(target))

    def _diagnosed(self, target: int) -> list[Stated]:
        """The side of the first diagnosis, which is what was operated on, or of one that hints at the body part."""
        listed = [at for at, one in enumerate(self._reading.sentences) if one.section in DIAGNOSIS_SECTIONS]
        return [
            one
            for one in self._stated
            if self._reading.sentences[one.sentence].section in DIAGNOSIS_SECTIONS
            if one.sentence == listed[0] or self._strength(one, target) >= _HINTS_AT_THE_PART
            if self._may_be_of(one, target)
        ]

    def _in_phrase(self, operation: Operation) -> list[Stated]:
        """The first side, and the other too in `derecha e izquierda`. A later one is of the access or the lesion."""
        start, end = operation.span
        stated = [one for one in self._stated if start < one.span.end and one.span.start < end]
        return [one for one in stated if one.span.start - stated[0].span.end <= len(" e ")]

    def _of_body_part(self, operation: Operation, target: int) -> list[Stated]:
        """The side that the report gives this body part anywhere, as in `derrame pleural derecho`."""
        votes: dict[str, float] = defaultdict(float)
        about = []
        for stated in self._stated:
            if (strength := self._strength(stated, target)) >= _ABOUT_THE_PART:
                is_near = abs(stated.sentence - operation.sentence) <= 1
                is_concluded = self._reading.sentences[stated.sentence].section in DIAGNOSIS_SECTIONS
                votes[stated.side] += strength * (1 + is_near + is_concluded)
                about.append(stated)
        (side, most), (_, next_most) = [*sorted(votes.items(), key=lambda one: -one[1]), ("", 0), ("", 0)][:2]
        return [one for one in about if one.side == side] if most >= _CLEARLY * next_most else []


def _agreed(stated: list[Stated]) -> list[Stated]:
    return stated if len({one.side for one in stated}) == 1 else []
