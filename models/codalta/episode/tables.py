"""Reads the coding rules' tables, in data/. A site's rows come after the shipped ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self, TypeVar

from codalta.codes import Kind
from codalta.episode.columns import Occasion, Replaces, Use, Within
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.files.tables import Row, choice, column_key, read_table, read_with_site, site_files
from codalta.terminology.attributes import singular
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import CodeRows, CodeSet
from codalta.terminology.notation import bare, spell
from codalta.terminology.siblings import Qualifier
from codalta.text.patient import PatientReader, PatientSignal
from codalta.text.phrases import PhraseRows, Phrases

# A site's table may also hold the patient's signals, and four that served the first release's list of permitted words.
_OTHER_SIGNALS = frozenset({*PatientSignal, "asserts", "clinical", "disowns", "elaborates"})
DATA = Path(__file__).with_name("data")
_Key = TypeVar("_Key", bound=StrEnum)


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Conversion:
    # Of two rows, the one with the lower number comes first in its table.
    number: int
    words: Phrases
    gives: str


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Substance:
    gives: str
    # For the name of a whole class, such as "diurético": the codes of its drugs.
    stands_for: CodeSet


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Combination:
    number: int
    rule: str
    first: CodeSet
    second: CodeSet
    words: Phrases
    # Beside any mention of the second condition, they say that it has another cause.
    unless: Phrases
    scope: Within
    # One that starts with a dot is completed by the first condition's category.
    gives: str
    replaces: Replaces

    def code_for(self, first: str) -> str:
        return first[:3] + self.gives if self.gives.startswith(".") else self.gives


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Precedence:
    """The row's codes give way to any code in `yields_to`."""

    yields_to: CodeSet
    scope: Within


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class CancerSite:
    # Each is the first, second and fourth character of a procedure's code.
    body_parts: CodeSet
    # They follow the word for a radiotherapy.
    words: Phrases


@dataclass(frozen=True, kw_only=True, slots=True)
class Qualifiers:
    """The words that add detail to one kind of code."""

    # They count in the mention's own phrase.
    near: PhraseRows[Qualifier]
    # They count anywhere after the mention in its clause.
    distant: PhraseRows[Qualifier]


@dataclass(frozen=True, kw_only=True, slots=True)
class RuleTables:
    signals: Mapping[Signal | PatientSignal, Phrases]
    groups: Mapping[Kind, CodeRows[Group]]
    # The codes that a site's own rows put in the group `minor`.
    local_minor: CodeSet
    conversions: Mapping[Occasion, CodeRows[Conversion]]
    substances: Mapping[Use, PhraseRows[Substance]]
    # By the first condition and by the second.
    combinations: CodeRows[Combination]
    qualifiers: Mapping[Kind, Qualifiers]
    superseded: CodeRows[Precedence]
    symptoms: CodeRows[Precedence]
    sequencing: CodeRows[Precedence]
    inspections: CodeRows[Precedence]
    masses: CodeRows[Precedence]
    cancer_sites: CodeRows[CancerSite]
    aftercare: PhraseRows[str]
    implied_procedures: CodeRows[Conversion]

    @classmethod
    def load(cls, site: Path | None, catalogue: Catalogue, patients: PatientReader) -> Self:
        def rows(name: str, *columns: str) -> list[Row]:
            return list(read_with_site(DATA / f"{name}.tsv", columns, site))

        conversions = _by(rows("conversions", "occasion", "codes", "gives"), "occasion", Occasion)
        combinations = _switched_on(rows("combinations", "rule", "first", "gives"), site)
        implied = rows("implied_procedures", "codes", "words", "gives")
        groups = rows("groups", "group", "codes")
        return cls(
            signals=dict([*_signals(rows("signals", "signal", "words")).items(), *patients.signals.items()]),
            groups=_groups(groups),
            local_minor=_local_minor(groups),
            conversions={when: _conversions(own, catalogue, when.kind) for when, own in conversions.items()},
            substances=_substances(rows("drugs", "words"), rows("substances", "use", "words", "gives"), catalogue),
            combinations=_combinations(combinations, catalogue),
            qualifiers=_qualifiers(rows("qualifiers", "kind", "words", "adds")),
            superseded=_precedences(rows("superseded", "codes", "yieldsto")),
            symptoms=_precedences(rows("symptoms", "codes", "yieldsto")),
            sequencing=_precedences(rows("sequencing", "codes", "yieldsto")),
            inspections=_precedences(rows("inspections", "codes", "yieldsto")),
            masses=_precedences(rows("masses", "codes", "yieldsto")),
            cancer_sites=_cancer_sites(rows("cancer_sites", "codes", "bodyparts")),
            aftercare=PhraseRows(
                [(_words(row), _gives(row, catalogue)) for row in rows("aftercare", "words", "gives")]
            ),
            implied_procedures=_conversions(implied, catalogue, Kind.PROCEDURE),
        )


def _signals(rows: Iterable[Row]) -> dict[Signal, Phrases]:
    own = _by((row for row in rows if column_key(row["signal"]) not in _OTHER_SIGNALS), "signal", Signal)
    return {signal: Phrases(phrase for row in own[signal] for phrase in _words(row)) for signal in Signal}


def _by(rows: Iterable[Row], column: str, choices: type[_Key]) -> dict[_Key, list[Row]]:
    """The rows of each member that a column can name."""
    grouped: dict[_Key, list[Row]] = {member: [] for member in choices}
    for row in rows:
        grouped[choice(row, column, choices)].append(row)
    return grouped


