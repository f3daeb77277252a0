"""The parts of a discharge report."""

from enum import StrEnum


class Section(StrEnum):
    """The twelve sections of Duque et al. (2021), divided further where coding needs it."""

    UNKNOWN = "unknown"
    HEADER = "header"
    REQUEST = "request"
    PATIENT_STATUS = "patient_status"
    REASON = "reason"
    PERSONAL_HISTORY = "personal_history"
    FAMILY_HISTORY = "family_history"
    SURGICAL_HISTORY = "surgical_history"
    ALLERGIES = "allergies"
    CARDIAC_RISK = "cardiac_risk"
    USUAL_TREATMENT = "usual_treatment"
    PRESENT_ILLNESS = "present_illness"
    EXAMINATION = "examination"
    LABORATORY = "laboratory"
    STUDIES = "studies"
    PROCEDURES = "procedures"
    COURSE = "course"
    # A clinical judgement that does not say which diagnosis is the principal one.
    DIAGNOSES = "diagnoses"
    PRINCIPAL_DIAGNOSIS = "principal_diagnosis"
    SECONDARY_DIAGNOSES = "secondary_diagnoses"
    TREATMENT = "treatment"
    PLAN = "plan"


DIAGNOSIS_SECTIONS = frozenset({Section.DIAGNOSES, Section.PRINCIPAL_DIAGNOSIS, Section.SECONDARY_DIAGNOSES})
ADVICE_SECTIONS = frozenset({Section.TREATMENT, Section.PLAN})
HISTORY_SECTIONS = frozenset(
    {
        Section.PERSONAL_HISTORY,
        Section.FAMILY_HISTORY,
        Section.SURGICAL_HISTORY,
        Section.ALLERGIES,
        Section.CARDIAC_RISK,
        Section.USUAL_TREATMENT,
    }
)
