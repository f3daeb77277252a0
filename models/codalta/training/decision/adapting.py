"""Moves the decision towards a hospital's signed stays, with an offset to each code's log odds.

A code that the hospital's coders keep rejecting falls below the threshold, and one that they keep taking from review
rises above it. Their choice of principal diagnosis and their POA markers are learned alike.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from codalta.coder import Coder
from codalta.codes import Kind, Report
from codalta.corpus import LabelledDocument
from codalta.episode.decision import Weighed
from codalta.episode.decision_model import DecisionModel
from codalta.episode.offsets import AROSE, PRINCIPAL, log_odds, offset_names
from codalta.garbage import collection_paused
from codalta.mentions.mention import RankedCode
from codalta.text.document import Document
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


class Adaptation:
    """Validation needs the codes of the same stays. Got from `rank`, they spare the network a second reading."""

    def __init__(self, coder: Coder, signed: Sequence[LabelledDocument]) -> None:
        self._coder = coder
        self._stays = [stay for stay in signed if stay.labels][-_MOST_STAYS:]
        self._taught = {label.kind for stay in self._stays for label in stay.labels}
        self._unread: dict[str, list[int]] = defaultdict(list)
        for place, stay in enumerate(self._stays):
            self._unread[stay.text].append(place)
        self._outcomes: dict[int, list[_Outcome]] = {}

    @collection_paused()
    def rank(self, documents: Sequence[Document]) -> list[tuple[RankedCode, ...]]:
        return self._coder.mentions.threads.map(self._read, [len(one.text) for one in documents], documents)

    def decision(self) -> DecisionModel:
        while texts := list(islice(self._unread, _STAYS_AT_ONCE)):
            self.rank(list(map(self._coder.segmenter.segment, texts)))
        return _moved(self._coder.decision, [one for _, own in sorted(self._outcomes.items()) for one in own])

    def _read(self, documents: Sequence[Document]) -> Iterator[tuple[RankedCode, ...]]:
        coder = self._coder
        terms = [coder.vocabulary.find(document) for document in documents]
        for document, own, linked in zip(documents, terms, coder.link(documents, terms), strict=True):
            if places := self._unread.pop(document.text, None):
                weighed = coder.weigh(coder.rulebook.case(Report(text=document.text), document), own, linked)
                self._outcomes.update({place: list(self._compare(self._stays[place], weighed)) for place in places})
            yield linked.ranked

    def _compare(self, stay: LabelledDocument, weighed: Weighed) -> Iterator[_Outcome]:
        def in_force(code: str, kind: Kind = Kind.DIAGNOSIS) -> str:
            return self._coder.catalogue.carry_forward(code, kind) or code

        given = {kind: {in_force(code, kind) for code in stay.codes(kind)} for kind in self._taught}
        likeliest_last = sorted(weighed.findings, key=lambda one: one.estimate.code)
        for (code, kind), chance in {(one.code, one.kind): one.estimate.code for one in likeliest_last}.items():
            if kind in self._taught and chance:
                yield _Outcome(code, kind, chance, any(one.startswith(code) for one in given[kind]))
        for code, chance in weighed.principal.items() if stay.principal else ():
            yield _Outcome(code, PRINCIPAL, chance, code == in_force(stay.principal or ""))
        for label in stay.labels:
            if label.poa in ("S", "N") and (code := in_force(label.code)) in weighed.arose:
                yield _Outcome(code, AROSE, weighed.arose[code], label.poa == "N")


def _moved(decision: DecisionModel, outcomes: Sequence[_Outcome]) -> DecisionModel:
    known, inputs = indicators([offset_names(one.code, one.question) for one in outcomes])
    if not known:
        return decision
    odds, happened = np.array([(log_odds(one.chance), one.happened) for one in outcomes]).T

    def loss(offsets: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """Of a logistic regression on top of the odds. Its penalty keeps a code of few stays near where it was."""
        moved = odds + inputs @ offsets
        cost = np.sum(np.logaddexp(0, moved) - happened * moved) + _PENALTY * offsets @ offsets / 2
        return float(cost), inputs.T @ (expit(moved) - happened) + _PENALTY * offsets

    fitted = minimize(loss, np.zeros(len(known)), jac=True, method="L-BFGS-B").x
    # The odds already held what an earlier training added.
    offsets = dict(decision.offsets)
    offsets |= {name: round(offsets.get(name, 0) + more, 3) for name, more in zip(known, fitted.tolist(), strict=True)}
    return replace(decision, offsets=offsets)
