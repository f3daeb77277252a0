"""Only what the clinician documents as a diagnosis, or as done, is coded. A test result or a line of advice is not."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, Section

_HEADING_GAP = 8
_RESULTS = frozenset({Section.EXAMINATION, Section.LABORATORY, Section.STUDIES})
_ARRIVAL = frozenset({Section.HEADER, Section.REASON, Section.REQUEST, Section.PRESENT_ILLNESS, Section.UNKNOWN})
# Births, signs, injuries and their causes are seen, not surmised. Some troubles of a pregnancy pass before its end.
_SELF_EVIDENT = CodeSet.parse("O P R S T V W X Y !O20 !O21 !O23 !O32 !O44 !O47 !T78")


def require_uptake(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An acute illness named on arrival is a working diagnosis, or an earlier one, until it is taken up (III.A)."""
    later = [one for one in findings if one.is_proposed and one.is_diagnosis and one.section not in _ARRIVAL]
    taken_up = {finding.code[:3] for finding in later}
    for finding in findings:
        is_open = case.concludes and finding.is_proposed and finding.section in _ARRIVAL
        if is_open and finding.code[:3] not in taken_up and _is_provisional(finding, case):
            yield finding.for_review(Reason(Cause.ONLY_ON_ARRIVAL))
        else:
            yield finding


def _is_provisional(finding: Finding, case: Case) -> bool:
    before = case.around.before(finding.start)
    if not case.is_in(finding, Group.EPISODIC) or case.signal(Signal.LATE_ONSET, before):
        return False
    return finding.code not in _SELF_EVIDENT or bool(case.signal(Signal.EARLIER, before))


def require_clinician(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A test result or a line of advice is no diagnosis until the clinician states it (III.B)."""
    for finding in findings:
        why = _unstated(finding, case) if finding.is_proposed else None
        # A simple cyst that only a scan shows is not even worth a coder's look (guidelines III.B).
        is_trivial = why and why.cause is Cause.ONLY_IN_TESTS and case.is_in(finding, Group.INCIDENTAL)
        yield finding.excluded(why) if why and is_trivial else finding.for_review(why)


def _unstated(finding: Finding, case: Case) -> Reason | None:
    if finding.kind is Kind.PROCEDURE:
        return _undone(finding, case)
    if finding.code.startswith("Z79") and finding.section is Section.COURSE and not finding.context.past:
        return Reason(Cause.ONLY_IN_STAY)
    if finding.is_final_statement or case.is_in(finding, Group.STATE) or case.is_in(finding, Group.ORGANISM):
        return None
    if finding.section in ADVICE_SECTIONS and case.concludes:
        return Reason(Cause.ONLY_IN_ADVICE)
    if case.concludes and (finding.section in _RESULTS or _is_incidental(finding, case)):
        return Reason(Cause.ONLY_IN_TESTS)
    if case.is_in(finding, Group.MINOR):
        return Reason(Cause.MINOR_SYMPTOM)
    return None


def _is_incidental(finding: Finding, case: Case) -> bool:
    """As in `El TC muestra quistes renales`, with nothing done about them."""
    return (
        finding.section is Section.COURSE
        and not (finding.context.past or case.is_in(finding, Group.EPISODIC))
        and case.signal(Signal.IMAGING, case.around.before(finding.start, 12)) is not None
        and case.signal(Signal.MANAGED, case.around.after(finding.end, 10)) is None
    )


def _undone(finding: Finding, case: Case) -> Reason | None:
    is_insertion = finding.code[0] == "0" and finding.code[2] == "H"
    if is_insertion and case.signal(Signal.THROUGH, case.around.before(finding.start, 4)):
        return Reason(Cause.NAMED_AS_ROUTE)
    if case.signal(Signal.PERFORMED, case.around.before(finding.start)):
        return None
    is_surgery = case.is_in(finding, Group.SURGERY)
    if cue := case.signal(Signal.TENTATIVE, case.around.clause_after(finding.end, 6)):
        return Reason(Cause.PERHAPS_PLANNED, case.quote(cue))
    # A surgeon's "Tratamiento: apendicectomía" is what was done.
    heading = case.around.heading(finding.start)
    follows_heading = heading is not None and finding.start - heading.end <= _HEADING_GAP
    if finding.section in ADVICE_SECTIONS and not (
        finding.section is Section.TREATMENT and is_surgery and follows_heading
    ):
        return Reason(Cause.ONLY_IN_ADVICE)
    if finding.section in _RESULTS and case.is_in(finding, Group.LASTING_SURGERY):
        return Reason(Cause.OPERATION_IN_TESTS)
    if finding.is_final_statement and case.signal(Signal.CAUSED_BY, case.around.before(finding.start, 3)):
        return Reason(Cause.NAMED_AS_CAUSE)
    return None
