"""Whether a diagnosis was present on admission. The assertion model says what arose during the stay."""

from collections.abc import Sequence

from codalta.codes import PresentOnAdmission
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Signal
from codalta.terminology.edits import is_poa_exempt
from codalta.text.sections import HISTORY_SECTIONS, Section

_ON_ARRIVAL = HISTORY_SECTIONS | {Section.REASON, Section.PRESENT_ILLNESS}
# Between these probabilities of having arisen in the stay, the marker is left to a coder.
_EARLY_BELOW, _LATE_FROM = 0.35, 0.5


def present_on_admission(findings: Sequence[Finding], case: Case, *, is_principal: bool) -> PresentOnAdmission | None:
    """For the findings of one code. None where the report leaves it open: D and I are a coder's judgement."""
    first = findings[0]
    if not case.report.inpatient or not first.is_diagnosis:
        return None
    if is_poa_exempt(first.code, case.catalogue):
        return "E"
    if case.is_in(first, Group.DURING_DELIVERY):
        return "N"
    if case.is_in(first, Group.CANCER) or is_principal:
        return "S"
    arose = max(_arose(finding, case) for finding in findings)
    if arose < _EARLY_BELOW:
        return "S"
    if any(finding.section in _ON_ARRIVAL and _arose(finding, case) < _EARLY_BELOW for finding in findings):
        # Known before and also new in the stay: a flare, or a second event.
        return "S" if case.is_in(first, Group.LASTING) or arose < _LATE_FROM else None
    return "N" if arose >= _LATE_FROM else None


def is_late(finding: Finding) -> bool:
    return finding.assessment.arose >= _LATE_FROM


def _arose(finding: Finding, case: Case) -> float:
    """A hospital extends the wording of a late onset, so in the course that holds whatever the model says."""
    lead_in = case.around.before(finding.start) if finding.section is Section.COURSE else ()
    is_stated = case.signal(Signal.LATE_ONSET, lead_in) and not case.signal(Signal.ON_ARRIVAL, lead_in)
    return max(finding.assessment.arose, _LATE_FROM if is_stated and not finding.context.past else 0.0)
