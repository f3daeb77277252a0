"""Holds back a built code whose words tell of no operation of its own in this stay."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.procedures import WORDS
from codalta.reasons import Cause, Reason
from codalta.text.phrases import Phrases
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section


def _phrases(name: str) -> Phrases:
    return Phrases(WORDS.in_order(name))


_CALLED_OFF = Phrases(
    wording
    for verb in WORDS.in_order("calls off")
    for noun in WORDS.in_order("any operation")
    for wording in (f"{verb} la {noun}", f"{verb} el {noun}", f"{noun} {verb}", f"{noun} se {verb}")
)
_INTENDED, _ATTEMPTED, _FAILED = _phrases("intended"), _phrases("attempted"), _phrases("failed")
_RETURNS, _AFTER, _WITHIN = _phrases("comes back"), _phrases("after"), _phrases("this hospital")
_WHO_ARRIVES = _phrases("who arrives")
_COMES_FROM, _THERE, _ELSEWHERE = _phrases("comes from"), _phrases("there"), _phrases("done elsewhere")
_ALSO_A_FINDING, _DONE = _phrases("also a finding"), _phrases("shows it was done")
_ANAESTHESIA, _BLEEDING = _phrases("anaesthesia"), _phrases("bleeding")
_OF_ANAESTHESIA = frozenset({"0BH1", "0BH17EZ", "0BH18EZ", "5A19", "5A1935Z"})
_CONTROL = ("0W3", "0X3", "0Y3")
# The root operations Control and Inspection, of which haemostasis is no step.
_NO_SURGERY = "3J"
# In words: a lead-in such as `para la realización de`, and the sentence before a mention.
_LEAD_IN, _SENTENCE = 4, 30


def hold_undone(built: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Each mention is judged alone, so another that tells of the operation as done still proposes its code."""
    if not built:
        return
    called_off = max(filter(case.is_affirmed, case.spans_of(_CALLED_OFF)), default=None)
    is_operated = any(one.is_proposed and one.code[0] == "0" and one.code[2] not in _NO_SURGERY for one in built)
    bleeds = any(map(case.is_affirmed, case.spans_of(_BLEEDING)))
    for finding in built:
        is_haemostasis = finding.code.startswith(_CONTROL) and is_operated and not bleeds
        if is_haemostasis or (finding.code in _OF_ANAESTHESIA and _ANAESTHESIA.find(case.sentence(finding))):
            yield finding.excluded(Reason(Cause.INTEGRAL_STEP))
        else:
            yield finding.for_review(
                case.reason(Cause.NEGATED, _abandoned(finding, case, called_off))
                or case.reason(Cause.EARLIER_OPERATION, _before_the_stay(finding, case))
                or (Reason(Cause.SELDOM_SIGNED) if _is_a_finding(finding, case) else None)
            )


def _abandoned(finding: Finding, case: Case, called_off: Span | None) -> Span | None:
    """An attempt that failed (B3.3), or the purpose of a stay whose operation was called off."""
    lead_in = case.around.clause_before(finding.start, _LEAD_IN)
    if _ATTEMPTED.find(lead_in) and (failed := _FAILED.find(case.around.after(finding.start, _SENTENCE))):
        return failed
    is_intended = finding.context.section is Section.REASON or _INTENDED.find(lead_in)
    return called_off if called_off and is_intended and called_off.start > finding.start else None


def _before_the_stay(finding: Finding, case: Case) -> Span | None:
    """`Reingresa a los diez días de una...`, `procede de otro hospital, donde...`, or `con una..., que acude`."""
    before = case.around.before(finding.start, _SENTENCE)
    after_it, there = _AFTER.find(before[-_LEAD_IN:]), _THERE.find(before)
    cue = (after_it and _RETURNS.find(before)) or (there and _COMES_FROM.find(before))
    if cue and not _WITHIN.find(case.around.inside(cue.start, finding.start)):
        return cue
    arrives = None if _INTENDED.find(before) else _WHO_ARRIVES.find(case.around.after(finding.start, _SENTENCE))
    return arrives or _ELSEWHERE.find(case.around.clause_after(finding.start, 2 * _LEAD_IN))


def _is_a_finding(finding: Finding, case: Case) -> bool:
    """`Dilatación de la vía biliar` is what a scan shows, unless a term, a verb or an instrument makes it an act."""
    section = finding.context.section
    return bool(
        _ALSO_A_FINDING.find(case.around.inside(finding.start, finding.end)[:1])
        and section is not Section.PROCEDURES
        and (section in DIAGNOSIS_SECTIONS or "vocabulary" not in finding.source.stages)
        and not _DONE.find(case.sentence(finding))
    )
