"""Rules for a report that takes back what it said: by name, in the next sentence, or in an addendum.

"Sospecha de TEP" followed by "se descarta TEP" is excluded. After "resultó ser un artefacto", whatever those words may
refer to goes to review. An addendum may undo a diagnosis without naming it, so only a routine one changes nothing.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from codalta.codes import Assertion, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.text.layout import LINE_BREAK
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.surroundings import Words, offsets_in
from codalta.text.word_lists import WordLists
from codalta.text.words import STOP_WORDS, Word

_WORDS = WordLists(__file__)

_WORKING = frozenset(
    {Section.REASON, Section.REQUEST, Section.PRESENT_ILLNESS, Section.UNKNOWN}
    | {Section.EXAMINATION, Section.LABORATORY, Section.STUDIES}
)
# After "se descarta", words that are not what is ruled out.
_NO_OBJECT = _WORDS["not an object"]
_STAND_INS = _WORDS["stand for a diagnosis"]
# An unspecified code speaks for the level that it leaves open: J45.909 for J45, but E11.319 only for E11.31.
_UNSPECIFIED = re.compile(r"(?<=...)(?:\.|0)?9[09]{0,4}$")
_NEVER = _WORDS["never"]
_SENTENCES_BACK = 3
_NEARBY = 3
_BRIEF = 15
_RESULTS = DIAGNOSIS_SECTIONS | {Section.LABORATORY, Section.STUDIES}
_NEUTRAL = (Signal.ADDENDUM, Signal.AFTERTHOUGHT, Signal.STATIONERY, Signal.DESCRIBES)
_QUOTED_WORDS = 12


@dataclass(frozen=True, kw_only=True, slots=True)
class _Revision:
    """Words that take back the diagnoses of some categories, as far as they are stated before `until`."""

    cue: Span
    categories: frozenset[str]
    until: int
    cause: Cause = Cause.TAKEN_BACK


def _categories_of(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(finding.code[:3] for finding in findings)


class _Diagnoses:
    """A report's diagnoses by position. A negated or excluded one counts, since it shows what a sentence is about."""

    def __init__(self, findings: Sequence[Finding], case: Case) -> None:
        self._findings, self._case = findings, case
        firm = (one for one in findings if one.is_diagnosis and one.source.firm)
        self._in_order = sorted(firm, key=lambda one: one.start)
        self._starts = [finding.start for finding in self._in_order]
        self._first_named = {finding.code[:3]: finding.start for finding in reversed(self._in_order)}
        concluding = (one.span.start for one in case.document.sentences if one.section in DIAGNOSIS_SECTIONS)
        self._conclusions = next(concluding, 0)

    def within(self, span: Span) -> list[Finding]:
        return self._in_order[bisect_left(self._starts, span.start) : bisect_left(self._starts, span.end)]

    def first_named(self, finding: Finding) -> int:
        """Where the report first names anything of the finding's category."""
        return self._first_named[finding.code[:3]]

    def are_concluded_by(self, offset: int) -> bool:
        """Whether the final diagnoses, if the report has any, have begun."""
        return offset >= self._conclusions

    def of_this_stay(self) -> frozenset[str]:
        """Their categories, without what the patient was known to have."""
        known = (one for one in self._in_order if one.context.past or self._case.is_in(one, Group.STATE))
        return _categories_of(self._in_order) - _categories_of(one for one in known if one.is_proposed)

    def revised(self, revisions: Iterable[_Revision]) -> list[Finding]:
        """All the findings. A mention that comes after a revision stands or falls by itself."""
        in_order = sorted(revisions, key=lambda revision: revision.until)
        last = {category: revision for revision in in_order for category in revision.categories}
        # By place, so that the history code of a disease that never was goes with it.
        reasons = {
            finding.spans: self._case.reason(revision.cause, revision.cue)
            for finding in self._findings
            if (revision := last.get(finding.code[:3])) and finding.start < revision.until
        }
        return [one.for_review(reasons.get(one.spans)) if one.is_diagnosis else one for one in self._findings]


