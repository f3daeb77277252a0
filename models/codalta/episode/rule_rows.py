"""What the rows of the rule tables hold."""

from dataclasses import dataclass
from enum import StrEnum

from codalta.codes import Kind
from codalta.episode.phrases import Phrases
from codalta.terminology.notation import CodeSet

# As the English titles and the Spanish vocabulary write them.
SIDES = {"right": "derecho", "left": "izquierdo", "bilateral": "bilateral"}


class Signal(StrEnum):
    """A kind of wording. Its phrases are in signals.tsv."""

    ACTIVE_CANCER = "active-cancer"
    ADDENDUM = "addendum"
    ADMITTED_FOR = "admitted-for"
    AFTERTHOUGHT = "afterthought"
    ALLERGY = "allergy"
    ARGUES = "argues"
    ASIDE = "aside"
    ASSERTS = "asserts"
    BORN_HERE = "born-here"
    CAUSED_BY = "caused-by"
    CHILDHOOD = "childhood"
    CLINICAL = "clinical"
    CONCLUDES = "concludes"
    CONFIRMS = "confirms"
    CONTAMINANT = "contaminant"
    CURES = "cures"
    DENIES = "denies"
    DESCRIBES = "describes"
    DIAGNOSED_AS = "diagnosed-as"
    DISOWNS = "disowns"
    EARLIER = "earlier"
    ELABORATES = "elaborates"
    EVIDENCE = "evidence"
    FEMALE = "female"
    FOR_NOW = "for-now"
    IMAGING = "imaging"
    IN_STAY = "in-stay"
    JUDGEMENT = "judgement"
    LATE_ONSET = "late-onset"
    LIVE_BIRTH = "live-birth"
    MALE = "male"
    MANAGED = "managed"
    MISUSE = "misuse"
    MOTIVATES = "motivates"
    NARROWS = "narrows"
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
    REMEDIED = "remedied"
    REPLACES = "replaces"
    REVISES = "revises"
    ROUTINE = "routine"
    RULED_OUT = "ruled-out"
    SAME_AS_BEFORE = "same-as-before"
    SECOND_LOOK = "second-look"
    SELF_HARM = "self-harm"
    SEQUELA = "sequela"
    SPURIOUS = "spurious"
    STATIONERY = "stationery"
    STILLBIRTH = "stillbirth"
    TAKES = "takes"
    TAKES_USUALLY = "takes-usually"
    TENTATIVE = "tentative"
    THROUGH = "through"
    TREATED = "treated"
    TYPE_1 = "type-1"
    TYPE_2 = "type-2"
    UNCONSCIOUS = "unconscious"
    UNSETTLED = "unsettled"


class Group(StrEnum):
    """Codes that the rules treat alike. groups.tsv lists and explains them."""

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

    @property
    def kind(self) -> Kind:
        of_procedures = (Group.DELIVERY, Group.LASTING_SURGERY, Group.ONGOING_PROCEDURE, Group.SURGERY)
        return Kind.PROCEDURE if self in of_procedures else Kind.DIAGNOSIS


class Occasion(StrEnum):
    """When a row of conversions.tsv turns one code into another."""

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
    scope: Scope
    # One that starts with a dot is completed by the first condition's category.
    gives: str
    replaces: Replaces


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Precedence:
    """The row's codes give way to any code in `yields_to`."""

    yields_to: CodeSet
    scope: Scope


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Qualifier:
    """What some Spanish words change in a code's English title. The English words are in the singular."""

    number: int = 0
    adds: frozenset[str]
    may_add: frozenset[str]
    may_drop: frozenset[str]

    @property
    def is_side(self) -> bool:
        return self.adds <= SIDES.keys()
