"""How codes, and sets of codes, are written."""

import re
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

    prefixes: tuple[str, ...] = ()
    ranges: tuple[tuple[str, str], ...] = ()
    left_out: "CodeSet | None" = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError, naming the item that is not a code or a range."""
        items = text.upper().replace(",", " ").split()
        prefixes, ranges = [], []
        for item in items:
            if item.startswith("!"):
                continue
            if not (match := _RANGE.fullmatch(item)):
                raise ValueError(f"{item} is not a code or a range of codes")
            if match[2] and bare(match[1])[: len(bare(match[2]))] > bare(match[2]):
                raise ValueError(f"{item} runs backwards")
            if match[2]:
                ranges.append((bare(match[1]), bare(match[2])))
            else:
                prefixes.append(bare(match[1]))
        left_out = " ".join(item[1:] for item in items if item.startswith("!"))
        return cls(tuple(prefixes), tuple(ranges), cls.parse(left_out) if left_out else None)

    def __bool__(self) -> bool:
        return bool(self.prefixes or self.ranges)

    def __contains__(self, code: str) -> bool:
        code = code.replace(".", "")
        inside = code.startswith(self.prefixes) or any(
            first <= code and code[: len(last)] <= last for first, last in self.ranges
        )
        return inside and not (self.left_out and code in self.left_out)
