"""What a mention's context does to its code: negated and planned are excluded, and doubtful mostly goes to review."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule


def weigh_certainty(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Only what the clinician affirms is coded (guidelines I.A.19, II.H and III.C)."""
    has_spurious = next(case.everywhere(Signal.SPURIOUS), None) is not None
    for finding in findings:
        context = finding.context
        if context.negated and not _is_part_of_term(context.negated.span, finding):
            yield finding.excluded(Reason(Cause.NEGATED, context.negated.text))
        # An order not to resuscitate is in force now, though it speaks of what may happen.
        elif context.planned and not (finding.code == "Z66" and case.signal(Signal.ORDERED, case.sentence(finding))):
            yield finding.excluded(Reason(Cause.PLANNED, context.planned.text))
        else:
            weighed = _weigh_doubt(finding, case)
            yield weighed.for_review(_spurious(finding, case)) if has_spurious else weighed


def _is_part_of_term(cue: Span, finding: Finding) -> bool:
    """The vocabulary's `no RCP` denies nothing."""
    return finding.source.term_score == 1 and cue.start == finding.start and cue.end < finding.end


def _weigh_doubt(finding: Finding, case: Case) -> Finding:
    """A doubt that remains among an inpatient's final diagnoses is coded as established (guidelines II.H and III.C)."""
    if not finding.is_proposed or not (cue := finding.context.doubtful):
        return finding
    if case.signal(Signal.UNSETTLED, case.around.inside(*cue.span)[:2]):
        cause = Cause.OPEN_QUESTION
    elif not case.report.inpatient:
        cause = Cause.DOUBTFUL_OUTPATIENT
    elif case.is_in(finding, Group.CONFIRMED_ONLY):
        cause = Cause.NEEDS_CONFIRMATION
    elif not (finding.is_diagnosis and _is_concluded(finding, case)):
        cause = Cause.DOUBTFUL
    else:
        return finding.touched(Rule.DOUBTFUL_AT_DISCHARGE)
    return finding.for_review(Reason(cause, cue.text))


def _is_concluded(finding: Finding, case: Case) -> bool:
    if case.concludes:
        return finding.is_final_statement
    return bool(case.signal(Signal.CONCLUDES, case.around.before(finding.start, 10)))


def _spurious(finding: Finding, case: Case) -> Reason | None:
    cue = case.affirmed_signal(Signal.SPURIOUS, case.clause(finding)) if finding.is_diagnosis else None
    return case.reason(Cause.SPURIOUS, cue)
