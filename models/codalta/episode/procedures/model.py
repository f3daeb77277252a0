"""The fitted model of procedures. `codalta.training.procedures` writes its file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from codalta.episode.procedures.axes import TARGET_LENGTH, ending_parts
from codalta.episode.procedures.wording import Phrase, Token, features_of, name_feature, with_next
from codalta.files.arrays import Array
from codalta.files.serialising import dump, dump_arrays, parse, parse_arrays
from codalta.ranking.forest import Forest
from codalta.terminology.procedure_tables import matching_codes
from codalta.text.words import per_word

FILE = Path(__file__).with_name("model.npz")
# The feature that every phrase has. Its weights say how common each part is.
ALWAYS = "*"
# A word outside the phrase is evidence for a part from this weight on.
_LEAST_EVIDENCE = 0.25
# Weights are stored in steps of this size, and the smallest are dropped.
_STEP = 0.06
_FEWEST_STEPS = 2
# What a token says for a part. Such cells are kept as bytes, which are small and quick to join.
_CELL = np.dtype([("part", np.int32), ("weight", np.float32)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Weights:
    """How much each feature of a word speaks for each part of a code."""

    features: Sequence[str]
    # The first is the empty part, which has no weight.
    parts: Sequence[str]
    matrix: csr_array
    # Each target's prefixes, separated by spaces: one for each side.
    targets: Sequence[str]
    # A row of parts for each target.
    target_parts: Array
    # The targets whose operations' names leave the approach open, as `colecistectomía` does.
    of_any_approach: frozenset[int] = frozenset()

    @cached_property
    def rows(self) -> Mapping[str, int]:
        return {name: row for row, name in enumerate(self.features)}

    @cached_property
    def columns(self) -> Mapping[str, int]:
        return {name: column for column, name in enumerate(self.parts)}

    @cached_property
    def target_of(self) -> Mapping[str, int]:
        return {prefix: number for number, own in enumerate(self.targets) for prefix in own.split()}

    @cached_property
    def in_table(self) -> Mapping[str, Sequence[int]]:
        tables: dict[str, list[int]] = {}
        for number, own in enumerate(self.targets):
            tables.setdefault(own[:3], []).append(number)
        return tables

    @cached_property
    def summing(self) -> csr_array:
        """Adds up the scores of each target's parts."""
        count, width = self.target_parts.shape
        starts = np.arange(count + 1, dtype=np.int32) * width
        cells = (np.ones(count * width, np.float32), self.target_parts.ravel(), starts)
        return csr_array(cells, (count, len(self.parts)))

    def targets_of(self, code: str) -> Sequence[int]:
        """The targets that a code or a prefix may have."""
        if len(code) < TARGET_LENGTH:
            return self.in_table.get(code, ())
        return [self.target_of[code[:TARGET_LENGTH]]] if code[:TARGET_LENGTH] in self.target_of else []


class Clues(NamedTuple):
    """What some tokens say for parts, as cells: each token by itself, and by row the names that they are in."""

    said: bytes
    names: dict[int | None, bytes]


class Scorer:
    """Scores parts from words. What it works out for a word or a prefix is kept."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._starts: list[int] = weights.matrix.indptr.tolist()
        self._features_of, self._clues_of = per_word(self._features), per_word(self._clues)
        self._always = self._sum(self._features(ALWAYS))
        self.endings = lru_cache(maxsize=2048)(self._endings)

    def phrase(self, phrase: Phrase) -> Array:
        """A score for each part."""
        weighed = [
            (row, share * weight) for token, weight in phrase.weights.items() for row, share in self._features_of(token)
        ]
        return (self._always + self._sum(weighed)).astype(np.float32)

    def clues(self, tokens: Iterable[str]) -> Clues:
        rows = self.weights.rows
        known = [self._clues_of(token) for token in tokens if " " not in token or token in rows]
        return Clues(b"".join([said for said, _, _ in known]), {row: name for _, row, name in known})

    def gathered(self, clues: Iterable[Clues]) -> Array:
        """Two rows. For each part: the most that any one token says for it, and how much of a name of it is there.

        Neither grows with the length of a passage.
        """
        evidence, said, names = np.zeros((2, len(self.weights.parts)), np.float32), [], {}
        for one in clues:
            said.append(one.said)
            names.update(one.names)
        for row, combine, cells in ((0, np.maximum, said), (1, np.add, names.values())):
            if found := b"".join(cells):
                read = np.frombuffer(found, _CELL)
                combine.at(evidence[row], read["part"], read["weight"])
        np.minimum(evidence[1], 1, out=evidence[1])
        return evidence

    def evidence(self, tokens: Iterable[str]) -> Array:
        return self.gathered([self.clues(tokens)])

    def names(self, tokens: Iterable[str]) -> Array:
        """For each part, the share of one of its names that the tokens make up."""
        shares: Array = self.evidence(tokens)[1]
        return shares

    def _features(self, token: str) -> list[tuple[int, float]]:
        rows = self.weights.rows
        return [(rows[name], share) for name, share in features_of(token) if name in rows]

    def _sum(self, weighed: Sequence[tuple[int, float]]) -> Array:
        """Of some rows of the matrix, each times its weight."""
        starts, matrix, count = self._starts, self.weights.matrix, len(self.weights.parts)
        if not weighed:
            return np.zeros(count)
        rows = [slice(starts[row], starts[row + 1]) for row, _ in weighed]
        parts, values = (np.concatenate([cells[row] for row in rows]) for cells in (matrix.indices, matrix.data))
        values *= np.array([weight for _, weight in weighed], np.float32).repeat([row.stop - row.start for row in rows])
        return np.bincount(parts, values, count)

    def _clues(self, token: str) -> tuple[bytes, int | None, bytes]:
        """What it says by itself, and the row and cells of the names that it is in."""
        scores, matrix = self._sum(self._features(token)), self.weights.matrix
        (strong,) = (scores >= _LEAST_EVIDENCE).nonzero()
        said = _packed(strong, scores[strong])
        if " " in token or (row := self.weights.rows.get(name_feature(token))) is None:
            return said, None, b""
        cells = slice(*self._starts[row : row + 2])
        return said, row, _packed(matrix.indices[cells], matrix.data[cells])

    def _endings(self, prefix: str) -> tuple[Sequence[str], Array]:
        """The codes that start so, and a row of parts for each."""
        codes, columns = matching_codes(prefix), self.weights.columns
        return codes, np.array([[columns.get(part, 0) for part in ending_parts(code)] for code in codes])


def _packed(parts: Array, weights: Array) -> bytes:
    cells = np.empty(len(parts), _CELL)
    cells["part"], cells["weight"] = parts, weights
    return cells.tobytes()


@dataclass(frozen=True, kw_only=True, slots=True)
class Regression:
    """Log odds, as a sum of named features' weights."""

    weights: dict[str, float]

    def odds(self, features: Iterable[str]) -> float:
        return sum(map(self.weights.get, (ALWAYS, *features), repeat(0.0)))


