"""The context of a mention, from the cues of its sentence, the lead-in of its list and its section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from codalta.codes import Kind, Span
from codalta.episode.context.cues import Meaning, Setting, read_cues
from codalta.episode.context.governing import governs, is_where_sought
from codalta.episode.context.lead_ins import inherited_scopes
from codalta.episode.context.people import kind_of_patient
from codalta.episode.context.scanning import Scanner, SentenceScopes
from codalta.episode.context.scopes import Scope
from codalta.text.document import Document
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
        self._scanner = Scanner(read_cues(site))

    def read(self, document: Document) -> "Contexts":
        return Contexts(document, self._scanner)

    def negated_spans(self, document: Document) -> tuple[Span, ...]:
        """Every stretch of text under a negation, for a caller that has no mentions to ask about."""
        return self.read(document).negated_spans()


class Contexts:
    """The cues of one document, ready to be asked about any mention."""

    def __init__(self, document: Document, scanner: Scanner) -> None:
        self._document = document
        self._patient = kind_of_patient(document.text)
        self._scopes = SentenceScopes(document, scanner, self._patient)
        self._inherited = inherited_scopes(document, self._scopes)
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
        is_mothers = self._patient is Setting.NEWBORN and _PREGNANCY.search(fold(cue.text))
        if sentence.section is Section.FAMILY_HISTORY or is_mothers:
            return {Meaning.FAMILY: cue}
        if sentence.section in HISTORY_SECTIONS:
            return {Meaning.PAST: cue}
        return {Meaning.PLANNED: cue} if sentence.section is Section.PLAN else {}


def _governing(scopes: list[Scope], sentence: Sentence, spans: Sequence[Span], kind: Kind) -> list[Scope]:
    words = _words_within(sentence, spans) if scopes else []
    if not words:
        return []
    overlapping = (scope for scope in scopes if scope.words.start <= words[-1] and words[0] < scope.words.stop)
    governing = [scope for scope in overlapping if governs(scope, words)]
    if kind is Kind.PROCEDURE:
        return [scope for scope in governing if not is_where_sought(scope, words[0])]
    return governing


def _words_within(sentence: Sentence, spans: Sequence[Span]) -> list[int]:
    positions: set[int] = set()
    for start, end in spans:
        first = bisect_right(sentence.words, start, key=_END)
        positions.update(range(first, bisect_left(sentence.words, end, first, key=_START)))
    return sorted(positions)
