"""Rules for a report that takes back what it said: by name, or in the next sentence.

"Sospecha de TEP" followed by "se descarta TEP" is excluded. After "resultó ser un artefacto", whatever those words may
refer to goes to review.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.text.layout import LINE_BREAK
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.surroundings import Words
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
_SUBJECT = 7


@dataclass(frozen=True, kw_only=True, slots=True)
class Revision:
    """Words that take back the diagnoses of some categories, as far as they are stated before `until`."""

    cue: Span
    categories: frozenset[str]
    until: int
    cause: Cause = Cause.TAKEN_BACK


def categories_of(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(finding.code[:3] for finding in findings)


class Diagnoses:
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
        return categories_of(self._in_order) - categories_of(one for one in known if one.is_proposed)

    def erratum(self, sentence: Sentence) -> Revision | None:
        """`Donde dice anemia, debe decir anemia ferropénica` takes back just what it quotes."""
        opening, closing = (self._case.signal(signal, sentence.words) for signal in (Signal.QUOTES, Signal.REPLACES))
        quoted = self.within(Span(opening.end, closing.start)) if opening and closing else []
        return (
            Revision(cue=opening, categories=categories_of(quoted), until=closing.start)
            if opening and closing and quoted
            else None
        )

    def revised(self, revisions: Iterable[Revision]) -> list[Finding]:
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
    """A diagnosis falls when it is later ruled out by name, or concluded with a doubt (II.H, III.C)."""
    firm = (one for one in findings if one.is_diagnosis and one.source.firm)
    last_word = {_UNSPECIFIED.sub("", one.code): one for one in firm if _retracts(one, case)}
    for finding in findings:
        levels = (finding.code[:length] for length in range(3, len(finding.code) + 1))
        later = (
            max(filter(None, map(last_word.get, levels)), key=lambda one: one.start, default=None)
            if last_word
            else None
        )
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
    # "No fumar" is advice, and "sin fiebre" a condition of it.
    is_advice = cue.text.lower() == "sin" or any(
        word.folded.endswith(("ar", "er", "ir")) for word in case.around.after(cue.span.end, 1)
    )
    is_postscript = finding.section in ADVICE_SECTIONS and case.concludes and not is_advice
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
    """`Resultó ser un artefacto`. All that such words may take back goes to review (I.B.14)."""
    if not (cues := sorted([*_revising_words(case), *_bare_rulings(case)])):
        return findings
    diagnoses, revisions, unnamed = Diagnoses(findings, case), [], None
    for cue in cues:
        index = case.document.sentence_index(cue.start) or 0
        sentence = case.document.sentences[index]
        if erratum := diagnoses.erratum(sentence):
            revisions.append(erratum)
            continue
        replaces = case.signal(Signal.REPLACES, case.around.inside(*cue)) is not None
        # What follows `resultó ser` is the replacement, not what is taken back.
        until = cue.start if replaces else sentence.span.end
        named = [
            one for one in diagnoses.within(Span(sentence.span.start, until)) if not case.is_in(one, Group.SYMPTOM)
        ]
        # Its own sentence may say what it is about: "evacuamos 1.100 ml; resultó ser un trasudado".
        if replaces and not named and len(case.around.before(cue.start)) > _SUBJECT:
            continue
        # "Se modifica el diagnóstico a bronquiolitis por VRS" corrects the bronchiolitis.
        corrected = [
            one for one in diagnoses.within(Span(until, sentence.span.end)) if diagnoses.first_named(one) < until
        ]
        if meant := named or _just_before(index, diagnoses, case) or corrected:
            revisions.append(Revision(cue=cue, categories=categories_of(meant), until=until))
        elif sentence.section in DIAGNOSIS_SECTIONS or case.signal(Signal.JUDGEMENT, sentence.words):
            unnamed = cue
    if unnamed and diagnoses.are_concluded_by(unnamed.start):
        revisions.append(Revision(cue=unnamed, categories=diagnoses.of_this_stay(), until=unnamed.start))
    return diagnoses.revised(revisions)


def _revising_words(case: Case) -> Iterator[Span]:
    around = case.around
    for cue in {
        cue.start: cue for signal in (Signal.REVISES, Signal.REPLACES) for cue in case.everywhere(signal)
    }.values():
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


def _just_before(index: int, diagnoses: Diagnoses, case: Case) -> list[Finding]:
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
    """An untreated finding that the diagnoses leave out may not have survived the next sentence (III.B)."""
    if not case.concludes:
        yield from findings
        return
    concluded = categories_of(one for one in findings if one.is_final_statement and one.is_proposed)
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
