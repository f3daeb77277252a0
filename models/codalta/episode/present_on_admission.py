"""Whether a diagnosis was present on admission."""

from collections.abc import Sequence

from codalta.codes import PresentOnAdmission
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Signal
from codalta.terminology.edits import is_poa_exempt
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.words import split_words

_ON_ARRIVAL = HISTORY_SECTIONS | {Section.REASON, Section.PRESENT_ILLNESS, Section.EXAMINATION, Section.USUAL_TREATMENT}


def present_on_admission(
    findings: Sequence[Finding], case: Case, principal: str | None, principal_statements: set[int]
) -> PresentOnAdmission | None:
    """For the findings of one code. None where the report does not say: D and I are a coder's judgement."""
    first = findings[0]
    if not case.report.inpatient or not first.is_diagnosis:
        return None
    if is_poa_exempt(first.code, case.catalogue):
        return "E"
    if case.is_in(first, Group.DURING_DELIVERY):
        return "N"
    if case.is_in(first, Group.CANCER) or first.code == principal:
        return "S"
    early = any(_is_early(finding, case) for finding in findings)
    if any(is_late(finding, case) for finding in findings):
        if not early:
            return "N"
        # Known before and also new in the stay: a flare, or a second event.
        return "S" if case.is_in(first, Group.LASTING) else None
    with_principal = any(case.around.statement(finding.start) in principal_statements for finding in findings)
    chronic = case.catalogue.is_chronic(first.code) and not case.is_in(first, Group.EPISODIC)
    unseen_in_stay = all(finding.section is not Section.COURSE for finding in findings)
    return "S" if early or with_principal or (chronic and unseen_in_stay) else None


def _on_arrival(finding: Finding, case: Case) -> bool:
    words = [*case.around.clause_before(finding.start), *case.around.inside(finding.start, finding.end)]
    return bool(case.signal(Signal.ON_ARRIVAL, [*words, *case.around.clause_after(finding.end, 4)]))


def _is_early(finding: Finding, case: Case) -> bool:
    if _on_arrival(finding, case):
        return True
    return (bool(finding.context.past) or finding.section in _ON_ARRIVAL) and not is_late(finding, case)


def is_late(finding: Finding, case: Case) -> bool:
    if finding.context.past or finding.section in HISTORY_SECTIONS:
        return False
    if finding.section in (Section.REASON, Section.PRESENT_ILLNESS):
        # Here "al tercer día" counts from the start of the illness, not of the stay.
        return bool(case.signal(Signal.IN_STAY, case.around.before(finding.start)))
    heading = case.around.heading(finding.start)
    words = [*(split_words(case.document.text, *heading) if heading else ()), *case.around.before(finding.start)]
    words += case.around.inside(finding.start, finding.end)
    words += case.around.clause_after(finding.end)
    return bool(case.signal(Signal.LATE_ONSET, words)) and not _on_arrival(finding, case)
