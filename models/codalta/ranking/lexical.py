"""The mention layer without a network: lexicon and vocabulary, scored by a ranker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from codalta.files.serialising import dump, parse
from codalta.mentions.lexicon import Lexicon
from codalta.mentions.mention import Mention, RankedCode
from codalta.ranking.candidates import Candidate, describe
from codalta.ranking.neighbours import Neighbours, Prior
from codalta.ranking.ranker import Ranker
from codalta.text.document import Document


def stems_of(document: Document) -> set[str]:
    return {word.stem for sentence in document.sentences for word in sentence.words}


@dataclass(frozen=True, kw_only=True)
class LexicalModel:
    lexicon: Lexicon
    neighbours: Neighbours
    ranker: Ranker

    def prior(self, document: Document) -> Prior:
        return self.neighbours.prior(stems_of(document))

    def candidates(self, document: Document, terms: Sequence[Mention], prior: Prior) -> list[Candidate]:
        return describe([*self.lexicon.find(document), *terms], prior)

    def rank(self, document: Document, terms: Sequence[Mention]) -> tuple[RankedCode, ...]:
        return self.ranker.rank(self.candidates(document, terms, self.prior(document)))

    def to_files(self) -> dict[str, bytes]:
        return {"model.json.gz": dump(self)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return parse(cls, files["model.json.gz"])
