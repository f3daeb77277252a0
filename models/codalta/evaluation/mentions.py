"""Scores the mention layer as the three-stage paper does: on all codes, on seen codes and on categories."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from codalta.coder import Coder
from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.evaluation.codiesp import Predictions, Scores, categories, only, score
from codalta.mentions.mention import RankedCode
from codalta.mentions.neural.entities import Entity
from codalta.mentions.neural.stages import LinkedEntity
from codalta.ranking.cascade import Goal, Thresholds, cascade, ensemble, simple_ner, w2ner

PERFECT_NER = "perfect NER"
# The many codes below this are plainly wrong, and counting them would make any error look small.
_LEAST_CONFIDENCE = 0.1
_BINS = 10


def evaluate_mentions(
    coder: Coder, corpus: Sequence[LabelledDocument], progress: Callable[[int], None]
) -> dict[str, Scores]:
    """The three views and, for a pack with a network, what the cascade would reach if given the true entities."""
    predictions, bound = {}, {}
    stages, fusion = coder.mentions.stages, coder.pack.fusion
    for document in corpus:
        [predictions[document.id]] = coder.rank([document.text])
        if stages and fusion:
            [linked] = stages.link([coder.segmenter.segment(document.text)], [true_entities(document)])
            bound[document.id] = cascade(linked, fusion.cascade["F1"])
        progress(len(predictions))
    return views(corpus, predictions, coder.pack.seen_codes) | ({PERFECT_NER: score(corpus, bound)} if bound else {})


def views(corpus: Sequence[LabelledDocument], predictions: Predictions, seen: Set[str]) -> dict[str, Scores]:
    everything = score(corpus, predictions)
    everything["D"] |= calibration(corpus, predictions, Kind.DIAGNOSIS)
    everything["P"] |= calibration(corpus, predictions, Kind.PROCEDURE)
    return {
        "all codes": everything,
        "seen codes": score(corpus, predictions, only(seen)),
        "categories": score(corpus, predictions, categories),
    }


def true_entities(document: LabelledDocument) -> list[Entity]:
    places = {(tuple(sorted(label.spans)), label.kind) for label in document.labels if label.spans}
    return [
        Entity(kind=kind, spans=spans, tagged=True, tag_probability=1, grid_probability=1)
        for spans, kind in sorted(places)
    ]


def cascades(
    found: Sequence[LinkedEntity], true: Sequence[LinkedEntity], tuned: Mapping[Goal, Mapping[Kind, Thresholds]]
) -> dict[str, tuple[RankedCode, ...]]:
    """One document's codes by each variant of the cascade."""
    two_stages = {kind: replace(thresholds, similarity=None) for kind, thresholds in tuned["F1"].items()}
    variants = {}
    for name, detector in {"SimpleNER": simple_ner, "W2NER": w2ner, "ensemble": ensemble}.items():
        variants[f"{name}, without stage 3"] = cascade(found, two_stages, detector)
        variants[name] = cascade(found, tuned["F1"], detector)
    return variants | {"ensemble, tuned for MAP": cascade(found, tuned["MAP"]), PERFECT_NER: cascade(true, tuned["F1"])}


def calibration(corpus: Sequence[LabelledDocument], predictions: Predictions, kind: Kind) -> dict[str, float]:
    """The expected calibration error, and the recall reached at 90% and at 95% precision."""
    outcomes = [
        (ranked.confidence, ranked.code in document.codes(kind))
        for document in corpus
        for ranked in predictions[document.id]
        if ranked.kind is kind and ranked.confidence >= _LEAST_CONFIDENCE
    ]
    confidence, right = np.array(sorted(outcomes, key=lambda outcome: -outcome[0])).reshape(-1, 2).T
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    error = np.abs(np.bincount(bins, weights=confidence - right)).sum() / max(len(outcomes), 1)
    hits = np.cumsum(right)
    precision = hits / np.arange(1, len(hits) + 1)
    # A threshold cannot separate codes of equal confidence.
    can_cut = np.diff(confidence, append=-1) < 0
    expected = max(sum(len(document.codes(kind)) for document in corpus), 1)
    recalls = {f"R@P{p}": float(hits[can_cut & (precision >= p / 100)].max(initial=0)) / expected for p in (90, 95)}
    return {"ECE": float(error), **recalls}
