"""Rules for drugs and other substances: allergies, adverse effects, poisonings and long-term use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Signal, Use
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

_USUAL = HISTORY_SECTIONS - {Section.ALLERGIES, Section.FAMILY_HISTORY}
_INTRODUCTION = DIAGNOSIS_SECTIONS | {Section.UNKNOWN, Section.HEADER, Section.PRESENT_ILLNESS}
_LIST_LENGTH = 10
_NAMED_DRUG = CodeSet.parse("T36-T50 !T50.90")


def allergies(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Every substance listed after `alergia a`, or under that heading."""
    yield from findings
    with_cue = case.statements_with(Signal.ALLERGY)
    for sentence in case.document.sentences:
        if sentence.span.start in with_cue or sentence.section is Section.ALLERGIES:
            yield from (case.derived(code, span, Rule.ALLERGY) for code, span in _allergens(sentence, case))


def _allergens(sentence: Sentence, case: Case) -> Iterator[tuple[str, Span]]:
    cues = case.tables.signals[Signal.ALLERGY].find_all(sentence.words)
    lists = [(cue, case.around.after(cue.end, _LIST_LENGTH)) for cue in cues if case.is_affirmed(cue)]
    if sentence.section is Section.ALLERGIES and not cues:
        lists = [(sentence.span, sentence.words[:_LIST_LENGTH])]
    for cue, words in lists:
        stop = case.signal(Signal.TAKES, words)
        listed = [word for word in words if stop is None or word.end <= stop.start]
        for code, span in case.tables.substances[Use.ALLERGY].find(listed):
            if case.holds(span) and not case.contexts.of((span,)).doubtful:
                yield code, Span(min(cue.start, span.start), span.end)


def adverse_effects(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A final diagnosis that is put down to a drug gets the drug's code too, unless the drug was wrongly taken."""
    yield from findings
    for finding in findings:
        if not (finding.is_proposed and finding.is_diagnosis and finding.is_final_statement) or finding.context.past:
            continue
        words = [*case.around.inside(finding.start, finding.end), *case.around.clause_after(finding.end, 8)]
        cue = case.signal(Signal.CAUSED_BY, words)
        if cue is None or finding.code[0] == "Z" or case.signal(Signal.MISUSE, case.sentence(finding)):
            continue
        for code, span in case.tables.substances[Use.ADVERSE].find(case.around.after(cue.end, 3)):
            if case.is_affirmed(span):
                effect = case.derived(code, Span(cue.start, span.end), Rule.ADVERSE_EFFECT)
                yield replace(effect, assessment=finding.assessment)


def poisonings(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A poisoning's code is the drug's adverse effect with the intent as its sixth character: T39.1X5A, T39.1X2A."""
    yield from findings
    sentences = (sentence for sentence in case.document.sentences if sentence.section in DIAGNOSIS_SECTIONS)
    cues = [cue for sentence in sentences if (cue := case.signal(Signal.POISONING, sentence.words))]
    if not cues:
        return
    named = {case.around.statement(one.start) for one in findings if one.is_proposed and one.code in _NAMED_DRUG}
    intended = any(map(case.is_current, case.everywhere(Signal.SELF_HARM)))
    for cue in cues:
        statement = case.around.statement(cue.start)
        if statement in named or statement in case.prose or not case.is_current(cue):
            continue
        for code, span in case.tables.substances[Use.ADVERSE].find(case.around.after(cue.end, _LIST_LENGTH)):
            if case.is_affirmed(span):
                yield case.derived(f"{code[:6]}{2 if intended else 1}A", Span(cue.start, span.end), Rule.POISONING)


def long_term_use(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Drugs and devices that the patient arrived with. A drug that was stopped gives no code."""
    for finding in findings:
        stopped = finding.context.resolved if finding.is_proposed and finding.code.startswith("Z79") else None
        yield finding.excluded(Reason(Cause.STOPPED, stopped.text)) if stopped else finding
    table = case.tables.substances[Use.LONG_TERM]
    introduced = case.statements_with(Signal.TAKES_USUALLY)
    for sentence in case.document.sentences:
        is_usual = sentence.section in (_USUAL | _INTRODUCTION if sentence.span.start in introduced else _USUAL)
        if is_usual and (used := table.find(sentence.words)) and not case.signal(Signal.ALLERGY, sentence.words):
            yield from (case.derived(code, span, Rule.LONG_TERM_USE) for code, span in used if case.holds(span))


def one_intent(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A drug taken in self-harm is no accidental poisoning or adverse effect as well (guidelines I.C.19.e)."""
    drugs = [one for one in findings if one.is_diagnosis and one.code in _NAMED_DRUG and len(one.code) == 8]
    intended = {one.code[:6]: one.code for one in drugs if one.is_proposed and one.code[6] == "2"}
    for finding in findings:
        code = intended.get(finding.code[:6]) if finding.is_diagnosis and finding.code[6:7] in ("1", "4", "5") else None
        is_replaced = code and finding.status is not Status.EXCLUDED
        yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.POISONING) if is_replaced else finding
