"""The catalogue as a coder chooses from it: by a search, or one character at a time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from threading import Lock

from codalta.codes import Kind
from codalta.mentions.vocabulary import Vocabulary
from codalta.search import Hit, Search
from codalta.terminology import procedure_tables
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, shared_start, spell

_MOST_FOUND = 40


@dataclass(frozen=True, kw_only=True, slots=True)
class Option:
    code: str
    final: bool
    title: str
    # The ward's name that matched, or the whole title of a final code.
    note: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Options:
    options: list[Option]
    # The code so far, when the options are the ways to go on.
    prefix: str = ""
    title: str = ""
    # The names of the seven characters, when a procedure is being built.
    axes: tuple[str, ...] = ()


class Codebook:
    """Nothing is read until a coder needs it: most listeners only take messages."""

    def __init__(self, site: Path | None) -> None:
        self._site = site
        self._lock = Lock()

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.load(self._site)

    @cached_property
    def _search(self) -> Search:
        return Search(self.catalogue, Vocabulary.load(self._site, self.catalogue))

    def title(self, code: str, kind: Kind) -> str:
        return self.catalogue.spanish_title(code, kind) or ""

    def load(self, kind: Kind) -> None:
        """Read now what checking and titling a code of that kind would read."""
        sample = "A00.0" if kind is Kind.DIAGNOSIS else "0016070"
        self.catalogue.is_final(sample, kind)
        self.catalogue.markers(sample, kind)
        self.title(sample, kind)

    def choose(self, query: str, kind: Kind) -> Options:
        with self._lock:
            search = self._search
        # Whatever the query, so that the page's first, empty one gets the index ready.
        search.prepare(kind)
        code = bare(query.replace(",", ""))
        if (code or kind is Kind.PROCEDURE) and self.catalogue.finals(code, kind):
            return self._continuations(code, kind)
        return Options(options=list(map(_found, search.find(query, kind, _MOST_FOUND))))

    def _continuations(self, code: str, kind: Kind) -> Options:
        """Characters that leave no choice are filled in."""
        finals = [bare(final) for final in self.catalogue.finals(code, kind)]
        prefix = shared_start(finals[0], finals[-1])
        axes = procedure_tables.axis_names(prefix[:1]) if kind is Kind.PROCEDURE else ()
        if len(finals) == 1:
            return Options(options=[self._option(prefix, kind)], prefix=spell(prefix, kind), axes=axes)
        length = max(len(prefix) + 1, 3) if kind is Kind.DIAGNOSIS else len(prefix) + 1
        branches = {start: list(below) for start, below in groupby(finals, key=lambda final: final[:length])}
        if kind is Kind.DIAGNOSIS:
            options = [self._option(below[0] if len(below) == 1 else each, kind) for each, below in branches.items()]
        else:
            options = [self._axis_value(each, below) for each, below in branches.items()]
        title = self.title(prefix, kind) if len(prefix) >= 3 else ""
        return Options(options=options, prefix=spell(prefix, kind), title=title, axes=axes)

    def _option(self, code: str, kind: Kind) -> Option:
        return Option(code=spell(code, kind), final=self.catalogue.is_final(code, kind), title=self.title(code, kind))

    def _axis_value(self, prefix: str, below: list[str]) -> Option:
        """A value that only an imported edition has is shown by one of its codes."""
        values, example = procedure_tables.values_of(prefix), self.title(below[0], Kind.PROCEDURE)
        if len(below) > 1:
            return Option(code=prefix, final=False, title=values[-1].label if values else f"P. ej.: {example}")
        if values:
            return Option(code=below[0], final=True, title=values[-1].label, note=example)
        return Option(code=below[0], final=True, title=example)


def _found(hit: Hit) -> Option:
    note = "" if hit.wording.casefold() == hit.title.casefold() else hit.wording
    return Option(code=hit.code, final=True, title=hit.title, note=note)
