"""Finds the code whose official title says the same as another's, plus a side, a severity or an approach."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from codalta.codes import Kind
from codalta.episode.rule_tables import Qualifier
from codalta.terminology.catalogue import Catalogue

_OPTIONAL_WORDING = re.compile(
    r"\([^)]*\)|\[[^\]]*\]|(?:unspecified|not specified) (?:whether|as)\b[^,]*|chronic or unspecified|single episode"
)
_WITHOUT = re.compile(r"\bwithout\b(?:(?! of (?:right|left|unspecified))[^,])*")
_FILLER = frozenset(
    {"unspecified", "of", "in", "with", "and", "or", "the", "to", "due", "on", "at", "for", "by", "site", "side"}
    | {"part", "type", "eye", "ear", "approach", "uncomplicated", "organism", "episode", "complicating"}
    | {"severity", "control"}
)


@lru_cache(maxsize=50_000)
def claims(title: str) -> frozenset[str]:
    """The words of a title that assert something."""
    stated = _WITHOUT.sub("", _OPTIONAL_WORDING.sub("", title.lower()))
    return frozenset(_singular(re.findall(r"[a-z0-9]+", stated))) - _FILLER


def claims_of(catalogue: Catalogue, code: str, kind: Kind) -> frozenset[str]:
    return claims(catalogue.english_title(code, kind) or "")


def _singular(words: Iterable[str]) -> set[str]:
    return {word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words}


def qualified(catalogue: Catalogue, code: str, kind: Kind, qualifiers: Sequence[Qualifier]) -> str:
    """The sibling that takes up most of the qualifiers and claims nothing else; the code itself if there is none."""
    own = claims_of(catalogue, code, kind)
    wanted = [qualifier for qualifier in qualifiers if not _singular(qualifier.adds) <= own]
    best, best_fit = code, (0, 0, 0)
    for sibling in _siblings(catalogue, code, kind) if wanted and own else ():
        theirs = claims_of(catalogue, sibling, kind)
        taken = [qualifier for qualifier in wanted if _singular(qualifier.adds) <= theirs]
        allowed = _singular(frozenset(word for qualifier in taken for word in qualifier.adds | qualifier.may_add))
        dropped = _singular(frozenset(word for qualifier in taken for word in qualifier.may_drop))
        alike = sum(ours == other for ours, other in zip(code, sibling, strict=False))
        fit = (len(taken), alike, -len(theirs))
        if taken and theirs - own <= allowed and own - theirs <= dropped and fit > best_fit:
            best, best_fit = sibling, fit
    return best


def _siblings(catalogue: Catalogue, code: str, kind: Kind) -> Sequence[str]:
    finals = catalogue.finals(code[:3], kind)
    if kind is Kind.DIAGNOSIS:
        return finals
    # A procedure's sibling differs in body part or approach. An approach makes a prefix one character longer.
    same_rest = [final for final in finals if final[5 : len(code)] == code[5:]]
    lengths = {len(code), 5} if len(code) == 4 else {len(code)}
    return sorted({final[:length] for final in same_rest for length in lengths})


def is_refinement(catalogue: Catalogue, specific: str, general: str) -> bool:
    """Whether two diagnoses of a category say the same, but the first says more."""
    broad, narrow = (claims_of(catalogue, code, Kind.DIAGNOSIS) for code in (general, specific))
    if specific[:3] != general[:3] or not broad or narrow <= broad or "other" in broad:
        return False
    # "Heart failure, unspecified" says no more than the level above it, so everything under that level says more.
    above = (entry.code for entry in catalogue.lineage(general)[:-1] if claims(entry.title) == broad)
    return broad < narrow or specific.startswith(tuple(above))


def saying_both(catalogue: Catalogue, code: str, other: str) -> str | None:
    """The diagnosis of their category that says just what the two say between them."""
    ours, theirs = (claims_of(catalogue, one, Kind.DIAGNOSIS) for one in (code, other))
    if ours <= theirs or theirs <= ours:
        return None
    siblings = catalogue.finals(code[:3], Kind.DIAGNOSIS)
    return next((one for one in siblings if claims_of(catalogue, one, Kind.DIAGNOSIS) == ours | theirs), None)
