"""Tells which sentences are worth the network's time. Signatures, doses and normal results seldom hold a code."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from codalta.codes import Span
from codalta.files.serialising import dump, parse
from codalta.text.document import Document
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import per_word

# A sentence is passed over if it is less likely than this to hold a code.
_LEAST_PROBABILITY = 0.2
_LEAST_LOGIT = math.log(_LEAST_PROBABILITY / (1 - _LEAST_PROBABILITY))
_ALWAYS_READ = DIAGNOSIS_SECTIONS | {Section.PROCEDURES}
_SHORTEST_NAME = 5


@per_word
def _ends(folded: str) -> tuple[str, str]:
    return f"{folded[:5]}-", f"-{folded[-4:]}"


def features(sentence: Sentence) -> set[str]:
    """Its section, and its words' stems, beginnings and endings."""
    words = sentence.words
    return {f"in {sentence.section}"}.union([word.stem for word in words], *[_ends(word.folded) for word in words])


@dataclass(frozen=True, kw_only=True)
class Gate:
    """A logistic regression on a sentence's `features`. Its weights are whole hundredths, so any order sums alike."""

    intercept: int
    weights: dict[str, int]

    def worth_reading(self, document: Document, claimed: Iterable[Span]) -> list[Sentence]:
        """The sentences that may hold a code, among them any where another source has `claimed` some words."""
        kept = {document.sentence_index(span.start) for span in claimed}
        return [one for index, one in enumerate(document.sentences) if index in kept or self._may_hold_a_code(one)]

    def _may_hold_a_code(self, sentence: Sentence) -> bool:
        # A word that the gate has not met may name a rare disease.
        new = {word.stem for word in sentence.words}.difference(self.weights)
        if sentence.section in _ALWAYS_READ or any(len(stem) >= _SHORTEST_NAME and stem.isalpha() for stem in new):
            return True
        weights = map(self.weights.get, features(sentence))
        return self.intercept + sum(filter(None, weights)) >= 100 * _LEAST_LOGIT

    def to_files(self) -> dict[str, bytes]:
        return {"model.json.gz": dump(self)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return parse(cls, files["model.json.gz"])
