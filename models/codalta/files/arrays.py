"""Dataclasses of arrays: storing them, taking and joining their rows, and ranks and maxima by group."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.files.serialising import dump_arrays, parse_arrays

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Array = NDArray[Any]
Value = TypeVar("Value", bound="DataclassInstance")

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def to_bytes(value: "DataclassInstance") -> bytes:
    """An .npz archive of a dataclass whose fields are dense or CSR arrays."""
    arrays: dict[str, Any] = {}
    for field in fields(value):
        array = getattr(value, field.name)
        if isinstance(array, csr_array):
            arrays |= {f"{field.name}.{part}": getattr(array, part) for part in _SPARSE_PARTS}
        else:
            arrays[field.name] = array
    return dump_arrays({name: np.asarray(array) for name, array in arrays.items()})


def from_bytes(kind: type[Value], data: bytes) -> Value:
    arrays = parse_arrays(data)

    def read(name: str) -> Any:
        if name in arrays:
            return arrays[name]
        *parts, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
        return csr_array(tuple(parts), shape=tuple(shape))

    return kind(**{field.name: read(field.name) for field in fields(kind)})


def take(table: Value, rows: Array | slice) -> Value:
    """Some rows of a dataclass whose fields are columns of one length."""
    return type(table)(**{field.name: getattr(table, field.name)[rows] for field in fields(table)})


def join(tables: list[Value]) -> Value:
    names = [field.name for field in fields(tables[0])]
    return type(tables[0])(**{name: np.concatenate([getattr(table, name) for table in tables]) for name in names})


def expand(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every number of every range, after its range's position: 3 to 5 and 7 to 8 give [0, 0, 1] and [3, 4, 7]."""
    sizes = stops - starts
    positions = np.arange(len(starts)).repeat(sizes)
    return positions, np.arange(len(positions)) - (sizes.cumsum() - stops).take(positions)


def distinct(values: Array) -> Array:
    """As `np.unique`, whose hashing is slower for a few thousand integers."""
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered.compress(is_new)


def ranks_within(groups: Array, scores: Array) -> Array:
    """Each item's place in its group, from 0 for the highest score. Ties keep their order."""
    order = np.lexsort((-scores, groups))
    ordered = groups[order]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return ranks


def largest_within(groups: Array, values: Array, size: int) -> Array:
    """The largest value of each of `size` groups, or 0."""
    largest = np.zeros(size, values.dtype)
    np.maximum.at(largest, groups, values)
    return largest


class Runs:
    """Splits flat arrays into consecutive runs of these sizes, none of them empty."""

    def __init__(self, sizes: Array) -> None:
        self.starts: Array = np.cumsum(sizes) - sizes
        self.owners: Array = np.repeat(np.arange(len(sizes)), sizes)

    def highest(self, values: Array) -> Array:
        """For each item, the highest value of its run."""
        highest: Array = np.maximum.reduceat(values, self.starts)[self.owners]
        return highest

    def total(self, values: Array) -> Array:
        """For each item, the sum of its run."""
        total: Array = np.add.reduceat(values, self.starts)[self.owners]
        return total

    def best(self, values: Array) -> Array:
        """For each run, the position of its first highest value."""
        places = np.flatnonzero(values == self.highest(values))
        best: Array = places[np.searchsorted(places, self.starts)]
        return best


def top(values: Array, count: int) -> Array:
    """The positions of the highest values, highest first. Ties keep their order."""
    high = (
        (values >= np.partition(values, -count)[-count]).nonzero()[0] if len(values) > count else np.arange(len(values))
    )
    return high[(-values[high]).argsort(kind="stable")[:count]]
