"""Everything that a rule may consult about one report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from codalta.codes import Kind, Report, Span
from codalta.episode.clinical_words import ClinicalWords
from codalta.episode.context import Context, Contexts
from codalta.episode.finding import RULE_CONFIDENCE, Finding
from codalta.episode.patient import Patient
from codalta.episode.phrases import Phrases
from codalta.episode.rule_rows import Group, Occasion, Qualifier, Signal
from codalta.episode.rule_tables import RuleTables
from codalta.episode.siblings import Siblings
from codalta.episode.surroundings import Surroundings, Words
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Document
from codalta.text.sections import Section
from codalta.text.words import Word


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    report: Report
    document: Document
    # For each sentence, what tells quickly that it lacks a phrase.
    clues: Sequence[set[str]]
    contexts: Contexts
    around: Surroundings
    patient: Patient
    # Whether the report has a section of final diagnoses.
    concludes: bool
    # The starts of the sentences in that section that are prose, not diagnoses.
    prose: frozenset[int]
    catalogue: Catalogue
    siblings: Siblings
    clinical_words: ClinicalWords
    vocabulary: Vocabulary
    tables: RuleTables

    def quote(self, span: Span) -> str:
        return " ".join(self.document.text[span.start : span.end].split())

    def context(self, spans: Sequence[Span], kind: Kind) -> Context:
        context = self.contexts.of(spans, kind)
        is_prose = self.prose and self.around.statement(min(spans).start) in self.prose
        return replace(context, section=Section.COURSE) if is_prose else context

    def signal(self, signal: Signal, words: Sequence[Word]) -> Span | None:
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
        for sentence in compress(self.document.sentences, map(phrases.may_be_in, self.clues)):
            yield from phrases.find_all(sentence.words)

    def everywhere(self, signal: Signal) -> Iterator[Span]:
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
            confidence=RULE_CONFIDENCE,
            stages=("rules",),
            rules=(rule,),
        )

    def sentence(self, finding: Finding) -> Words:
        return self.around.sentence(finding.start, finding.end)

    def clause(self, finding: Finding) -> Words:
        return self.around.clause(finding.start, finding.end)

    def phrase(self, start: int, end: int) -> Words:
        """A mention and the words after it that still describe it: `fractura de fémur` + `derecho desplazada`."""
        following = self.around.clause_after(end, 8)
        if stop := self.signal(Signal.PHRASE_END, following):
            end = stop.start
        elif following:
            end = following[-1].end
        return self.around.inside(start, end)

    def sides(self, kind: Kind, words: Sequence[Word]) -> dict[Qualifier, Span]:
        found = self.tables.qualifiers[kind].near.find(words)
        return {qualifier: span for qualifier, span in found if qualifier.is_side}

    def conversion(self, occasion: Occasion, finding: Finding) -> str | None:
        """The last row that fits wins, so general rows come first and a site's rows overrule."""
        for row in reversed(self.tables.conversions[occasion].of(finding.code)):
            if not row.words or row.words.find(self.clause(finding)):
                return row.gives
        return None
