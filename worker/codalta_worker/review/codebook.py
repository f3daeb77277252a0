"""The catalogue as a coder chooses from it: by a search, or one character at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from threading import Lock

from codalta.codes import Kind
from codalta.mentions.vocabulary import Vocabulary
from codalta.search import Hit, Search
from codalta.terminology import procedure_tables
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.entry import Marker
from codalta.terminology.notation import bare, shared_start, spell
from codalta.text.document import Segmenter
from codalta.text.patient import Patient, PatientReader
from codalta_worker.review.code_notes import Instruction, instructions

_MOST_FOUND = 40
_MOST_SIBLINGS = 60
# A report says who its patient is within this many characters.
_INTRODUCTION = 1500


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
    # What the characters so far mean.
    values: tuple[str, ...] = ()
    # The whole code that was typed, when the options are its siblings.
    typed: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Notes:
    """What the catalogue says of a code."""

    title: str
    markers: list[Marker]
    instructions: list[Instruction]
    # A procedure's axes, with their values.
    axes: dict[str, str]


class Codebook:
    """Each part is read when it is first needed, unless `load` and `prepare_search` have read it ahead."""

    def __init__(self, site: Path | None) -> None:
        self._site = site
        self._lock = Lock()
        self._searcher: Search | None = None

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.load(self._site)

    @property
    def _search(self) -> Search:
        with self._lock:
            self._searcher = self._searcher or Search(self.catalogue, Vocabulary.load(self._site, self.catalogue))
            return self._searcher

    def title(self, code: str, kind: Kind) -> str:
        return self.catalogue.spanish_title(code, kind) or ""

    @cached_property
    def _readers(self) -> tuple[Segmenter, PatientReader]:
        return Segmenter(self._site), PatientReader(self._site)

    def load(self) -> None:
        """Read now what checking and titling a code would read."""
        for kind, sample in ((Kind.DIAGNOSIS, "A00.0"), (Kind.PROCEDURE, "0016070")):
            self.catalogue.is_final(sample, kind)
            self.catalogue.markers(sample, kind)
            self.title(sample, kind)
        self.patient("", Patient())

    def prepare_search(self) -> None:
        """Build the indexes, which takes seconds."""
        self.choose("", Kind.PROCEDURE)
        for kind in Kind:
            self._search.prepare(kind)

    def patient(self, text: str, known: Patient) -> Patient:
        """`known`, completed from the start of a report."""
        segmenter, reader = self._readers
        return reader.read(segmenter.segment(text[:_INTRODUCTION]), known.sex, known.age_years)

    def notes(self, code: str, kind: Kind) -> Notes:
        axes = procedure_tables.describe(bare(code)) if kind is Kind.PROCEDURE else ()
        return Notes(
            title=self.title(code, kind),
            markers=sorted(self.catalogue.markers(code, kind)) if self.catalogue.is_final(code, kind) else [],
            instructions=instructions(code, self.catalogue) if kind is Kind.DIAGNOSIS else [],
            axes={axis.spanish: value.label for axis, value in axes},
        )

    def choose(self, query: str, kind: Kind) -> Options:
        code = bare(query.replace(",", ""))
        if self.catalogue.is_final(code, kind):
            return self._siblings(code, kind)
        if (code or kind is Kind.PROCEDURE) and self.catalogue.finals(code, kind):
            found = self._continuations(code, kind)
            values = procedure_tables.values_of(found.prefix) if found.axes else ()
            return replace(found, values=tuple(value.label for value in values))
        hits = self._search.find(query, kind, _MOST_FOUND) if query.strip() else []
        return Options(options=list(map(_found, hits)))

    def _siblings(self, code: str, kind: Kind) -> Options:
        """The widest family of a final code that is short enough to read, within its category or its body part.

        Of an injury's other encounters, only those of the code itself are given, and they come last.
        """
        extended = kind is Kind.DIAGNOSIS and len(code) == 7
        for length in range(3 if kind is Kind.DIAGNOSIS else 4, len(code) + 1):
            start = code[:length]
            family = [each for each in self.catalogue.finals(start, kind) if not extended or each[-1] == code[-1]]
            if len(family) <= _MOST_SIBLINGS:
                break
        family += self.catalogue.finals(code[:6], kind) if extended else ()
        options = [self._option(each, kind) for each in dict.fromkeys(family)]
        return Options(
            options=options, prefix=spell(start, kind), title=self.title(start, kind), typed=spell(code, kind)
        )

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
