"""Adverse effects, poisonings and underdosing, by the table of drugs (guidelines I.C.19.e)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Occasion, Signal, Substance, Use
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.surroundings import Words

_DRUG = CodeSet.parse("T36-T50")
# Neither a status, an injury, a germ nor a cancer is a drug's effect.
_NO_EFFECT = CodeSet.parse("B95-B97 C S T36-T65 V W X Y Z")
_ACCIDENT, _SELF_HARM, _UNDETERMINED, _UNDERDOSING = "1", "2", "4", "6"
_LEAD_UP = WORDS["lead up to a drug"]
_JOINING = WORDS["join drugs"]
_DENYING = WORDS["deny a cause"]
_CAUSING = WORDS.in_order("stems of causing")
# How many words may part a cue from its drugs, and from the effect.
_REACH, _EFFECT_REACH = 10, 8
_WHY_UNDERDOSED = ((Signal.CANNOT_PAY, "Z91.120"), (Signal.FORGOT, "Z91.138"), (Signal.ON_PURPOSE, "Z91.128"))


def adverse_effects(findings: Sequence[Finding], case: Case) -> list[Finding]:
    """What is put down to a drug that was rightly taken is coded, and then the drug (I.C.19.e.5.a).

    "Trombopenia por linezolid" gives D69.59, the drug-induced code, and T36.8X5A.
    """
    by_statement = defaultdict(list)
    for finding in findings:
        if finding.is_diagnosis and finding.stands and finding.code not in _NO_EFFECT and not finding.is_history:
            by_statement[case.around.statement(finding.start)].append(finding)
    blamed: dict[Finding, Span] = {}
    added, classes = [], _Classes(case)
    for cue, is_plain in _causal_cues(case):
        drugs = _blamed(cue, case, is_plain=is_plain)
        effects = (
            _effects(cue, by_statement[case.around.statement(cue.start)], case, is_plain=is_plain) if drugs else []
        )
        for drug, span in (
            drugs if effects or (_is_explicit(cue, case, is_plain=is_plain) and case.is_current(cue)) else ()
        ):
            code = case.derived(classes.code(drug), Span(cue.start, span.end), Rule.ADVERSE_EFFECT)
            added.append(replace(code, assessment=effects[-1].assessment) if effects else code)
            blamed |= dict.fromkeys(effects, span)
    return [_induced(one, blamed[one], case) if blamed and one in blamed else one for one in findings] + added


def _is_explicit(cue: Span, case: Case, *, is_plain: bool) -> bool:
    """Whether the words can only mean a drug's effect, even one that was not found: "inducida por", but not "por"."""
    words = case.around.inside(*cue)
    is_worded = len(words) > 1 and words[0].folded.startswith(_CAUSING)
    return not is_plain or is_worded or case.signal(Signal.BLAMES, words) is not None


def _causal_cues(case: Case) -> Iterator[tuple[Span, bool]]:
    """Each with whether it is a plain word such as "por", which means a cause only after an effect."""
    for sentence in case.sentences_with(case.tables.substances[Use.ADVERSE]):
        if sentence.section not in (Section.ALLERGIES, Section.FAMILY_HISTORY, Section.USUAL_TREATMENT):
            for signal in (Signal.DRUG_EFFECT, Signal.CAUSED_BY, Signal.BLAMES, Signal.DRUG_MADE):
                cues = case.tables.signals[signal].find_all(sentence.words)
                yield from ((cue, signal is not Signal.DRUG_EFFECT) for cue in cues)


def _blamed(cue: Span, case: Case, *, is_plain: bool) -> list[tuple[Substance, Span]]:
    following = case.around.after(cue.end, _REACH)
    if case.signal(Signal.DRUG_MADE, case.around.inside(*cue)):
        following = case.around.inside(*cue)[-1:]
    elif case.signal(Signal.BLAMES, case.around.inside(*cue)):
        # "Atribuye la hipercalcemia del ingreso al calcitriol".
        following = following[next((at for at, word in enumerate(following) if word.folded in ("a", "al")), _REACH) :]
    drugs = [(drug, span) for drug, span in _listed(following, case) if case.is_affirmed(span)]
    if not drugs:
        return []
    before = case.around.clause_before(cue.start, _EFFECT_REACH)
    context = case.contexts.of((cue,))
    is_surmised = context.doubtful is not None and context.section not in DIAGNOSIS_SECTIONS
    is_denied = is_surmised or any(word.folded in _DENYING for word in before[-3:])
    is_swap = is_plain and case.signal(Signal.SWITCHES, before[-5:])
    is_misuse = case.affirmed_signal(Signal.MISUSE, case.around.sentence(*cue))
    return [] if is_denied or is_swap or is_misuse else drugs


