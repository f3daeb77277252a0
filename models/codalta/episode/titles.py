"""The title shown with a code."""

from collections import defaultdict
from functools import lru_cache

from codalta.codes import Kind
from codalta.mentions.vocabulary import Vocabulary
from codalta.mentions.vocabulary.terms import Term
from codalta.terminology.attributes import attributes
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import REMEMBERED_CODES


class Titles:
    """The imported Spanish title; else the vocabulary's name, where it means the whole code; else the English."""

    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._catalogue = catalogue
        self._names: dict[tuple[str, Kind], list[Term]] = defaultdict(list)
        for term in vocabulary:
            if term.gloss:
                self._names[term.code, term.kind].append(term)
        self.of = lru_cache(REMEMBERED_CODES)(self._of)

    def _of(self, code: str, kind: Kind) -> str | None:
        if spanish := self._catalogue.spanish_title(code, kind):
            return spanish
        english = self._catalogue.english_title(code, kind)
        stated = attributes(english or "")
        # A name is one example of a residual code, and of a procedure code, never its meaning.
        if not stated or kind is Kind.PROCEDURE or stated & {"other", "elsewhere"}:
            return english
        names = [term.text for term in self._names.get((code, kind), ()) if stated == attributes(term.gloss)]
        return names[0][0].upper() + names[0][1:] if len(names) == 1 else english
