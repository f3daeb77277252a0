"""Telling that a text is empty or not Spanish.

General language detectors learn from prose, and "HTA. DM2. FA. No RAMC." is not prose. So this asks for little sign
of Spanish, and refuses a text mainly on the evidence of another language.
"""

import re
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

from codalta.tables import read_table

_WORD = re.compile(r"[^\W\d_][^\W_]*")
_LATIN_LETTER = re.compile(r"[a-zA-Z]")
_LONGEST_ENDING = 7
_LONGEST_ACRONYM = 5
# Fewer words than this could all be unfamiliar and still be Spanish.
_FEWEST_TO_JUDGE = 5
_LEAST_SPANISH_SHARE = 0.15


def language_problem(text: str) -> str | None:
    """Why the text cannot be coded, or None if it can."""
    words = _WORD.findall(unicodedata.normalize("NFC", text))
    if not words:
        return "the text is empty"
    return None if _is_spanish(words) else "the text is not Spanish"


def _is_spanish(words: list[str]) -> bool:
    if 2 * sum(_LATIN_LETTER.search(word) is not None for word in words) < len(words):
        return False
    in_capitals = 2 * sum(map(str.isupper, words)) > len(words)
    # An acronym such as DA or AMB is no sign of Galician or Catalan.
    acronyms = {word for word in words if word.isupper() and len(word) <= (2 if in_capitals else _LONGEST_ACRONYM)}
    counts: Counter[frozenset[str]] = Counter()
    for word, count in Counter(words).items():
        languages = _languages_of(word.lower())
        if "spanish" in languages:
            counts[languages] += count
        elif word not in acronyms and (languages or len(word) > 3):
            # Two letters are as likely an abbreviation, however often they come: "ao" is both eyes.
            counts[languages] += count if len(word) > 2 else 1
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
    endings = (f"-{word[-length:]}" for length in range(min(_LONGEST_ENDING, len(word) - 3), 1, -1))
    return next((table[key] for key in (word, *endings) if key in table), frozenset())


@cache
def _table() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for row in read_table(Path(__file__).with_name("languages.tsv"), ["language", "words"]):
        for word in row["words"].split():
            table[word] = table.get(word, frozenset()) | {row["language"]}
    return table
