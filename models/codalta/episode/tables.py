"""Reads the coding rules' tables, in data/. A site's rows come after the shipped ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Self, TypeVar

from codalta.codes import Kind
from codalta.files.tables import Row, choice, column_key, read_with_site
from codalta.reasons import Hyphenated
from codalta.terminology.attributes import singular
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import CodeRows, CodeSet
from codalta.terminology.notation import spell
from codalta.terminology.siblings import Qualifier
from codalta.text.patient import PatientReader, PatientSignal
from codalta.text.phrases import PhraseRows, Phrases

DATA = Path(__file__).with_name("data")
_Key = TypeVar("_Key", bound=StrEnum)


class Signal(Hyphenated):
    """Wording that a rule looks for. Its phrases are in signals.tsv."""

    ACTIVE_CANCER = auto()
    ADDENDUM = auto()
    ADMITTED_FOR = auto()
    AFTERTHOUGHT = auto()
    ALLERGY = auto()
    ARGUES = auto()
    ASIDE = auto()
    ASSERTS = auto()
    BORN_HERE = auto()
    CAUSED_BY = auto()
    CHILDHOOD = auto()
    CLINICAL = auto()
    CONCLUDES = auto()
    CONFIRMS = auto()
    CONTAMINANT = auto()
    CURES = auto()
    DENIES = auto()
    DESCRIBES = auto()
    DIAGNOSED_AS = auto()
    DISOWNS = auto()
    EARLIER = auto()
    ELABORATES = auto()
    EVIDENCE = auto()
    FOR_NOW = auto()
    IMAGING = auto()
    IN_STAY = auto()
    JUDGEMENT = auto()
    LATE_ONSET = auto()
    LIVE_BIRTH = auto()
    MANAGED = auto()
    MISUSE = auto()
    MOTIVATES = auto()
    NARROWS = auto()
    ONGOING = auto()
    ON_ARRIVAL = auto()
    OPERATED = auto()
    OTHER_CAUSE = auto()
    PERFORMED = auto()
    PHRASE_END = auto()
    POISONING = auto()
    PROSE = auto()
    REMEDIED = auto()
    REPLACES = auto()
    REVISES = auto()
    ROUTINE = auto()
    RULED_OUT = auto()
    SAME_AS_BEFORE = auto()
    SECOND_LOOK = auto()
    SELF_HARM = auto()
    SEQUELA = auto()
    SPURIOUS = auto()
    STATIONERY = auto()
    STILLBIRTH = auto()
    TAKES = auto()
    TAKES_USUALLY = auto()
    TENTATIVE = auto()
    THROUGH = auto()
    TREATED = auto()
    TYPE_1 = auto()
    TYPE_2 = auto()
    UNCONSCIOUS = auto()
    UNSETTLED = auto()


class Group(Hyphenated):
    """Codes that the rules treat alike. groups.tsv lists and explains them."""

    BACKGROUND = auto()
    CANCER = auto()
    CONFIRMED_ONLY = auto()
    CURABLE = auto()
    CURED_BY_SURGERY = auto()
    DELIVERY = auto()
    DURING_DELIVERY = auto()
    EPISODIC = auto()
    HISTORY = auto()
    INFECTION = auto()
    LASTING = auto()
    LASTING_SURGERY = auto()
    LOCATED_BY_TESTS = auto()
    MINOR = auto()
    ONGOING_PROCEDURE = auto()
    ORGANISM = auto()
    OUTGROWN = auto()
    PERSISTENT = auto()
    PREGNANCY_ENDED = auto()
    STATE = auto()
    SURGERY = auto()
    SYMPTOM = auto()

    @property
    def kind(self) -> Kind:
        of_procedures = (Group.DELIVERY, Group.LASTING_SURGERY, Group.ONGOING_PROCEDURE, Group.SURGERY)
        return Kind.PROCEDURE if self in of_procedures else Kind.DIAGNOSIS


class Occasion(Hyphenated):
    """When a row of conversions.tsv turns one code into another."""

    FAMILY = auto()
    PAST = auto()
    OPERATION = auto()
    OPERATED = auto()
    SEQUELA = auto()
    PREGNANCY = auto()
    NEWBORN = auto()
    FIXATION = auto()

    @property
    def kind(self) -> Kind:
        return Kind.PROCEDURE if self is Occasion.FIXATION else Kind.DIAGNOSIS


class Use(Hyphenated):
    ALLERGY = auto()
    ADVERSE = auto()
    LONG_TERM = auto()


class Replaces(Hyphenated):
    NEITHER = auto()
    FIRST = auto()
    SECOND = auto()
    BOTH = auto()


class Within(Hyphenated):
    """A table's `scope`: where two conditions must both be."""

    REPORT = auto()
    SENTENCE = auto()
    # Both among the final diagnoses.
    CONCLUSIONS = auto()
    # The whole report, where a test's finding is enough for the second condition.
    TESTS = auto()
    # One sentence, which tells of the past.
    HISTORY = auto()


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Conversion:
    # Of two rows, the one with the lower number comes first in its table.
    number: int
    words: Phrases
    gives: str


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Combination:
    number: int
    rule: str
    first: CodeSet
    second: CodeSet
    words: Phrases
    scope: Within
    # One that starts with a dot is completed by the first condition's category.
    gives: str
    replaces: Replaces


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Precedence:
    """The row's codes give way to any code in `yields_to`."""

    yields_to: CodeSet
    scope: Within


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
    conversions: Mapping[Occasion, CodeRows[Conversion]]
    # Each row is the code that a substance's names give.
    substances: Mapping[Use, PhraseRows[str]]
    # By the first condition and by the second.
    combinations: CodeRows[Combination]
    qualifiers: Mapping[Kind, Qualifiers]
    superseded: CodeRows[Precedence]
    symptoms: CodeRows[Precedence]
    sequencing: CodeRows[Precedence]
    inspections: CodeRows[Precedence]
    implied_procedures: CodeRows[Conversion]

    @classmethod
    def load(cls, site: Path | None, catalogue: Catalogue, patients: PatientReader) -> Self:
        def rows(name: str, *columns: str) -> list[Row]:
            return list(read_with_site(DATA / f"{name}.tsv", columns, site))

        conversions = _by(rows("conversions", "occasion", "codes", "gives"), "occasion", Occasion)
        substances = _by(rows("substances", "use", "words", "gives"), "use", Use)
        implied = rows("implied_procedures", "codes", "words", "gives")
        return cls(
            signals=dict([*_signals(rows("signals", "signal", "words")).items(), *patients.signals.items()]),
            groups=_groups(rows("groups", "group", "codes")),
            conversions={when: _conversions(own, catalogue, when.kind) for when, own in conversions.items()},
            substances={
                use: PhraseRows([(_words(row), _gives(row, catalogue)) for row in substances[use]]) for use in Use
            },
            combinations=_combinations(rows("combinations", "rule", "first", "gives"), catalogue),
            qualifiers=_qualifiers(rows("qualifiers", "kind", "words", "adds")),
            superseded=_precedences(rows("superseded", "codes", "yieldsto")),
            symptoms=_precedences(rows("symptoms", "codes", "yieldsto")),
            sequencing=_precedences(rows("sequencing", "codes", "yieldsto")),
            inspections=_precedences(rows("inspections", "codes", "yieldsto")),
            implied_procedures=_conversions(implied, catalogue, Kind.PROCEDURE),
        )


def _signals(rows: Iterable[Row]) -> dict[Signal, Phrases]:
    own = _by((row for row in rows if column_key(row["signal"]) not in set(PatientSignal)), "signal", Signal)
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


def _combinations(rows: Iterable[Row], catalogue: Catalogue) -> CodeRows[Combination]:
    combinations = (
        Combination(
            number=number,
            rule=row["rule"],
            first=_codes(row, "first"),
            second=_codes(row, "second", optional=True),
            words=Phrases(_words(row)),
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


def _gives(row: Row, catalogue: Catalogue, kind: Kind = Kind.DIAGNOSIS) -> str:
    code = row["gives"]
    if code.startswith("."):
        return code.upper()
    # A shipped code that an imported edition lacks is dealt with when it is used.
    if row.path.parent != DATA and not catalogue.knows(code, kind):
        raise row.error(f"{code or 'an empty cell'} is not a {kind} of {catalogue.edition}")
    return spell(code, kind)


def _scope(row: Row) -> Within:
    return choice(row, "scope", Within, Within.REPORT)
