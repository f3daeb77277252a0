"""The principal diagnosis: the condition that, after study, explains the admission."""

from collections.abc import Sequence

from codalta.codes import Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.present_on_admission import is_late
from codalta.episode.tables import Group, Signal, Within
from codalta.terminology.edits import barred_as_principal, is_manifestation
from codalta.text.sections import Section

_STATEMENTS_READ = 3


def choose_principal(findings: Sequence[Finding], case: Case) -> str | None:
    """None when the report does not show it."""
    diagnoses = sorted((finding for finding in findings if finding.is_diagnosis), key=lambda finding: finding.start)
    proposed = [finding for finding in diagnoses if finding.is_proposed]
    birth = next((finding for finding in proposed if finding.code.startswith("Z38")), None)
    if birth:
        return birth.code
    stated = _concluded(diagnoses, case) if case.concludes else _narrated(proposed, case)
    chosen = stated or _delivery(proposed, case)
    chosen = _sequenced(chosen, proposed, case) if chosen else None
    return chosen.code if chosen and _may_lead(chosen, case) else None


def _may_lead(finding: Finding, case: Case) -> bool:
    return finding.is_proposed and not barred_as_principal(finding.code, finding.kind, case.catalogue)


def _concluded(diagnoses: Sequence[Finding], case: Case) -> Finding | None:
    """The first condition of the first statement. If that statement was not understood, the second is no answer."""
    sections = {sentence.section for sentence in case.document.sentences}
    section = Section.PRINCIPAL_DIAGNOSIS if Section.PRINCIPAL_DIAGNOSIS in sections else Section.DIAGNOSES
    sentences = [one for one in case.document.sentences if one.section is section]
    for sentence in [one for one in sentences if any(word.folded.isalpha() for word in one.words)][:_STATEMENTS_READ]:
        said = [finding for finding in diagnoses if sentence.span.start <= finding.start < sentence.span.end]
        if chosen := _leading(said, case):
            return chosen if section is Section.PRINCIPAL_DIAGNOSIS else _unless_unordered(chosen, diagnoses, case)
        if not said and case.signal(Signal.SAME_AS_BEFORE, [one for one in sentence.words if one.folded.isalpha()][:4]):
            continue
        if not said or any(finding.status is Status.REVIEW for finding in said):
            return None
    return None


def _unless_unordered(first: Finding, diagnoses: Sequence[Finding], case: Case) -> Finding | None:
    """Not every list starts with the cause of the admission. Some start with the history, or with a complication."""
    same = [one for one in diagnoses if one.code[:3] == first.code[:3] and one.is_proposed]
    if any(_is_why_admitted(finding, case) for finding in same):
        return first
    if any(one.section is Section.COURSE and is_late(one) for one in same):
        return None
    if not case.is_in(first, Group.BACKGROUND):
        return first
    listed = [one for one in diagnoses if one.is_final_statement and one.is_proposed and not one.context.past]
    statement = case.around.statement(first.start)
    if any(case.around.statement(one.start) == statement and one.start != first.start for one in listed):
        return first
    lesser = (Group.BACKGROUND, Group.LASTING, Group.STATE, Group.SYMPTOM)
    others = [one for one in listed if not any(case.is_in(one, group) for group in lesser)]
    admitted_for = {one.code[:3] for one in diagnoses if one.is_proposed and _is_why_admitted(one, case)}
    return next((one for one in others if one.code[:3] in admitted_for), None) if others else first


def _is_why_admitted(finding: Finding, case: Case) -> bool:
    return finding.section is Section.REASON or (
        not (finding.is_final_statement or finding.context.past)
        and case.signal(Signal.ADMITTED_FOR, case.around.before(finding.start, 8)) is not None
    )


def _leading(said: Sequence[Finding], case: Case) -> Finding | None:
    """A symptom gives way to the cause that is named with it, and any code to its obstetric counterpart."""
    eligible = [finding for finding in said if _may_lead(finding, case)]
    if not eligible:
        return next((finding for finding in said if finding.is_proposed and _follows_its_cause(finding, case)), None)
    first = eligible[0]
    cause = case.signal(Signal.CAUSED_BY, case.around.after(first.end, 10))
    if cause and case.is_in(first, Group.SYMPTOM):
        first = next((one for one in eligible if one.start > cause.start and not case.is_in(one, Group.SYMPTOM)), first)
    same_place = [finding for finding in eligible if finding.start == first.start]
    return max(same_place, key=lambda finding: (finding.code.startswith("O"), -len(finding.spans), finding.end))


def _follows_its_cause(finding: Finding, case: Case) -> bool:
    is_sequenced = bool(case.tables.sequencing.of(finding.code))
    return is_sequenced or is_manifestation(finding.code, case.catalogue)


def _narrated(proposed: Sequence[Finding], case: Case) -> Finding | None:
    """Without a section of diagnoses: what the patient is diagnosed with, else admitted for, if that is one thing."""
    current = [one for one in proposed if not one.context.past and not case.is_in(one, Group.SYMPTOM)]
    current = [finding for finding in current if _may_lead(finding, case)]
    for finding in reversed(current):
        if case.signal(Signal.MOTIVATES, case.around.after(finding.end, 7)):
            return _leading([one for one in current if one.start == finding.start], case)
    for signal in (Signal.DIAGNOSED_AS, Signal.ADMITTED_FOR):
        named: dict[int, Finding] = {}
        for finding in current:
            if cue := case.signal(signal, case.around.before(finding.start, 8)):
                named.setdefault(cue.start, finding)
        if len({finding.code[:3] for finding in named.values()}) == 1:
            start = min(finding.start for finding in named.values())
            return _leading([finding for finding in current if finding.start == start], case)
    acute = [finding for finding in current if case.is_in(finding, Group.EPISODIC)]
    only = acute if len({finding.code[:3] for finding in acute}) == 1 else []
    return _leading([finding for finding in current if finding.section is Section.REASON] or only, case)


def _delivery(proposed: Sequence[Finding], case: Case) -> Finding | None:
    """In a stay for delivery, the complication that the report names first, or the normal delivery."""
    if not any(finding.code.startswith("Z37") for finding in proposed):
        return None
    obstetric = [finding for finding in proposed if finding.code.startswith("O") and _may_lead(finding, case)]
    obstetric.sort(key=lambda one: (not one.is_final_statement, one.coincidental, one.start))
    return next(iter(obstetric), None)


def _sequenced(chosen: Finding, proposed: Sequence[Finding], case: Case) -> Finding:
    """Follows the classification's "code first" instructions."""
    statement = case.around.statement(chosen.start)
    rivals = sorted(
        (finding for finding in proposed if finding.code != chosen.code),
        key=lambda finding: (case.around.statement(finding.start) != statement, not finding.is_final_statement),
    )
    for row in reversed(case.tables.sequencing.of(chosen.code)):
        for rival in rivals:
            near = case.around.statement(rival.start) == statement or row.scope is Within.REPORT
            near = near or (row.scope is Within.CONCLUSIONS and rival.is_final_statement and not rival.context.past)
            if near and rival.code in row.yields_to and _may_lead(rival, case):
                return rival
    if not _may_lead(chosen, case):
        first = case.catalogue.code_first(chosen.code)
        return next((rival for rival in rivals if rival.code in first and _may_lead(rival, case)), chosen)
    return chosen
