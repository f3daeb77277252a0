"""The context of a mention, from the cues of its sentence, the lead-in of its list and its section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path

from codalta.codes import Kind, Span
from codalta.episode.context.cues import QUALIFYING, Cues, Meaning, Reach, Setting, read_cues
from codalta.episode.context.dates import earliest_current_day, mark_appointments, mark_dates, may_have_date
from codalta.episode.context.governing import governs, is_where_sought
from codalta.episode.context.marking import mark_forms, mark_listed, mark_warning, rules_by_form
from codalta.episode.context.passage import MISTYPED, Passage
from codalta.episode.context.people import kind_of_patient
from codalta.episode.context.scopes import Scope, find_scopes
from codalta.episode.context.signs import mark_signs, may_have_sign
from codalta.text.document import Document
from codalta.text.layout import LINE_BREAK
from codalta.text.memo import per_word
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold

_START, _END = attrgetter("start"), attrgetter("end")
_PREGNANCY = re.compile(r"obstetric|gestaci|embarazo|prenatal")


@dataclass(frozen=True, kw_only=True, slots=True)
class Cue:
    """The words that decided. They quote the report, so they are patient data."""

    text: str
    span: Span
    # True when only the section's heading says so.
    from_section: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Context:
    section: Section = Section.UNKNOWN
    negated: Cue | None = None
    doubtful: Cue | None = None
    # Conditional, pending, advised or guarded against: it has not happened.
    planned: Cue | None = None
    family: Cue | None = None
    # Began before this stay, whether or not it is over.
    past: Cue | None = None
    # Is over, whether it ended before this stay or during it.
    resolved: Cue | None = None


class ContextReader:
    """`site` is a hospital's folder, whose cues add to the shipped ones or overrule them."""

    def __init__(self, site: Path | None = None) -> None:
        self._cues = read_cues(site)
        self._is_telltale = per_word(self._could_qualify)

    def read(self, document: Document) -> "Contexts":
        return Contexts(document, self._cues, self._is_telltale)

    def negated_spans(self, document: Document) -> tuple[Span, ...]:
        """Every stretch of text under a negation, for a caller that has no mentions to ask about."""
        return self.read(document).negated_spans()

    def _could_qualify(self, written: str) -> bool:
        word = fold(written)
        by_form = any(rule.meaning in QUALIFYING for rule in rules_by_form(written))
        return by_form or MISTYPED.get(word, word) in self._cues.telltales


