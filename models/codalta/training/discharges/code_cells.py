"""Codes as they stand in a cell of a hospital's export."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, is_well_formed, spell

# What a spreadsheet makes of 3E00305: 3E+305, or 3,00E+305.
_EXPONENT = r"\d(?:[.,]\d+)?E[+-]\d+"
_GROUPED_THOUSANDS = r"[1-9]\d{0,2}(?:[.,]\d{3})+(?!\w)"
_ITEMS = {
    # The comma of "E11,9" is a mistyped dot: no diagnosis starts with a digit.
    Kind.DIAGNOSIS: re.compile(r"[A-Z]\d\w,\d\w*|[\w.]+"),
    Kind.PROCEDURE: re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+,0+(?!\w)|[\w.]+"),
}
# 0016070 loses its zeros. Seven digits, or a leading zero, show that a code came through whole.
_NUMBER = re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+[.,]0+|[1-9]\d{{0,5}}|[1-9]\d{{7,}}|INF")
_SHORTEST_PROCEDURE = 4
_NO_CODE = frozenset({"", "NULL", "NA", "NAN", "NONE"})


class CodeValidity(Enum):
    KNOWN = auto()
    # Shaped like a code, but not in the catalogue. Editions differ, so it is kept.
    UNKNOWN = auto()
    DAMAGED = auto()
    NOT_A_CODE = auto()


def read_codes(cell: str, kind: Kind, catalogue: Catalogue) -> Iterator[tuple[str, CodeValidity]]:
    for item in _ITEMS[kind].findall(cell.upper().replace("N/A", "")):
        code = bare(item.replace(",", ""))
        if code in _NO_CODE:
            continue
        whole_prefix = len(item) >= _SHORTEST_PROCEDURE and item.isdecimal() and catalogue.knows(item, kind)
        if kind is Kind.PROCEDURE and _NUMBER.fullmatch(item) and not whole_prefix:
            yield item, CodeValidity.DAMAGED
        elif not is_well_formed(code, kind):
            yield item, CodeValidity.NOT_A_CODE
        elif catalogue.knows(code, kind):
            yield spell(code, kind), CodeValidity.KNOWN
        elif _could_be_code(code, kind):
            yield spell(code, kind), CodeValidity.UNKNOWN
        else:
            yield item, CodeValidity.NOT_A_CODE


def _could_be_code(code: str, kind: Kind) -> bool:
    """Words such as AGUDA and BAZA have a code's shape too."""
    return code[1].isdigit() if kind is Kind.DIAGNOSIS else len(code) >= _SHORTEST_PROCEDURE and not code.isalpha()
