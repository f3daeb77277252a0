"""What a pack stores of the assert and decide steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from codalta.assertion.model import AssertionModel
from codalta.episode.attribute_words import AttributeWords
from codalta.episode.finding import Estimate
from codalta.files.serialising import dump, dump_arrays, parse, parse_arrays
from codalta.ranking.forest import Forest, as_rows

Features = Mapping[str, float]


@dataclass(frozen=True)
class Trees:
    """Sets of boosted trees, in LightGBM's text, that read the same features."""

    texts: tuple[str, ...]

    @cached_property
    def _forests(self) -> list[Forest]:
        return list(map(Forest, self.texts))

    def probabilities(self, described: Sequence[Features]) -> NDArray[np.float64]:
        """A row for each set of trees, and a column for each code."""
        rows = as_rows(described, self._forests[0].feature_names)
        return np.array([forest.probabilities(rows) for forest in self._forests])

    def estimates(self, described: Sequence[Features]) -> list[Estimate]:
        """Of the three sets that say what is signed, each is fitted where the one before it holds.

        A sure condition whose siblings share the probability among them is thus told from a doubtful one.
        """
        return list(map(Estimate._make, self.probabilities(described).cumprod(axis=0).T.tolist()))


@dataclass(frozen=True, kw_only=True, slots=True)
class _Stored:
    features: list[str]
    attribute_words: dict[str, dict[str, float]]
    trees: dict[str, Trees]
    offsets: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class DecisionModel:
    """A set of trees is None only while the model is first fitted."""

    assertion: AssertionModel
    attribute_words: AttributeWords = field(default_factory=dict)
    # What a coder signs. These trees read nothing of a network's own, so they serve any pack.
    plain: Trees | None = None
    # The same for the network of this pack.
    with_network: Trees | None = None
    # Which diagnosis is the principal one, and which arose during the stay. They serve any pack too.
    principal: Trees | None = None
    arose: Trees | None = None
    # What a hospital's signed stays add to a code's log odds of being signed, and of being the principal diagnosis.
    offsets: Mapping[str, float] = field(default_factory=dict)

    def without_network(self) -> Self:
        """For another pack's network, or none."""
        return replace(self, assertion=replace(self.assertion, blend=None), with_network=None)

    def to_files(self) -> dict[str, bytes]:
        assertion = self.assertion
        stored = _Stored(
            features=list(assertion.features),
            attribute_words={token: dict(row) for token, row in self.attribute_words.items()},
            trees={name: trees for name, trees in vars(self).items() if isinstance(trees, Trees)},
            offsets=dict(self.offsets),
        )
        arrays = {"weights": assertion.weights.astype(np.float16)}
        blend = {} if assertion.blend is None else {"blend": assertion.blend}
        return {"model.json.gz": dump(stored), "assertion.npz": dump_arrays(arrays | blend)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        stored, arrays = parse(_Stored, files["model.json.gz"]), parse_arrays(files["assertion.npz"])
        weights = arrays["weights"].astype(np.float32)
        assertion = AssertionModel(features=stored.features, weights=weights, blend=arrays.get("blend"))
        return cls(assertion=assertion, attribute_words=stored.attribute_words, offsets=stored.offsets, **stored.trees)
