"""The catalogue as a coder chooses from it: by a search, or one character at a time."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codalta.codes import Kind
from codalta.episode.titles import Titles
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, spell
from codalta_worker.review import axes
from codalta_worker.review.name_search import NameIndex, shared_start

_FILLERS = ("Approach", "abordaje", "with", "using")
_TITLE_WORD = re.compile(r"[^\s,()]+")


@dataclass(frozen=True, kw_only=True, slots=True)
class Option:
    code: str
    final: bool
    title: str
    # The name that matched, or the whole title of a final code.
    note: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Choice:
    options: list[Option]
    # The code so far, when the options are the ways to go on.
    prefix: str = ""
    title: str = ""


class Codebook:
    """Nothing is read until a coder needs it: most listeners only take messages."""

    def __init__(self, site: Path | None) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._indexes: dict[Kind, NameIndex] = {}

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.load(self._site)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self._site, self.catalogue)

    @cached_property
    def _titles(self) -> Titles:
        return Titles(self.catalogue, self._vocabulary)

    def title(self, code: str, kind: Kind) -> str:
        return self._titles.of(code, kind) or ""

    def load(self, kind: Kind) -> None:
        """Read now what checking and titling a code of that kind would read."""
        sample = "A00.0" if kind is Kind.DIAGNOSIS else "0016070"
        self.catalogue.is_final(sample, kind)
        self.catalogue.markers(sample, kind)
        self.title(sample, kind)

    def choose(self, query: str, kind: Kind) -> Choice:
        # Whatever the query, so that the page's first, empty one gets the index ready.
        with self._lock:
            if kind not in self._indexes:
                self._indexes[kind] = NameIndex(kind, self.catalogue, self._vocabulary)
        code = bare(query.replace(",", ""))
        if (code or kind is Kind.PROCEDURE) and self.catalogue.finals(code, kind):
            return self._continuations(code, kind)
        return Choice(options=[self._option(found, kind, name) for found, name in self._indexes[kind].search(query)])

    def _option(self, code: str, kind: Kind, name: str = "") -> Option:
        title = self.title(code, kind)
        note = "" if name.casefold() == title.casefold() else name
        return Option(code=spell(code, kind), final=self.catalogue.is_final(code, kind), title=title, note=note)

    def _continuations(self, code: str, kind: Kind) -> Choice:
        """Characters that leave no choice are filled in."""
        finals = [bare(final) for final in self.catalogue.finals(code, kind)]
        if len(finals) == 1:
            return Choice(options=[self._option(finals[0], kind)], prefix=spell(finals[0], kind))
        prefix = shared_start(finals[0], finals[-1])
        length = max(len(prefix) + 1, 3) if kind is Kind.DIAGNOSIS else len(prefix) + 1
        branches: dict[str, list[str]] = {}
        for final in finals:
            branches.setdefault(final[:length], []).append(final)
        if kind is Kind.DIAGNOSIS:
            options = [self._option(below[0] if len(below) == 1 else each, kind) for each, below in branches.items()]
        else:
            options = list(self._axis_values(branches))
        title = self.title(prefix, kind) if len(prefix) >= 3 else ""
        return Choice(options=options, prefix=spell(prefix, kind), title=title)

    def _axis_values(self, branches: dict[str, list[str]]) -> Iterator[Option]:
        """Where the value has no fixed name, it is called by the words that set its titles apart from the others."""
        shared = {each: self._shared_words(below) for each, below in branches.items() if not axes.value_name(each)}
        everywhere = self._shared_words([final for below in branches.values() for final in below]) if shared else []
        for each, below in branches.items():
            own = " ".join(word for word in shared.get(each, ()) if word not in everywhere and word not in _FILLERS)
            name = axes.value_name(each) or own or f"P. ej.: {self._procedure_title(below[0])}"
            if len(below) == 1:
                yield Option(code=below[0], final=True, title=name, note=self._procedure_title(below[0]))
            else:
                yield Option(code=each, final=False, title=name)

    def _shared_words(self, finals: list[str]) -> list[str]:
        # An even sample is enough, where a section has thousands of codes.
        titles = [_TITLE_WORD.findall(self._procedure_title(final)) for final in finals[:: len(finals) // 200 + 1]]
        common = set(titles[0]).intersection(*titles)
        return [word for word in dict.fromkeys(titles[0]) if word in common]

    def _procedure_title(self, final: str) -> str:
        return self.title(final, Kind.PROCEDURE)