def _listed(words: Words, case: Case) -> Iterator[tuple[Substance, Span]]:
    """The drugs that the words open with: "la perfusión de morfina y midazolam"."""
    free, may_pass = 0, _LEAD_UP
    for drug, span in case.tables.substances[Use.ADVERSE].find_each(words):
        between = [word.folded for word in words if free <= word.start < span.start]
        if not all(word in may_pass or word.isdecimal() for word in between):
            return
        # "QT largo" is no chemotherapy.
        if not any(word.folded in WORDS["make qt an interval"] for word in case.around.after(span.end, 1)):
            yield drug, span
        free, may_pass = span.end, _JOINING


def _effects(cue: Span, findings: Sequence[Finding], case: Case, *, is_plain: bool) -> list[Finding]:
    """The condition named last before the cue, or inside it, and those that it is listed with."""
    if is_plain and case.signal(Signal.BLAMES, case.around.inside(*cue)):
        objects = case.around.clause_after(cue.end, 4)
        if named := [one for one in findings if objects and cue.end <= one.start <= objects[-1].start]:
            return named
    is_bare = (
        is_plain and len(case.around.inside(*cue)) == 1 and not case.signal(Signal.BLAMES, case.around.inside(*cue))
    )
    reach = case.around.before(cue.start, _EFFECT_REACH if is_bare else 3 * _EFFECT_REACH)
    near = [one for one in findings if reach and one.start < cue.start and one.end > reach[0].start]
    effects: list[Finding] = []
    for finding in sorted(near, key=lambda one: -one.end):
        gap = case.around.inside(finding.end, min(one.start for one in effects)) if effects else ()
        if all(word.folded in _JOINING for word in gap):
            effects.append(finding)
    is_advice = case.concludes and case.contexts.of((cue,)).section in ADVICE_SECTIONS
    return [] if is_advice and is_plain else effects


def _induced(effect: Finding, drug: Span, case: Case) -> Finding:
    code = case.conversion(Occasion.DRUG, effect) or effect.code
    # Whoever names a cause has made a diagnosis, wherever they write it.
    stated = effect.overruled() if effect.is_held_by(Rule.NOT_STATED) else effect
    is_explained = code != effect.code or case.is_in(effect, Group.SYMPTOM)
    return replace(stated.recoded(Rule.ADVERSE_EFFECT, code, (drug,)), attributed=True) if is_explained else stated


class _Classes:
    """Says which drug "el diurético" is: the only one of that class that the report names."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._named: set[str] | None = None

    def code(self, drug: Substance) -> str:
        if not drug.stands_for:
            return drug.gives
        if self._named is None:
            table = self._case.tables.substances[Use.ADVERSE]
            told = (one for one in self._case.sentences_with(table) if not self._case.signal(Signal.ALLERGY, one.words))
            places = (
                place for one in told if one.section not in ADVICE_SECTIONS for place in table.find_each(one.words)
            )
            self._named = {one.gives for one, span in places if not one.stands_for and self._case.is_affirmed(span)}
        members = [code for code in self._named if code in drug.stands_for]
        return members[0] if len(members) == 1 else drug.gives


def poisonings(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Each drug of an overdose has its code, with the intent as sixth character (I.C.19.e.4 and 5.b).

    An intent that the report does not give is accidental.
    """
    yield from findings
    classes = _Classes(case)
    for cue in case.everywhere(Signal.POISONING):
        context = case.context((cue,), Kind.DIAGNOSIS)
        if context.section in HISTORY_SECTIONS | ADVICE_SECTIONS or not case.is_current(cue):
            continue
        # A toxic level on the prescribed dose is an adverse effect, whatever the report calls it.
        statement = case.around.statement(cue.start)
        own = (one for one in findings if one.stands and case.around.statement(one.start) == statement)
        adverse = {one.code for one in own if not one.is_guess and one.source.confidence is not None}
        for drug, span in _listed(case.around.after(cue.end, 2 * _REACH), case):
            if case.is_affirmed(span) and (code := classes.code(drug)) not in adverse:
                yield case.derived(_with(code, _ACCIDENT), Span(cue.start, span.end), Rule.POISONING)


