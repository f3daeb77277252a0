"""Completes an injury with what the report says elsewhere: loss of consciousness, and its external cause."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Occasion, Signal
from codalta.reasons import Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS

_INJURY = CodeSet.parse("S T07 T14")
_EXTERNAL_CAUSE = CodeSet.parse("V W X Y00-Y38")
_TRIP = "W01.0XXA"


def loss_of_consciousness(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A brain injury's sixth character is 0 without it, 1 if it was brief, else 9, and A while the report is silent."""
    said = list(case.everywhere(Signal.UNCONSCIOUS)) if any(map(_is_undetermined, findings)) else []
    concluded = [span for span in said if case.contexts.of((span,)).section in DIAGNOSIS_SECTIONS]
    answers = {case.is_negated(span): span for span in concluded or said}
    for finding in findings:
        if len(answers) == 1 and _is_undetermined(finding):
            ((negated, span),) = answers.items()
            is_brief = case.signal(Signal.BRIEF, case.around.clause(*span))
            sixth = "0" if negated else "1" if is_brief else "9"
            yield finding.recoded(Rule.SPECIFICITY, f"{finding.code[:6]}{sixth}A", (span,))
        else:
            yield finding


def _is_undetermined(finding: Finding) -> bool:
    return finding.code.startswith("S06") and finding.code.endswith("AA") and finding.is_proposed


def external_cause(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """An injury gets the code of how it happened, with the injury's seventh character (guidelines I.C.20.a)."""
    injury = next((one for one in findings if one.proposes(_INJURY) and one.is_final_statement), None)
    injury = injury or next((one for one in findings if one.proposes(_INJURY)), None)
    if injury is None:
        return findings
    causes = [one for one in findings if one.is_diagnosis and one.code in _EXTERNAL_CAUSE]
    told = {one.code for one in causes if one.is_proposed} - {_TRIP, "W18.30XA", "W19.XXXA"}
    if not told and (fall := _fall(injury, case)):
        # The table reads a trip too, and knows that one on a kerb or on ice has another code.
        findings = [one for one in findings if one.code != _TRIP] + [fall]
    encounter = injury.code[-1]
    if encounter not in "DS":
        return findings
    return [
        one.recoded(Rule.EXTERNAL_CAUSE, one.code[:-1] + encounter) if one.proposes(_EXTERNAL_CAUSE) else one
        for one in findings
    ]


def _fall(injury: Finding, case: Case) -> Finding | None:
    """The fall that the report describes best. Later rows of the table say more."""
    rows, falls = case.tables.conversions[Occasion.FALL].of(injury.code), []
    for cue in case.everywhere(Signal.FALL):
        context, words = case.contexts.of((cue,)), case.around.sentence(*cue)
        if case.is_affirmed(cue) and context.section not in HISTORY_SECTIONS | ADVICE_SECTIONS:
            places = ((row, row.words.find(words)) for row in rows)
            falls += [
                (-row.number, Span(min(cue.start, span.start), max(cue.end, span.end)), row.gives)
                for row, span in places
                if span
            ]
    return case.derived(min(falls)[2], min(falls)[1], Rule.EXTERNAL_CAUSE) if falls else None
