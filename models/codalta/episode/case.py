"""What a rule may consult: the rulebook, which is loaded once, and the case, which is one report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from codalta.assertion.context import Context, Contexts
from codalta.codes import Kind, Report, Span
from codalta.episode.columns import Occasion
from codalta.episode.context import ContextReader
from codalta.episode.finding import Finding, Source
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.episode.tables import RuleTables
from codalta.mentions.vocabulary import Vocabulary
from codalta.reasons import Cause, Reason
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.siblings import Qualifier, Siblings
from codalta.text.document import Document
from codalta.text.patient import PatientSignal
from codalta.text.phrases import PhraseRows, Phrases, SentenceFilter
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.surroundings import Surroundings, Words
from codalta.text.words import Word

_BLANK_LINE = re.compile(r"\n[^\S\n]*\r?\n")


class Rulebook:
    """What reports are coded with, a pack aside: the edition in force, and the shipped tables with a site's rows."""

    def __init__(self, site: Path | None = None) -> None:
        self.catalogue = Catalogue.load(site)
        self.reader = ContextReader(site)
        self.vocabulary = Vocabulary.load(site, self.catalogue, self.reader.read)
        self.tables = RuleTables.load(site, self.catalogue, self.reader.patients)
        self.siblings = Siblings(self.catalogue)

    def case(self, report: Report, document: Document) -> "Case":
        return Case(report, document, self.reader.read(document, report.sex, report.age_years), self)


class Case:
    """One report as the rules consult it."""

    def __init__(self, report: Report, document: Document, contexts: Contexts, rulebook: Rulebook) -> None:
        self.report, self.document, self.contexts, self.patient = report, document, contexts, contexts.patient
        self.catalogue, self.vocabulary, self.tables = rulebook.catalogue, rulebook.vocabulary, rulebook.tables
        self.siblings = rulebook.siblings
        self.around = Surroundings(document)
        # Whether the report has a section of final diagnoses.
        self.concludes = any(sentence.section in DIAGNOSIS_SECTIONS for sentence in document.sentences)
        # The starts of the sentences in that section that are prose, not diagnoses.
        self.prose = _trailing_prose(document, self.tables.signals[Signal.PROSE])
        self._filter = SentenceFilter(document.sentences)
        self._phrases: dict[tuple[int, int], Words] = {}

    def reason(self, cause: Cause, cue: Span | None) -> Reason | None:
        """A reason that quotes a cue, if there is one."""
        return Reason(cause, self.quote(cue)) if cue else None

    def quote(self, span: Span) -> str:
        return " ".join(self.document.text[span.start : span.end].split())

    def context(self, spans: Sequence[Span], kind: Kind) -> Context:
        context = self.contexts.of(spans, kind)
        is_prose = self.prose and self.around.statement(min(spans).start) in self.prose
        return replace(context, section=Section.COURSE) if is_prose else context

    def signal(self, signal: Signal | PatientSignal, words: Sequence[Word]) -> Span | None:
        return self.tables.signals[signal].find(words)

    def covered(self, words: Sequence[Word], *signals: Signal) -> set[Word]:
        """Those of the words that are part of one of the signals."""
        return {word for signal in signals for word in self.tables.signals[signal].covered(words)}

    def affirmed_signal(self, signal: Signal, words: Sequence[Word]) -> Span | None:
        for span in self.tables.signals[signal].find_all(words):
            if self.is_affirmed(span):
                return span
        return None

    def is_negated(self, span: Span) -> bool:
        return self.contexts.of((span,)).negated is not None

    def first_not_negated(self, spans: Iterator[Span]) -> Span | None:
        return next((span for span in spans if not self.is_negated(span)), None)

    def is_affirmed(self, span: Span) -> bool:
        context = self.contexts.of((span,))
        return not (context.negated or context.planned or context.family)

    def holds(self, span: Span) -> bool:
        """Whether these words tell of something that is so and has not ended."""
        return self.is_affirmed(span) and not self.contexts.of((span,)).resolved

    def spans_of(self, phrases: Phrases) -> Iterator[Span]:
        for sentence in self.sentences_with(phrases):
            yield from phrases.find_all(sentence.words)

    def sentences_with(self, phrases: Phrases | PhraseRows[Any]) -> Iterator[Sentence]:
        """Those that may have one of the phrases. It is a quick test, and lets others through."""
        return self._filter.may_have(phrases)

    def everywhere(self, signal: Signal | PatientSignal) -> Iterator[Span]:
        return self.spans_of(self.tables.signals[signal])

    def statements_with(self, signal: Signal) -> set[int]:
        """The starts of the sentences that have the signal."""
        return {self.around.statement(span.start) for span in self.everywhere(signal)}

    def is_current(self, span: Span) -> bool:
        """Whether these words tell of something that happened in this episode."""
        context = self.contexts.of((span,))
        return self.is_affirmed(span) and not (context.past or context.doubtful)

    def is_in(self, finding: Finding, group: Group) -> bool:
        return group in self.tables.groups[finding.kind].of(finding.code)

    def derived(self, code: str, span: Span, rule: str) -> Finding:
        """A diagnosis that a rule reads from the text by itself."""
        return Finding(
            code=code,
            kind=Kind.DIAGNOSIS,
            spans=(span,),
            context=Context(section=self.contexts.of((span,)).section),
            source=Source(code=code, stages=("rules",)),
            rules=(rule,),
        )

    def sentence(self, finding: Finding) -> Words:
        return self.around.sentence(finding.start, finding.end)

    def clause(self, finding: Finding) -> Words:
        return self.around.clause(finding.start, finding.end)

    def phrase(self, start: int, end: int) -> Words:
        """A mention and the words after it that still describe it: `fractura de fémur` + `derecho desplazada`."""
        if (start, end) not in self._phrases:
            following = self.around.clause_after(end, 8)
            stop = self.signal(Signal.PHRASE_END, following)
            last = stop.start if stop else following[-1].end if following else end
            self._phrases[start, end] = self.around.inside(start, last)
        return self._phrases[start, end]

    def sides(self, kind: Kind, words: Sequence[Word]) -> dict[Qualifier, Span]:
        found = self.tables.qualifiers[kind].near.find(words)
        return {qualifier: span for qualifier, span in found if qualifier.is_side}

    def conversion(self, occasion: Occasion, finding: Finding) -> str | None:
        """The last row that fits wins, so general rows come first and a site's rows overrule."""
        rows = self.tables.conversions[occasion].of(finding.code)
        words = self.clause(finding) if rows else ()
        # What became of a past disease often follows a comma: "leucemia en 2019, en remisión".
        words += self.around.after(finding.end, 8) if occasion is Occasion.PAST else ()
        for row in reversed(rows):
            if not row.words or self.first_not_negated(iter(row.words.find_all(words))):
                return row.gives
        return None


def opens_paragraph(document: Document, above: Sentence, sentence: Sentence) -> bool:
    return _BLANK_LINE.search(document.text, above.span.end, sentence.span.start) is not None


def _trailing_prose(document: Document, verbs: Phrases) -> frozenset[int]:
    """The starts of sentences such as `Se explican los signos de alarma de...` that follow the diagnoses."""
    starts, in_prose = set(), False
    for above, sentence in zip(document.sentences, document.sentences[1:], strict=False):
        if sentence.section not in DIAGNOSIS_SECTIONS or sentence.heading != above.heading or sentence.item:
            in_prose = False
            continue
        verb = verbs.find(sentence.words if opens_paragraph(document, above, sentence) else sentence.words[:2])
        in_prose = in_prose or verb is not None
        if in_prose:
            starts.add(sentence.span.start)
    return frozenset(starts)
