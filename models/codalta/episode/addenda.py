"""The rule for a note that is added to a finished report.

What it says may undo a diagnosis without naming it, so here too what is not recognised counts against.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.diagnoses import Diagnoses, Revision, categories_of
from codalta.episode.finding import ADVICE_SECTIONS, Finding
from codalta.episode.rule_rows import Group, Signal
from codalta.episode.surroundings import Words, offsets_in
from codalta.episode.wording import unknown_detail
from codalta.text.layout import LINE_BREAK
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import Word

_RESULTS = DIAGNOSIS_SECTIONS | {Section.LABORATORY, Section.STUDIES}
_NEUTRAL = (Signal.ADDENDUM, Signal.AFTERTHOUGHT, Signal.STATIONERY, Signal.DESCRIBES)
_QUOTED_WORDS = 12


def heed_addenda(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """An addendum of more than routine reopens the diagnoses that it names, or else all those of the stay."""
    titles = [cue for cue in case.everywhere(Signal.ADDENDUM) if _is_title(cue, case)]
    afterthoughts = list(case.everywhere(Signal.AFTERTHOUGHT)) if case.concludes else []
    if not (titles or afterthoughts):
        return findings
    diagnoses = Diagnoses(findings, case)
    titles += [cue for cue in afterthoughts if _is_afterthought(cue, diagnoses, case)]
    sentences = list(_added({case.around.statement(cue.start) for cue in titles}, diagnoses, case))
    unsettling = [sentence for sentence in sentences if not _is_routine(sentence, diagnoses, case)]
    if not unsettling:
        return findings
    inside = {finding for sentence in sentences for finding in diagnoses.within(sentence.span)}
    elsewhere = categories_of(one for one in findings if one.is_diagnosis and one not in inside)
    named = [one for sentence in unsettling for one in diagnoses.within(sentence.span) if not _is_detail(one, case)]
    meant = _meant([one for one in named if one.code[:3] in elsewhere], diagnoses.of_this_stay() & elsewhere)
    words = unsettling[0].words[:_QUOTED_WORDS]
    cue = Span(words[0].start, words[-1].end)
    return diagnoses.revised([Revision(cue=cue, categories=meant, until=len(case.document.text))])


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
        return not any(unknown_detail(finding, case, terms) for finding in named)
    # One routine clause does not excuse another: "el infiltrado es antiguo, se mantiene la cita".
    neutral.update(word for word in words if word.start in terms)
    clauses = [clause for clause in _clauses(sentence) if not _says_nothing(clause, neutral)]
    return bool(clauses) and all(case.signal(Signal.ROUTINE, clause) for clause in clauses)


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
