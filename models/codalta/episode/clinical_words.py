"""Telling a clinical word from an everyday one."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from codalta.mentions.vocabulary import Vocabulary
from codalta.text.words import STOP_WORDS, Word, folded_words

# External causes and circumstances are named in everyday words.
_NOT_DISEASES = ("V", "W", "X", "Y", "Z")
_INFLECTION = "aeos"
_PREFIX = re.compile(r"^(?:pos|post|para|peri|re)(?=\w{5})")
_SHORT = 5
_NEARBY = 12
_RUNS_ON = re.compile(r"[\w),][ \xa0(-]{1,2}\Z")
_GRAMMAR = STOP_WORDS | {"no", "sin"}


class ClinicalWords:
    """The words in which the vocabulary names diseases and operations, in any gender and number."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def among(self, words: Sequence[Word], text: str) -> set[Word]:
        """With the `no` of `no tóxico`."""
        found = {word for word in words if self._is_listed(word.folded) or _is_name(word, text)}
        return found.union(no for no, word in pairwise(words) if no.folded == "no" and word in found)

    def _is_listed(self, word: str) -> bool:
        word = word if word in self._words else _PREFIX.sub("", word)
        return word in self._words or (len(word) > _SHORT and word.rstrip(_INFLECTION) in self._roots)

    @cached_property
    def _words(self) -> frozenset[str]:
        terms = (term for term in self._vocabulary if not term.code.startswith(_NOT_DISEASES))
        written = {word for term in terms for word in term.text.split()}
        return frozenset(folded_words(" ".join(written))) - _GRAMMAR

    @cached_property
    def _roots(self) -> frozenset[str]:
        return frozenset(word.rstrip(_INFLECTION) for word in self._words)


def _is_name(word: Word, text: str) -> bool:
    """An abbreviation, or an eponym or a scale such as `Killip`: it has a capital that no sentence calls for."""
    written = text[word.start : word.end]
    if written.isupper():
        # A text that is all in capitals tells nothing by them.
        return len(written) <= _SHORT + 1 and not text[max(0, word.start - _NEARBY) : word.end + _NEARBY].isupper()
    return not written.islower() and _RUNS_ON.search(text, max(0, word.start - _NEARBY), word.start) is not None
