"""Whether a diagnosis was present on admission (guidelines, appendix I). A model says what arose during the stay."""

from collections.abc import Mapping, Sequence

from codalta.codes import PresentOnAdmission
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, Features
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.offsets import AROSE, moved
from codalta.episode.roles import is_said_to_be_late
from codalta.terminology.edits import is_poa_exempt

_LATE_FROM = 0.4


def arose_chances(described: Mapping[str, Features], model: DecisionModel) -> dict[str, float]:
    """The probability that each diagnosis arose during the stay."""
    if model.arose is None:
        return dict.fromkeys(described, 0.0)
    chances = model.arose.probabilities(list(described.values()))[0].tolist()
    return {
        code: 1.0 if is_said_to_be_late(features) else moved(chance, model.offsets, code, AROSE)
        for (code, features), chance in zip(described.items(), chances, strict=True)
    }


def present_on_admission(
    findings: Sequence[Finding], case: Case, *, arose: float, is_principal: bool
) -> PresentOnAdmission | None:
    """For the findings of one code. D and I are a coder's judgement, and never given."""
    first = findings[0]
    if not case.report.inpatient or not first.is_diagnosis:
        return None
    if is_poa_exempt(first.code, case.catalogue):
        return "E"
    if case.is_in(first, Group.DURING_DELIVERY):
        return "N"
    if case.is_in(first, Group.CANCER) or is_principal:
        return "S"
    return "N" if arose >= _LATE_FROM else "S"
