"""Fit the fusion on validation documents, and cross-validate it over them by document."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import get_args

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.evaluation.codiesp import score_codes
from codalta.evaluation.mentions import cascades, true_entities
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.mention import RankedCode
from codalta.mentions.neural.stages import LinkedEntity, NeuralStages
from codalta.ranking.cascade import Goal, Thresholds, cascade, ensemble
from codalta.ranking.fusion import Fusion, fused_candidates
from codalta.ranking.lexical import LexicalModel
from codalta.training.examples import Example
from codalta.training.options import Progress
from codalta.training.ranker import fit_ranker

FUSED, LEXICON = "fused", "lexicon"
# Shows what eight bits cost, which differs from one encoder to the next.
UNROUNDED = f"{FUSED}, in 32 bits"
_FOLDS = 5
_STEPS = [step / 20 for step in range(20)]


@dataclass(frozen=True, kw_only=True, slots=True)
class FittedFusion:
    fusion: Fusion
    # By system, then by document. Nothing that predicts a document here was fitted on it.
    predictions: dict[str, dict[str, tuple[RankedCode, ...]]]


def fit_fusion(
    validation: Sequence[Example],
    stages: NeuralStages,
    unrounded: NeuralStages,
    lexical: LexicalModel,
    keyphrases: KnowledgeBase | None,
    progress: Progress,
) -> FittedFusion:
    """`stages` are as they will be served. `unrounded` are the same in 32 bits, and are only scored."""
    found, true, candidates, exact = {}, {}, {}, {}
    predictions: dict[str, dict[str, tuple[RankedCode, ...]]] = defaultdict(dict)
    for number, example in enumerate(validation, 1):
        name, document = example.labelled.id, example.document
        [found[name]] = stages.find([document])
        [true[name]] = stages.link([document], [true_entities(example.labelled)])
        candidates[name] = fused_candidates(document, example.terms, found[name], lexical, keyphrases)
        exact[name] = fused_candidates(document, example.terms, unrounded.find([document])[0], lexical, keyphrases)
        predictions[LEXICON][name] = lexical.rank(document, example.terms)
        progress("Coding the validation documents", number, len(validation))

    def fit(fold: int | None) -> Fusion:
        corpus = [example.labelled for number, example in enumerate(validation) if number % _FOLDS != fold]
        ranker = fit_ranker([candidates[document.id] for document in corpus], corpus)
        return Fusion(ranker=ranker, cascade=tune_cascade(corpus, found))

    # LightGBM lets go of the interpreter.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        whole = pool.submit(fit, None)
        for fold, fusion in enumerate(pool.map(fit, range(_FOLDS))):
            for name in (example.labelled.id for example in validation[fold::_FOLDS]):
                for system, ranked in cascades(found[name], true[name], fusion.cascade).items():
                    predictions[system][name] = ranked
                predictions[FUSED][name] = fusion.ranker.rank(candidates[name])
                predictions[UNROUNDED][name] = fusion.ranker.rank(exact[name])
            progress("Cross-validating the fusion", fold + 1, _FOLDS)
    return FittedFusion(fusion=whole.result(), predictions=dict(predictions))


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
