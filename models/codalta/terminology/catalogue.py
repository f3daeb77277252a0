"""The edition in force: which codes exist, what they are called and how they relate."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from codalta.codes import Kind
from codalta.files.tables import read_table
from codalta.terminology import attributes, bundled, commonness, procedure_tables
from codalta.terminology.attributes import Attributes
from codalta.terminology.code_sets import REMEMBERED_CODES, CodeRows, CodeSet
from codalta.terminology.entry import Entry, Marker
from codalta.terminology.imported import ImportedSet, load_stored
from codalta.terminology.notation import bare, spell
from codalta.terminology.titles import diagnoses, procedures
from codalta.text.word_lists import WordLists

_WORDS = WordLists(__file__)

_DATA = Path(__file__).parent / "data"
_CITED_CODES = re.compile(r"\(([A-Z]\d[0-9A-Z.,\- ]*)\)")
# What a subdivision may add to its parent's title and still claim nothing more.
_CLAIMS_NOTHING = re.compile(r"unspecified|without|not|uncomplicated|initial")
_OTHER = re.compile(r"\bother (?!unilateral)\w+")
_LOOSE_END = re.compile(r"(,|,? (with|of|to|from|into|in|using)){1,9}$")


class _Sideless(NamedTuple):
    """A sibling with no side, and how it compares with the code that has one."""

    code: str
    shared_claims: int
    shared_characters: int
    adds_other: bool
    is_for_unknown_side: bool


class Catalogue:
    """Codes are taken with or without their dot, in any case, and returned in capitals with it."""

    def __init__(self, imported: Mapping[Kind, ImportedSet]) -> None:
        self._imported = imported
        self._imported_finals = {
            kind: sorted(spell(code, kind) for code, row in table.codes.items() if row.final)
            for kind, table in imported.items()
        }
        # The rules ask about the same few thousand codes in every document.
        for look_up in (
            *(self.is_final, self.entry, self.english_title, self.lineage, self.excludes1, self.code_first),
            *(self.markers, self.is_chronic, self.carry_forward, self.spanish_title, self.attributes),
            *(self.without_side, self.commonness),
        ):
            setattr(self, look_up.__name__, lru_cache(REMEMBERED_CODES)(look_up))

    @classmethod
    def load(cls, site: Path | None = None) -> Self:
        return cls({kind: table for kind in Kind if site and (table := load_stored(site, kind))})

    @property
    def edition(self) -> str:
        names = (self._imported[kind].edition if kind in self._imported else bundled.EDITIONS[kind] for kind in Kind)
        return ", ".join(dict.fromkeys(names))

    def finals(self, prefix: str, kind: Kind) -> tuple[str, ...]:
        """The reportable codes that start with `prefix`."""
        codes, prefix = self._finals(kind), spell(prefix, kind)
        return tuple(codes[bisect_left(codes, prefix) : bisect_left(codes, prefix + "~")])

    def is_final(self, code: str, kind: Kind) -> bool:
        code = spell(code, kind)
        return self._first_final(code, kind) == code

    def knows(self, code: str, kind: Kind) -> bool:
        """Whether it is a final code or the start of one."""
        code = spell(code, kind)
        return len(code) >= 3 and self._first_final(code, kind).startswith(code)

    def entry(self, code: str, kind: Kind) -> Entry | None:
        if kind is Kind.DIAGNOSIS:
            return bundled.tabular_list().entry(bare(code))
        title = self.english_title(code, kind)
        return Entry(code=bare(code), kind=kind, title=title) if title else None

    def entries(self, kind: Kind) -> Iterator[Entry]:
        """The bundled edition: diagnoses at every level, procedures at seven characters."""
        if kind is Kind.DIAGNOSIS:
            return bundled.tabular_list().entries()
        return (Entry(code=code, kind=kind, title=title) for code, title in bundled.procedure_titles("").items())

    def english_title(self, code: str, kind: Kind) -> str | None:
        """For models to learn from, never to show. A procedure prefix gets the words that its codes start with."""
        code = bare(code)
        if kind is Kind.DIAGNOSIS:
            return bundled.tabular_list().title(code)
        titles = bundled.procedure_titles(code)
        below = (titles[final] for final in self.finals(code, kind) if final in titles)
        return titles.get(code) or _shared_start(below) or None

    def spanish_title(self, code: str, kind: Kind) -> str | None:
        """The imported title, else Codalta's unofficial one. None for a code of neither edition."""
        code = bare(code)
        row = self._imported[kind].codes.get(code) if kind in self._imported else None
        if row and row.title:
            return row.title
        if kind is Kind.PROCEDURE:
            return procedures.spanish_title(self._nearest_bundled(code, kind))
        english = self.english_title(self._nearest_bundled(code, kind), kind)
        return diagnoses.spanish_title(english) if english else None

    def imported_titles(self) -> Iterator[tuple[Kind, str, str]]:
        """Each imported code with its imported title."""
        for kind, table in self._imported.items():
            yield from ((kind, spell(code, kind), row.title) for code, row in table.codes.items() if row.title)

    def attributes(self, code: str, kind: Kind) -> Attributes:
        code = self._nearest_bundled(bare(code), kind)
        title = self.english_title(code, kind) or ""
        if kind is Kind.PROCEDURE:
            return attributes.of_procedure(title, procedure_tables.values_of(code))
        return attributes.of_diagnosis(title)

    def without_side(self, code: str, kind: Kind) -> str | None:
        """The code that the same condition gets when no side is stated, or None. One with no side is its own answer.

        S72.141A gives S72.143A. Where the classification has no such code for the very site, it is that of the wider
        site: an infected right hip prosthesis, T84.51XA, gives an infected joint prosthesis, T84.50XA. Most procedures
        on a paired organ have neither.
        """
        code = spell(code, kind)
        own = self.attributes(code, kind)
        if own.side is None:
            return code
        kept, allowed = own.claims - _WORDS["go with a side"], own.claims | _WORDS["stand for a side"]
        if same_site := self._sideless(code, kind, kept, allowed):
            return max(same_site, key=lambda fit: (fit.shared_claims, fit.shared_characters, fit.code)).code
        if kind is Kind.PROCEDURE:
            return None
        wider = self._sideless(code, kind, kept - _WORDS["narrow sites"], allowed | _WORDS["wide sites"])
        # "Other finger" is for a named finger of an unknown hand, and its inclusion term says so.
        wider = [fit for fit in wider if fit.is_for_unknown_side or not fit.adds_other]
        ranks = {fit.code: (fit.shared_characters, fit.is_for_unknown_side, fit.shared_claims) for fit in wider}
        return max(ranks, key=ranks.__getitem__, default=None)

    def lineage(self, code: str) -> tuple[Entry, ...]:
        """A diagnosis's category first, the code itself last."""
        levels = (self.entry(bare(code)[:length], Kind.DIAGNOSIS) for length in range(3, len(bare(code)) + 1))
        return tuple(filter(None, levels))

    def excludes1(self, code: str) -> CodeSet:
        entry = self._nearest_entry(code)
        return _cited(entry.excludes1 if entry else ())

    def code_first(self, code: str) -> CodeSet:
        entry = self._nearest_entry(code)
        return _cited(entry.code_first if entry else ())

    def markers(self, code: str, kind: Kind) -> frozenset[Marker]:
        code = bare(code)
        rows = _bundled_markers()[kind].of(code) if code else ()
        found = {marker for marker, sevenths in rows if not sevenths or code[6:] in sevenths}
        if kind in self._imported and (row := self._imported[kind].codes.get(code)):
            found = (found - self._imported[kind].markers) | set(map(Marker, row.markers))
        return frozenset(found)

    def is_chronic(self, code: str) -> bool:
        """By AHRQ's indicator. A code that it lacks follows its nearest listed ancestor."""
        code = bare(code)
        answers = (bundled.chronic_indicator(code[:length]) for length in range(len(code), 2, -1))
        return next((answer for answer in answers if answer is not None), False)

    def commonness(self, code: str) -> int:
        """How often a diagnosis is coded in inpatients: 0 is under one in a million, and 9 over one in a hundred.

        Each tier is about three times as common as the one below. A prefix takes the highest tier under it.
        """
        return commonness.tier(spell(code, Kind.DIAGNOSIS))

    def carry_forward(self, code: str, kind: Kind) -> str | None:
        """A code of any edition as the edition in force writes it, or None if nothing is left of it.

        A diagnosis that has since been subdivided gets the subdivision that claims nothing more. Where there
        is none, and for an incomplete procedure, the result is a prefix: check it with `is_final`.
        """
        code = bare(code)
        if kind is Kind.DIAGNOSIS and not self.is_final(code, kind):
            successor = _successors().get(code, code)
            code = successor if self.knows(successor, kind) else code
        while code and not self.knows(code, kind):
            code = code[:-1]
        if not code:
            return None
        while not self.is_final(code, kind) and (child := self._default_child(code, kind)):
            code = child
        return spell(code, kind)

    def _nearest_entry(self, code: str) -> Entry | None:
        levels = (self.entry(bare(code)[:length], Kind.DIAGNOSIS) for length in range(len(bare(code)), 2, -1))
        return next(filter(None, levels), None)

    def _nearest_bundled(self, code: str, kind: Kind) -> str:
        """The code itself or, if it is in force but has no bundled title, as W19.XXX, its nearest ancestor."""

        def is_bundled(prefix: str) -> bool:
            if kind is Kind.PROCEDURE:
                return bool(procedure_tables.values_of(prefix))
            return self.english_title(prefix, kind) is not None

        if is_bundled(code) or not self.knows(code, kind):
            return code
        return next(filter(is_bundled, (code[:length] for length in range(len(code) - 1, 2, -1))), code)

    def _sideless(self, code: str, kind: Kind, kept: frozenset[str], allowed: frozenset[str]) -> list[_Sideless]:
        """The siblings with no side that claim all of `kept` and nothing beyond `allowed`."""
        own, found = self.attributes(code, kind), []
        others = set(_OTHER.findall((self.english_title(code, kind) or "").lower()))
        for sibling in self._on_other_sites(code, kind):
            title = (self.english_title(sibling, kind) or "").lower()
            if not attributes.may_claim(title, kept):
                continue
            theirs = self.attributes(sibling, kind)
            if theirs.side or theirs.absent != own.absent or not kept <= theirs.claims <= allowed:
                continue
            entry = self.entry(bare(sibling)[:6].rstrip("X"), kind) if kind is Kind.DIAGNOSIS else None
            fit = _Sideless(
                code=sibling,
                shared_claims=len(theirs.claims & own.claims),
                shared_characters=sum(map(str.__eq__, code, sibling)),
                adds_other=not others.issuperset(_OTHER.findall(title)),
                is_for_unknown_side=entry is not None and "unspecified laterality" in " ".join(entry.inclusion_terms),
            )
            found.append(fit)
        return found

    def _on_other_sites(self, code: str, kind: Kind) -> Iterable[str]:
        """The codes of its category. For a procedure, those that differ in the body part alone."""
        finals = self.finals(code[:3], kind)
        if kind is Kind.PROCEDURE:
            return {final[: len(code)] for final in finals if final[4 : len(code)] == code[4:]}
        return finals if self.is_final(code, kind) else {final[: len(code)] for final in finals}

    def _default_child(self, code: str, kind: Kind) -> str | None:
        children = sorted({bare(final)[: len(code) + 1] for final in self.finals(code, kind)})
        if len(children) == 1:
            return children[0]
        if kind is Kind.PROCEDURE:
            return None
        if len(code) == 6:
            return next((child for child in children if child[-1] in "A0"), None)
        parent = _words(self.english_title(code, kind))
        added = {child: _added(parent, _words(self.english_title(child, kind))) for child in children}
        neutral = [child for child, words in added.items() if words and _CLAIMS_NOTHING.fullmatch(words[0])]
        return min(neutral, key=lambda child: (added[child][0] != "unspecified", len(added[child])), default=None)

    def _finals(self, kind: Kind) -> Sequence[str]:
        return self._imported_finals[kind] if kind in self._imported_finals else bundled.finals(kind)

    def _first_final(self, prefix: str, kind: Kind) -> str:
        codes = self._finals(kind)
        index = bisect_left(codes, prefix)
        return codes[index] if index < len(codes) else ""


