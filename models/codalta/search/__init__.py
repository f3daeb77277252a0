"""Finds a code by what a coder types: `fx pertrocanterea dcha`, `TAC craneal sin contraste`, `z85 colon`.

`names` gathers titles, inclusion terms and the ward's wordings; `terms` and `index` make them searchable; `query` reads
abbreviations, slips and half-typed words; `ranking` weighs the match, the side and how common the code is.
"""

import re
import threading
from dataclasses import dataclass
from itertools import islice

from codalta.codes import Kind
from codalta.garbage import collection_paused
from codalta.mentions.vocabulary import Vocabulary
from codalta.search.index import Index
from codalta.search.names import collect
from codalta.search.query import QueryReader
from codalta.search.ranking import Ranker
from codalta.search.terms import Terms
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, spell

_LONGEST_QUERY = 300
# A code's start has a digit, which tells it from an abbreviation.
_CODE_START = re.compile(r"(?=.{0,6}\d)(?:[A-Z]|\d+[A-Z]|0)[0-9A-Z]*|\d{5,7}")
# These are as often a vertebra, a root or a vitamin as a category.
_NOT_ONLY_CODES = frozenset({"D10", "D11", "D12"})


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    code: str
    title: str
    # The ward's name for it that is closest to the query, if one is close.
    wording: str = ""


class Search:
    """The index of a kind is built when it is first needed. Threads may share one search."""

    def __init__(self, catalogue: Catalogue, vocabulary: Vocabulary) -> None:
        self._catalogue, self._vocabulary = catalogue, vocabulary
        self._locks = {kind: threading.Lock() for kind in Kind}
        self._built: dict[Kind, tuple[QueryReader, Ranker]] = {}

    def prepare(self, kind: Kind) -> None:
        with self._locks[kind]:
            if kind not in self._built:
                self._built[kind] = self._build(kind)

    def find(self, text: str, kind: Kind = Kind.DIAGNOSIS, limit: int = 20) -> list[Hit]:
        """Final codes, best first. The start of a code, alone or among words, keeps to the codes under it."""
        self.prepare(kind)
        reader, ranker = self._built[kind]
        typed = text[:_LONGEST_QUERY].split()
        start = next((word for word in typed if self._starts_a_code(word, kind, alone=len(typed) == 1)), None)
        query = reader.read(" ".join(word for word in typed if word != start))
        found = ranker.rank(query, ranker.under(_as_code(start)) if start else None)
        return [
            Hit(code=spell(code, kind), title=self._catalogue.spanish_title(code, kind) or "", wording=wording)
            for code, wording in islice(found, limit)
        ]

    def _starts_a_code(self, word: str, kind: Kind, *, alone: bool) -> bool:
        code = _as_code(word)
        if alone:
            return any(map(str.isdigit, code)) and bool(self._catalogue.finals(code, kind))
        return bool(_CODE_START.fullmatch(code)) and code not in _NOT_ONLY_CODES and self._catalogue.knows(code, kind)

    @collection_paused()
    def _build(self, kind: Kind) -> tuple[QueryReader, Ranker]:
        terms = Terms(self._vocabulary.synonyms)
        finals, names = collect(kind, self._catalogue, self._vocabulary)
        index = Index(kind, finals, names, terms)
        return QueryReader(index.words, terms), Ranker(kind, finals, names, index, self._catalogue)


def _as_code(word: str) -> str:
    """A number pad types a comma for the dot, and the manual ends a category with `.-`."""
    return bare(word.replace(",", "").rstrip("-*"))
