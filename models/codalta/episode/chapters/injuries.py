"""Completes an injury with what the report says elsewhere: loss of consciousness, and its external cause."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.episode.tables import Conversion
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS
from codalta.text.surroundings import Words

_INJURY = CodeSet.parse("S T07 T14 T17 T18 T20-T32")
_EXTERNAL_CAUSE = CodeSet.parse("V W X Y00-Y38")
# Alone, "caída" may be of a blood count, "mordedura" of the tongue, and "impacto" of anything.
_TOO_VAGUE = CodeSet.parse("W19 W26.9 W44.9 W64")
# How many injuries, and how many statements of intent, are looked at.
_MOST = 4


@only_with("S06")
def loss_of_consciousness(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A brain injury's sixth character is 0 without it, 1 if it was brief, else 9; and A if nothing is said (I.B.2)."""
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


@only_with("S", "T")
def healing(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An injury that the diagnoses give as healing has the seventh character D, wherever it is named (I.C.19.a)."""
    injuries = (one for one in findings if one.proposes(_INJURY) and one.is_final_statement)
    cues = {one.code[:3]: cue for one in injuries if (cue := case.affirmed_signal(Signal.HEALING, case.clause(one)))}
    for finding in findings:
        if (cue := cues.get(finding.code[:3])) and finding.proposes(_INJURY) and finding.code.endswith("A"):
            yield from finding.replaced(Rule.SPECIFICITY, finding.code[:-1] + "D", (cue,))
        else:
            yield finding


@only_with("S", "T")
def external_cause(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """An injury gets the code of how it happened, with the injury's seventh character (guidelines I.C.20.a)."""
    injuries = sorted((one for one in findings if one.proposes(_INJURY)), key=lambda one: not one.is_final_statement)
    if not injuries:
        return findings
    if accident := next(filter(None, (_accident(one, case) for one in injuries[:_MOST])), None):
        findings = list(_with_accident(findings, accident, case))
    encounter = injuries[0].code[-1]
    if encounter not in "DS":
        return findings
    return [
        one.recoded(Rule.EXTERNAL_CAUSE, one.code[:-1] + encounter)
        if one.proposes(_EXTERNAL_CAUSE) and one.code.endswith("A")
        else one
        for one in findings
    ]


class _Accident(NamedTuple):
    # From the event to its finest code: a traffic accident, of a cyclist, against a car.
    rows: tuple[Conversion, ...]
    span: Span


def _accident(injury: Finding, case: Case) -> _Accident | None:
    """The account that says most. An assault outranks a traffic accident, and that any other event (I.C.20.f)."""
    table = case.tables.conversions[Occasion.CAUSE]
    # The intent may stand far from the account, as among the diagnoses.
    intents = (cue for cue in case.everywhere(Signal.SELF_HARM) if case.is_current(cue))
    intent = tuple(
        word for cue in islice(intents, _MOST) for word in case.around.before(cue.start, 1) + case.around.inside(*cue)
    )
    accounts = []
    for row in table.of(injury.code):
        for cue in case.spans_of(row.words):
            if _is_of_this_injury(cue, injury, case):
                words = case.around.sentence(*cue)
                accounts.append(_refined(_Accident((row,), cue), words, intent, case))
    told = [one for one in accounts if one.rows[-1].gives not in _TOO_VAGUE]
    return max(told, key=lambda one: (one.rows[0].number, len(one.rows), one.rows[-1].number), default=None)


def _is_of_this_injury(event: Span, injury: Finding, case: Case) -> bool:
    if not case.is_affirmed(event) or case.contexts.of((event,)).section in HISTORY_SECTIONS | ADVICE_SECTIONS:
        return False
    return injury.code[-1] in "DS" or not case.signal(Signal.LONG_AGO, case.around.clause(*event))


def _refined(accident: _Accident, words: Words, intent: Words, case: Case) -> _Accident:
    """Follows the last row that refines the code so far, until none does."""
    rows, span = accident
    for row in reversed(case.tables.conversions[Occasion.CAUSE].of(rows[-1].gives)):
        if row in rows:
            continue
        if detail := next(filter(case.is_affirmed, row.words.find_all(words)), None):
            span = Span(min(span.start, detail.start), max(span.end, detail.end))
        if detail or row.words.find(intent):
            return _refined(_Accident((*rows, row), span), words, intent, case)
    return accident


def _with_accident(findings: Sequence[Finding], accident: _Accident, case: Case) -> Iterator[Finding]:
    """The table's code replaces the vaguer ones, and any other that was read from the same sentence."""
    codes = [row.gives for row in accident.rows]
    statement = case.around.statement(accident.span.start)
    for one in findings:
        is_cause = one.is_diagnosis and one.code in _EXTERNAL_CAUSE and one.status is not Status.EXCLUDED
        if is_cause and one.code != codes[-1] and (one.code in codes or case.around.statement(one.start) == statement):
            yield one.excluded(Reason(Cause.REPLACED, code=codes[-1]), Rule.EXTERNAL_CAUSE)
        else:
            yield one
    yield case.derived(codes[-1], accident.span, Rule.EXTERNAL_CAUSE)
