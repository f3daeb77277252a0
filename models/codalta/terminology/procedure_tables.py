"""The seven axes of a procedure code: their names, their values, and which values go together.

A pattern is a code in the making. `?` stands for an axis that is still open, and so does each missing character:
`0SR9?J` and `0SR9?J?` are the same pattern. The bundled code list alone decides which combinations exist.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, cast

from codalta.terminology import bundled
from codalta.terminology.code_sets import REMEMBERED_CODES

AXIS_COUNT = 7
OPEN = "?"

Side = Literal["left", "right", "bilateral", "none"]

_DATA = Path(__file__).with_name("data")
_PATTERN = re.compile(r"[0-9A-Z?]{0,7}")
_TABLE_LENGTH = 3
# Besides the section, the positions that a value's meaning may depend on, in the order in which keys are tried.
_CONTEXTS = ((), (2,), (3,), (2, 3), (2, 3, 6), (2, 3, 7))


class Axis(NamedTuple):
    """One of the seven characters of a section's codes. `position` counts from 1."""

    position: int
    spanish: str
    english: str


class Value(NamedTuple):
    """What a character means on an axis.

    `spanish` reads as it does inside a sentence. `english` is the wording of the bundled titles, and is empty where
    they do not spell the value out, as with sections, body systems and "no device".
    """

    character: str
    spanish: str
    english: str
    side: Side

    @property
    def label(self) -> str:
        """The Spanish name, to stand alone."""
        return self.spanish[:1].upper() + self.spanish[1:]


class Choice(NamedTuple):
    """An open axis, and the values on it that lead to a code."""

    axis: Axis
    values: Sequence[Value]


def describe(prefix: str) -> Sequence[tuple[Axis, Value]]:
    """Each character of a code or prefix, with its axis. Empty if no code starts so."""
    return list(zip(_axes(prefix[:1]), values_of(prefix), strict=False))


def axis_names(section: str) -> tuple[str, ...]:
    """In Spanish. Until a section is chosen, those of the medical and surgical one."""
    return tuple(axis.spanish for axis in _axes(section) or _axes("0"))


@lru_cache(maxsize=REMEMBERED_CODES)
def values_of(prefix: str) -> Sequence[Value]:
    """The value of each character of a code or prefix. Empty if no code starts so."""
    if not prefix or not _starts_a_code(prefix):
        return ()
    table = prefix[:_TABLE_LENGTH]
    return tuple(
        _value_in_table(table, position, character) or _value(prefix, position)
        for position, character in enumerate(prefix, 1)
    )


def next_choice(prefix: str) -> Choice | None:
    """The axis that follows a prefix, which may be empty. None after a whole code, or if no code starts so."""
    codes = matching_codes(prefix) if len(prefix) < AXIS_COUNT and OPEN not in prefix else ()
    if not codes:
        return None
    position = len(prefix) + 1
    characters = sorted({code[position - 1] for code in codes})
    values = [values_of(prefix + character)[-1] for character in characters]
    return Choice(_axes(codes[0][0])[position - 1], values)


def open_choices(pattern: str) -> Sequence[Choice]:
    """The values that fit at each open axis, given the chosen ones. Empty if no code fits.

    A character comes once for each meaning that it can still take. While the section is open it is the only choice,
    since it decides what the other axes are.
    """
    codes = matching_codes(pattern)
    if not codes:
        return ()
    pattern = pattern.ljust(AXIS_COUNT, OPEN)
    axes = _axes(codes[0][0])[: 1 if pattern[0] == OPEN else AXIS_COUNT]
    return [Choice(axis, _meanings(codes, axis.position)) for axis in axes if pattern[axis.position - 1] == OPEN]


def matching_codes(pattern: str) -> Sequence[str]:
    """The codes that fit a pattern, in order."""
    if not _PATTERN.fullmatch(pattern):
        return ()
    head = pattern.partition(OPEN)[0][:_TABLE_LENGTH]
    if OPEN not in pattern:
        return [code for code in _codes(head).split() if code.startswith(pattern)]
    return re.findall(f" ({pattern.ljust(AXIS_COUNT, OPEN).replace(OPEN, '[^ ]')})", _codes(head))


def read_rows(name: str) -> Iterator[list[str]]:
    """The cells of each row of one of the procedure tables, without its comments and its header."""
    lines = [line for line in (_DATA / name).read_text("utf-8").splitlines() if not line.startswith("#")]
    return (line.split("\t") for line in lines[1:])


def _starts_a_code(prefix: str) -> bool:
    return prefix.isascii() and prefix.isalnum() and f" {prefix}" in _codes(prefix[:_TABLE_LENGTH])


@lru_cache(maxsize=2048)
def _codes(head: str) -> str:
    """The codes that start with `head`, each after a space: one string is small, and quick to search."""
    return "".join(f" {code}" for code in bundled.procedure_titles(head))


def _value(prefix: str, position: int) -> Value:
    """The value at `position`, or all that it may be if a later character decides, as with new technology drugs."""
    if value := _look_up(prefix, position):
        return value
    meanings = _meanings(matching_codes(prefix), position)
    return meanings[0]._replace(
        spanish=" o ".join(value.spanish for value in meanings),
        english=" or ".join(value.english for value in meanings),
    )


def _meanings(codes: Sequence[str], position: int) -> list[Value]:
    found = {_value_in_table(c[:_TABLE_LENGTH], position, c[position - 1]) or _look_up(c, position) for c in codes}
    return sorted(value for value in found if value)


@cache
def _value_in_table(table: str, position: int, character: str) -> Value | None:
    """The value, if the first three characters are enough to tell it."""
    return _look_up(table[: position - 1].ljust(position - 1, OPEN) + character, position)


def _look_up(pattern: str, position: int) -> Value | None:
    values = _values()
    for context in _CONTEXTS:
        kept = (1, position, *context)
        key = "".join(character if at in kept else OPEN for at, character in enumerate(pattern, 1)).rstrip(OPEN)
        if row := values.get((position, key)):
            spanish, side, english = row
            return Value(pattern[position - 1], spanish, english, cast(Side, side))
    return None


@cache
def _values() -> Mapping[tuple[int, str], Sequence[str]]:
    return {(int(axis), key): row for axis, keys, *row in read_rows("procedure_values.tsv") for key in keys.split()}


def _axes(section: str) -> Sequence[Axis]:
    return _axes_by_section().get(section, ())


@cache
def _axes_by_section() -> Mapping[str, Sequence[Axis]]:
    axes: dict[str, list[Axis]] = {}
    for position, sections, spanish, english in read_rows("procedure_axes.tsv"):
        for section in sections:
            axes.setdefault(section, []).append(Axis(int(position), spanish, english))
    return axes
