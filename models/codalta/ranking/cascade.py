"""The three-stage paper's own decision rule: the classifier if it is confident, else the most similar code."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from codalta.codes import Kind
from codalta.mentions.mention import Mention, RankedCode
from codalta.mentions.neural.entities import Entity
from codalta.mentions.neural.stages import CLASSIFIER, SIMILARITY, LinkedEntity

Goal = Literal["F1", "MAP"]
Detector = Callable[[Entity], bool]


def simple_ner(entity: Entity) -> bool:
    return entity.tagged


def w2ner(entity: Entity) -> bool:
    return entity.grid_probability >= 0.5


def ensemble(entity: Entity) -> bool:
    return simple_ner(entity) or w2ner(entity)


@dataclass(frozen=True, kw_only=True, slots=True)
class Thresholds:
    classifier: float
    # None leaves stage 3 out.
    similarity: float | None


def cascade(
    entities: Iterable[LinkedEntity], thresholds: Mapping[Kind, Thresholds], detector: Detector = ensemble
) -> tuple[RankedCode, ...]:
    """The classifier's codes come first, as its scores and the similarities share no scale."""
    decided = (_decide(linked, thresholds[linked.entity.kind]) for linked in entities if detector(linked.entity))
    by_code = defaultdict(list)
    for mention in sorted(filter(None, decided), key=lambda mention: (mention.stage != CLASSIFIER, -mention.score)):
        by_code[mention.code, mention.kind].append(mention)
    return tuple(
        RankedCode(
            code=code,
            kind=kind,
            confidence=mentions[0].score,
            accepted=True,
            mentions=tuple(mentions),
            stages=tuple(sorted({mention.stage for mention in mentions})),
        )
        for (code, kind), mentions in by_code.items()
    )


def _decide(linked: LinkedEntity, thresholds: Thresholds) -> Mention | None:
    if not linked.links:
        return None
    kind, spans = linked.entity.kind, linked.entity.spans
    link = max(linked.links, key=lambda link: link.classifier)
    if link.classifier > thresholds.classifier:
        return Mention(code=link.code, kind=kind, spans=spans, score=link.classifier, stage=CLASSIFIER)
    link = max(linked.links, key=lambda link: link.similarity)
    if thresholds.similarity is not None and link.similarity > thresholds.similarity:
        return Mention(code=link.code, kind=kind, spans=spans, score=link.similarity, stage=SIMILARITY)
    return None
