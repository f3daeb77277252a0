"""Finds the code whose official title says the same as another's, plus a side, a severity or an approach."""

from collections.abc import Sequence
from functools import lru_cache

from codalta.codes import Kind
from codalta.episode.claims import claims, may_claim
from codalta.episode.rule_rows import Qualifier
from codalta.terminology.catalogue import REMEMBERED_CODES, Catalogue


class Siblings:
    """Its answers follow from codes alone, so they are remembered."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        remembered = lru_cache(REMEMBERED_CODES)
        self.qualified = remembered(self._qualified)
        self.is_refinement = remembered(self._is_refinement)
        self.saying_both = remembered(self._saying_both)

    def claims(self, code: str, kind: Kind = Kind.DIAGNOSIS) -> frozenset[str]:
        return claims(self._catalogue.english_title(code, kind) or "")

    def _qualified(self, code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        """The sibling that takes up most of the qualifiers and claims nothing else, or else the code itself."""
        own = self.claims(code, kind)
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
        broad, narrow = self.claims(general), self.claims(specific)
        if specific[:3] != general[:3] or not broad or narrow <= broad or "other" in broad:
            return False
        # "Heart failure, unspecified" says no more than the level above it, so everything under that level says more.
        above = (entry.code for entry in self._catalogue.lineage(general)[:-1] if claims(entry.title) == broad)
        return broad < narrow or specific.startswith(tuple(above))

    def _saying_both(self, code: str, other: str) -> str | None:
        """The diagnosis of their category that says just what the two say between them."""
        ours, theirs = self.claims(code), self.claims(other)
        if ours <= theirs or theirs <= ours:
            return None
        both = ours | theirs
        return next((one for one in self._siblings(code, Kind.DIAGNOSIS) if self.claims(one) == both), None)


def _explains(qualifiers: Sequence[Qualifier], *, gained: frozenset[str], lost: frozenset[str]) -> bool:
    for qualifier in qualifiers:
        gained -= qualifier.adds | qualifier.may_add
        lost -= qualifier.may_drop
    return not (gained or lost)
