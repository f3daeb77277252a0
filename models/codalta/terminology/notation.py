"""How codes, and sets of codes, are written."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

from codalta.codes import Kind

_SHAPES = {
    Kind.DIAGNOSIS: re.compile(r"[A-Z][0-9A-Z]{2,6}"),
    Kind.PROCEDURE: re.compile(r"[0-9BCDFGHX][0-9A-HJ-NP-Z]{0,6}"),
}
_PREFIX = r"[A-Z]\d[0-9A-Z]?\.?[0-9A-Z]{0,4}|\d[0-9A-Z]{0,6}|[A-Z]{1,2}|[BCD][A-Z]\d[0-9A-Z]{0,4}"
_RANGE = re.compile(rf"({_PREFIX})(?:-({_PREFIX})?)?")


def bare(code: str) -> str:
    return code.replace(".", "").strip().upper()


def spell(code: str, kind: Kind) -> str:
    """In capitals, with the dot of a diagnosis in its place."""
    code = bare(code)
    return f"{code[:3]}.{code[3:]}" if kind is Kind.DIAGNOSIS and len(code) > 3 else code


def is_well_formed(code: str, kind: Kind) -> bool:
    return _SHAPES[kind].fullmatch(bare(code)) is not None


@dataclass(frozen=True, slots=True)
class CodeSet:
    """Prefixes and ranges of prefixes, such as `I10 I20-I25 E11.2`. One that starts with `!` is left out."""

    # In alphabetical order: where a stretch of codes begins, where it has ended, where the next begins...
    edges: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError, naming the item that is not a code or a range."""
        items = text.upper().replace(",", " ").split()
        taken = [_stretch(item) for item in items if not item.startswith("!")]
        left_out = [_stretch(item[1:]) for item in items if item.startswith("!")]
        edges: list[str] = []
        for edge in sorted({edge for stretch in taken + left_out for edge in stretch}):
            was_inside = len(edges) % 2 == 1
            if (_covers(taken, edge) and not _covers(left_out, edge)) != was_inside:
                edges.append(edge)
        return cls(tuple(edges))

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, code: str) -> bool:
        return bisect_right(self.edges, code.replace(".", "")) % 2 == 1


def _stretch(item: str) -> tuple[str, str]:
    """The first code of a prefix or range, and a string that sorts just after its last."""
    if not (match := _RANGE.fullmatch(item)):
        raise ValueError(f"{item} is not a code or a range of codes")
    first, end = bare(match[1]), bare(match[2] or match[1]) + "~"
    if first > end:
        raise ValueError(f"{item} runs backwards")
    return first, end


def _covers(stretches: list[tuple[str, str]], code: str) -> bool:
    return any(first <= code < end for first, end in stretches)
