"""What a code states: side, encounter, acuity, stage, trimester, and what it is with or without.

They are read from the bundled English titles, whose wording is regular, and from the procedure tables. Ask
`Catalogue.attributes`: no module outside this package reads a title to find these out.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from codalta.terminology.procedure_tables import Value
from codalta.text.word_lists import WordLists

_WORDS = WordLists(__file__)

_OPTIONAL_WORDING = re.compile(
    r"\([^)]{0,200}\)|\[[^\]]{0,200}\]|"
    r"(?:unspecified|not specified) (?:whether|as)\b[^,]*|chronic or unspecified|single episode|"
    r"not intractable|not having achieved remission|with loss of consciousness status unknown"
)
# It ends what a condition is with or without: "without complications of left lower extremity".
_SITE = r" of (?:right|left|bilateral|unspecified)"
_WITHOUT = re.compile(rf"\bwithout\b(?:(?!{_SITE})[^,])*")
_WORD = re.compile(r"[a-z0-9]+")
_FILLER = _WORDS["claim nothing"]
# What is "left in" the body has no side.
_SIDE = re.compile(r"\b(?:right|left(?! in\b| during\b)|bilateral)\b")
_ENCOUNTER = re.compile(r", (initial(?= encounter)|subsequent(?= encounter)|sequela(?=$| of fracture))")
_ACUITY = re.compile(r"\b(?:acute or chronic|acute|subacute|chronic)\b")
_STAGE = re.compile(
    r"\bstage (\d[ab]?|iv|i{1,3})\b(?! through| chronic kidney disease,? or)"
    r"|\b(?<!or )(mild|moderate|severe|indeterminate|end|early dry|intermediate dry)[ -]stage\b|\b(unstageable)"
)
_STAGE_RANGE = re.compile(r"stage 1 through")
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
_TRIMESTERS = {"first trimester": 1, "second trimester": 2, "third trimester": 3}
_EITHER_WAY = re.compile(r"\bwith (?:or|and) without\b[^,]*")
_COMPANION = re.compile(rf"\b(with|without) ((?:(?!,| (?:and |but )?with(?:out)? |{_SITE}).)+)")


class Side(StrEnum):
    RIGHT = "right"
    LEFT = "left"
    BILATERAL = "bilateral"

    @property
    def spanish(self) -> str:
        return {"right": "derecho", "left": "izquierdo"}.get(self, "bilateral")


class Encounter(StrEnum):
    INITIAL = "initial"
    SUBSEQUENT = "subsequent"
    SEQUELA = "sequela"


class Acuity(StrEnum):
    ACUTE = "acute"
    SUBACUTE = "subacute"
    CHRONIC = "chronic"
    ACUTE_ON_CHRONIC = "acute-on-chronic"


@dataclass(frozen=True, kw_only=True, slots=True)
class Attributes:
    """None, or empty, where the code does not say. A procedure has only a side and its claims."""

    side: Side | None = None
    encounter: Encounter | None = None
    open_fracture: bool = False
    acuity: Acuity | None = None
    # "3a", "4", "end", "mild", "unstageable"...
    stage: str | None = None
    trimester: int | None = None
    # What the condition comes with and without, as English keys to compare between codes: "hemorrhage".
    present: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()
    # Every word that asserts something, in the singular. The table `qualifiers` is written in these words.
    claims: frozenset[str] = frozenset()


def of_diagnosis(title: str) -> Attributes:
    stated = _EITHER_WAY.sub("", _OPTIONAL_WORDING.sub("", title.lower()))
    stated = " ".join(stated.split())
    asserted = _WITHOUT.sub("", stated)
    encounter = _ENCOUNTER.search(stated)
    companions = _COMPANION.findall(stated)
    return Attributes(
        side=side_in(title),
        encounter=Encounter(encounter[1]) if encounter else None,
        open_fracture="encounter for open fracture" in stated,
        acuity=_acuity(asserted),
        stage=_stage(asserted),
        trimester=next((number for words, number in _TRIMESTERS.items() if words in stated), None),
        present=frozenset(what.strip() for word, what in companions if word == "with"),
        absent=frozenset(one.strip() for word, what in companions if word == "without" for one in what.split(" or ")),
        claims=claims(title),
    )


def of_procedure(title: str, values: Iterable[Value]) -> Attributes:
    return Attributes(side=side_among(values), claims=claims(title))


def side_in(title: str) -> Side | None:
    """A title that names two sides, as "blindness right eye, low vision left eye" does, states neither."""
    title = title.lower()
    named = set(_SIDE.findall(title)) if "right" in title or "left" in title or "bilateral" in title else ()
    return Side(*named) if len(named) == 1 else None


def side_among(values: Iterable[Value]) -> Side | None:
    """That of the first axis with a side: the body part's comes before that of a bypass's other end."""
    return next((Side(value.side) for value in values if value.side != "none"), None)


@lru_cache(maxsize=16_384)
def claims(title: str) -> frozenset[str]:
    """The words of a title that assert something."""
    stated = _WITHOUT.sub("", _OPTIONAL_WORDING.sub("", title.lower()))
    return singular(_WORD.findall(stated)) - _FILLER


def may_claim(title: str, words: Iterable[str]) -> bool:
    """A quick test that spares working out the claims of a category's thousand titles."""
    title = title.lower()
    return all(word.removesuffix("y") in title for word in words)


def singular(words: Iterable[str]) -> frozenset[str]:
    return frozenset([word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words])


def _acuity(asserted: str) -> Acuity | None:
    named = set(_ACUITY.findall(asserted))
    if {"acute", "chronic"} <= named:
        return Acuity.ACUTE_ON_CHRONIC
    return next((acuity for acuity in Acuity if acuity in named), None)


def _stage(asserted: str) -> str | None:
    found = None if _STAGE_RANGE.search(asserted) else _STAGE.search(asserted)
    stage = found[found.lastindex or 0] if found else None
    return _ROMAN.get(stage, stage) if stage else None
