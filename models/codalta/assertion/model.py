"""Learned assertion: whether a mention is present, absent, doubtful, planned, past or a relative's.

A logistic regression reads the words around the mention, its section and the cues that govern it, so it needs no
network. Where a network has an assertion head, the two answers are blended.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codalta.assertion.context import Context
from codalta.codes import Assertion, Span
from codalta.text.surroundings import Surroundings
from codalta.text.words import Word

Logits = NDArray[np.float32]
ASSERTIONS = tuple(Assertion)
# A network's head gives the assertions and `arose`.
NETWORK_OUTPUTS = len(ASSERTIONS) + 1
_NEAR, _FAR = 5, 16
_AROUND = ("before ", "after ", "earlier ", "later ")
_CUES = ("negated", "doubtful", "planned", "family", "past", "resolved")


class Assessment(NamedTuple):
    """The probability of each assertion, in their order; that the condition arose during the stay; that it is
    the principal diagnosis; and, by these words and this code alone, that a coder signs it."""

    present: float = 1.0
    absent: float = 0.0
    doubtful: float = 0.0
    planned: float = 0.0
    past: float = 0.0
    relative: float = 0.0
    none: float = 0.0
    arose: float = 0.0
    leads: float = 0.0
    signed: float = 1.0

    @property
    def likeliest(self) -> Assertion:
        return ASSERTIONS[self.index(max(self[: len(ASSERTIONS)]))]


def describe(spans: Sequence[Span], context: Context, around: Surroundings) -> list[str]:
    """A mention's features: "no HTA" has `before no`, `just before no` and `negated`, among others."""
    start, end = spans[0].start, spans[-1].end
    before, after = around.clause_before(start, _NEAR), around.clause_after(end, _NEAR)
    earlier, later = around.before(start, _FAR), around.after(end, _FAR)
    last, first = [word.stem for word in before[-2:]], [word.stem for word in after[:2]]
    features = [
        f"section {context.section}",
        f"just before {' '.join(last[-1:])}",
        f"two before {' '.join(last)}",
        f"just after {' '.join(first[:1])}",
        f"two after {' '.join(first)}",
        f"opens with {earlier[0].stem if 0 < len(earlier) < _FAR else ''}",
        *[f"inside {word.stem}" for word in around.inside(start, end)],
        *_sides(before, after),
        *[f"earlier {word.stem}" for word in earlier[: len(earlier) - len(before)]],
        *[f"later {word.stem}" for word in later[len(after) :]],
    ]
    for name in _CUES:
        if cue := getattr(context, name):
            features += [f"{name} by section"] if cue.from_section else [name, f"{name} by {cue.text.lower()[:20]}"]
    return features


def _sides(before: Sequence[Word], after: Sequence[Word]) -> list[str]:
    return [f"before {word.stem}" for word in before] + [f"after {word.stem}" for word in after]


@dataclass(frozen=True, kw_only=True)
class AssertionModel:
    features: Sequence[str]
    # A row for each feature, then one for the intercept. A column for each field of an Assessment.
    weights: Logits
    # From the regression's logits, the network's and an intercept, to the blended logits.
    blend: Logits | None = None

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {feature: row for row, feature in enumerate(self.features)}

    def logits(self, mentions: Sequence[Sequence[str]]) -> Logits:
        # An unknown feature falls on the intercept's row, and each row counts once.
        rows = [dict.fromkeys([-1, *map(self._rows.get, features, repeat(-1))]) for features in mentions]
        starts = np.cumsum([0, *map(len, rows)])[:-1]
        weights = self.weights.take(np.fromiter(chain.from_iterable(rows), np.intp), axis=0)
        logits: Logits = np.add.reduceat(weights, starts)
        return logits

    def assess(self, mentions: Sequence[Sequence[str]], network: Logits | None = None) -> list[Assessment]:
        """`network` has the head's logits for each mention."""
        if not mentions:
            return []
        logits = self.logits(mentions)
        if network is not None and self.blend is not None:
            logits[:, :NETWORK_OUTPUTS] = blend_inputs(logits, network) @ self.blend[:-1] + self.blend[-1]
        probabilities = np.exp(_log_probabilities(logits))
        return list(map(Assessment._make, probabilities.tolist()))

    def novelty(self, features: Sequence[str]) -> int:
        """How many of the words around a mention it never met there. It cannot know what they deny."""
        return sum([name.startswith(_AROUND) for name in filterfalse(self._rows.__contains__, features)])

    def cue(self, assertion: Assertion, spans: Sequence[Span], around: Surroundings) -> Span:
        """The word nearby that speaks most for an assertion, or else the mention itself."""
        start, end, column = spans[0].start, spans[-1].end, ASSERTIONS.index(assertion)
        before, after = around.clause_before(start, _NEAR), around.clause_after(end, _NEAR)
        weighed = [
            (float(self.weights[row, column] - self.weights[row, 0]), word.span)
            for feature, word in zip(_sides(before, after), before + after, strict=True)
            if (row := self._rows.get(feature)) is not None
        ]
        return max([(0.3, Span(start, end)), *weighed])[1]


def blend_inputs(regression: Logits, network: Logits) -> Logits:
    """Log probabilities of the assertions and the logit of `arose`, from each of the two."""
    count = len(ASSERTIONS)
    parts = [part for one in (regression, network) for part in (_log_probabilities(one)[:, :count], one[:, [count]])]
    return np.hstack(parts).clip(-12, 12)


def _log_probabilities(logits: Logits) -> Logits:
    classes, others = logits[:, : len(ASSERTIONS)], logits[:, len(ASSERTIONS) :]
    return np.hstack([classes - np.logaddexp.reduce(classes, axis=1, keepdims=True), -np.logaddexp(0, -others)])