def _shared_start(titles: Iterable[str]) -> str:
    spaced = [title.replace(",", " ,") + " " for title in titles]
    if not spaced:
        return ""
    # What the first and the last in order share, all share.
    pairs = zip(min(spaced).split(), max(spaced).split(), strict=False)
    shared = " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return _LOOSE_END.sub("", shared.replace(" ,", ","))


def _words(title: str | None) -> list[str]:
    return re.findall(r"[a-z0-9]+", (title or "").lower())


def _added(parent: list[str], child: list[str]) -> list[str]:
    added = list(child)
    for word in parent:
        if word in added:
            added.remove(word)
    return [word for word in added if word not in ("of", "in", "with", "the", "at")]


def cited_codes(notes: Iterable[str]) -> list[str]:
    """The codes, categories and ranges that a tabular list's notes name."""
    return list(dict.fromkeys(item for note in notes for item in _cited_in(note)))


@lru_cache(maxsize=REMEMBERED_CODES)
def _cited_in(note: str) -> tuple[str, ...]:
    items = (item.strip() for cited in _CITED_CODES.findall(note) for item in cited.split(","))
    plain = (re.sub(r"\.?-(?=-|$)|\s", "", item).replace(".-", "-") for item in items)
    return tuple(filter(_is_code_set, plain))


@lru_cache(maxsize=REMEMBERED_CODES)
def _cited(notes: tuple[str, ...]) -> CodeSet:
    return CodeSet.parse(" ".join(cited_codes(notes)))


def _is_code_set(item: str) -> bool:
    """The notes also cite patterns, such as `E08-E13 with .22`, which name no code by themselves."""
    try:
        return len(item) > 2 and not re.search("[a-z]", item) and bool(CodeSet.parse(item))
    except ValueError:
        return False


@cache
def _bundled_markers() -> Mapping[Kind, CodeRows[tuple[Marker, frozenset[str]]]]:
    rows = list(read_table(_DATA / "markers.tsv", ("kind", "marker", "codes")))
    return {
        kind: CodeRows(
            (CodeSet.parse(row["codes"]), (Marker(row["marker"]), frozenset(row["seventh"])))
            for row in rows
            if row["kind"] == kind
        )
        for kind in Kind
    }


@cache
def _successors() -> Mapping[str, str]:
    return {bare(row["old"]): bare(row["new"]) for row in read_table(_DATA / "successors.tsv", ("old", "new"))}