def heed_last_word(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A diagnosis falls when the report later rules it out by name, or concludes with a doubt about it."""
    firm = (one for one in findings if one.is_diagnosis and one.source.firm)
    last_word = {_UNSPECIFIED.sub("", one.code): one for one in firm if _retracts(one, case)}
    for finding in findings:
        levels = (finding.code[:length] for length in range(3, len(finding.code) + 1))
        later = max(filter(None, map(last_word.get, levels)), key=lambda one: one.start, default=None)
        if later and later.start > finding.start and finding.is_diagnosis and finding.status is not Status.EXCLUDED:
            yield _overruled(finding, later, case)
        else:
            yield finding


def _retracts(finding: Finding, case: Case) -> bool:
    if finding.context.negated:
        return finding.is_final_statement or _is_ruled_out(finding, case)
    return finding.is_final_statement and finding.is_held_by(Rule.DOUBTFUL)


def _overruled(finding: Finding, later: Finding, case: Case) -> Finding:
    cue = later.context.negated or later.context.doubtful
    why = Reason(Cause.LATER_NEGATED if later.context.negated else Cause.LATER_DOUBTFUL, cue.text if cue else None)
    if finding.is_final_statement or finding.context.past:
        # What is over is rightly absent now.
        is_present = not finding.context.past or (case.is_in(finding, Group.LASTING) and not _is_a_bout(later, case))
        falls = is_present and _is_denied_outright(later, case)
    elif later.context.negated and finding.context.doubtful:
        return finding.excluded(why)
    else:
        falls = finding.section in _WORKING or later.is_final_statement or _is_denied_outright(later, case)
    return finding.for_review(why) if falls else finding


def _is_ruled_out(finding: Finding, case: Case) -> bool:
    """More than absent for the moment, as in `sin fibrilación auricular`."""
    if (cue := finding.context.negated) is None:
        return False
    condition = finding.context.planned
    is_postscript = finding.section in ADVICE_SECTIONS and case.concludes and cue.text.lower() != "sin"
    if is_postscript and (condition is None or condition.from_section):
        return True
    words = case.around.inside(*cue.span)
    with_verb = words + case.around.after(cue.span.end, 2)
    return bool(case.signal(Signal.RULED_OUT, words) or case.signal(Signal.DENIES, with_verb))


def _is_denied_outright(finding: Finding, case: Case) -> bool:
    """The condition itself: not a new bout of it, one kind of it, or its part in something else."""
    cue = finding.context.negated
    is_verdict = cue is not None and finding.is_final_statement and cue.span.start >= finding.end
    return is_verdict or (_is_ruled_out(finding, case) and not _is_narrowed(finding, case))


def _is_narrowed(finding: Finding, case: Case) -> bool:
    """In `un nuevo TC descarta neumonía` and `se descarta neumonía por TC`, the words are about the test."""
    around, cue = case.around, finding.context.negated
    start = cue.span.start if cue and cue.span.end <= finding.start else 0
    means = _by_means(case.clause(finding), case)
    nearby = around.clause_before(finding.start, _NEARBY) + around.clause_after(finding.end, 2)
    if case.signal(Signal.NARROWS, [word for word in nearby if word.start >= start and word not in means]):
        return True
    return case.signal(Signal.FOR_NOW, around.clause_before(finding.start)) is not None


def _by_means(words: Words, case: Case) -> set[Word]:
    """The `por` of `por el TC`."""
    telling = [word for word in words if word.folded == "por" or word.folded not in STOP_WORDS]
    evidence = case.covered(words, Signal.EVIDENCE)
    return {by for by, what in pairwise(telling) if by.folded == "por" and what in evidence}


def _is_a_bout(finding: Finding, case: Case) -> bool:
    """`No ha tenido crisis epilépticas`, or `asma durante el ingreso`, leaves a lasting disease as it was."""
    clause = case.clause(finding)
    if case.signal(Signal.RULED_OUT, clause) or any(word.folded in _NEVER for word in clause):
        return False
    is_named_so = case.signal(Signal.NARROWS, case.around.inside(finding.start, finding.end))
    return bool(is_named_so or case.signal(Signal.IN_STAY, case.around.clause_after(finding.end)))


def heed_second_thoughts(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """`Resultó ser un artefacto`; `este diagnóstico no se confirma`. All that such words may mean goes to review."""
    if not (cues := sorted([*_revising_words(case), *_bare_rulings(case)])):
        return findings
    diagnoses, revisions, unnamed = _Diagnoses(findings, case), [], None
    for cue in cues:
        index = case.document.sentence_index(cue.start) or 0
        sentence = case.document.sentences[index]
        if meant := _named_with(cue, sentence.span, diagnoses, case) or _just_before(index, diagnoses, case):
            revisions.append(_Revision(cue=cue, categories=_categories_of(meant), until=sentence.span.end))
        elif sentence.section in DIAGNOSIS_SECTIONS or case.signal(Signal.JUDGEMENT, sentence.words):
            unnamed = cue
    if unnamed and diagnoses.are_concluded_by(unnamed.start):
        revisions.append(_Revision(cue=unnamed, categories=diagnoses.of_this_stay(), until=unnamed.start))
    return diagnoses.revised(revisions)


def _revising_words(case: Case) -> Iterator[Span]:
    around = case.around
    for cue in (*case.everywhere(Signal.REVISES), *case.everywhere(Signal.REPLACES)):
        condition = case.contexts.of((cue,)).planned
        # "Por error en la dosis" and "queda anulada la cita" take no diagnosis back.
        nearby = around.clause_before(cue.start, _NEARBY) + around.clause_after(cue.end, _NEARBY)
        if (condition is None or condition.from_section) and not case.signal(Signal.ROUTINE, nearby):
            yield cue


def _bare_rulings(case: Case) -> Iterator[Span]:
    """`Finalmente se descarta`, without saying what."""
    for cue in case.everywhere(Signal.RULED_OUT):
        following = case.around.clause_after(cue.end, 1)
        has_object = following and following[0].folded not in _NO_OBJECT and not following[0].folded.endswith("mente")
        # What is ruled out may also come first: "la causa infecciosa se descarta".
        leading = case.around.clause_before(cue.start)
        understood = case.covered(leading, Signal.JUDGEMENT, Signal.DESCRIBES, Signal.ASIDE, Signal.SECOND_LOOK)
        is_done = not case.quote(cue).lower().endswith(("ar", "ir"))
        if is_done and not has_object and all(word in understood or word.folded in _STAND_INS for word in leading):
            yield cue


def _named_with(cue: Span, sentence: Span, diagnoses: _Diagnoses, case: Case) -> list[Finding]:
    """A diagnosis that is new after `resultó ser` is the replacement, not what is taken back."""
    replaces = case.signal(Signal.REPLACES, case.around.inside(*cue))
    named = (finding for finding in diagnoses.within(sentence) if not case.is_in(finding, Group.SYMPTOM))
    return [finding for finding in named if not replaces or diagnoses.first_named(finding) < cue.start]


def _just_before(index: int, diagnoses: _Diagnoses, case: Case) -> list[Finding]:
    """The diagnoses of the nearest sentence above that has any. In a list of them, none is nearer than another."""
    sentences = case.document.sentences
    if index and _goes_on_with_item(sentences[index - 1], sentences[index], case):
        return diagnoses.within(sentences[index - 1].span)
    for above in reversed(sentences[max(0, index - _SENTENCES_BACK) : index]):
        if above.section in DIAGNOSIS_SECTIONS or above.section is not sentences[index].section:
            break
        if named := [finding for finding in diagnoses.within(above.span) if finding.status is not Status.EXCLUDED]:
            return named
    return []


def _goes_on_with_item(above: Sentence, sentence: Sentence, case: Case) -> bool:
    """As in `- Sospecha de TEP. Descartado.`"""
    between = case.document.text[above.span.end : sentence.span.start]
    return above.item and not sentence.item and above.heading == sentence.heading and not LINE_BREAK.search(between)


def heed_second_look(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A finding of the stay that nobody treats and the diagnoses leave out may not have survived the next sentence."""
    if not case.concludes:
        yield from findings
        return
    concluded = _categories_of(one for one in findings if one.is_final_statement and one.is_proposed)
    # A sentence that denies a term of its own is about that term.
    busy = {case.around.statement(one.start) for one in findings if one.context.negated}
    for finding in findings:
        is_open = finding.is_proposed and finding.is_diagnosis and not finding.context.past
        is_loose = is_open and finding.section is Section.COURSE and finding.code[:3] not in concluded
        cue = _second_look(finding, case, busy) if is_loose else None
        yield finding.for_review(case.reason(Cause.PERHAPS_REVISED, cue))


def _second_look(finding: Finding, case: Case, busy: set[int]) -> Span | None:
    index = case.document.sentence_index(finding.start)
    if index is None or case.signal(Signal.MANAGED, case.around.after(finding.end)):
        return None
    for sentence in case.document.sentences[index + 1 : index + 2]:
        is_about_it = sentence.section is finding.section and sentence.span.start not in busy
        if is_about_it and len(sentence.words) <= _BRIEF and not case.signal(Signal.ROUTINE, sentence.words):
            is_remedy = sentence.words[0] in case.covered(sentence.words, Signal.REMEDIED)
            doubt = None if is_remedy else case.signal(Signal.SECOND_LOOK, sentence.words)
            return doubt or case.signal(Signal.SPURIOUS, sentence.words)
    return None


def heed_addenda(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """An addendum of more than routine reopens the diagnoses that it names, or else all those of the stay."""
    titles = [cue for cue in case.everywhere(Signal.ADDENDUM) if _is_title(cue, case)]
    afterthoughts = list(case.everywhere(Signal.AFTERTHOUGHT)) if case.concludes else []
    if not (titles or afterthoughts or case.report.addenda):
        return findings
    diagnoses = _Diagnoses(findings, case)
    titles += [cue for cue in afterthoughts if _is_afterthought(cue, diagnoses, case)]
    openings = {case.around.statement(cue.start) for cue in titles} | _untitled_addenda(case)
    sentences = list(_added(openings, diagnoses, case))
    unsettling = [sentence for sentence in sentences if not _is_routine(sentence, diagnoses, case)]
    if not unsettling:
        return findings
    inside = {finding for sentence in sentences for finding in diagnoses.within(sentence.span)}
    elsewhere = _categories_of(one for one in findings if one.is_diagnosis and one not in inside)
    named = [one for sentence in unsettling for one in diagnoses.within(sentence.span) if not _is_detail(one, case)]
    meant = _meant([one for one in named if one.code[:3] in elsewhere], diagnoses.of_this_stay() & elsewhere)
    words = unsettling[0].words[:_QUOTED_WORDS]
    cue = Span(words[0].start, words[-1].end)
    # One that brings a new diagnosis and disputes nothing may only add to the report, so the decision may overrule it.
    adds = any(one.is_diagnosis and one.code[:3] not in elsewhere for one in named)
    disputes = any(_argues(sentence.words, case) for sentence in unsettling)
    cause = Cause.PERHAPS_REVISED if adds and not disputes else Cause.TAKEN_BACK
    return diagnoses.revised([_Revision(cue=cue, categories=meant, until=len(case.document.text), cause=cause)])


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
    return _categories_of(named) if has_subject else _categories_of(named) | of_this_stay


def _is_title(cue: Span, case: Case) -> bool:
    """It opens its sentence, and is no plain noun as in `Rectificación del ST`."""
    following = case.around.after(cue.end, 1)
    gap = case.document.text[cue.end : following[0].start] if following else ""
    runs_on = gap.isspace() and not LINE_BREAK.search(gap) and following[0].folded.isalpha()
    is_plain_noun = runs_on and len(case.around.inside(*cue)) == 1
    return not (is_plain_noun or any(word.folded.isalpha() for word in case.around.before(cue.start)))


def _is_afterthought(cue: Span, diagnoses: _Diagnoses, case: Case) -> bool:
    """Words such as `revisadas las imágenes` need no title once the report has closed."""
    context = case.contexts.of((cue,))
    is_closed = context.section in ADVICE_SECTIONS | DIAGNOSIS_SECTIONS and diagnoses.are_concluded_by(cue.start)
    is_awaited = context.planned is not None and not context.planned.from_section
    return is_closed and not is_awaited and not case.around.clause_before(cue.start, 3)[2:]


def _added(openings: set[int], diagnoses: _Diagnoses, case: Case) -> Iterator[Sentence]:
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


def _is_routine(sentence: Sentence, diagnoses: _Diagnoses, case: Case) -> bool:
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


def _says_again(finding: Finding, diagnoses: _Diagnoses) -> bool:
    is_plain = not (finding.context.negated or finding.context.doubtful)
    return is_plain and diagnoses.first_named(finding) < finding.start
