"""Detects a text that is empty or not in Spanish.

General language detectors learn from prose, and "HTA. DM2. FA. No RAMC." is not prose. So this asks for little sign
of Spanish, and refuses a text mainly on the evidence of another language.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codalta.files.tables import read_table
from codalta.reasons import Cause
from codalta.text.document import Document
from codalta.text.words import per_word

_WORD = re.compile(r"[^\W\d_][^\W_]*")
_LATIN_LETTER = re.compile(r"[a-zA-Z]")
_LONGEST_ENDING = 7
_LONGEST_ACRONYM = 5
# Fewer words than this could all be unfamiliar and still be Spanish.
_FEWEST_TO_JUDGE = 5
_LEAST_SPANISH_SHARE = 0.15


@dataclass(frozen=True, slots=True, eq=False)
class _Clue:
    """What a word tells of the language. Most words tell the same few things, which are then counted together."""

    languages: frozenset[str]
    latin: bool
    capitals: bool
    length: int
    # The word itself, if it has at most two letters and belongs to other languages only.
    abbreviation: str


# Equal clues are one object, which makes them quick to count.
_shared_clue = cache(_Clue)


def language_problem(document: Document) -> Cause | None:
    """Why the text cannot be coded, or None if it can."""
    clues = Counter(filter(None, map(_clue, document.written)))
    if not clues:
        return Cause.EMPTY_TEXT
    return None if _is_spanish(clues) else Cause.NOT_SPANISH


@per_word
def _clue(written: str) -> _Clue | None:
    found = _WORD.search(unicodedata.normalize("NFC", written))
    if not found:
        return None
    word = found.group()
    languages = _languages_of(word.lower())
    latin, capitals = _LATIN_LETTER.search(word) is not None, word.isupper()
    if "spanish" in languages:
        return _shared_clue(languages, latin, capitals, 0, "")
    abbreviation = word if languages and len(word) <= 2 else ""
    return _shared_clue(languages, latin, capitals, min(len(word), _LONGEST_ACRONYM + 1), abbreviation)


def _is_spanish(clues: Counter[_Clue]) -> bool:
    if 2 * sum(count for clue, count in clues.items() if clue.latin) < clues.total():
        return False
    in_capitals = 2 * sum(count for clue, count in clues.items() if clue.capitals) > clues.total()
    counts: Counter[frozenset[str]] = Counter()
    for clue, count in clues.items():
        # An acronym such as DA or AMB is no sign of Galician or Catalan.
        is_acronym = clue.capitals and clue.length <= (2 if in_capitals else _LONGEST_ACRONYM)
        if "spanish" in clue.languages:
            counts[clue.languages] += count
        elif not is_acronym and (clue.languages or clue.length > 3):
            # Two letters are as likely an abbreviation, however often they come: "ao" is both eyes.
            counts[clue.languages] += 1 if clue.abbreviation else count
    if any(_prevails(language, counts) for language in frozenset().union(*counts) - {"spanish"}):
        return False
    spanish = sum(count for languages, count in counts.items() if "spanish" in languages)
    return counts.total() < _FEWEST_TO_JUDGE or spanish >= _LEAST_SPANISH_SHARE * counts.total()


def _prevails(language: str, counts: Counter[frozenset[str]]) -> bool:
    """Whether a language has a third or more of the words that tell it from Spanish. Its negations would be missed."""
    foreign = sum(count for found, count in counts.items() if language in found and "spanish" not in found)
    spanish = sum(count for found, count in counts.items() if language not in found and "spanish" in found)
    return 2 * foreign >= spanish and foreign >= (2 if spanish or counts.total() > 3 else 1)


def _languages_of(word: str) -> frozenset[str]:
    """The languages that list the word, or else its longest listed ending."""
    table = _table()
    if word in table:
        return table[word]
    for length in range(min(_LONGEST_ENDING, len(word) - 3), 1, -1):
        if languages := table.get("-" + word[-length:]):
            return languages
    return frozenset()


@cache
def _table() -> Mapping[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for row in read_table(Path(__file__).with_name("languages.tsv"), ["language", "words"]):
        for word in row["words"].split():
            table[word] = table.get(word, frozenset()) | {row["language"]}
    return table
