"""The tables behind the rules. A site's rows come after the shipped ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from codalta.codes import Kind
from codalta.datafiles import choice, read_data
from codalta.episode.wording import Phrases
from codalta.tables import Row
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import CodeSet, spell

DATA = Path(__file__).with_name("data")


class Signal(StrEnum):
    ACTIVE_CANCER = "active-cancer"
    ADMITTED_FOR = "admitted-for"
    ALLERGY = "allergy"
    ASIDE = "aside"
    ASSERTS = "asserts"
    BORN_HERE = "born-here"
    CAUSED_BY = "caused-by"
    CHILDHOOD = "childhood"
    CONCLUDES = "concludes"
    CONTAMINANT = "contaminant"
    CURES = "cures"
    DESCRIBES = "describes"
    DIAGNOSED_AS = "diagnosed-as"
    EARLIER = "earlier"
    ELABORATES = "elaborates"
    FEMALE = "female"
    IMAGING = "imaging"
    IN_STAY = "in-stay"
    LATE_ONSET = "late-onset"
    LIVE_BIRTH = "live-birth"
    MALE = "male"
    MANAGED = "managed"
    MISUSE = "misuse"
    MOTIVATES = "motivates"
    NEWBORN = "newborn"
    ONGOING = "ongoing"
    ON_ARRIVAL = "on-arrival"
    OPERATED = "operated"
    OTHER_CAUSE = "other-cause"
    PERFORMED = "performed"
    PHRASE_END = "phrase-end"
    POISONING = "poisoning"
    PREGNANT = "pregnant"
    PROSE = "prose"
    PUERPERAL = "puerperal"
    RULED_OUT = "ruled-out"
    SAME_AS_BEFORE = "same-as-before"
    SELF_HARM = "self-harm"
    SEQUELA = "sequela"
    SPURIOUS = "spurious"
    STILLBIRTH = "stillbirth"
    TAKES = "takes"
    TAKES_USUALLY = "takes-usually"
    TENTATIVE = "tentative"
    THROUGH = "through"
    TREATED = "treated"
    TYPE_2 = "type-2"
    UNCONSCIOUS = "unconscious"
    UNSETTLED = "unsettled"


class Group(StrEnum):
    BACKGROUND = "background"
    CANCER = "cancer"
    CONFIRMED_ONLY = "confirmed-only"
    CURABLE = "curable"
    CURED_BY_SURGERY = "cured-by-surgery"
    DELIVERY = "delivery"
    DURING_DELIVERY = "during-delivery"
    EPISODIC = "episodic"
    HISTORY = "history"
    INFECTION = "infection"
    LASTING = "lasting"
    LASTING_SURGERY = "lasting-surgery"
    LOCATED_BY_TESTS = "located-by-tests"
    MINOR = "minor"
    ONGOING_PROCEDURE = "ongoing-procedure"
    ORGANISM = "organism"
    OUTGROWN = "outgrown"
    PERSISTENT = "persistent"
    PREGNANCY_ENDED = "pregnancy-ended"
    STATE = "state"
    SURGERY = "surgery"
    SYMPTOM = "symptom"


class Occasion(StrEnum):
    FAMILY = "family"
    PAST = "past"
    OPERATION = "operation"
    OPERATED = "operated"
    SEQUELA = "sequela"
    PREGNANCY = "pregnancy"
    NEWBORN = "newborn"
    FIXATION = "fixation"


class Use(StrEnum):
    ALLERGY = "allergy"
    ADVERSE = "adverse"
    LONG_TERM = "long-term"


class Replaces(StrEnum):
    NEITHER = "neither"
    FIRST = "first"
    SECOND = "second"
    BOTH = "both"


class Scope(StrEnum):
    REPORT = "report"
    SENTENCE = "sentence"
    # Both among the final diagnoses.
    CONCLUSIONS = "conclusions"
    # The whole report, where a test's finding is enough for the second condition.
    TESTS = "tests"
    # One sentence, which tells of the past.
    HISTORY = "history"


@dataclass(frozen=True, kw_only=True, slots=True)
class Conversion:
    codes: CodeSet
    words: Phrases
    gives: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Combination:
    rule: str
    first: CodeSet
    second: CodeSet
    words: Phrases
    scope: Scope
    # One that starts with a dot is completed by the first condition's category.
    gives: str
    replaces: Replaces


@dataclass(frozen=True, kw_only=True, slots=True)
class Precedence:
    """`codes` give way to any code in `yields_to`."""

    codes: CodeSet
    yields_to: CodeSet
    scope: Scope


@dataclass(frozen=True, kw_only=True, slots=True)
class Qualifier:
    """Spanish words, and what they change in a code's English title."""

    kind: Kind
    words: Phrases
    adds: frozenset[str]
    may_add: frozenset[str]
    may_drop: frozenset[str]
    # Whether the words count anywhere after the mention in its clause, not only in its own phrase.
    distant: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class RuleTables:
    signals: Mapping[Signal, Phrases]
    groups: Mapping[Group, CodeSet]
    conversions: Mapping[Occasion, tuple[Conversion, ...]]
    substances: Mapping[Use, tuple[tuple[Phrases, str], ...]]
    combinations: tuple[Combination, ...]
    qualifiers: tuple[Qualifier, ...]
    superseded: tuple[Precedence, ...]
    symptoms: tuple[Precedence, ...]
    sequencing: tuple[Precedence, ...]
    inspections: tuple[Precedence, ...]
    implied_procedures: tuple[Conversion, ...]

    @classmethod
    def load(cls, site: Path | None, catalogue: Catalogue) -> Self:
        def rows(name: str, *columns: str) -> Iterator[Row]:
            return read_data(DATA / f"{name}.tsv", columns, site)

        phrases: dict[Signal, list[str]] = defaultdict(list)
        members, conversions = defaultdict(list), defaultdict(list)
        for row in rows("signals", "signal", "words"):
            phrases[choice(row, "signal", Signal)] += row["words"].split("|")
        for row in rows("groups", "group", "codes"):
            _codes(row, "codes", optional=True)
            members[choice(row, "group", Group)].append(row["codes"])
        for row in rows("conversions", "occasion", "codes", "gives"):
            occasion = choice(row, "occasion", Occasion)
            kind = Kind.PROCEDURE if occasion is Occasion.FIXATION else Kind.DIAGNOSIS
            conversions[occasion].append(_conversion(row, catalogue, kind))
        substances = defaultdict(list)
        for row in rows("substances", "use", "words", "gives"):
            substances[choice(row, "use", Use)].append((_words(row), _gives(row, catalogue)))
        return cls(
            signals={signal: Phrases(phrases[signal]) for signal in Signal},
            groups={group: CodeSet.parse(" ".join(members[group])) for group in Group},
            conversions={occasion: tuple(conversions[occasion]) for occasion in Occasion},
            substances={use: tuple(substances[use]) for use in Use},
            combinations=tuple(_combination(row, catalogue) for row in rows("combinations", "rule", "first", "gives")),
            qualifiers=tuple(map(_qualifier, rows("qualifiers", "kind", "words", "adds"))),
            superseded=tuple(map(_precedence, rows("superseded", "codes", "yieldsto"))),
            symptoms=tuple(map(_precedence, rows("symptoms", "codes", "yieldsto"))),
            inspections=tuple(map(_precedence, rows("inspections", "codes", "yieldsto"))),
            implied_procedures=tuple(
                _conversion(row, catalogue, Kind.PROCEDURE)
                for row in rows("implied_procedures", "codes", "words", "gives")
            ),
            sequencing=tuple(map(_precedence, rows("sequencing", "codes", "yieldsto"))),
        )


