"""The whole pipeline: text, then mentions, then the episode."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from codalta.codes import MAX_TEXT_LENGTH, Coding, Device, Report
from codalta.episode.episode import Episode
from codalta.errors import InputError
from codalta.mentions.mention import Mention, RankedCode
from codalta.mentions.vocabulary import Vocabulary
from codalta.pack import Pack
from codalta.text.document import Document, Segmenter


class Coder:
    def __init__(self, pack: Pack, site: Path | None = None, device: Device = "auto") -> None:
        self.pack = pack
        self.pack_id = pack.id
        self.device = "cpu"
        self.segmenter = Segmenter(site)
        self.vocabulary = Vocabulary.load(site)
        self._episode = Episode.load(site)

    @classmethod
    def load(cls, pack: Path | None = None, site: Path | None = None, device: Device = "auto") -> Self:
        """`pack` defaults to the shipped one. `site` is a hospital's folder of vocabulary, rules and catalogue."""
        return cls(Pack.load(pack), site, device)

    def code(self, report: str | Report) -> Coding:
        return self.code_batch([Report(text=report) if isinstance(report, str) else report])[0]

    def code_batch(self, reports: Sequence[Report]) -> list[Coding]:
        documents = [self._segment(report.text) for report in reports]
        terms = [self.vocabulary.find(document) for document in documents]
        ranked = self._rank(documents, terms)
        decisions = map(self._episode.decide, reports, documents, ranked, terms)
        return [
            Coding(codes=d.codes, review_reason=d.review_reason, pack=self.pack_id, edition=self._episode.edition)
            for d in decisions
        ]

    def rank(self, texts: Sequence[str]) -> list[tuple[RankedCode, ...]]:
        """The mention layer alone: every code that a text mentions, negated or not, best first."""
        documents = [self._segment(text) for text in texts]
        return self._rank(documents, [self.vocabulary.find(document) for document in documents])

    def _segment(self, text: str) -> Document:
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        return self.segmenter.segment(text)

    def _rank(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[tuple[RankedCode, ...]]:
        assert self.pack.lexical
        return list(map(self.pack.lexical.rank, documents, terms))
