"""Why a code is not proposed, and which rules touched it. They become English or Spanish only when shown."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Literal, Self

from codalta.files.tables import Row, read_table


class Hyphenated(StrEnum):
    """`auto()` gives `NOT_STATED` the value "not-stated"."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name.lower().replace("_", "-")


class Rule(Hyphenated):
    """The built-in rules of docs/coding-rules.md. A row of the table of combinations brings a name of its own."""

    ACTIVE_CANCER = auto()
    ADVERSE_EFFECT = auto()
    AFTERCARE = auto()
    AGE_CONFLICT = auto()
    ALLERGY = auto()
    AMBIGUOUS_TERM = auto()
    APPROACH = auto()
    BIRTH_EPISODE = auto()
    CANCER_THERAPY = auto()
    CODE_FIRST = auto()
    CORONARY_ARTERIES = auto()
    DIABETES_TYPE = auto()
    DOUBTFUL = auto()
    DOUBTFUL_AT_DISCHARGE = auto()
    DURATION = auto()
    EARLIER_OPERATION = auto()
    EXCLUDES1 = auto()
    EXTERNAL_CAUSE = auto()
    FAMILY_HISTORY = auto()
    FINAL_CODE = auto()
    FRACTURE_SITE = auto()
    IMPLIED_PROCEDURE = auto()
    INTEGRAL_INSPECTION = auto()
    INTEGRAL_STEP = auto()
    INTEGRAL_SYMPTOM = auto()
    LATERALITY = auto()
    LONG_TERM_USE = auto()
    MEASUREMENT = auto()
    MODEL_ONLY = auto()
    MOTHER_OR_BABY = auto()
    NAMED_IN_DIAGNOSIS = auto()
    NEGATED = auto()
    NO_EVIDENCE = auto()
    NORMAL_DELIVERY = auto()
    NOT_STATED = auto()
    OBSTETRIC_PRIORITY = auto()
    ONE_STAGE_OR_TYPE = auto()
    ORGANISM = auto()
    OUTCOME_OF_DELIVERY = auto()
    PERINATAL = auto()
    PERSONAL_HISTORY = auto()
    PLANNED = auto()
    POA_EXEMPT = auto()
    POISONING = auto()
    PREMATURITY = auto()
    PRINCIPAL_DIAGNOSIS = auto()
    RULED_OUT_LATER = auto()
    SECONDARY_SITE = auto()
    SEQUELA = auto()
    SEX_CONFLICT = auto()
    SITE_FROM_TESTS = auto()
    SPECIFICITY = auto()
    SPURIOUS = auto()
    TRIMESTER = auto()
    UNBUILT = auto()
    UNDERDOSING = auto()
    UNKNOWN_WORDING = auto()
    UNLIKELY = auto()
    UNREPORTED = auto()
    WEEKS_OF_GESTATION = auto()


class Cause(Hyphenated):
    """Each has a row in reasons.tsv. Ledgers store these names, so some remain that no rule gives any longer."""

    NEGATED = auto()
    PLANNED = auto()
    DOUBTFUL = auto()
    OPEN_QUESTION = auto()
    DOUBTFUL_OUTPATIENT = auto()
    NEEDS_CONFIRMATION = auto()
    SPURIOUS = auto()
    RELATIVE = auto()
    MOTHERS_RECORD = auto()
    BABYS_RECORD = auto()
    LATER_NEGATED = auto()
    LATER_DOUBTFUL = auto()
    TAKEN_BACK = auto()
    EARLIER_OPERATION = auto()
    OVER = auto()
    PERHAPS_OVER = auto()
    TREATED_EARLIER = auto()
    UNDATED_HISTORY = auto()
    UNDATED_CANCER = auto()
    STOPPED = auto()
    PRIMARY_SITE = auto()
    IN_SITU = auto()
    NOT_MALIGNANT = auto()
    LEFT_BY_THIS_STAY = auto()
    FIGURE_ALONE = auto()
    NOT_LONG_TERM = auto()
    ONLY_ON_ARRIVAL = auto()
    ONLY_IN_STAY = auto()
    ONLY_IN_ADVICE = auto()
    ONLY_IN_TESTS = auto()
    ONLY_IN_A_NOTE = auto()
    MINOR_SYMPTOM = auto()
    NAMED_AS_ROUTE = auto()
    PERHAPS_PLANNED = auto()
    OPERATION_IN_TESTS = auto()
    NAMED_AS_CAUSE = auto()
    NAMED_IN_DIAGNOSIS = auto()
    AMBIGUOUS_TERM = auto()
    UNKNOWN_WORDING = auto()
    MODEL_ONLY = auto()
    NO_EVIDENCE = auto()
    SELDOM_SIGNED = auto()
    SEEMS_ABSENT = auto()
    SEEMS_PLANNED = auto()
    SEEMS_ANOTHERS = auto()
    NO_CONDITION = auto()
    PERHAPS_REVISED = auto()
    REPLACED = auto()
    INTEGRAL_SYMPTOM = auto()
    INTEGRAL_INSPECTION = auto()
    INTEGRAL_STEP = auto()
    UNBUILT = auto()
    UNREPORTED = auto()
    TWO_DIABETES_TYPES = auto()
    STRAY_DIABETES_TYPE = auto()
    OTHER_ORGANISM = auto()
    NO_INFECTION = auto()
    CONTAMINANT = auto()
    BORN_ELSEWHERE = auto()
    COMPLICATED_DELIVERY = auto()
    ASSISTED_DELIVERY = auto()
    UNKNOWN_OUTCOME = auto()
    NOT_IN_EDITION = auto()
    NOT_FINAL = auto()
    NOT_FOR_FEMALE = auto()
    NOT_FOR_MALE = auto()
    AGE_CONFLICT = auto()
    EXCLUDES1 = auto()
    TWO_STAGES = auto()
    TWO_TYPES = auto()
    CODE_FIRST = auto()
    NO_UNDERLYING_CAUSE = auto()
    MANIFESTATION_AS_PRINCIPAL = auto()
    UNACCEPTABLE_PRINCIPAL = auto()
    POA_EXEMPT = auto()
    NOT_POA_EXEMPT = auto()
    NOT_RECORDED = auto()
    NOT_FOUND = auto()
    REPORT_GIVES_ANOTHER = auto()
    EMPTY_TEXT = auto()
    NOT_SPANISH = auto()
    AS_RECORDED = auto()

    @property
    def rule(self) -> Rule:
        return Rule(_rows()[self]["rule"])


@dataclass(frozen=True, slots=True)
class Reason:
    cause: Cause
    # Words of the report, so they are patient data.
    cue: str | None = None
    # The other code or the edition that decided.
    code: str | None = None
    edition: str | None = None

    def words(self, language: Literal["english", "spanish"] = "english") -> str:
        return _rows()[self.cause][language].format(cue=self.cue, code=self.code, edition=self.edition)

    @classmethod
    def from_english(cls, sentence: str) -> Self:
        """For a ledger's older rows, which hold the sentence alone. One that fits no cause is kept as it is."""
        for cause, row in _rows().items():
            if found := re.fullmatch(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(row["english"])), sentence, re.S):
                return cls(cause, **found.groupdict())
        return cls(Cause.AS_RECORDED, sentence)


@cache
def _rows() -> dict[Cause, Row]:
    return {Cause(row["cause"]): row for row in read_table(Path(__file__).with_suffix(".tsv"), ("cause", "english"))}
