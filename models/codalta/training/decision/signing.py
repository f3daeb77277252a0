"""Fits the trees that say what a coder signs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codalta.episode.decision_model import DecisionModel, Features, Trees
from codalta.episode.features import NEURAL
from codalta.episode.finding import Finding, Key, standing
from codalta.episode.phases import OF_CODES, apply
from codalta.episode.signing import Signer
from codalta.training.decision.assertion import Asserted
from codalta.training.decision.fitting import Table
from codalta.training.decision.labels import Label, in_mentions, in_stay, of_replaced

# A code that a coder might add or not is true, but says less about what is signed.
_OPTIONAL_WEIGHT = 0.4
# A false diagnosis is the worst fault.
_FALSE_WEIGHT = 2.0
_ROUNDS = 400
# More of these can only speak for a code, or only against it. That keeps rare wording from being read backwards.
_SIGNED = {
    **dict.fromkeys(("confidence", "stated", "present_sum", "kin.last_present", "in.diagnoses", "term", "strength"), 1),
    **dict.fromkeys(
        ("said.signed", "signed_most", "weight_sum", "leads", "kin.lead", "fit.lead", "fit.least", "fit.least_near"), 1
    ),
    **dict.fromkeys(("ours.least", "ours.mean", "ours.most", "fit.over_rival", "rival.lead", "kin.share"), 1),
    **dict.fromkeys(("earlier.condition", "earlier.code"), 1),
    **dict.fromkeys(("said.absent", "said.planned", "said.none", "kin.last_absent", "against.longer"), -1),
    **dict.fromkeys(("fit.unstated", "theirs.least", "theirs.mean", "theirs.most"), -1),
}


_Sample = tuple[Features, Label]


class Samples(NamedTuple):
    with_network: bool
    codes: list[_Sample]


class _Recorder(Signer):
    """Keeps what each of its decisions read."""

    def __init__(self, one: Asserted, model: DecisionModel) -> None:
        super().__init__(one.read.case, model, with_network=one.with_network)
        self.read: list[dict[Key, tuple[Sequence[Finding], Features]]] = []

    def describe(self, findings: Sequence[Finding], by_code: Mapping[Key, Sequence[Finding]]) -> list[Features]:
        described = super().describe(findings, by_code)
        self.read.append(dict(zip(by_code, zip(by_code.values(), described, strict=True), strict=True)))
        return described


def fit_signing(model: DecisionModel, taught: Sequence[Samples]) -> DecisionModel:
    plain, neural = (
        [code for one in taught if one.with_network is wanted for code in one.codes] for wanted in (False, True)
    )
    return replace(model, plain=fit_trees(plain, NEURAL), with_network=fit_trees(neural, ()))


def samples(one: Asserted, model: DecisionModel) -> Samples:
    """The codes as both decisions see them. Until there are trees, the second has nothing to go on."""
    signer, stay = _Recorder(one, model), one.read.taught.stay
    coded = apply(OF_CODES, signer.screen(one.findings), one.read.case)
    if model.plain:
        signer.settle(coded)
    left, found = standing(coded), signer.read[0].keys()
    gone = {(each.code, each.kind): each.why for each in coded if (each.code, each.kind) not in left}

    def label(key: Key, own: Sequence[Finding]) -> Label | None:
        if not stay:
            return in_mentions(key, own, one.read)
        if key in left or in_stay(key, stay).code:
            return in_stay(key, stay)
        return of_replaced(key, gone.get(key), found, stay)

    labelled = ((features, label(key, own)) for read in signer.read for key, (own, features) in read.items())
    return Samples(one.with_network, [(features, label) for features, label in labelled if label])


def fit_trees(taught: Sequence[_Sample], left_out: Iterable[str]) -> Trees | None:
    if not taught:
        return None
    table = Table([features for features, _ in taught], _SIGNED, left_out)
    condition, code, needed, false = np.array([label for _, label in taught], float).T
    weights = np.where((code > 0) & (needed == 0), _OPTIONAL_WEIGHT, 1)
    return Trees(
        (
            table.classify(condition, _ROUNDS, weights=np.where(false, _FALSE_WEIGHT, weights)),
            table.classify(code, _ROUNDS * 3 // 4, weights=weights * condition),
            table.classify(needed > 0, _ROUNDS // 4, weights=code * ~np.isnan(needed)),
        )
    )
