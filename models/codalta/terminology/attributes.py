"""A code's attributes, such as side and severity: the words of its official English title that assert something."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import REMEMBERED_CODES
from codalta.text.word_lists import WordLists

_WORDS = WordLists(__file__)

# As the English titles and the Spanish vocabulary write them.
SIDES = {"right": "derecho", "left": "izquierdo", "bilateral": "bilateral"}
_OPTIONAL_WORDING = re.compile(
    r"\([^)]{0,200}\)|\[[^\]]{0,200}\]|"
    r"(?:unspecified|not specified) (?:whether|as)\b[^,]*|chronic or unspecified|single episode"
)
_WITHOUT = re.compile(r"\bwithout\b(?:(?! of (?:right|left|unspecified))[^,])*")
_WORD = re.compile(r"[a-z0-9]+")
_FILLER = _WORDS["claim nothing"]


@lru_cache(maxsize=16_384)
def attributes(title: str) -> frozenset[str]:
    """The words of a title that assert something."""
    stated = _WITHOUT.sub("", _OPTIONAL_WORDING.sub("", title.lower()))
    return singular(_WORD.findall(stated)) - _FILLER


def may_have(title: str, words: Iterable[str]) -> bool:
    """A quick test that spares working out the attributes of a category's thousand titles."""
    title = title.lower()
    return all(word.removesuffix("y") in title for word in words)


def singular(words: Iterable[str]) -> frozenset[str]:
    return frozenset([word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words])


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Qualifier:
    """What some Spanish words change in a code's English title. The English words are in the singular."""

    number: int = 0
    adds: frozenset[str]
    may_add: frozenset[str]
    may_drop: frozenset[str]

    @property
    def is_side(self) -> bool:
        return self.adds <= SIDES.keys()


class Siblings:
    """Finds the code that says the same as another, plus a side, a severity or an approach. Answers are cached."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        remembered = lru_cache(REMEMBERED_CODES)
        self.qualified = remembered(self._qualified)
        self.is_refinement = remembered(self._is_refinement)
        self.saying_both = remembered(self._saying_both)

    def attributes(self, code: str, kind: Kind = Kind.DIAGNOSIS) -> frozenset[str]:
        return attributes(self._catalogue.english_title(code, kind) or "")

    def _qualified(self, code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        """The sibling that takes up most of the qualifiers and claims nothing else, or else the code itself."""
        own = self.attributes(code, kind)
        wanted = [qualifier for qualifier in qualifiers if not qualifier.adds <= own]
        kept = own.difference(*(qualifier.may_drop for qualifier in wanted))
        best, best_fit = code, (0, 0, 0)
        for sibling in self._siblings(code, kind) if wanted and own else ():
            title = self._catalogue.english_title(sibling, kind) or ""
            if not may_have(title, kept):
                continue
            theirs = attributes(title)
            taken = [qualifier for qualifier in wanted if qualifier.adds <= theirs]
            if taken and _explains(taken, gained=theirs - own, lost=own - theirs):
                alike = sum(ours == other for ours, other in zip(code, sibling, strict=False))
                if (fit := (len(taken), alike, -len(theirs))) > best_fit:
                    best, best_fit = sibling, fit
        return best

    def _siblings(self, code: str, kind: Kind) -> Sequence[str]:
        finals = self._catalogue.finals(code[:3], kind)
        if kind is Kind.DIAGNOSIS:
            return finals
        # A procedure's sibling differs in body part or approach. An approach makes a prefix one character longer.
        same_rest = [final for final in finals if final[5 : len(code)] == code[5:]]
        lengths = {len(code), 5} if len(code) == 4 else {len(code)}
        return sorted({final[:length] for final in same_rest for length in lengths})

    def _is_refinement(self, specific: str, general: str) -> bool:
        """Whether two diagnoses of a category say the same, but the first says more."""
        broad, narrow = self.attributes(general), self.attributes(specific)
        if specific[:3] != general[:3] or not broad or narrow <= broad or "other" in broad:
            return False
        # "Heart failure, unspecified" says no more than the level above it, so everything under that level says more.
        above = (entry.code for entry in self._catalogue.lineage(general)[:-1] if attributes(entry.title) == broad)
        return broad < narrow or specific.startswith(tuple(above))

    def _saying_both(self, code: str, other: str) -> str | None:
        """The diagnosis of their category that says just what the two say between them."""
        ours, theirs = self.attributes(code), self.attributes(other)
        if ours <= theirs or theirs <= ours:
            return None
        both = ours | theirs
        return next((one for one in self._siblings(code, Kind.DIAGNOSIS) if self.attributes(one) == both), None)


def _explains(qualifiers: Sequence[Qualifier], *, gained: frozenset[str], lost: frozenset[str]) -> bool:
    for qualifier in qualifiers:
        gained -= qualifier.adds | qualifier.may_add
        lost -= qualifier.may_drop
    return not (gained or lost)
