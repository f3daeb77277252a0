"""Unofficial Spanish titles for ICD-10-CM, composed from the glossary of phrases in `diagnoses.tsv`.

A title is cut at its commas and prepositions. From left to right, the longest run of pieces that has a row is
translated, so a longer row mends a title that composes badly:

    Cerebral infarction | due to   | embolism | of | right middle cerebral artery
    Infarto cerebral    | debido a | embolia  | de | arteria cerebral media derecha

A row holds the English in lower case, the Spanish, and, if it opens a title and is not masculine singular, its gender
and number (`f`, `mp` or `fp`). Later rows agree with that: `@` stands for -o, -a, -os or -as, and what is in braces is
written only in the plural. A title that names only the left side is composed from the rows for the right.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

_GLOSSARY = Path(__file__).with_name("diagnoses.tsv")

_JOINT = re.compile(
    r",(?= )|(?<= )(?:associated with|at|by|complicating|due to|during|following|for|in the|in|involving|of the|of"
    r"|secondary to|with or without|with and without|with|without)(?= )"
)
_ENCOUNTER = re.compile(r", (?=(?:initial|subsequent) encounter|sequela(?:$| of fracture))")
_LEFT = re.compile(r"\bleft\b(?! in\b| during\b)")  # What is "left in" the body has no side.
_RIGHT = re.compile(r"\bright\b")
_PLURAL_ONLY = re.compile(r"\{(\w+)\}")
_ENDINGS = {"": "o", "f": "a", "mp": "os", "fp": "as"}


def spanish_title(english: str) -> str:
    """Raises KeyError, with the rest of the title, at the first phrase that the glossary lacks."""
    title = ", ".join(map(_clause, _ENCOUNTER.split(" ".join(english.lower().split()), 1)))
    return title[0].upper() + title[1:]


@lru_cache(256)  # Neighbouring codes differ in side or in encounter, and share the rest.
def _clause(english: str) -> str:
    if "left" in english and _LEFT.search(english) and not _RIGHT.search(english):
        return _clause(_LEFT.sub("right", english)).replace("derech", "izquierd")
    rows = _rows(english)
    spanish = " ".join([phrase for phrase, _ in rows]).replace(" ,", ",")
    return _agreeing(spanish, rows[0][1]).replace(" de el ", " del ").replace(" a el ", " al ")


def _rows(english: str) -> list[tuple[str, str]]:
    """The Spanish and the gender of each of the longest runs that the title is made of."""
    glossary = _glossary()
    cuts = [cut for joint in _JOINT.finditer(english) for cut in joint.span()]
    ends = [len(english), *reversed(cuts)]
    rows: list[tuple[str, str]] = []
    start = 0
    while not rows or start < len(english):
        for end in ends:
            if end <= start:
                continue
            if row := glossary.get(english[start:end].strip()):
                break
        else:
            raise KeyError(english[start:].strip())
        phrase, _, gender = row.partition("\t")
        rows.append((phrase, gender))
        start = end
    return rows


def _agreeing(spanish: str, gender: str) -> str:
    if "{" in spanish:
        spanish = _PLURAL_ONLY.sub(r"\1" if gender.endswith("p") else "", spanish)
    return spanish.replace("@", _ENDINGS[gender])


@cache
def _glossary() -> dict[str, str]:
    lines = _GLOSSARY.read_text("utf-8").splitlines()
    return dict(line.split("\t", 1) for line in lines if not line.startswith("#"))
