"""Rules for what belongs to a relative or to the past."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.surroundings import offsets_in

# A mention is past from this probability, and an operation with a cue of the past from a lower one.
_OVER, _WITH_A_CUE = 0.5, 0.1
BEFORE_THE_STAY = HISTORY_SECTIONS | {Section.REASON, Section.PRESENT_ILLNESS, Section.HEADER}


def family_history(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A relative's disease gives a family history code, if it has one (guidelines I.C.21.c.4)."""
    for finding in findings:
        cue = finding.context.family
        if cue is None or finding.status is Status.EXCLUDED or finding.code.startswith(("Z80", "Z81", "Z82", "Z83")):
            yield finding
            continue
        yield finding.excluded(Reason(Cause.RELATIVE, cue.text))
        if finding.is_diagnosis and (code := case.conversion(Occasion.FAMILY, finding)):
            yield finding.as_history(Rule.FAMILY_HISTORY, code, (cue.span,))


def earlier_operations(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An operation of before this stay is no procedure of it, but may leave a status code (I.C.21.c.3)."""
    for finding in findings:
        if finding.is_diagnosis or finding.status is Status.EXCLUDED or not _is_earlier(finding, case):
            yield finding
            continue
        cue = finding.context.past
        yield finding.excluded(Reason(Cause.EARLIER_OPERATION, _cue(finding, case)))
        is_usual = cue is not None and cue.from_section and not finding.context.resolved
        has_ended = case.is_in(finding, Group.ONGOING_PROCEDURE) and not is_usual
        if not has_ended and (code := case.conversion(Occasion.OPERATION, finding)):
            yield finding.as_history(Rule.EARLIER_OPERATION, code)


def _is_earlier(finding: Finding, case: Case) -> bool:
    # An illness of a few days is this stay's, but an operation of a few days ago is not.
    if case.is_in(finding, Group.SURGERY) and _said_earlier(finding, case):
        return True
    cue = finding.context.past
    return finding.assessment.past >= (_WITH_A_CUE if cue else _OVER) or (cue is not None and cue.from_section)


def resolved_in_this_stay(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A final diagnosis such as "neumonía resuelta" is no history if the course tells of it (guidelines III)."""
    in_course = {one.code[:3] for one in findings if one.section is Section.COURSE and one.stands}
    for finding in findings:
        is_cured = finding.is_final_statement and finding.context.resolved and case.is_in(finding, Group.EPISODIC)
        if is_cured and finding.code[:3] in in_course and not case.signal(Signal.LONG_AGO, case.clause(finding)):
            yield finding.still_present()
        else:
            yield finding


def personal_history(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Disease that is over, by the assertion model, becomes a history code if it has one (guidelines I.C.21.c.4)."""
    for finding in findings:
        if not finding.is_diagnosis or finding.status is Status.EXCLUDED or case.is_in(finding, Group.HISTORY):
            yield finding
        elif finding.assessment.past >= _OVER or _is_over_by_its_group(finding, case):
            yield finding.excluded(Reason(Cause.OVER, _cue(finding, case)))
            operated = case.conversion(Occasion.OPERATED, finding) if _was_operated(finding, case) else None
            if code := operated or case.conversion(Occasion.PAST, finding):
                yield finding.as_history(Rule.PERSONAL_HISTORY, code)
        elif case.is_in(finding, Group.CURABLE) and not (finding.is_final_statement and finding.code[0] != "B"):
            yield finding.for_review(
                case.reason(Cause.PERHAPS_OVER, case.affirmed_signal(Signal.CURES, case.clause(finding)))
            )
        else:
            yield finding


def _is_over_by_its_group(finding: Finding, case: Case) -> bool:
    """A hospital extends these groups and signals, so they hold whatever the model says."""
    if finding.context.past is None:
        return False
    is_outgrown = case.is_in(finding, Group.OUTGROWN) and case.signal(Signal.CHILDHOOD, case.clause(finding))
    return bool(is_outgrown or (case.is_in(finding, Group.CURED_BY_SURGERY) and _was_operated(finding, case)))


def _cue(finding: Finding, case: Case) -> str:
    cue = finding.context.resolved or finding.context.past
    return cue.text if cue else case.quote(_said_earlier(finding, case) or Span(finding.start, finding.end))


def _said_earlier(finding: Finding, case: Case) -> Span | None:
    return case.signal(Signal.EARLIER, case.around.clause_after(finding.end, 6))


def _was_operated(finding: Finding, case: Case) -> bool:
    return finding.section is Section.SURGICAL_HISTORY or bool(
        case.affirmed_signal(Signal.OPERATED, case.clause(finding))
    )


def status_of_this_stay(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A final `colecistitis intervenida` tells of this stay's operation, which leaves no status yet (I.C.21.c.3)."""
    operations = [one for one in findings if one.is_proposed and case.is_in(one, Group.SURGERY)]
    left = {code[:5] for one in operations if (code := case.conversion(Occasion.OPERATION, one))}
    known = {one.code for one in findings if one.section in BEFORE_THE_STAY and one.is_proposed}
    done = offsets_in([span for one in findings if one.is_proposed and not one.is_diagnosis for span in one.spans])
    for finding in findings:
        is_new = finding.code[0] == "Z" and finding.code[:5] in left and finding.code not in known
        # A model may read the operation's own words as an earlier one, such as a previous caesarean.
        is_misread = finding.is_guess and case.is_in(finding, Group.HISTORY) and offsets_in(finding.spans) & done
        is_left = finding.is_proposed and finding.is_diagnosis and (is_new or is_misread)
        yield finding.excluded(Reason(Cause.LEFT_BY_THIS_STAY)) if is_left else finding
