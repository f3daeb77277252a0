"""The context of a mention, from the cues of its sentence, the lead-in of its list and its section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from codalta.assertion import WORDS
from codalta.assertion.cues import Direction, Meaning, Reach
from codalta.assertion.passage import ARTICLES, Scope
from codalta.assertion.scanning import Scanner, SentenceScopes
from codalta.codes import Kind, Span
from codalta.text.document import Document
from codalta.text.layout import LINE_BREAK, LINKING_WORDS
from codalta.text.patient import Patient
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold

_NOT_A_PLACE = WORDS["before an en that names no place"]

_START, _END = attrgetter("start"), attrgetter("end")
_PREGNANCY = re.compile(WORDS.any_of("headings of a pregnancy"))


@dataclass(frozen=True, kw_only=True, slots=True)
class Cue:
    """The words that qualify a mention, such as "niega". They quote the report, so they are patient data."""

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


class Contexts:
    """The cues of one document, ready to be asked about any mention."""

    def __init__(self, document: Document, scanner: Scanner, patient: Patient) -> None:
        self._document = document
        self.patient = patient
        self._scopes = SentenceScopes(document, scanner, patient)
        self._inherited = _inherited_scopes(document, self._scopes)
        # The context of a mention that no cue governs, by section and heading.
        self._plain: dict[tuple[Section, Span | None], Context] = {}

    def of(self, spans: Sequence[Span], kind: Kind = Kind.DIAGNOSIS) -> Context:
        """The context of the mention at `spans`, in the first sentence that it touches."""
        index = self._first_sentence(spans)
        if index is None:
            return Context()
        sentence = self._document.sentences[index]
        governing = _governing(self._scopes[index], sentence, spans, kind)
        if governing or index in self._inherited:
            return self._context(sentence, [*self._inherited.get(index, ()), *governing], kind)
        place = sentence.section, sentence.heading
        if place not in self._plain:
            self._plain[place] = self._context(sentence, [], kind)
        return self._plain[place]

    def negated_spans(self) -> tuple[Span, ...]:
        """Every stretch of text under a negation."""
        negating = (Meaning.NEGATED, Meaning.NEGATIVE_RESULT)
        spans = []
        for index, sentence in enumerate(self._document.sentences):
            if any(scope.meaning in negating for scope in self._inherited.get(index, ())):
                spans.append(sentence.span)
            spans += [
                Span(sentence.words[scope.words[0]].start, sentence.words[scope.words[-1]].end)
                for scope in self._scopes[index]
                if scope.meaning in negating and scope.words
            ]
        return tuple(spans)

    def _first_sentence(self, spans: Sequence[Span]) -> int | None:
        for start, end in sorted(spans):
            for offset in (start, end - 1):
                if (index := self._document.sentence_index(offset)) is not None:
                    return index
        return None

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

    def _section_cues(self, sentence: Sentence) -> dict[Meaning, Cue]:
        if sentence.heading is None:
            return {}
        cue = Cue(text=self._document.text[slice(*sentence.heading)], span=sentence.heading, from_section=True)
        is_mothers = self.patient.is_baby and _PREGNANCY.search(fold(cue.text))
        if sentence.section is Section.FAMILY_HISTORY or is_mothers:
            return {Meaning.FAMILY: cue}
        if sentence.section in HISTORY_SECTIONS:
            return {Meaning.PAST: cue}
        return {Meaning.PLANNED: cue} if sentence.section is Section.PLAN else {}


def _governing(scopes: list[Scope], sentence: Sentence, spans: Sequence[Span], kind: Kind) -> list[Scope]:
    """The scopes of a sentence that apply to the mention at `spans`."""
    if not scopes or not (words := _words_within(sentence, spans)):
        return []
    return [
        scope
        for scope in scopes
        if scope.words.start <= words[-1] and words[0] < scope.words.stop and _governs(scope, words)
        if not (kind is Kind.PROCEDURE and _is_where_sought(scope, words[0]))
    ]


def _words_within(sentence: Sentence, spans: Sequence[Span]) -> list[int]:
    positions: set[int] = set()
    for start, end in spans:
        first = bisect_right(sentence.words, start, key=_END)
        positions.update(range(first, bisect_left(sentence.words, end, first, key=_START)))
    return sorted(positions)


def _inherited_scopes(document: Document, scopes: SentenceScopes) -> dict[int, list[Scope]]:
    """By sentence index, what each item of a list takes from the line above it, as after "Acudir si presenta:"."""
    inherited: dict[int, list[Scope]] = {}
    open_scopes: list[Scope] = []
    first_bullet = ""
    for index, (above, sentence) in enumerate(pairwise(document.sentences), 1):
        leads_in = ":" in above.gaps[-1]
        if not leads_in and not open_scopes:
            continue
        *breaks, before = LINE_BREAK.split(document.text[above.span.end : sentence.span.start])
        bullet = re.sub(r"\w", "", before)
        if leads_in:
            open_scopes, first_bullet = list(filter(_is_left_open, scopes[index - 1])), bullet
        elif (len(breaks) > 1 and not sentence.item) or (breaks and bullet != first_bullet):
            open_scopes = []
        elif not breaks and not sentence.item:
            open_scopes = [scope for scope in open_scopes if scope.meaning is not Meaning.NEGATED]
        if sentence.heading != above.heading:
            open_scopes = []
        if open_scopes:
            inherited[index] = open_scopes
    return inherited


def _is_left_open(scope: Scope) -> bool:
    """Whether a scope runs to the end of its line, and so goes on into the list below."""
    return (
        scope.words.stop == len(scope.passage)
        and scope.mark.rule.reach.outlasts(Reach.TERM)
        and (scope.meaning is not Meaning.NEGATED or not any(map(scope.passage.is_content, scope.words)))
    )


def _governs(scope: Scope, words: list[int]) -> bool:
    """Whether a scope applies to the mention of these words, which may be in pieces or hold the cue itself."""
    passage, mark = scope.passage, scope.mark
    if mark.rule.reach is Reach.ITSELF:
        return words[0] in scope.words or words[-1] in scope.words
    if mark.rule.reach is Reach.TERM and mark.rule.direction is Direction.BACKWARD:
        return words[-1] in scope.words
    if mark.start < mark.end and mark.start in words:
        # A cue is part of the name, as in "linfoma no Hodgkin", unless the mention merely begins with a denial.
        denies = passage.words[mark.start] in ("no", "sin", "ni", "niega", "ex") and mark.rule.reach is not Reach.TERM
        return denies and mark.start == words[0] and words[-1] in scope.words
    if words[0] in scope.words:
        return True
    if scope.words.stop <= mark.start:
        # "Infección por VIH negativa": the cue follows, and covers the mention's end.
        return words[-1] in scope.words and scope.meaning is not Meaning.PAST
    later = (word for word in words[1:] if word in scope.words and word - 1 not in words)
    return scope.meaning is not Meaning.PAST and any(_heads_item(scope, word) for word in later)


def _is_where_sought(scope: Scope, word: int) -> bool:
    """Whether a procedure only says where a finding is absent or doubtful: "sin lesiones en la gastroscopia"."""
    passage = scope.passage
    before = word - 1 - (passage.word(word - 1) in ARTICLES)
    return (
        scope.meaning in (Meaning.NEGATED, Meaning.DOUBTFUL)
        and before - 1 in scope.words
        and passage.word(before) in ("durante", "en", "mediante")
        and passage.word(before - 1) not in _NOT_A_PLACE
    )


def _heads_item(scope: Scope, word: int) -> bool:
    """Whether a word is what the cue is about, as in "hígado sin esteatosis" but not "úlcera sin sangrado en antro"."""
    passage = scope.passage
    before = word if passage.words[word] in LINKING_WORDS else word - 1
    while before in scope.words and passage.words[before] in ARTICLES:
        before -= 1
    if before not in scope.words or passage.words[before] not in ("a", "al", "de", "del", "en"):
        return True
    return before - 1 not in scope.words or not passage.is_content(before - 1)
