"""A second ranker, over the first one's scores, the neural stages and the keyphrases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from codalta.codes import Kind
from codalta.files.serialising import dump, parse
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.mention import Mention
from codalta.mentions.neural.stages import LinkedEntity
from codalta.ranking.candidates import Candidate, describe
from codalta.ranking.cascade import Goal, Thresholds
from codalta.ranking.lexical import LexicalModel
from codalta.ranking.neighbours import Prior
from codalta.ranking.ranker import Ranker
from codalta.text.document import Document

# A keyphrase may only go along with a code, so it yields to any other evidence.
_KEYPHRASE_WEIGHT = 0.3


@dataclass(frozen=True, kw_only=True)
class Fusion:
    """All that is fitted on validation documents, since the network is too sure of the ones that it learned."""

    ranker: Ranker
    cascade: dict[Goal, dict[Kind, Thresholds]]

    def to_files(self) -> dict[str, bytes]:
        return {"model.json.gz": dump(self)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return parse(cls, files["model.json.gz"])


class LexicalReading(NamedTuple):
    prior: Prior
    # Scored by the first ranker.
    mentions: list[Mention]


def read_lexically(document: Document, terms: Sequence[Mention], lexical: LexicalModel) -> LexicalReading:
    prior = lexical.prior(document)
    return LexicalReading(prior, list(_rescored(lexical.candidates(document, terms, prior), lexical.ranker)))


def fuse(
    document: Document, reading: LexicalReading, entities: Sequence[LinkedEntity], keyphrases: KnowledgeBase | None
) -> list[Candidate]:
    mentions = [*reading.mentions, *(mention for linked in entities for mention in linked.mentions())]
    if keyphrases:
        mentions += (replace(found, score=_KEYPHRASE_WEIGHT * found.score) for found in keyphrases.find(document))
    return describe(mentions, reading.prior)


def fused_candidates(
    document: Document,
    terms: Sequence[Mention],
    entities: Sequence[LinkedEntity],
    lexical: LexicalModel,
    keyphrases: KnowledgeBase | None,
) -> list[Candidate]:
    return fuse(document, read_lexically(document, terms, lexical), entities, keyphrases)


def _rescored(candidates: Sequence[Candidate], ranker: Ranker) -> Iterator[Mention]:
    """The lexical mentions with their code's confidence, which puts them on the neural mentions' scale."""
    for candidate, confidence in zip(candidates, ranker.confidences(candidates), strict=True):
        best = max(candidate.mentions[0].score, 1e-9)
        for mention in candidate.mentions:
            signals = {**mention.signals, "lexical.confidence": confidence}
            yield replace(mention, score=confidence * mention.score / best, signals=signals)
