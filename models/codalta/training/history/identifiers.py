"""Words that may identify a person, which must never lead a phrase into a pack."""

import re
from collections.abc import Sequence
from functools import lru_cache

import simplemma

from codalta.text.words import STOP_WORDS, Word

_TITLES = frozenset({"dr", "dra", "dres", "doctor", "doctora", "don", "dona", "dna", "sr", "sra", "fdo", "firmado"})
_FIELDS = frozenset(
    {"nombre", "apellidos", "paciente", "medico", "facultativo", "responsable", "domicilio", "direccion", "localidad"}
)
_STREETS = frozenset({"calle", "avenida", "avda", "plaza", "paseo"})
_NAME_WORDS = 6
_LONGEST_ACRONYM = 5
_NUMBERED = re.compile(r"\d{3}|\d.*\d.*\d.*\d")
# A date, a time, an e-mail or web address, or a number written in groups.
_FORMATTED = re.compile(r"\d+(?:[-/.: ]\d+){2,}|(?<!\S)\S+@\S+|(?:https?://|www\.)\S+")


def identifying_words(text: str, words: Sequence[Word]) -> tuple[set[int], set[int]]:
    """Where a sentence's suspect words start: those that are barred outright, and those that only look like names."""
    certain, likely = set(), set()
    formatted = [found.span() for found in _FORMATTED.finditer(text, words[0].start, words[-1].end)]
    name_words_left = 0
    awaits_name = False
    all_capitals = text[words[0].start : words[-1].end].isupper()
    for position, word in enumerate(words):
        written = text[word.start : word.end]
        while formatted and formatted[0][1] <= word.start:
            del formatted[0]
        if _NUMBERED.search(written) or (formatted and formatted[0][0] <= word.start):
            certain.add(word.start)
        if name_words_left and (awaits_name or _continues_name(written, word)):
            certain.add(word.start)
            awaits_name = awaits_name and word.folded in STOP_WORDS
            name_words_left -= 1
        else:
            name_words_left = 0
        if _announces_name(text, word):
            name_words_left, awaits_name = _NAME_WORDS, True
        if _looks_like_name(written, opens_sentence=position == 0, all_capitals=all_capitals):
            likely.add(word.start)
    return certain, likely


def _announces_name(text: str, word: Word) -> bool:
    labelled = word.folded in _FIELDS and text[word.end : word.end + 2].lstrip().startswith(":")
    return labelled or word.folded in _TITLES or word.folded in _STREETS


def _continues_name(written: str, word: Word) -> bool:
    return written[0].isupper() or word.folded in STOP_WORDS or not simplemma.is_known(written, "es")


@lru_cache(maxsize=200_000)
def _looks_like_name(written: str, *, opens_sentence: bool, all_capitals: bool) -> bool:
    lower = written.lower()
    if not written.isalpha() or len(written) < 3:
        return False
    # "Marta" and "Pilar" are common nouns too, and the lemmatiser knows them as names only by their capital.
    if simplemma.lemmatize(lower if written.islower() else lower.title(), "es").istitle():
        return True
    if written.istitle():
        return not opens_sentence or not simplemma.is_known(lower, "es")
    is_acronym = len(written) <= _LONGEST_ACRONYM and not all_capitals
    return written.isupper() and not is_acronym and not simplemma.is_known(lower, "es")
