"""Rules for what belongs to a relative or to the past."""

from collections.abc import Iterator, Sequence

from codalta.assertion.context import Cue
from codalta.codes import Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Occasion, Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.text.sections import Section


def family_history(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    for finding in findings:
        cue = finding.context.family
        if cue is None or finding.status is Status.EXCLUDED or finding.code.startswith(("Z80", "Z81", "Z82", "Z83")):
            yield finding
            continue
        yield finding.excluded(Reason(Cause.RELATIVE, cue.text))
        if finding.is_diagnosis and (code := case.conversion(Occasion.FAMILY, finding)):
            yield finding.recoded(Rule.FAMILY_HISTORY, code, (cue.span,))


def earlier_operations(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    for finding in findings:
        cue = finding.context.past
        if cue is None and case.is_in(finding, Group.SURGERY):
            # An illness of a few days is this episode's, but an operation of a few days ago is not.
            span = case.signal(Signal.EARLIER, case.around.clause_after(finding.end, 6))
            cue = Cue(text=case.quote(span), span=span) if span else None
        if finding.is_diagnosis or finding.status is Status.EXCLUDED or cue is None:
            yield finding
            continue
        yield finding.excluded(Reason(Cause.EARLIER_OPERATION, cue.text))
        ended = case.is_in(finding, Group.ONGOING_PROCEDURE) and (finding.context.resolved or not cue.from_section)
        if not ended and (code := case.conversion(Occasion.OPERATION, finding)):
            yield finding.as_diagnosis(Rule.EARLIER_OPERATION, code)


def personal_history(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Disease that is over becomes a history code, if it has one. Chronic disease stays active."""
    current = {
        finding.code[:3]
        for finding in findings
        if finding.is_proposed and finding.is_diagnosis and not finding.context.past and finding.is_final_statement
    }
    for finding in findings:
        if not finding.is_diagnosis or finding.status is Status.EXCLUDED:
            yield finding
        elif case.is_in(finding, Group.CANCER):
            yield from _cancer(finding, case, current)
        elif code := _sequela(finding, case):
            yield from finding.replaced(Rule.SEQUELA, code)
        elif cue := _why_over(finding, case):
            yield from _as_history(finding, case, cue)
        elif reason := _why_perhaps_over(finding, case):
            yield finding.for_review(reason)
        else:
            yield finding


def _why_perhaps_over(finding: Finding, case: Case) -> Reason | None:
    if case.is_in(finding, Group.CURABLE) and (finding.context.past or finding.section is not Section.COURSE):
        is_current = finding.is_final_statement and finding.code[0] != "B"
        if not is_current and (cue := case.affirmed_signal(Signal.CURES, case.clause(finding))):
            return Reason(Cause.PERHAPS_OVER, case.quote(cue))
    was_treated = finding.code[0] == "S" and _operation(finding, case)
    if was_treated and (cue := case.signal(Signal.EARLIER, case.clause(finding))):
        return Reason(Cause.TREATED_EARLIER, case.quote(cue))
    if finding.context.past and not finding.is_final_statement and not _persists(finding, case):
        return Reason(Cause.UNDATED_HISTORY)
    return None


def _persists(finding: Finding, case: Case) -> bool:
    return (
        any(case.is_in(finding, group) for group in (Group.LASTING, Group.HISTORY, Group.PERSISTENT))
        or case.catalogue.is_chronic(finding.code)
        or case.signal(Signal.ONGOING, case.clause(finding)) is not None
    )


def _as_history(finding: Finding, case: Case, cue: str) -> Iterator[Finding]:
    yield finding.excluded(Reason(Cause.OVER, cue))
    operated = case.conversion(Occasion.OPERATED, finding) if _operation(finding, case) else None
    if code := operated or case.conversion(Occasion.PAST, finding):
        yield finding.recoded(Rule.PERSONAL_HISTORY, code)


def _operation(finding: Finding, case: Case) -> str | None:
    if finding.section is Section.SURGICAL_HISTORY and finding.context.past:
        return finding.context.past.text
    span = case.affirmed_signal(Signal.OPERATED, case.clause(finding))
    return case.quote(span) if span else None


def _why_over(finding: Finding, case: Case) -> str | None:
    past, resolved = finding.context.past, finding.context.resolved
    # "Hace un mes pasó una neumonía, ya curada."
    if (
        resolved
        and not finding.is_final_statement
        and case.signal(Signal.EARLIER, case.around.before(finding.start, 6))
    ):
        past = past or resolved
    if past is None or case.is_in(finding, Group.HISTORY):
        return None
    if resolved:
        return resolved.text
    if case.is_in(finding, Group.CURED_BY_SURGERY) and (operation := _operation(finding, case)):
        return operation
    if case.is_in(finding, Group.OUTGROWN) and (when := case.signal(Signal.CHILDHOOD, case.clause(finding))):
        return case.quote(when)
    if case.is_in(finding, Group.LASTING):
        return None
    if case.is_in(finding, Group.EPISODIC):
        return past.text
    lasts = past.from_section or case.catalogue.is_chronic(finding.code)
    return None if lasts or case.affirmed_signal(Signal.ONGOING, case.clause(finding)) else past.text


def _sequela(finding: Finding, case: Case) -> str | None:
    if not (rows := case.tables.conversions[Occasion.SEQUELA].of(finding.code)):
        return None
    opening = case.around.clause_before(finding.start, 3) + case.around.inside(finding.start, finding.end)
    words = case.sentence(finding)
    if (finding.context.past or case.signal(Signal.SEQUELA, opening)) and case.affirmed_signal(Signal.SEQUELA, words):
        for row in reversed(rows):
            deficit = row.words.find(words)
            if not row.words or (deficit and case.is_affirmed(deficit)):
                return row.gives
    return None


def _cancer(finding: Finding, case: Case, current: set[str]) -> Iterator[Finding]:
    """A past cancer is active while it is present or under treatment, and history once it has been eradicated."""
    past, resolved = finding.context.past, finding.context.resolved
    words = case.sentence(finding) if past or resolved else ()
    active = case.affirmed_signal(Signal.ACTIVE_CANCER, words)
    if past is None and (active or not resolved):
        yield finding
    elif resolved and not active:
        yield from _as_history(finding, case, resolved.text)
    elif active or finding.code[:3] in current:
        yield finding.touched(Rule.ACTIVE_CANCER)
    elif case.is_in(finding, Group.LASTING):
        yield finding
    elif treated := case.affirmed_signal(Signal.TREATED, words):
        yield from _as_history(finding, case, case.quote(treated))
    elif past and (not past.from_section or finding.section is Section.SURGICAL_HISTORY):
        yield from _as_history(finding, case, past.text)
    else:
        yield finding.for_review(Reason(Cause.UNDATED_CANCER))
