"""A drug of which too much or too little was taken. The sixth character says which, and why: T39.1X2A, T50.1X6A."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.chapters.drugs.names import DRUG, REACH, DrugNames, is_denied
from codalta.episode.columns import Use
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS

_ACCIDENT, _SELF_HARM, _UNDETERMINED, _UNDERDOSING = "1", "2", "4", "6"
_WHY_UNDERDOSED = ((Signal.CANNOT_PAY, "Z91.120"), (Signal.FORGOT, "Z91.138"), (Signal.ON_PURPOSE, "Z91.128"))
_OTHER_NONCOMPLIANCE = "Z91.148"


def poisonings(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Each drug of an overdose gets its code (guidelines I.C.19.e.4 and 5.b). `one_intent` then gives the intent."""
    yield from findings
    names = DrugNames(case)
    # The vocabulary knows an "intoxicación" that comes on the prescribed dose, and is an adverse effect.
    terms = {one.code for one in findings if one.source.term_score and one.code in DRUG and one.stands}
    for cue in case.everywhere(Signal.POISONING):
        section = case.context((cue,), Kind.DIAGNOSIS).section
        if section in HISTORY_SECTIONS | ADVICE_SECTIONS or not case.is_current(cue):
            continue
        for code, span in names.opening(case.around.after(cue.end, 2 * REACH)):
            if case.is_affirmed(span) and code not in terms:
                yield case.derived(_with(code, _ACCIDENT), Span(cue.start, span.end), Rule.POISONING)


def wrongly_taken(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The harm of a drug of which too much was taken by mistake is a poisoning (I.C.19.e.5.b)."""
    mistakes = {
        drug.gives: cue
        for cue in case.everywhere(Signal.ACCIDENTAL)
        if case.is_affirmed(cue) and case.contexts.of((cue,)).section not in HISTORY_SECTIONS | ADVICE_SECTIONS
        if case.affirmed_signal(Signal.TOO_MUCH, words := case.around.sentence(*cue))
        if case.affirmed_signal(Signal.SWALLOWS, case.around.clause(*cue))
        for drug, _ in case.tables.substances[Use.ADVERSE].find_each(words)
    }
    for finding in findings:
        if finding.code in mistakes and finding.stands:
            yield from finding.replaced(Rule.POISONING, _with(finding.code, _ACCIDENT), (mistakes[finding.code],))
        else:
            yield finding


def underdosing(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A drug that the patient takes less of, or gives up, gets its code and one for the reason (I.C.19.e.5.c)."""
    yield from findings
    names = DrugNames(case)
    for cue in case.everywhere(Signal.SKIPS_DOSES):
        drugs = list(names.opening(case.around.after(cue.end, REACH)))
        if drugs and (reason := _why_underdosed(cue, case)):
            for code, span in drugs:
                told = Span(cue.start, span.end)
                yield case.derived(_with(code, _UNDERDOSING), told, Rule.UNDERDOSING)
                yield case.derived(reason, told, Rule.UNDERDOSING)


def _why_underdosed(cue: Span, case: Case) -> str | None:
    """None unless it was the patient's doing: "no toma Adiro" is also said of one who was never given it."""
    sentence, context = case.around.sentence(*cue), case.contexts.of((cue,))
    if context.planned or context.family or context.section in ADVICE_SECTIONS:
        return None
    if is_denied(cue, case) or case.signal(Signal.ON_ADVICE, sentence):
        return None
    # "No toma el Sintrom" is of a drug that was prescribed, and "no toma AINE" of none.
    opening, following = case.around.inside(*cue)[0], case.around.after(cue.end, 1)[0]
    if opening.folded == "no" and following.folded not in WORDS["articles"]:
        return None
    unstated = _OTHER_NONCOMPLIANCE if case.signal(Signal.MISUSE, sentence) else None
    return next((code for signal, code in _WHY_UNDERDOSED if case.signal(signal, sentence)), unstated)


@only_with("T")
def one_intent(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A report's poisonings share their intent, and a poison is no adverse effect as well (I.C.19.e.5)."""
    poisons = [one for one in findings if one.proposes(DRUG) and _is_poisoning(one.code)]
    drugs, intent = {one.code[:6] for one in poisons}, _intent(poisons, case) if poisons else _ACCIDENT
    for finding in findings:
        is_about_it = finding.is_diagnosis and finding.status is not Status.EXCLUDED and finding.code[:6] in drugs
        code = _with(finding.code, intent) if is_about_it else finding.code
        if code == finding.code or finding.code[6:7] == _UNDERDOSING:
            yield finding
        elif finding.is_proposed and _is_poisoning(finding.code):
            yield from finding.replaced(Rule.POISONING, code)
        else:
            yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.POISONING)


def _intent(poisons: Sequence[Finding], case: Case) -> str:
    """What the report says, else what the vocabulary's terms say. A poisoning is accidental by default."""
    if any(map(case.is_affirmed, case.everywhere(Signal.UNKNOWN_INTENT))):
        return _UNDETERMINED
    accidents = [cue for cue in case.everywhere(Signal.ACCIDENTAL) if case.is_current(cue)]
    if any(case.contexts.of((cue,)).section in DIAGNOSIS_SECTIONS for cue in accidents):
        return _ACCIDENT
    harms = list(case.everywhere(Signal.SELF_HARM))
    if any(map(case.is_current, harms)):
        return _SELF_HARM
    # A model's guess documents no intent. Nor does a term whose clue was a self-harm that is denied or past.
    terms = [] if accidents or harms else [one for one in poisons if not one.is_guess]
    return max((one.code[6] for one in terms), default=_ACCIDENT)


def _is_poisoning(code: str) -> bool:
    return code[6:7] in (_ACCIDENT, _SELF_HARM, _UNDETERMINED)


def _with(code: str, intent: str) -> str:
    """Where only the class of the drug is known, as in T36.95XA, the intent is the fifth character."""
    at = 5 if code[6:7] == "X" else 6
    return code[:at] + intent + code[at + 1 :]
