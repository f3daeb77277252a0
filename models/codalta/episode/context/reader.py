"""The context of a mention, from the cues of its sentence, the lead-in of its list and its section."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from codalta.codes import Kind, Span
from codalta.episode.context.cues import Meaning, Reach, Rule, Setting, read_cues
from codalta.episode.context.dates import earliest_current_day, mark_appointments, mark_dates
from codalta.episode.context.governing import governs, is_where_sought
from codalta.episode.context.marking import mark_forms, mark_listed, mark_signs, mark_warning
from codalta.episode.context.passage import Passage
from codalta.episode.context.people import kind_of_patient
from codalta.episode.context.scopes import Scope, find_scopes
from codalta.text.document import Document
from codalta.text.layout import LINE_BREAK
from codalta.text.phrases import PhraseIndex
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold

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

    def read(self, document: Document) -> "Contexts":
        return Contexts(document, self._cues)

    def negated_spans(self, document: Document) -> tuple[Span, ...]:
        """Every stretch of text under a negation, for a caller that has no mentions to ask about."""
        return self.read(document).negated_spans()


class Contexts:
    """The cues of one document, ready to be asked about any mention."""

    def __init__(self, document: Document, cues: PhraseIndex[Rule]) -> None:
        self._document = document
        self._patient = kind_of_patient(document.text)
        earliest_current = earliest_current_day(document)
        self._passages = [Passage(document.text, sentence) for sentence in document.sentences]
        for passage in self._passages:
            mark_listed(passage, cues, self._settings(passage.sentence.section))
            mark_forms(passage)
            mark_signs(passage)
            mark_warning(passage)
            mark_dates(passage, earliest_current)
            mark_appointments(passage)
        self._scopes = [find_scopes(passage) for passage in self._passages]
        self._inherited = self._lead_ins()

    def of(self, spans: Sequence[Span], kind: Kind = Kind.DIAGNOSIS) -> Context:
        """The context of the mention at `spans`, in the first sentence that it touches."""
        ordered = sorted(spans)
        offsets = (offset for start, end in ordered for offset in (start, end - 1))
        index = next((found for found in map(self._document.sentence_index, offsets) if found is not None), None)
        if index is None:
            return Context()
        passage = self._passages[index]
        words = [
            position
            for position, word in enumerate(passage.sentence.words)
            if any(start < word.end and word.start < end for start, end in ordered)
        ]
        governing = [scope for scope in self._scopes[index] if words and governs(passage, scope, words)]
        if kind is Kind.PROCEDURE:
            governing = [scope for scope in governing if not is_where_sought(passage, scope, words[0])]
        cues = self._section_cues(passage.sentence)
        for scope in [*self._inherited.get(index, ()), *governing]:
            span = scope.mark.span
            cues[scope.meaning] = Cue(text=self._document.text[span.start : span.end].strip(), span=span)
        results = cues if kind is Kind.DIAGNOSIS else {}
        return Context(
            section=passage.sentence.section,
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
                for scope in self._scopes[index]
                if scope.meaning in negating and scope.words
            ]
        return tuple(spans)

    def _settings(self, section: Section) -> frozenset[Setting]:
        holds = {
            Setting.HISTORY: section in HISTORY_SECTIONS,
            Setting.STAY: section not in HISTORY_SECTIONS,
            Setting.TREATMENT: section is Section.TREATMENT,
            Setting.NEWBORN: self._patient is Setting.NEWBORN,
            Setting.MOTHER: self._patient is Setting.MOTHER,
        }
        return frozenset(setting for setting in holds if holds[setting])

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
            between = LINE_BREAK.split(self._document.text[above.span.end : sentence.span.start])
            prefix = re.sub(r"\w", "", between[-1])
            if ":" in self._passages[index - 1].gaps[-1]:
                open_scopes, bullet = _left_open(self._passages[index - 1], self._scopes[index - 1]), prefix
            elif (len(between) > 2 and not sentence.item) or (len(between) > 1 and prefix != bullet):
                open_scopes = []
            elif len(between) == 1 and not sentence.item:
                open_scopes = [scope for scope in open_scopes if scope.meaning is not Meaning.NEGATED]
            if sentence.heading != above.heading:
                open_scopes = []
            if open_scopes:
                inherited[index] = open_scopes
        return inherited


def _left_open(passage: Passage, scopes: list[Scope]) -> list[Scope]:
    return [
        scope
        for scope in scopes
        if scope.words.stop == len(passage)
        and scope.mark.rule.reach.outlasts(Reach.TERM)
        and (scope.meaning is not Meaning.NEGATED or not any(map(passage.is_content, scope.words)))
    ]