@dataclass(frozen=True, kw_only=True, slots=True)
class _Stored:
    features: list[str]
    parts: list[str]
    targets: list[str]
    of_any_approach: list[int]
    heads: Regression
    done: Regression
    for_target: list[float]
    for_ending: list[float]
    trees: str


@dataclass(frozen=True, kw_only=True, eq=False)
class ProcedureModel:
    weights: Weights
    # Whether a word may name an operation.
    heads: Regression
    # Whether the words around it tell of an operation of this stay that gets a code.
    done: Regression
    # What each kind of evidence is worth, in choosing a target and in completing it.
    for_target: Array
    for_ending: Array
    # The probability that a coder signs a code that was built.
    trees: str = ""

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.weights)

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.trees)

    @cached_property
    def _of_word(self) -> Callable[[str], float]:
        return per_word(lambda token: self.heads.odds(head_features(token)))

    def head_odds(self, tokens: Sequence[Token]) -> list[float]:
        """For each token, the log odds that it opens the name of an operation. The next token counts too."""
        pairs, of_word = self.heads.weights, self._of_word
        return [of_word(token) + pairs.get(pair, 0) for token, pair in with_next(tokens)]

    def to_bytes(self) -> bytes:
        weights = self.weights
        matrix = weights.matrix.copy()
        matrix.data = (matrix.data / _STEP).round()
        matrix.data[np.abs(matrix.data) < _FEWEST_STEPS] = 0
        matrix.eliminate_zeros()
        used = np.flatnonzero(np.diff(matrix.indptr))
        matrix = matrix[used].sorted_indices()
        stored = _Stored(
            features=[weights.features[row] for row in used.tolist()],
            parts=list(weights.parts),
            targets=list(weights.targets),
            of_any_approach=sorted(weights.of_any_approach),
            heads=self.heads,
            done=self.done,
            for_target=self.for_target.round(3).tolist(),
            for_ending=self.for_ending.round(3).tolist(),
            trees=self.trees,
        )
        arrays = {
            "names": np.frombuffer(dump(stored), np.uint8),
            "steps": matrix.data.astype(np.int16),
            # Differences compress better.
            "gaps": np.diff(matrix.indices, prepend=0).astype(np.int16),
            "lengths": np.diff(matrix.indptr).astype(np.uint16),
            "target_parts": np.ascontiguousarray(weights.target_parts.T, np.uint16),
        }
        return dump_arrays(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = parse_arrays(data)
        stored = parse(_Stored, arrays["names"].tobytes())
        starts = np.append(0, np.cumsum(arrays["lengths"])).astype(np.int32)
        cells = (arrays["steps"] * np.float32(_STEP), np.cumsum(arrays["gaps"], dtype=np.int32), starts)
        weights = Weights(
            features=stored.features,
            parts=stored.parts,
            matrix=csr_array(cells, (len(stored.features), len(stored.parts))),
            targets=stored.targets,
            of_any_approach=frozenset(stored.of_any_approach),
            target_parts=np.ascontiguousarray(arrays["target_parts"].T, np.int32),
        )
        return cls(
            weights=weights,
            heads=stored.heads,
            done=stored.done,
            for_target=np.array(stored.for_target),
            for_ending=np.array(stored.for_ending),
            trees=stored.trees,
        )


def head_features(token: str) -> list[str]:
    return [token, f"{token[:5]}-", f"-{token[-4:]}", f"-{token[-6:]}"] if len(token) > 4 else [token]


@cache
def shipped_model() -> ProcedureModel:
    return ProcedureModel.from_bytes(FILE.read_bytes())
