"""What a pack stores of the assert and decide steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from codalta.assertion.model import AssertionModel
from codalta.episode.finding import Estimate
from codalta.files.serialising import dump, dump_arrays, parse, parse_arrays
from codalta.ranking.forest import Forest


@dataclass(frozen=True, kw_only=True)
class SigningModel:
    """The probability that a coder signs a code, as the product of two sets of boosted trees.

    The first says whether they sign anything of its category, and the second whether it is then this code. A sure
    condition whose siblings share the probability among them is thus told from a doubtful one.
    """

    condition_trees: str
    code_trees: str

    @cached_property
    def _forests(self) -> tuple[Forest, Forest]:
        return Forest(self.condition_trees), Forest(self.code_trees)

    def estimates(self, codes: Sequence[Mapping[str, float]]) -> list[Estimate]:
        names = self._forests[0].feature_names
        rows = np.array([[features.get(name, np.nan) for name in names] for features in codes], np.float32)
        condition, code = (forest.probabilities(rows.reshape(len(codes), len(names))) for forest in self._forests)
        return list(map(Estimate, condition.tolist(), (condition * code).tolist()))


@dataclass(frozen=True, kw_only=True, slots=True)
class _Stored:
    features: list[str]
    plain: SigningModel | None
    with_network: SigningModel | None
    offsets: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class DecisionModel:
    assertion: AssertionModel
    # It reads nothing of a network's own, so it serves any pack. It is None only while it is first fitted.
    plain: SigningModel | None = None
    # For the network of the same pack.
    with_network: SigningModel | None = None
    # What a hospital's signed stays add to a code's log odds, by code and by its first three characters.
    offsets: Mapping[str, float] = field(default_factory=dict)

    def without_network(self) -> Self:
        """For another pack's network, or none."""
        assertion = AssertionModel(features=self.assertion.features, weights=self.assertion.weights)
        return type(self)(assertion=assertion, plain=self.plain, offsets=self.offsets)

    def to_files(self) -> dict[str, bytes]:
        assertion = self.assertion
        stored = _Stored(
            features=list(assertion.features),
            plain=self.plain,
            with_network=self.with_network,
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
        return cls(assertion=assertion, plain=stored.plain, with_network=stored.with_network, offsets=stored.offsets)
