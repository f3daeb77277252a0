"""Moves the decision towards a hospital's signed stays, with an offset to each code's log odds.

A code that the hospital's coders keep rejecting falls below the threshold, and one that they keep taking from review
rises above it. Their choice of principal diagnosis and their POA markers are learned alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from codalta.coder import Coder
from codalta.codes import Kind, Report
from codalta.corpus import LabelledDocument
from codalta.episode.decision_model import DecisionModel
from codalta.episode.offsets import AROSE, PRINCIPAL, log_odds, offset_names
from codalta.training.decision.fitting import indicators

# Of a hospital's stays, the last so many are read: the network has to read each.
_MOST_STAYS = 2000
_STAYS_AT_ONCE = 32
_PENALTY = 0.5


class _Outcome(NamedTuple):
    code: str
    question: str
    chance: float
    happened: bool


def adapt(coder: Coder, signed: Sequence[LabelledDocument]) -> DecisionModel:
    outcomes = list(_outcomes(coder, [stay for stay in signed if stay.labels][-_MOST_STAYS:]))
    known, inputs = indicators([offset_names(one.code, one.question) for one in outcomes])
    if not known:
        return coder.decision
    odds, happened = np.array([(log_odds(one.chance), one.happened) for one in outcomes]).T

    def loss(offsets: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """Of a logistic regression on top of the odds. Its penalty keeps a code of few stays near where it was."""
        moved = odds + inputs @ offsets
        cost = np.sum(np.logaddexp(0, moved) - happened * moved) + _PENALTY * offsets @ offsets / 2
        return float(cost), inputs.T @ (expit(moved) - happened) + _PENALTY * offsets

    fitted = minimize(loss, np.zeros(len(known)), jac=True, method="L-BFGS-B").x
    # The odds already held what an earlier training added.
    offsets = dict(coder.decision.offsets)
    offsets |= {name: round(offsets.get(name, 0) + more, 3) for name, more in zip(known, fitted.tolist(), strict=True)}
    return replace(coder.decision, offsets=offsets)


def _outcomes(coder: Coder, stays: Sequence[LabelledDocument]) -> Iterator[_Outcome]:
    taught = {label.kind for stay in stays for label in stay.labels}

    def in_force(code: str, kind: Kind = Kind.DIAGNOSIS) -> str:
        return coder.catalogue.carry_forward(code, kind) or code

    for start in range(0, len(stays), _STAYS_AT_ONCE):
        batch = stays[start : start + _STAYS_AT_ONCE]
        documents = [coder.segmenter.segment(stay.text) for stay in batch]
        terms = [coder.vocabulary.find(document) for document in documents]
        for stay, document, own, linked in zip(batch, documents, terms, coder.link(documents, terms), strict=True):
            case = coder.rulebook.case(Report(text=stay.text), document)
            weighed = coder.weigh(case, own, linked)
            given = {kind: {in_force(code, kind) for code in stay.codes(kind)} for kind in taught}
            likeliest_last = sorted(weighed.findings, key=lambda one: one.estimate.code)
            for (code, kind), chance in {(one.code, one.kind): one.estimate.code for one in likeliest_last}.items():
                if kind in taught and chance:
                    yield _Outcome(code, kind, chance, any(one.startswith(code) for one in given[kind]))
            for code, chance in weighed.principal.items() if stay.principal else ():
                yield _Outcome(code, PRINCIPAL, chance, code == in_force(stay.principal or ""))
            for label in stay.labels:
                if label.poa in ("S", "N") and (code := in_force(label.code)) in weighed.arose:
                    yield _Outcome(code, AROSE, weighed.arose[code], label.poa == "N")
