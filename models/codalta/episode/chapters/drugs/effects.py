"""What the report puts down to a drug that was rightly taken (guidelines I.C.19.e.5.a).

The effect is coded, and then the drug: "trombopenia por linezolid" gives D69.59, which is drug-induced, and T36.8X5A.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.chapters.drugs.names import JOINING, REACH, DrugNames, is_denied
from codalta.episode.columns import Occasion, Use
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, Section
from codalta.text.surroundings import Words

# Neither a status, an injury, a germ nor a cancer is a drug's effect.
_NO_EFFECT = CodeSet.parse("B95-B97 C S T36-T65 V W X Y Z")
# "Inducida por" means a drug's effect even if the effect was not found. After "por" or "secundaria a", it must be.
_EXPLICIT = (Signal.DRUG_EFFECT, Signal.BLAMES)
_CUES = (*_EXPLICIT, Signal.CAUSED_BY, Signal.DRUG_MADE)
_ELSEWHERE = frozenset({Section.ALLERGIES, Section.FAMILY_HISTORY, Section.USUAL_TREATMENT})
# How many words may part an effect from a bare "por", and from any other cue.
_NEAR, _FAR = 8, 24


def adverse_effects(findings: Sequence[Finding], case: Case) -> list[Finding]:
    """Adds each drug that is blamed, and gives its effect the drug-induced code (I.C.19.e.5.a)."""
    by_statement = defaultdict(list)
    for finding in findings:
        if finding.is_diagnosis and finding.stands and finding.code not in _NO_EFFECT and not finding.is_history:
            by_statement[case.around.statement(finding.start)].append(finding)
    names, added, blamed = DrugNames(case), [], dict[Finding, Span]()
    for signal, cue in _cues(case):
        drugs = [(code, span) for code, span in names.opening(_named(signal, cue, case)) if case.is_affirmed(span)]
        if not drugs or not _blames(signal, cue, case):
            continue
        effects = _effects(signal, cue, by_statement[case.around.statement(cue.start)], case)
        if effects or (signal in _EXPLICIT and case.is_current(cue)):
            for code, span in drugs:
                drug = case.derived(code, Span(cue.start, span.end), Rule.ADVERSE_EFFECT)
                added.append(replace(drug, assessment=effects[0].assessment) if effects else drug)
                blamed |= dict.fromkeys(effects, span)
    return [_induced(one, blamed[one], case) if blamed and one in blamed else one for one in findings] + added


def _cues(case: Case) -> Iterator[tuple[Signal, Span]]:
    for sentence in case.sentences_with(case.tables.substances[Use.ADVERSE]):
        for signal in _CUES if sentence.section not in _ELSEWHERE else ():
            yield from ((signal, cue) for cue in case.tables.signals[signal].find_all(sentence.words))


def _named(signal: Signal, cue: Span, case: Case) -> Words:
    """The words that may name the cue's drugs."""
    if signal is Signal.DRUG_MADE:
        return case.around.inside(*cue)[-1:]
    following = case.around.after(cue.end, REACH)
    if signal is Signal.BLAMES:
        # "Atribuye la hipercalcemia del ingreso al calcitriol".
        return following[next((at for at, word in enumerate(following) if word.folded in ("a", "al")), REACH) :]
    return following


def _blames(signal: Signal, cue: Span, case: Case) -> bool:
    """Not if it is denied or surmised, if one drug is changed "por" another, or if it helped or was wrongly taken."""
    context = case.contexts.of((cue,))
    if is_denied(cue, case) or (context.doubtful and context.section not in DIAGNOSIS_SECTIONS):
        return False
    is_advice = case.concludes and context.section in ADVICE_SECTIONS
    if signal not in _EXPLICIT and (is_advice or case.signal(Signal.SWITCHES, case.around.clause_before(cue.start, 5))):
        return False
    if signal not in _EXPLICIT and case.signal(Signal.IMPROVES, case.around.clause_before(cue.start, 5)):
        return False
    return not case.affirmed_signal(Signal.MISUSE, case.around.sentence(*cue))


def _effects(signal: Signal, cue: Span, findings: Sequence[Finding], case: Case) -> list[Finding]:
    """What a verb blames on the drug, or else the condition last named before the cue and those listed with it."""
    objects = case.around.clause_after(cue.end, 4) if signal is Signal.BLAMES else ()
    if objects and (named := [one for one in findings if cue.end <= one.start <= objects[-1].start]):
        return named
    is_bare = signal not in _EXPLICIT and len(case.around.inside(*cue)) == 1
    reach = case.around.before(cue.start, _NEAR if is_bare else _FAR)
    near = [one for one in findings if reach and one.start < cue.start and one.end > reach[0].start]
    effects: list[Finding] = []
    for finding in sorted(near, key=lambda one: -one.end):
        gap = case.around.inside(finding.end, min(one.start for one in effects)) if effects else ()
        if all(word.folded in JOINING for word in gap):
            effects.append(finding)
    return effects


def _induced(effect: Finding, drug: Span, case: Case) -> Finding:
    code = case.conversion(Occasion.DRUG, effect) or effect.code
    # Whoever names a cause has made a diagnosis, wherever they write it.
    stated = effect.overruled() if effect.is_held_by(Rule.NOT_STATED) else effect
    if code == effect.code and not case.is_in(effect, Group.SYMPTOM):
        return stated
    return replace(stated.recoded(Rule.ADVERSE_EFFECT, code, (drug,)), attributed=True)
