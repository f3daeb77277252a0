"""From a code to the sibling that says one thing more: a side, a severity, a stage or an approach."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from codalta.codes import Kind
from codalta.terminology.attributes import Side, claims, may_claim
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import REMEMBERED_CODES
from codalta.text.word_lists import WordLists

_WORDS = WordLists(__file__)
_SIDES = frozenset(side.value for side in Side)


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Qualifier:
    """What some Spanish words change in a code's English title. The English words are in the singular."""

    number: int = 0
    adds: frozenset[str]
    may_add: frozenset[str]
    may_drop: frozenset[str]

    @property
    def is_side(self) -> bool:
        return self.adds <= _SIDES

    @property
    def side(self) -> Side | None:
        return Side(min(self.adds)) if self.is_side else None


class PregnancyStage(StrEnum):
    FIRST_TRIMESTER = "first"
    SECOND_TRIMESTER = "second"
    THIRD_TRIMESTER = "third"
    CHILDBIRTH = "childbirth"
    PUERPERIUM = "puerperium"


_STAGE_WORDS = _WORDS["go with a stage of pregnancy"]
_STAGES = {
    stage: Qualifier(adds=frozenset({stage.value}), may_add=_STAGE_WORDS, may_drop=_STAGE_WORDS)
    for stage in PregnancyStage
}


class Siblings:
    """Finds the code that says the same as another, plus a side, a severity or an approach. Answers are cached."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        remembered = lru_cache(REMEMBERED_CODES)
        self.qualified = remembered(self._qualified)
        self.is_refinement = remembered(self._is_refinement)
        self.saying_both = remembered(self._saying_both)

    def in_stage(self, code: str, stage: PregnancyStage) -> str:
        """The obstetric code for that stage, or else the code itself."""
        return self.qualified(code, Kind.DIAGNOSIS, (_STAGES[stage],))

    def _claims(self, code: str, kind: Kind = Kind.DIAGNOSIS) -> frozenset[str]:
        return claims(self._catalogue.english_title(code, kind) or "")

    def _qualified(self, code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        """The sibling that takes up most of the qualifiers and claims nothing else, or else the code itself."""
        own = self._claims(code, kind)
        wanted = [qualifier for qualifier in qualifiers if not qualifier.adds <= own]
        kept = own.difference(*(qualifier.may_drop for qualifier in wanted))
        best, best_fit = code, (0, 0, 0)
        for sibling in self._siblings(code, kind) if wanted and own else ():
            title = self._catalogue.english_title(sibling, kind) or ""
            if not may_claim(title, kept):
                continue
            theirs = claims(title)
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
        broad, narrow = self._claims(general), self._claims(specific)
        if specific[:3] != general[:3] or not broad or narrow <= broad or "other" in broad:
            return False
        # "Heart failure, unspecified" says no more than the level above it, so everything under that level says more.
        above = (entry.code for entry in self._catalogue.lineage(general)[:-1] if claims(entry.title) == broad)
        return broad < narrow or specific.startswith(tuple(above))

    def _saying_both(self, code: str, other: str) -> str | None:
        """The diagnosis of their category that says just what the two say between them."""
        ours, theirs = self._claims(code), self._claims(other)
        if ours <= theirs or theirs <= ours:
            return None
        both = ours | theirs
        return next((one for one in self._siblings(code, Kind.DIAGNOSIS) if self._claims(one) == both), None)


def _explains(qualifiers: Sequence[Qualifier], *, gained: frozenset[str], lost: frozenset[str]) -> bool:
    for qualifier in qualifiers:
        gained -= qualifier.adds | qualifier.may_add
        lost -= qualifier.may_drop
    return not (gained or lost)
