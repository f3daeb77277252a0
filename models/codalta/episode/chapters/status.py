"""Status codes: allergies, and the drugs and devices that a patient has for the long term (guidelines I.C.21.c.3)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from codalta.codes import Span, Status
from codalta.episode.case import Case, opens_paragraph
from codalta.episode.columns import Use
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.surroundings import Words

_USUAL = HISTORY_SECTIONS - {Section.ALLERGIES, Section.FAMILY_HISTORY}
_MAY_LIST_ALLERGIES = HISTORY_SECTIONS - {Section.USUAL_TREATMENT}
_INTRODUCTION = DIAGNOSIS_SECTIONS | {Section.UNKNOWN, Section.HEADER, Section.PRESENT_ILLNESS}
_LIST_LENGTH = 10
_DEVICE = CodeSet.parse("Z93 Z95-Z97 Z99")
_DRUG_USE = CodeSet.parse("Z79")
# Where a mere name is more often a few days' treatment: steroids and opioids, and during the stay insulin and inhalers.
_OFTEN_BRIEF = {
    **dict.fromkeys(ADVICE_SECTIONS, CodeSet.parse("Z79.52 Z79.891")),
    Section.COURSE: CodeSet.parse("Z79.4 Z79.5 Z79.891"),
}


def allergies(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Every substance listed after `alergia a`, or under that heading (I.C.21.c.3)."""
    with_cue = case.statements_with(Signal.ALLERGY)
    for finding in findings:
        # A model may take any list of drugs for allergies, such as an antibiogram.
        is_told = finding.section in _MAY_LIST_ALLERGIES or case.around.statement(finding.start) in with_cue
        is_bare = finding.is_guess and finding.code.startswith("Z88") and finding.is_proposed and not is_told
        yield finding.excluded(Reason(Cause.NO_CONDITION, case.quote(finding.spans[0]))) if is_bare else finding
    listed = _under_the_heading(case)
    for sentence in case.document.sentences:
        if sentence.span.start in with_cue or sentence.span.start in listed:
            yield from (case.derived(code, span, Rule.ALLERGY) for code, span in _allergens(sentence, case))


def _under_the_heading(case: Case) -> set[int]:
    """The starts of the sentences in the first paragraph of allergies. What follows may have an unknown heading."""
    starts: set[int] = set()
    above: Sentence | None = None
    for sentence in case.document.sentences:
        if sentence.section is Section.ALLERGIES:
            is_first = above is None or above.heading != sentence.heading
            if is_first or (
                above and above.span.start in starts and not opens_paragraph(case.document, above, sentence)
            ):
                starts.add(sentence.span.start)
            above = sentence
    return starts


def _allergens(sentence: Sentence, case: Case) -> Iterator[tuple[str, Span]]:
    cues = case.tables.signals[Signal.ALLERGY].find_all(sentence.words)
    # The drugs after "asma alérgica a los ácaros" are its treatment.
    told = (cue for cue in cues if not case.signal(Signal.ALLERGIC_DISEASE, case.around.clause_before(cue.start, 2)))
    lists = [(cue, case.around.after(cue.end, _LIST_LENGTH)) for cue in told if case.is_affirmed(cue)]
    if sentence.section is Section.ALLERGIES and not cues:
        lists = [(sentence.span, sentence.words[:_LIST_LENGTH])]
    for cue, words in lists:
        stop = case.signal(Signal.TAKES, words)
        listed = [word for word in words if stop is None or word.end <= stop.start]
        for substance, span in case.tables.substances[Use.ALLERGY].find_each(listed):
            if case.holds(span) and not case.contexts.of((span,)).doubtful:
                yield substance.gives, Span(min(cue.start, span.start), span.end)


