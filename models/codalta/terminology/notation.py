"""How a code is written."""

import re
from itertools import takewhile

from codalta.codes import Kind

_SHAPES = {
    Kind.DIAGNOSIS: re.compile(r"[A-Z][0-9A-Z]{2,6}"),
    Kind.PROCEDURE: re.compile(r"[0-9BCDFGHX][0-9A-HJ-NP-Z]{0,6}"),
}


def bare(code: str) -> str:
    return code.replace(".", "").strip().upper()


def spell(code: str, kind: Kind) -> str:
    """In capitals, with the dot of a diagnosis in its place."""
    code = bare(code)
    return f"{code[:3]}.{code[3:]}" if kind is Kind.DIAGNOSIS and len(code) > 3 else code


def is_well_formed(code: str, kind: Kind) -> bool:
    return _SHAPES[kind].fullmatch(bare(code)) is not None


def shared_start(one: str, other: str) -> str:
    return one[: sum(takewhile(bool, map(str.__eq__, one, other)))]
