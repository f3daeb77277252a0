"""The values that some columns of the rules' tables take."""

from enum import auto

from codalta.codes import Kind
from codalta.reasons import Hyphenated


class Occasion(Hyphenated):
    """When a row of conversions.tsv turns one code into another."""

    FAMILY = auto()
    PAST = auto()
    OPERATION = auto()
    OPERATED = auto()
    SEQUELA = auto()
    PREGNANCY = auto()
    NEWBORN = auto()
    PUERPERIUM = auto()
    DRUG = auto()
    CAUSE = auto()
    SPREAD = auto()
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
    # The words describe the first condition, or lead up to it.
    PHRASE = auto()
    # Both among the final diagnoses.
    CONCLUSIONS = auto()
    # The whole report, where a test's finding is enough for the second condition.
    TESTS = auto()
    # One sentence, which tells of the past.
    HISTORY = auto()