def underdosing(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A drug that the patient takes less of, or gives up, gets its code and one for the reason (I.C.19.e.5.c)."""
    yield from findings
    for cue in case.everywhere(Signal.SKIPS_DOSES):
        sentence, context = case.around.sentence(*cue), case.contexts.of((cue,))
        reason = next((code for signal, code in _WHY_UNDERDOSED if case.signal(signal, sentence)), None)
        is_denied = any(word.folded in _DENYING for word in case.around.clause_before(cue.start, 3))
        is_denied = is_denied or case.signal(Signal.ON_ADVICE, sentence) is not None
        if is_denied or context.planned or context.family or context.section in ADVICE_SECTIONS:
            continue
        # "No toma Adiro" is also what a patient says who was never given it.
        if reason is None and not case.signal(Signal.MISUSE, sentence):
            continue
        for drug, span in _listed(case.around.after(cue.end, _REACH), case):
            for code in (_with(_Classes(case).code(drug), _UNDERDOSING), reason or "Z91.148"):
                yield case.derived(code, Span(cue.start, span.end), Rule.UNDERDOSING)


def one_intent(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A report's poisonings share their intent, and a poison is no adverse effect as well (I.C.19.e.5)."""
    poisons = {one.code[:6]: one for one in findings if one.proposes(_DRUG) and _is_poisoning(one.code)}
    intent = _intent(findings, case) if poisons else _ACCIDENT
    for finding in findings:
        is_about_it = finding.is_diagnosis and finding.status is not Status.EXCLUDED and finding.code[:6] in poisons
        code = _with(finding.code, intent) if is_about_it else finding.code
        if code == finding.code or finding.code[6:7] == _UNDERDOSING:
            yield finding
        elif finding.is_proposed and _is_poisoning(finding.code):
            yield from finding.replaced(Rule.POISONING, code)
        else:
            yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.POISONING)


def _intent(findings: Sequence[Finding], case: Case) -> str:
    if any(map(case.is_affirmed, case.everywhere(Signal.UNKNOWN_INTENT))):
        return _UNDETERMINED
    if any(map(case.is_current, case.everywhere(Signal.SELF_HARM))):
        is_accident = (case.contexts.of((cue,)).section for cue in case.everywhere(Signal.ACCIDENTAL))
        return _ACCIDENT if DIAGNOSIS_SECTIONS.intersection(is_accident) else _SELF_HARM
    if any(map(case.is_current, case.everywhere(Signal.ACCIDENTAL))):
        return _ACCIDENT
    intents = (one.code[6] for one in findings if one.proposes(_DRUG) and _is_poisoning(one.code))
    return max(intents)


def _is_poisoning(code: str) -> bool:
    return code[6:7] in (_ACCIDENT, _SELF_HARM, _UNDETERMINED)


def _with(code: str, intent: str) -> str:
    """Where the drug is only known by its class, as in T36.95XA, the intent is the fifth character."""
    at = 5 if code[6:7] == "X" else 6
    return code[:at] + intent + code[at + 1 :]


def prefer_the_table(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """In one sentence, the code that the table gives beats any that a model guesses."""
    drugs = [one for one in findings if one.is_diagnosis and one.code in _DRUG and one.status is not Status.EXCLUDED]
    read = {case.around.statement(one.start): one.code for one in drugs if one.source.confidence is None}
    for finding in findings:
        code = read.get(case.around.statement(finding.start)) if finding.is_guess and finding in drugs else None
        is_replaced = code is not None and code != finding.code
        yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.ADVERSE_EFFECT) if is_replaced else finding
