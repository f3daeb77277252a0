"""Rules for a note added to a finished report.

One that brings a diagnosis or a germ adds to the report, and takes back only what it denies or replaces. Any other may
undo a diagnosis without naming it, so only a routine one changes nothing.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from operator import attrgetter

from codalta.assertion.context import Context
from codalta.codes import Assertion, Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.rules.revisions import Diagnoses, Revision, categories_of
from codalta.episode.signals import Signal
from codalta.reasons import Cause
from codalta.text.layout import LINE_BREAK
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.surroundings import Words, offsets_in
from codalta.text.words import Word

_RESULTS = DIAGNOSIS_SECTIONS | {Section.LABORATORY, Section.STUDIES}
_NEUTRAL = (Signal.ADDENDUM, Signal.AFTERTHOUGHT, Signal.STATIONERY, Signal.DESCRIBES)
_QUOTED_WORDS = 12


def added_diagnoses(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """What follows `se añade el diagnóstico de` is a final diagnosis, even under the heading of the advice (I.B.14)."""
    declared = offsets_in(_declared(case))
    for finding in findings:
        context, said = finding.context, finding.assessment
        if (
            finding.is_diagnosis
            and finding.start in declared
            and not (finding.is_final_statement or _is_conditional(context))
        ):
            context = replace(context, section=Section.SECONDARY_DIAGNOSES, planned=None)
            yield replace(
                finding, context=context, assessment=said._replace(present=said.present + said.planned, planned=0.0)
            )
        else:
            yield finding


def _declared(case: Case) -> Iterator[Span]:
    """The words after each cue, or the list below one that ends its sentence."""
    sentences = case.document.sentences
    for cue in case.everywhere(Signal.DECLARES):
        if case.is_negated(cue):
            continue
        if words := case.around.after(cue.end, _QUOTED_WORDS):
            yield Span(cue.end, words[-1].end)
        else:
            below = bisect_left(sentences, cue.end, key=lambda sentence: sentence.span.start)
            yield from (one.span for one in takewhile(attrgetter("item"), sentences[below : below + _QUOTED_WORDS]))


def _is_conditional(context: Context) -> bool:
    """As "si se confirma, se añade" is, and "debe añadirse" is not."""
    return context.planned is not None and context.planned.text.lower() in ("si", "en caso de")


def heed_addenda(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """An addendum of more than routine reopens the diagnoses that it names, or else all those of the stay (I.B.14)."""
    titles = [cue for cue in case.everywhere(Signal.ADDENDUM) if _is_title(cue, case)]
    afterthoughts = list(case.everywhere(Signal.AFTERTHOUGHT)) if case.concludes else []
    if not (titles or afterthoughts or case.report.addenda):
        return findings
    diagnoses = Diagnoses(findings, case)
    titles += [cue for cue in afterthoughts if _is_afterthought(cue, diagnoses, case)]
    openings = {case.around.statement(cue.start) for cue in titles} | _untitled_addenda(case)
    sentences = list(_added(openings, diagnoses, case))
    unsettling = [sentence for sentence in sentences if not _is_routine(sentence, diagnoses, case)]
    # An erratum says just what it changes, and the results beside it are its reasons.
    others = [sentence for sentence in unsettling if not diagnoses.erratum(sentence)]
    if not unsettling or (others != unsettling and not any(_argues(one.words, case) for one in others)):
        return findings
    inside = {finding for sentence in sentences for finding in diagnoses.within(sentence.span)}
    elsewhere = categories_of(one for one in findings if one.is_diagnosis and one not in inside)
    if _only_adds(sentences, elsewhere, diagnoses, case):
        return findings
    named = [one for sentence in unsettling for one in diagnoses.within(sentence.span) if not _is_detail(one, case)]
    meant = _meant([one for one in named if one.code[:3] in elsewhere], diagnoses.of_this_stay() & elsewhere)
    is_verdict = _gives_verdict(sentences, case) and diagnoses.are_concluded_by(sentences[0].span.start)
    if is_verdict and (corrected := categories_of(named) & elsewhere):
        meant = corrected
    words = unsettling[0].words[:_QUOTED_WORDS]
    cue = Span(words[0].start, words[-1].end)
    # One that brings a new diagnosis and disputes nothing may only add to the report, so the decision may overrule it.
    adds = any(one.is_diagnosis and one.code[:3] not in elsewhere for one in named)
    disputes = any(_argues(sentence.words, case) for sentence in unsettling)
    cause = Cause.PERHAPS_REVISED if adds and not disputes else Cause.TAKEN_BACK
    # What a note below the report itself affirms is its last word, and stands.
    until = sentences[0].span.start if is_verdict else len(case.document.text)
    return diagnoses.revised([Revision(cue=cue, categories=meant, until=until, cause=cause)])


def _only_adds(sentences: Sequence[Sentence], elsewhere: frozenset[str], diagnoses: Diagnoses, case: Case) -> bool:
    """Whether it says that it adds something, and neither corrects nor denies what the report had."""
    named = [one for sentence in sentences for one in diagnoses.within(sentence.span)]
    said = [one for one in named if not (one.context.negated or one.context.doubtful)]
    cues = (cue for sentence in sentences for cue in case.tables.signals[Signal.ADDS].find_all(sentence.words))
    adds = case.first_not_negated(cues)
    # "Se añade a los diagnósticos" is plain, even if what it adds was not understood.
    is_plain = adds is not None and case.signal(Signal.JUDGEMENT, case.around.clause_after(adds.end, 3)) is not None
    finds_germ = any(case.is_in(one, Group.ORGANISM) for one in said)
    denies = any(one.context.negated and one.code[:3] in elsewhere and not _is_detail(one, case) for one in named)
    corrects = any(case.signal(Signal.CORRECTS, sentence.words) for sentence in sentences)
    return bool((said or is_plain) and (adds or finds_germ)) and not (denies or corrects)


def _gives_verdict(sentences: Sequence[Sentence], case: Case) -> bool:
    signals = (case.tables.signals[signal] for signal in (Signal.ADDS, Signal.CORRECTS))
    contexts = (case.contexts.of((cue,)) for own in signals for one in sentences for cue in own.find_all(one.words))
    return any(not (context.negated or _is_conditional(context)) for context in contexts)


def _untitled_addenda(case: Case) -> set[int]:
    """The first sentence of each addendum that the sender marked, if the addendum denies or corrects anything.

    One that only adds to the report is read as more of it.
    """
    openings = set()
    for start, end in pairwise([*case.report.addenda, len(case.document.text)]):
        own = [sentence for sentence in case.document.sentences if start <= sentence.span.start < end]
        if any(_argues(sentence.words, case) for sentence in own):
            openings.add(own[0].span.start)
    return openings


def _meant(named: Sequence[Finding], of_this_stay: frozenset[str]) -> frozenset[str]:
    """A known disease may be named only in passing: `en este paciente con EPOC, el infiltrado es antiguo`."""
    has_subject = any(finding.context.negated or finding.code[:3] in of_this_stay for finding in named)
    return categories_of(named) if has_subject else categories_of(named) | of_this_stay


def _is_title(cue: Span, case: Case) -> bool:
    """It opens its sentence, and is no plain noun as in `Rectificación del ST`."""
    following = case.around.after(cue.end, 1)
    gap = case.document.text[cue.end : following[0].start] if following else ""
    runs_on = gap.isspace() and not LINE_BREAK.search(gap) and following[0].folded.isalpha()
    is_plain_noun = runs_on and len(case.around.inside(*cue)) == 1
    return not (is_plain_noun or any(word.folded.isalpha() for word in case.around.before(cue.start)))


def _is_afterthought(cue: Span, diagnoses: Diagnoses, case: Case) -> bool:
    """Words such as `revisadas las imágenes` need no title once the report has closed."""
    context = case.contexts.of((cue,))
    is_closed = context.section in ADVICE_SECTIONS | DIAGNOSIS_SECTIONS and diagnoses.are_concluded_by(cue.start)
    is_awaited = context.planned is not None and not context.planned.from_section
    return is_closed and not is_awaited and not case.around.clause_before(cue.start, 3)[2:]


def _added(openings: set[int], diagnoses: Diagnoses, case: Case) -> Iterator[Sentence]:
    """Each addendum runs to the next heading. One below the report runs on through results and diagnoses."""
    heading, opening = None, None
    for sentence in case.document.sentences:
        if sentence.heading != heading:
            runs_on = opening is not None and diagnoses.are_concluded_by(opening) and sentence.section in _RESULTS
            heading, opening = sentence.heading, opening if runs_on else None
        if sentence.span.start in openings:
            opening = sentence.span.start
        if opening is not None:
            yield sentence


def _is_routine(sentence: Sentence, diagnoses: Diagnoses, case: Case) -> bool:
    """A title, an appointment, a dose, a culture, or a result that says again what was said."""
    words = sentence.words
    named = [finding for finding in diagnoses.within(sentence.span) if not _is_detail(finding, case)]
    neutral = case.covered(words, *_NEUTRAL) - case.covered(words, Signal.JUDGEMENT)
    if not named and _says_nothing(words, neutral):
        return True
    terms = offsets_in(span for finding in diagnoses.within(sentence.span) for span in finding.spans)
    if _argues(words, case) or not all(_says_again(finding, diagnoses) for finding in named):
        return False
    is_bare_result = any(not case.around.clause_before(finding.start) for finding in named)
    if is_bare_result or (named and case.signal(Signal.CONFIRMS, words)):
        return all(
            finding.assessment.likeliest is Assertion.PRESENT and not _runs_on(finding, case) for finding in named
        )
    # One routine clause does not excuse another: "el infiltrado es antiguo, se mantiene la cita".
    neutral.update(word for word in words if word.start in terms)
    clauses = [clause for clause in _clauses(sentence) if not _says_nothing(clause, neutral)]
    return bool(clauses) and all(case.signal(Signal.ROUTINE, clause) for clause in clauses)


def _runs_on(finding: Finding, case: Case) -> bool:
    """Whether more than plain description follows the term, as in `neumonía inexistente`."""
    following = case.around.clause_after(finding.end)
    return not _says_nothing(following, case.covered(following, *_NEUTRAL))


def _says_nothing(words: Words, neutral: set[Word]) -> bool:
    return all(word in neutral or not word.folded.isalpha() for word in words)


def _argues(words: Words, case: Case) -> bool:
    arguing = case.covered(words, Signal.ARGUES) - case.covered(words, Signal.ROUTINE)
    return bool(arguing or case.covered(words, Signal.REVISES, Signal.RULED_OUT))


def _clauses(sentence: Sentence) -> Iterator[Words]:
    """Cut at a comma, a semicolon or `y se`."""
    folded = sentence.folded
    cuts = [
        index
        for index in range(1, len(folded))
        if sentence.gaps[index].startswith((", ", ";")) or (folded[index - 1], folded[index]) == ("y", "se")
    ]
    return (sentence.words[start:end] for start, end in pairwise([0, *cuts, len(folded)]))


def _is_detail(finding: Finding, case: Case) -> bool:
    return case.is_in(finding, Group.ORGANISM) or case.is_in(finding, Group.SYMPTOM)


def _says_again(finding: Finding, diagnoses: Diagnoses) -> bool:
    is_plain = not (finding.context.negated or finding.context.doubtful)
    return is_plain and diagnoses.first_named(finding) < finding.start
