"""Fits the regression that judges each mention, and its blend with a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from codalta.assertion.model import ASSERTIONS, NETWORK_OUTPUTS, AssertionModel, Logits, blend_inputs
from codalta.corpus import LabelledMention
from codalta.episode.candidates import assessed, network_logits
from codalta.episode.finding import Finding
from codalta.episode.phases import OF_MENTIONS, apply
from codalta.training.decision.fitting import indicators
from codalta.training.decision.labels import in_mentions, in_stay
from codalta.training.decision.reading import Read

_FOLDS = 4


@dataclass(frozen=True, kw_only=True, slots=True)
class Asserted:
    """One reading of a teaching document, by the network or without, as far as the first decision."""

    read: Read
    findings: Sequence[Finding]
    with_network: bool
    # False where the network found the mentions and did not judge them, as in a pack of an earlier version.
    is_usual: bool


def fit_assertion(read: Sequence[Read]) -> tuple[AssertionModel, list[Asserted]]:
    """Each document's mentions are judged by a regression that did not learn it."""
    folds = [read[fold::_FOLDS] for fold in range(_FOLDS)]
    *regressions, whole = _fit_regressions(read)
    blend = _fit_blend(folds, regressions)
    models = [replace(regression, blend=blend) for regression in regressions]
    asserted = [
        each for fold, model in zip(folds, models, strict=True) for one in fold for each in _readings(one, model)
    ]
    return replace(whole, blend=blend), asserted


def _readings(read: Read, model: AssertionModel) -> Iterator[Asserted]:
    readings = [(read.lexical, None, True), (read.fused, read.by_word, True)]
    for found, by_word, is_usual in [*readings, (read.fused, None, False)] if read.by_word else readings:
        if found:
            findings = apply(OF_MENTIONS, assessed(read.case, found, by_word, model), read.case)
            yield Asserted(read=read, findings=findings, with_network=bool(by_word), is_usual=is_usual)


def _fit_regressions(read: Sequence[Read]) -> Iterator[AssertionModel]:
    """One without each fold, and then one on every document."""
    mentions = [(at, one, mention) for at, one in enumerate(read) for mention in one.taught.mentions]
    judged = [(at, *pair) for at, one in enumerate(read) for pair in _judged(one)]
    names, inputs = indicators([*(row for one in read for row in one.features), *(row for _, row, _ in judged)])
    of_mentions, of_candidates = inputs[: len(mentions)], inputs[len(mentions) :]
    for fold in range(_FOLDS + 1):
        kept = {
            row: (one.taught.stay, mention) for row, (at, one, mention) in enumerate(mentions) if at % _FOLDS != fold
        }
        leads = {row: (one.code or "")[:3] == stay.principal[:3] for row, (stay, one) in kept.items() if stay}
        signed = {row: label for row, (at, _, label) in enumerate(judged) if at % _FOLDS != fold}
        columns = (
            _regress(of_mentions[list(kept)], [mention for _, mention in kept.values()], 0.4),
            _binary(of_mentions[list(leads)], list(leads.values()), 0.15),
            _binary(of_candidates[list(signed)], list(signed.values()), 0.1),
        )
        yield AssertionModel(features=names, weights=np.column_stack(columns))


def _judged(read: Read) -> Iterator[tuple[list[str], bool]]:
    """The features of each candidate, and whether a coder signs its condition."""
    for one in read.fused or read.lexical:
        key, stay = (one.source.code, one.kind), read.taught.stay
        if label := in_stay(key, stay) if stay else in_mentions(key, [one], read):
            yield one.features, label.condition


def _fit_blend(folds: Sequence[Sequence[Read]], regressions: Sequence[AssertionModel]) -> Logits | None:
    inputs: list[Logits] = []
    mentions: list[LabelledMention] = []
    for fold, regression in zip(folds, regressions, strict=True):
        for one in fold:
            if one.by_word and one.features:
                places = [mention.spans for mention in one.taught.mentions]
                network = network_logits(one.case, places, one.by_word)
                inputs.append(blend_inputs(regression.logits(one.features), network))
                mentions += one.taught.mentions
    return _regress(np.vstack(inputs), mentions, 0.1) if inputs else None


def _regress(inputs: Any, mentions: Sequence[LabelledMention], freedom: float) -> Logits:
    """Weights, with the intercept as their last row, for the assertions and for `arose`."""
    weights = np.zeros((inputs.shape[1] + 1, NETWORK_OUTPUTS), np.float32)
    weights[-1] = -20
    said = [ASSERTIONS.index(mention.assertion) for mention in mentions]
    fitted = LogisticRegression(C=freedom, max_iter=400, tol=1e-3).fit(inputs, said)
    weights[:, fitted.classes_] = np.vstack([fitted.coef_.T, fitted.intercept_])
    weights[:, -1] = _binary(inputs, [mention.arose for mention in mentions], freedom)
    return weights


def _binary(inputs: Any, labels: Sequence[bool], freedom: float) -> Logits:
    if len(set(labels)) < 2:
        # A small corpus may have nothing to tell apart.
        return np.append(np.zeros(inputs.shape[1]), 20 if any(labels) else -20).astype(np.float32)
    fitted = LogisticRegression(C=freedom, max_iter=400, tol=1e-3).fit(inputs, labels)
    return np.append(fitted.coef_, fitted.intercept_).astype(np.float32)
