"""The whole pipeline: text, then mentions, then the episode."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from codalta.codes import MAX_TEXT_LENGTH, Coding, Device, Method, Report
from codalta.episode.episode import Episode
from codalta.errors import InputError
from codalta.garbage import collection_paused
from codalta.mention_layer import MentionLayer
from codalta.mentions.mention import Mention, RankedCode
from codalta.pack import Pack
from codalta.text.document import Document, Segmenter


class Coder:
    def __init__(self, pack: Pack, site: Path | None = None, device: Device = "auto", method: Method = "fused") -> None:
        self.pack = pack
        self.segmenter = Segmenter(site)
        self.episode = Episode.load(site)
        self.mentions = MentionLayer(pack, device, method, self.episode.catalogue.imported_titles())
        self.pack_id = pack.id
        self.device = self.mentions.device

    @classmethod
    @collection_paused()
    def load(
        cls, pack: Path | None = None, site: Path | None = None, device: Device = "auto", method: Method = "fused"
    ) -> Self:
        """`pack` defaults to the shipped one. `site` is a hospital's folder of vocabulary, rules and catalogue."""
        return cls(Pack.load(pack, network=method != "lexicon"), site, device, method)

    def code(self, report: str | Report) -> Coding:
        return self.code_batch([Report(text=report) if isinstance(report, str) else report])[0]

    @collection_paused()
    def code_batch(self, reports: Sequence[Report]) -> list[Coding]:
        # Sections, sentences and words, as spans into a text that never changes.
        documents = [self._segment(report.text) for report in reports]
        # The ward vocabulary's terms, which both layers read.
        terms = [self.episode.vocabulary.find(document) for document in documents]
        # Every code that is mentioned, negated or not, with a confidence.
        ranked = self._rank(documents, terms)
        # Context and coding rules decide which of them are proposed, left for review or excluded.
        decisions = map(self.episode.decide, reports, documents, ranked, terms)
        return [
            Coding(codes=one.codes, review_reason=one.review_reason, pack=self.pack_id, edition=self.episode.edition)
            for one in decisions
        ]

    @collection_paused()
    def rank(self, texts: Sequence[str]) -> list[tuple[RankedCode, ...]]:
        """The mention layer alone: every code that a text mentions, negated or not, best first."""
        documents = [self._segment(text) for text in texts]
        return self._rank(documents, [self.episode.vocabulary.find(document) for document in documents])

    def _rank(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[tuple[RankedCode, ...]]:
        # Lexicon, NER with its classifier and similarity fallback, and keyphrases, fused by one ranker.
        ranked = self.mentions.rank(documents, terms)
        if self.pack.history:
            # What was learned from a hospital's own coded discharges ranks them again.
            return self.pack.history.rank(documents, ranked, self.episode.reader.negated_spans)
        return ranked

    def _segment(self, text: str) -> Document:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        return self.segmenter.segment(text)