def long_term_use(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """What the patient arrived with, and drugs prescribed for good, but no short or ended course (I.C.21.c.3)."""
    read = list(_in_use(case))
    yield from read
    codes = {finding.code for finding in read}
    has_aspirin = any(one.code == "Z79.82" and one.stands for one in (*read, *findings))
    for finding in findings:
        is_use = finding.is_diagnosis and finding.code in _DRUG_USE and finding.status is not Status.EXCLUDED
        if is_use and (stopped := finding.context.resolved):
            yield finding.excluded(Reason(Cause.STOPPED, stopped.text))
        elif is_use and finding.code not in codes and _is_unfounded(finding, case, has_aspirin=has_aspirin):
            yield finding.excluded(Reason(Cause.NOT_LONG_TERM))
        else:
            yield finding


@only_with("Z9")
def removed_devices(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A status is of what the patient still has: not "portador de sonda, ya retirada" (I.C.21.c.3)."""
    for finding in findings:
        is_device = finding.is_diagnosis and finding.code in _DEVICE and finding.status is not Status.EXCLUDED
        cue = _removal(finding, case) if is_device else None
        yield finding.excluded(Reason(Cause.STOPPED, case.quote(cue))) if cue else finding


def _removal(device: Finding, case: Case) -> Span | None:
    following = case.around.after(device.end, 3)
    cue = case.affirmed_signal(Signal.REMOVED, following)
    return cue if cue and cue.start == following[0].start else None


def _is_unfounded(finding: Finding, case: Case, *, has_aspirin: bool) -> bool:
    place = Span(finding.start, finding.end)
    before = case.around.before(finding.start)
    if case.affirmed_signal(Signal.ALLERGY, before) and any(word.folded in ("a", "al") for word in before[-2:]):
        # "Alergia a cefalosporinas, con urticaria, y a la aspirina".
        return True
    if finding.code == "Z79.02" and has_aspirin and finding.is_guess:
        # "Antiagregación" means the aspirin, which has a code of its own.
        return not case.tables.substances[Use.LONG_TERM].find(case.around.inside(*place))
    words = _prescription(place, case)
    is_usual = _is_lasting(words, case) or case.signal(Signal.TAKES_USUALLY, before)
    is_mere_name = finding.is_guess and finding.code in _OFTEN_BRIEF.get(finding.section, CodeSet())
    return (is_mere_name and not is_usual) or _is_brief(place, case)


def _in_use(case: Case) -> Iterator[Finding]:
    table = case.tables.substances[Use.LONG_TERM]
    introduced = case.statements_with(Signal.TAKES_USUALLY)
    for sentence in case.sentences_with(table):
        if sentence.section in (Section.ALLERGIES, Section.FAMILY_HISTORY):
            continue
        is_usual = sentence.section in (_USUAL | _INTRODUCTION if sentence.span.start in introduced else _USUAL)
        used = table.find_each(sentence.words)
        for substance, span in used if used and not case.signal(Signal.ALLERGY, sentence.words) else ():
            is_drug = substance.gives in _DRUG_USE
            is_kept = is_usual and case.holds(span) and not (is_drug and _is_brief(span, case))
            if is_kept or (is_drug and not is_usual and _is_prescribed_for_good(span, case)):
                yield case.derived(substance.gives, span, Rule.LONG_TERM_USE)


def _is_prescribed_for_good(drug: Span, case: Case) -> bool:
    if not _is_lasting(_prescription(drug, case), case):
        return False
    context = case.contexts.of((drug,))
    plan = context.planned if context.section not in ADVICE_SECTIONS else None
    # A letter has no heading over its "tomará aspirina de forma indefinida".
    is_mooted = plan is not None and not case.signal(Signal.PRESCRIBES, case.around.inside(*plan.span))
    is_ruled_out = context.negated or context.resolved or context.doubtful or context.family
    return not (is_mooted or is_ruled_out or _is_brief(drug, case))


def _is_lasting(words: Words, case: Case) -> bool:
    return bool(case.covered(words, Signal.CHRONIC_USE, Signal.FOR_MONTHS))


def _is_brief(drug: Span, case: Case) -> bool:
    """Some months of a drug lie ahead in a prescription, but in the history they are over."""
    words = _prescription(drug, case)
    # Further down a list of illnesses, "psoriasis con tratamiento tópico" is no longer about the drug.
    own = case.around.clause_after(drug.end)
    following = case.around.after(own[-1].end if own else drug.end, 1)
    end = case.around.clause(following[0].start, following[0].end)[-1].end if following else len(case.document.text)
    if case.signal(Signal.NOT_IN_USE, [word for word in words if word.end <= end]):
        return True
    if case.contexts.of((drug,)).section in HISTORY_SECTIONS and case.signal(Signal.FOR_MONTHS, words):
        return not case.covered(words, Signal.CHRONIC_USE, Signal.UNDER_WAY)
    return bool(case.signal(Signal.SHORT_COURSE, words)) and not _is_lasting(words, case)


def _prescription(drug: Span, case: Case) -> Words:
    """A drug's name with the words around it, as far as the next drug on either side, or a `que`."""
    around, drugs = case.around, case.tables.substances[Use.ADVERSE]
    before, after = around.clause_before(drug.start, 4), around.after(drug.end, _LIST_LENGTH + 4)
    start = max((span.end for _, span in drugs.find_each(before)), default=0)
    stops = [span.start for _, span in drugs.find_each(after)]
    # "Letrozol, que ya no toma" is still about the drug.
    stops += [word.start for word, following in pairwise(after) if word.folded == "que" and following.folded != "ya"]
    end = min(stops, default=len(case.document.text))
    return tuple(word for word in before + around.inside(*drug) + after if start <= word.start < end)