def _codes(row: Row, column: str, *, optional: bool = False) -> CodeSet:
    try:
        codes = CodeSet.parse(row[column])
    except ValueError as error:
        raise row.error(str(error)) from None
    if not codes and not optional:
        raise row.error(f"{column} needs at least one code")
    return codes


def _words(row: Row) -> Phrases:
    return Phrases(row["words"].split("|"))


def _gives(row: Row, catalogue: Catalogue, kind: Kind = Kind.DIAGNOSIS) -> str:
    code = row["gives"]
    if code.startswith("."):
        return code.upper()
    # A shipped code that an imported edition lacks is dealt with when it is used.
    if row.path.parent != DATA and not catalogue.knows(code, kind):
        raise row.error(f"{code or 'an empty cell'} is not a {kind} of {catalogue.edition}")
    return spell(code, kind)


def _conversion(row: Row, catalogue: Catalogue, kind: Kind) -> Conversion:
    return Conversion(codes=_codes(row, "codes"), words=_words(row), gives=_gives(row, catalogue, kind))


def _scope(row: Row) -> Scope:
    return choice(row, "scope", Scope) if row["scope"] else Scope.REPORT


def _combination(row: Row, catalogue: Catalogue) -> Combination:
    return Combination(
        rule=row["rule"],
        first=_codes(row, "first"),
        second=_codes(row, "second", optional=True),
        words=_words(row),
        scope=_scope(row),
        gives=_gives(row, catalogue),
        replaces=choice(row, "replaces", Replaces) if row["replaces"] else Replaces.NEITHER,
    )


def _precedence(row: Row) -> Precedence:
    return Precedence(codes=_codes(row, "codes"), yields_to=_codes(row, "yieldsto"), scope=_scope(row))


def _qualifier(row: Row) -> Qualifier:
    adds, may_add, may_drop = (frozenset(row[column].lower().split()) for column in ("adds", "mayadd", "maydrop"))
    if not (adds and _words(row)):
        raise row.error("words and adds are both needed")
    kind, distant = choice(row, "kind", Kind), row["words"].lower().startswith("con ")
    return Qualifier(kind=kind, words=_words(row), adds=adds, may_add=may_add, may_drop=may_drop, distant=distant)
