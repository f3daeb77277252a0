"""The names of the groups of codes."""

from enum import auto

from codalta.codes import Kind
from codalta.reasons import Hyphenated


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
    INCIDENTAL = auto()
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
    ROUTINE_TEST = auto()
    STATE = auto()
    SURGERY = auto()
    SYMPTOM = auto()
    UNREPORTED = auto()

    @property
    def kind(self) -> Kind:
        of_procedures = (Group.DELIVERY, Group.LASTING_SURGERY, Group.ONGOING_PROCEDURE, Group.SURGERY)
        return Kind.PROCEDURE if self in (*of_procedures, Group.ROUTINE_TEST, Group.UNREPORTED) else Kind.DIAGNOSIS
