"""Tune the cascade's thresholds as its paper does: the classifier's first, then the similarity's."""

from collections.abc import Mapping, Sequence
from typing import get_args

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.evaluation.codiesp import score_codes
from codalta.mentions.neural.stages import LinkedEntity
from codalta.ranking.cascade import Goal, Thresholds, cascade, ensemble

_STEPS = [step / 20 for step in range(20)]


def tune_cascade(
    corpus: Sequence[LabelledDocument], entities: Mapping[str, Sequence[LinkedEntity]]
) -> dict[Goal, dict[Kind, Thresholds]]:
    return {goal: {kind: _tune(corpus, entities, kind, goal) for kind in Kind} for goal in get_args(Goal)}


def _tune(
    corpus: Sequence[LabelledDocument], entities: Mapping[str, Sequence[LinkedEntity]], kind: Kind, goal: Goal
) -> Thresholds:
    own = {doc.id: [e for e in entities[doc.id] if e.entity.kind is kind and ensemble(e.entity)] for doc in corpus}

    def quality(thresholds: Thresholds) -> float:
        return score_codes(corpus, {name: cascade(found, {kind: thresholds}) for name, found in own.items()}, kind)[
            goal
        ]

    first = max((Thresholds(classifier=step, similarity=None) for step in _STEPS), key=quality)
    second = max((Thresholds(classifier=first.classifier, similarity=step) for step in _STEPS), key=quality)
    # With stage 3 behind it, the classifier can afford to pass on more.
    return max((Thresholds(classifier=step, similarity=second.similarity) for step in _STEPS), key=quality)