def _groups(rows: Sequence[Row]) -> dict[Kind, CodeRows[Group]]:
    # Each row is checked alone, to name its line. They are read together, so that one can leave out another's codes.
    for row in rows:
        _codes(row, "codes", optional=True)
    members = _by(rows, "group", Group)
    codes = {group: CodeSet.parse(" ".join(row["codes"] for row in members[group])) for group in Group}
    return {kind: CodeRows((codes[group], group) for group in Group if group.kind is kind) for kind in Kind}


def _conversions(rows: Iterable[Row], catalogue: Catalogue, kind: Kind) -> CodeRows[Conversion]:
    return CodeRows(
        (
            _codes(row, "codes"),
            Conversion(number=number, words=Phrases(_words(row)), gives=_gives(row, catalogue, kind)),
        )
        for number, row in enumerate(rows)
    )


def _substances(drugs: Sequence[Row], others: Sequence[Row], catalogue: Catalogue) -> dict[Use, PhraseRows[Substance]]:
    """A drug has a column for each use, and any other substance a row."""

    def entry(row: Row, column: str) -> tuple[Sequence[str], Substance]:
        gives = _gives(row, catalogue, column=column)
        return _words(row), Substance(gives=gives, stands_for=_codes(row, "standsfor", optional=True))

    by_use, tables = _by(others, "use", Use), {}
    for use in Use:
        column = column_key(use)
        named = [entry(row, column) for row in drugs if row[column]]
        tables[use] = PhraseRows(named + [entry(row, "gives") for row in by_use[use]])
    return tables


def _switched_on(combinations: Sequence[Row], site: Path | None) -> list[Row]:
    """Without the shipped rows that the site's `switched_off` table names: a rule's all, or those that give a code."""
    shipped, off = [row for row in combinations if row.path.parent == DATA], set[int]()
    for switch in (row for path in site_files("switched_off", site) for row in read_table(path, ["rule"])):
        named = [row for row in shipped if column_key(row["rule"]) == column_key(switch["rule"])]
        if not named:
            raise switch.error(f"{switch['rule'] or 'an empty cell'} is not a rule of the shipped combinations")
        codes = ", ".join(dict.fromkeys(row["gives"] for row in named))
        if switch["gives"] and not (named := [row for row in named if bare(row["gives"]) == bare(switch["gives"])]):
            raise switch.error(f"no row of {switch['rule']} gives {switch['gives']}; they give {codes}")
        off.update(row.line for row in named)
    return [row for row in combinations if row.path.parent != DATA or row.line not in off]


def _combinations(rows: Iterable[Row], catalogue: Catalogue) -> CodeRows[Combination]:
    combinations = (
        Combination(
            number=number,
            rule=row["rule"],
            first=_codes(row, "first"),
            second=_codes(row, "second", optional=True),
            words=Phrases(_words(row)),
            unless=Phrases(row["unless"].split("|")),
            scope=_scope(row),
            gives=_gives(row, catalogue),
            replaces=choice(row, "replaces", Replaces, Replaces.NEITHER),
        )
        for number, row in enumerate(rows)
    )
    return CodeRows((codes, row) for row in combinations for codes in (row.first, row.second))


def _qualifiers(rows: Iterable[Row]) -> dict[Kind, Qualifiers]:
    near: dict[Kind, list[tuple[Sequence[str], Qualifier]]] = defaultdict(list)
    distant: dict[Kind, list[tuple[Sequence[str], Qualifier]]] = defaultdict(list)
    for number, row in enumerate(rows):
        adds, may_add, may_drop = (singular(row[column].lower().split()) for column in ("adds", "mayadd", "maydrop"))
        if not (adds and row["words"].strip("| ")):
            raise row.error("words and adds are both needed")
        qualifier = Qualifier(number=number, adds=adds, may_add=may_add, may_drop=may_drop)
        table = distant if row["words"].lower().startswith("con ") else near
        table[choice(row, "kind", Kind)].append((_words(row), qualifier))
    return {kind: Qualifiers(near=PhraseRows(near[kind]), distant=PhraseRows(distant[kind])) for kind in Kind}


def _precedences(rows: Iterable[Row]) -> CodeRows[Precedence]:
    return CodeRows(
        (_codes(row, "codes"), Precedence(yields_to=_codes(row, "yieldsto"), scope=_scope(row))) for row in rows
    )


def _cancer_sites(rows: Iterable[Row]) -> CodeRows[CancerSite]:
    return CodeRows(
        (_codes(row, "codes"), CancerSite(body_parts=_codes(row, "bodyparts"), words=Phrases(_words(row))))
        for row in rows
    )


def _codes(row: Row, column: str, *, optional: bool = False) -> CodeSet:
    try:
        codes = CodeSet.parse(row[column])
    except ValueError as error:
        raise row.error(str(error)) from None
    if not codes and not optional:
        raise row.error(f"{column} needs at least one code")
    return codes


def _words(row: Row) -> Sequence[str]:
    return row["words"].split("|")


def _gives(row: Row, catalogue: Catalogue, kind: Kind = Kind.DIAGNOSIS, column: str = "gives") -> str:
    code = row[column]
    if code.startswith("."):
        return code.upper()
    # A shipped code that an imported edition lacks is dealt with when it is used.
    if row.path.parent != DATA and not catalogue.knows(code, kind):
        raise row.error(f"{code or 'an empty cell'} is not a {kind} of {catalogue.edition}")
    return spell(code, kind)


def _scope(row: Row) -> Within:
    return choice(row, "scope", Within, Within.REPORT)


def _local_minor(rows: Iterable[Row]) -> CodeSet:
    local = _by((row for row in rows if row.path.parent != DATA), "group", Group)
    return CodeSet.parse(" ".join(row["codes"] for row in local[Group.MINOR]))
