"""Finding a code: by its words, in Spanish or English, or one character at a time."""

import heapq
import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.episode.titles import Titles
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, spell
from codalta.text.words import STOP_WORDS, split_words
from codalta_worker.review import axes

_MOST_FOUND = 40
_MOST_WORDS = 12
_SHORTEST_STEM = 4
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


class _Name(NamedTuple):
    folded: str
    code: str
    text: str
    is_english: bool


class Codebook:
    """Nothing is read until a coder needs it: most listeners only take messages."""

    def __init__(self, site: Path | None) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._names: dict[Kind, list[_Name]] = {}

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
        with self._lock:
            if kind not in self._names:
                self._names[kind] = list(self._every_name(kind))
        code = bare(query.replace(",", ""))
        if (code or kind is Kind.PROCEDURE) and self.catalogue.finals(code, kind):
            return self._continuations(code, kind)
        return Choice(options=self._search(query, kind))

    def _every_name(self, kind: Kind) -> Iterator[_Name]:
        spanish = [(term.code, term.text) for term in self._vocabulary if term.kind is kind]
        spanish += [(code, title) for each, code, title in self.catalogue.imported_titles() if each is kind]
        for code, text in spanish:
            yield _Name(_folded(text), code, text, False)
        for entry in self.catalogue.entries(kind):
            # An injury is found once, and its seventh character is chosen next.
            if kind is Kind.PROCEDURE or len(bare(entry.code)) < 7:
                yield from (_Name(_folded(text), entry.code, text, True) for text in entry.names)

    def _search(self, query: str, kind: Kind) -> list[Option]:
        """Names in which every word of the query starts a word, give or take its ending."""
        words = [word for word in split_words(query) if word.folded not in STOP_WORDS][:_MOST_WORDS]
        stems = [word.folded[: max(len(_shared_start(word.folded, word.stem)), _SHORTEST_STEM)] for word in words]
        names = self._names[kind] if words else []
        for stem in sorted(stems, key=len, reverse=True):
            start = f" {stem}"
            names = [name for name in names if start in name.folded]

        def distance(name: _Name) -> tuple[int, bool, int]:
            return sum(f" {word.folded} " not in name.folded for word in words), name.is_english, len(name.folded)

        best: dict[str, _Name] = {}
        for name in heapq.nsmallest(10 * _MOST_FOUND, names, key=distance):
            if self.catalogue.knows(name.code, kind):
                best.setdefault(name.code, name)
        return [self._option(name.code, kind, name.text) for name in list(best.values())[:_MOST_FOUND]]

    def _option(self, code: str, kind: Kind, name: str = "") -> Option:
        title = self.title(code, kind)
        note = "" if name.casefold() == title.casefold() else name
        return Option(code=spell(code, kind), final=self.catalogue.is_final(code, kind), title=title, note=note)

    def _continuations(self, code: str, kind: Kind) -> Choice:
        """Characters that leave no choice are filled in."""
        finals = [bare(final) for final in self.catalogue.finals(code, kind)]
        if len(finals) == 1:
            return Choice(options=[self._option(finals[0], kind)], prefix=spell(finals[0], kind))
        prefix = _shared_start(finals[0], finals[-1])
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


def _shared_start(one: str, other: str) -> str:
    return "".join(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return f" {' '.join(re.findall('[a-z0-9]+', plain))} "
