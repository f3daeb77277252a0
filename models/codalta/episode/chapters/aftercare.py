"""A stay whose purpose is the care that follows a treatment, such as a stoma's closure (guidelines I.C.21.c.7)."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.chapters.neoplasms import is_this_admission
from codalta.episode.finding import Finding
from codalta.episode.signals import Signal
from codalta.reasons import Rule
from codalta.text.sections import ADVICE_SECTIONS, HISTORY_SECTIONS, Section

_LEAD_IN = 3
_LEADING = (Section.PRINCIPAL_DIAGNOSIS, Section.DIAGNOSES)


def admitted_for_aftercare(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Adds the code of the care that the patient is admitted for, or that is given as the diagnosis."""
    yield from findings
    table = case.tables.aftercare
    first = next((one for one in case.document.sentences if one.section in _LEADING), None)
    for sentence in case.sentences_with(table):
        for code, span in table.find_each(sentence.words):
            if _is_the_purpose(span, case, leads=sentence is first or sentence.section is Section.REASON):
                yield case.derived(code, span, Rule.AFTERCARE)


def _is_the_purpose(care: Span, case: Case, *, leads: bool) -> bool:
    """Among other diagnoses, "cierre de ileostomía" is as often an operation of years ago."""
    context, before = case.contexts.of((care,)), case.around.before(care.start)
    if context.negated or context.family or context.past or context.section in HISTORY_SECTIONS | ADVICE_SECTIONS:
        return False
    if cue := case.signal(Signal.FOR_THERAPY, before[-2 * _LEAD_IN :]):
        return len(case.around.inside(cue.end, care.start)) < _LEAD_IN and is_this_admission(cue, case)
    return leads and not (before or context.planned)
