"""Rules on whether the report asserts a thing: negation, plans, doubt, and where it is said."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Status
from codalta.episode.case import Case
from codalta.episode.finding import ADVICE_SECTIONS, Finding
from codalta.episode.rule_rows import Group, Signal
from codalta.terminology.notation import CodeSet
from codalta.text.sections import Section

NOT_STATED = "not-stated"
_HEADING_GAP = 8
_RESULTS = frozenset({Section.EXAMINATION, Section.LABORATORY, Section.STUDIES})
_ARRIVAL = frozenset({Section.HEADER, Section.REASON, Section.REQUEST, Section.PRESENT_ILLNESS, Section.UNKNOWN})
# Births, signs, injuries and their causes are seen, not surmised. Some troubles of a pregnancy pass before its end.
_SELF_EVIDENT = CodeSet.parse("O P R S T V W X Y !O20 !O21 !O23 !O32 !O44 !O47 !T78")


def drop_negated(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    for finding in findings:
        cue = finding.context.negated
        yield finding.excluded("negated", f'negated: "{cue.text}"') if cue else finding


def drop_planned(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    for finding in findings:
        if finding.status is not Status.EXCLUDED and (cue := finding.context.planned):
            yield finding.excluded("planned", f'conditional or planned: "{cue.text}"')
        else:
            yield finding


def weigh_doubt(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A doubt that remains among an inpatient's final diagnoses is coded as established."""
    for finding in findings:
        if not finding.is_proposed or not (cue := finding.context.doubtful):
            yield finding
        elif not (finding.is_diagnosis and _is_concluded(finding, case)):
            yield finding.for_review("doubtful", f'doubtful: "{cue.text}"')
        elif case.signal(Signal.UNSETTLED, case.around.inside(*cue.span)[:2]):
            yield finding.for_review("doubtful", f'an open question rather than a likely diagnosis: "{cue.text}"')
        elif not case.report.inpatient:
            yield finding.for_review("doubtful", f'doubtful in outpatient care: "{cue.text}"')
        elif case.is_in(finding, Group.CONFIRMED_ONLY):
            yield finding.for_review("doubtful", f'coded only when confirmed: "{cue.text}"')
        else:
            yield finding.touched("doubtful-at-discharge")


def _is_concluded(finding: Finding, case: Case) -> bool:
    if case.concludes:
        return finding.is_final_statement
    return bool(case.signal(Signal.CONCLUDES, case.around.before(finding.start, 10)))


def drop_spurious(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    statements = case.statements_with(Signal.SPURIOUS)
    for finding in findings:
        applies = statements and finding.is_diagnosis and finding.is_proposed
        cue = case.affirmed_signal(Signal.SPURIOUS, case.clause(finding)) if applies else None
        yield finding.for_review("spurious", f'perhaps not real: "{case.quote(cue)}"') if cue else finding


def require_uptake(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An acute illness named on arrival is a working diagnosis, or an earlier one, until the report takes it up."""
    later = [one for one in findings if one.is_proposed and one.is_diagnosis and one.section not in _ARRIVAL]
    taken_up = {finding.code[:3] for finding in later}
    for finding in findings:
        is_open = case.concludes and finding.is_proposed and finding.section in _ARRIVAL
        if is_open and finding.code[:3] not in taken_up and _is_provisional(finding, case):
            yield finding.for_review(NOT_STATED, "named on arrival, and the diagnoses do not take it up")
        else:
            yield finding


def _is_provisional(finding: Finding, case: Case) -> bool:
    before = case.around.before(finding.start)
    if not case.is_in(finding, Group.EPISODIC) or case.signal(Signal.LATE_ONSET, before):
        return False
    return finding.code not in _SELF_EVIDENT or bool(case.signal(Signal.EARLIER, before))


def require_clinician(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A test result or a line of advice is no diagnosis until the clinician states it."""
    for finding in findings:
        if not finding.is_proposed or (reason := _unstated(finding, case)) is None:
            yield finding
        else:
            yield finding.for_review(NOT_STATED, reason)


def _unstated(finding: Finding, case: Case) -> str | None:
    if finding.kind is Kind.PROCEDURE:
        return _undone(finding, case)
    if finding.code.startswith("Z79") and finding.section is Section.COURSE and not finding.context.past:
        return "named only during the stay, so it may not be for the long term"
    if finding.is_final_statement or case.is_in(finding, Group.STATE) or case.is_in(finding, Group.ORGANISM):
        return None
    if finding.section in ADVICE_SECTIONS and case.concludes:
        return "named only in the advice at discharge"
    if case.concludes and (finding.section in _RESULTS or _is_incidental(finding, case)):
        return "a finding of a test or examination that the diagnoses do not take up"
    if case.is_in(finding, Group.MINOR):
        return "a sign or symptom that the diagnoses do not take up"
    return None


def _is_incidental(finding: Finding, case: Case) -> bool:
    """As in `El TC muestra quistes renales`, with nothing done about them."""
    return (
        finding.section is Section.COURSE
        and not (finding.context.past or case.is_in(finding, Group.EPISODIC))
        and case.signal(Signal.IMAGING, case.around.before(finding.start, 12)) is not None
        and case.signal(Signal.MANAGED, case.around.after(finding.end, 10)) is None
    )


def _undone(finding: Finding, case: Case) -> str | None:
    is_insertion = finding.code[0] == "0" and finding.code[2] == "H"
    if is_insertion and case.signal(Signal.THROUGH, case.around.before(finding.start, 4)):
        return "named as a route, so it may have been in place already"
    if case.signal(Signal.PERFORMED, case.around.before(finding.start)):
        return None
    is_surgery = case.is_in(finding, Group.SURGERY)
    if cue := case.signal(Signal.TENTATIVE, case.around.clause_after(finding.end, 6)):
        return f'perhaps only planned: "{case.quote(cue)}"'
    # A surgeon's "Tratamiento: apendicectomía" is what was done.
    heading = case.around.heading(finding.start)
    follows_heading = heading is not None and finding.start - heading.end <= _HEADING_GAP
    if finding.section in ADVICE_SECTIONS and not (
        finding.section is Section.TREATMENT and is_surgery and follows_heading
    ):
        return "named only in the advice at discharge"
    if finding.section in _RESULTS and case.is_in(finding, Group.LASTING_SURGERY):
        return "named only in a test or examination, so it may be an earlier operation"
    if finding.is_final_statement and case.signal(Signal.CAUSED_BY, case.around.before(finding.start, 3)):
        return "named as the cause of a diagnosis, so it may be earlier"
    return None