class Contexts:
    """The cues of one document, ready to be asked about any mention."""

    def __init__(self, document: Document, cues: Cues, is_telltale: Callable[[str], bool]) -> None:
        self._document = document
        self._cues, self._is_telltale = cues, is_telltale
        self._patient = kind_of_patient(document.text)
        self._read: dict[int, list[Scope]] = {}
        self._plain: dict[tuple[Section, Span | None], Context] = {}
        self._inherited = self._lead_ins()

    def of(self, spans: Sequence[Span], kind: Kind = Kind.DIAGNOSIS) -> Context:
        """The context of the mention at `spans`, in the first sentence that it touches."""
        index = self._first_sentence(spans)
        if index is None:
            return Context()
        sentence = self._document.sentences[index]
        scopes = self._scopes(index)
        words = _words_within(sentence, spans) if scopes else []
        governing = [scope for scope in scopes if words and governs(scope, words)]
        if governing and kind is Kind.PROCEDURE:
            governing = [scope for scope in governing if not is_where_sought(scope, words[0])]
        if governing or index in self._inherited:
            return self._context(sentence, [*self._inherited.get(index, ()), *governing], kind)
        place = sentence.section, sentence.heading
        if place not in self._plain:
            self._plain[place] = self._context(sentence, [], kind)
        return self._plain[place]

    def _first_sentence(self, spans: Sequence[Span]) -> int | None:
        for start, end in sorted(spans):
            for offset in (start, end - 1):
                if (index := self._document.sentence_index(offset)) is not None:
                    return index
        return None

    def _scopes(self, index: int) -> list[Scope]:
        if index not in self._read:
            self._read[index] = self._find_scopes(self._document.sentences[index])
        return self._read[index]

    def _find_scopes(self, sentence: Sentence) -> list[Scope]:
        text = self._document.text
        dated = may_have_date(text, sentence)
        if not (dated or any(map(self._is_telltale, sentence.written)) or may_have_sign(text, sentence)):
            return []
        passage = Passage(text, sentence)
        mark_listed(passage, self._cues.phrases, _settings(sentence.section, self._patient))
        mark_forms(passage)
        mark_signs(passage)
        mark_warning(passage)
        if dated:
            mark_dates(passage, lambda: self._earliest_current_day)
            mark_appointments(passage)
        return find_scopes(passage)

    @cached_property
    def _earliest_current_day(self) -> date | None:
        return earliest_current_day(self._document)

    def _context(self, sentence: Sentence, scopes: list[Scope], kind: Kind) -> Context:
        cues = self._section_cues(sentence)
        for scope in scopes:
            span = scope.passage.span_of(scope.mark)
            cues[scope.meaning] = Cue(text=self._document.text[span.start : span.end].strip(), span=span)
        results = cues if kind is Kind.DIAGNOSIS else {}
        return Context(
            section=sentence.section,
            negated=cues.get(Meaning.NEGATED) or results.get(Meaning.NEGATIVE_RESULT) or cues.get(Meaning.OTHER_PERSON),
            doubtful=cues.get(Meaning.DOUBTFUL),
            planned=cues.get(Meaning.PLANNED) or results.get(Meaning.PENDING_RESULT),
            family=cues.get(Meaning.FAMILY),
            past=cues.get(Meaning.PAST),
            resolved=cues.get(Meaning.RESOLVED),
        )

    def negated_spans(self) -> tuple[Span, ...]:
        negating = (Meaning.NEGATED, Meaning.NEGATIVE_RESULT)
        spans = []
        for index, sentence in enumerate(self._document.sentences):
            if any(scope.meaning in negating for scope in self._inherited.get(index, ())):
                spans.append(sentence.span)
            spans += [
                Span(sentence.words[scope.words[0]].start, sentence.words[scope.words[-1]].end)
                for scope in self._scopes(index)
                if scope.meaning in negating and scope.words
            ]
        return tuple(spans)

    def _section_cues(self, sentence: Sentence) -> dict[Meaning, Cue]:
        if sentence.heading is None:
            return {}
        cue = Cue(text=self._document.text[slice(*sentence.heading)], span=sentence.heading, from_section=True)
        is_mothers = self._patient is Setting.NEWBORN and _PREGNANCY.search(fold(cue.text))
        if sentence.section is Section.FAMILY_HISTORY or is_mothers:
            return {Meaning.FAMILY: cue}
        if sentence.section in HISTORY_SECTIONS:
            return {Meaning.PAST: cue}
        return {Meaning.PLANNED: cue} if sentence.section is Section.PLAN else {}

    def _lead_ins(self) -> dict[int, list[Scope]]:
        """The scopes that each item of a list takes from the line above it, as after "Acudir si presenta:"."""
        inherited: dict[int, list[Scope]] = {}
        open_scopes: list[Scope] = []
        bullet: str | None = None
        sentences = self._document.sentences
        for index in range(1, len(sentences)):
            above, sentence = sentences[index - 1], sentences[index]
            leads_in = ":" in above.gaps[-1]
            if not leads_in and not open_scopes:
                continue
            between = LINE_BREAK.split(self._document.text[above.span.end : sentence.span.start])
            prefix = re.sub(r"\w", "", between[-1])
            if leads_in:
                open_scopes, bullet = list(filter(_is_left_open, self._scopes(index - 1))), prefix
            elif (len(between) > 2 and not sentence.item) or (len(between) > 1 and prefix != bullet):
                open_scopes = []
            elif len(between) == 1 and not sentence.item:
                open_scopes = [scope for scope in open_scopes if scope.meaning is not Meaning.NEGATED]
            if sentence.heading != above.heading:
                open_scopes = []
            if open_scopes:
                inherited[index] = open_scopes
        return inherited


@cache
def _settings(section: Section, patient: Setting | None) -> frozenset[Setting]:
    part = Setting.HISTORY if section in HISTORY_SECTIONS else Setting.STAY
    treatment = Setting.TREATMENT if section is Section.TREATMENT else None
    return frozenset(filter(None, (part, treatment, patient)))


def _words_within(sentence: Sentence, spans: Sequence[Span]) -> list[int]:
    positions: set[int] = set()
    for start, end in spans:
        first = bisect_right(sentence.words, start, key=_END)
        positions.update(range(first, bisect_left(sentence.words, end, first, key=_START)))
    return sorted(positions)


def _is_left_open(scope: Scope) -> bool:
    return (
        scope.words.stop == len(scope.passage)
        and scope.mark.rule.reach.outlasts(Reach.TERM)
        and (scope.meaning is not Meaning.NEGATED or not any(map(scope.passage.is_content, scope.words)))
    )
