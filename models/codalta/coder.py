"""The whole pipeline: segment, find, link, assert, apply the conventions, decide."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from codalta.codes import MAX_TEXT_LENGTH, Coding, Device, Method, Report
from codalta.episode.candidates import gather
from codalta.episode.case import Case, Rulebook
from codalta.episode.decision import Weighed, decide, weigh
from codalta.episode.phases import OF_MENTIONS, apply
from codalta.episode.procedures.proposing import with_operations
from codalta.episode.stay import code_together
from codalta.episode.stay.notes import Note
from codalta.errors import InputError
from codalta.garbage import collection_paused, release_free_memory
from codalta.mention_layer import MentionLayer
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.pack import Pack, shipped_decision
from codalta.reasons import Reason
from codalta.stays import leading_first, named
from codalta.text.document import Document, Segmenter
from codalta.text.language import language_problem

_WARM_UP = "Juicio clínico: neumonía. Se realiza broncoscopia."


class Coder:
    def __init__(self, pack: Pack, site: Path | None = None, device: Device = "auto", method: Method = "fused") -> None:
        self.pack, self.pack_id = pack, pack.id
        self.segmenter = Segmenter(site)
        self.rulebook = Rulebook(site)
        self.catalogue, self.vocabulary = self.rulebook.catalogue, self.rulebook.vocabulary
        self.mentions = MentionLayer(pack, device, method, self.catalogue.imported_titles())
        self.device = self.mentions.device
        self.decision = pack.decision or shipped_decision()
        release_free_memory()

    @classmethod
    @collection_paused()
    def load(
        cls, pack: Path | None = None, site: Path | None = None, device: Device = "auto", method: Method = "fused"
    ) -> Self:
        """`pack` defaults to the shipped one. `site` is a hospital's folder of vocabulary, rules and catalogue."""
        return cls(Pack.load(pack, network=method != "lexicon"), site, device, method)

    def warm_up(self) -> None:
        """Reads the tables and starts the device, which the first report would otherwise wait for."""
        self.code(_WARM_UP)

    def code(self, report: str | Report) -> Coding:
        return self.code_batch([Report(text=report) if isinstance(report, str) else report])[0]

    def code_stay(self, notes: Sequence[Report]) -> Coding:
        """One set of codes, with one principal diagnosis, for a stay's notes. Give them oldest first."""
        return self.code_stays([notes])[0]

    @collection_paused()
    def code_stays(self, stays: Sequence[Sequence[Report]]) -> list[Coding]:
        every = [self._of_one_patient(named(notes)) for notes in stays]
        cases = [case for own in every for case in own]
        codings = iter(self.mentions.threads.map(self._code, [len(case.report.text) for case in cases], cases))
        return [code_together([Note(case, next(codings)) for case in own]) for own in every]

    @collection_paused()
    def code_batch(self, reports: Sequence[Report]) -> list[Coding]:
        lengths = [len(report.text) for report in reports]
        return self.mentions.threads.map(lambda group: self._code(list(map(self._case, group))), lengths, reports)

    def _case(self, report: Report) -> Case:
        # Segment: sections, sentences and words, as spans into a text that never changes.
        return self.rulebook.case(report, self._segment(report.text))

    def _code(self, cases: Sequence[Case]) -> list[Coding]:
        documents = [case.document for case in cases]
        # Find: the ward vocabulary's terms. The pack's own finders run with the next step, which shares their encoder.
        terms = [self.vocabulary.find(document) for document in documents]
        # Link: every code that is mentioned, negated or not, with a confidence.
        return list(map(self._decide, cases, terms, self.link(documents, terms)))

    def code_mentions(self, report: Report, document: Document, terms: Sequence[Mention], linked: Linked) -> Coding:
        return self._decide(self.rulebook.case(report, document), terms, linked)

    def _decide(self, case: Case, terms: Sequence[Mention], linked: Linked) -> Coding:
        if problem := language_problem(case.document):
            return Coding(codes=(), why=Reason(problem), pack=self.pack_id, edition=self.catalogue.edition)
        codes = decide(self.weigh(case, terms, linked), linked.ranked, case)
        return Coding(codes=codes, pack=self.pack_id, edition=self.catalogue.edition)

    def weigh(self, case: Case, terms: Sequence[Mention], linked: Linked) -> Weighed:
        # Assert: whether each mention is present, absent, doubtful, planned, past or a relative's.
        findings = gather(case, linked, terms, self.decision.assertion)
        # Conventions, for each mention: history codes and detail. Operations are built axis by axis.
        findings = with_operations(apply(OF_MENTIONS, findings, case), case, linked, self.decision)
        # Decide: the probability that a coder signs each code, before and after the conventions that join codes.
        # Then that it is the principal diagnosis, and that it arose during the stay.
        return weigh(findings, case, self.decision, with_network=linked.assertions is not None)

    @collection_paused()
    def rank(self, texts: Sequence[str]) -> list[tuple[RankedCode, ...]]:
        """The first three steps alone: every code that a text mentions, negated or not, best first."""
        documents = [self._segment(text) for text in texts]
        return [one.ranked for one in self.link(documents, [self.vocabulary.find(document) for document in documents])]

    def link(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[Linked]:
        linked = self.mentions.link(documents, terms)
        if self.pack.history is None:
            return linked
        # What was learned from a hospital's own coded discharges ranks them again.
        again = self.pack.history.rank(documents, [one.codes for one in linked], self.rulebook.reader.negated_spans)
        return [replace(one, by_hospital=codes) for one, codes in zip(linked, again, strict=True)]

    def _of_one_patient(self, notes: Sequence[Report]) -> list[Case]:
        """An operation note seldom says who its patient is, so it takes the sex and age of the final report."""
        lead = self._case(notes[leading_first([note.kind for note in notes])[0]])

        def completed(note: Report) -> Report:
            age = lead.patient.age_years if note.age_years is None else note.age_years
            return replace(note, sex=note.sex or lead.patient.sex, age_years=age)

        return [lead if note is lead.report else self._case(completed(note)) for note in notes]

    def _segment(self, text: str) -> Document:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        return self.segmenter.segment(text)
