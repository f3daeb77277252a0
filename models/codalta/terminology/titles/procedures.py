"""Unofficial Spanish titles of procedures, composed from the values of their axes."""

import re
from collections.abc import Sequence
from functools import cache

from codalta.terminology.procedure_tables import AXIS_COUNT, OPEN, read_rows, values_of

_SHORTEST_PREFIX = 3
_NOTHING = "Z"
# Either a bracketed clause, or the text between two of them.
_CLAUSE = re.compile(r"\[([^]\[]*)]|([^[]+)")
_FIELD = re.compile(r"{(\d)}")


def spanish_title(code: str) -> str | None:
    """The title of a code, or of a prefix of three or more characters. None if no code starts so.

    A prefix's title says only what its characters fix.
    """
    values = values_of(code) if len(code) >= _SHORTEST_PREFIX else ()
    if not values:
        return None
    padded = code.ljust(AXIS_COUNT, OPEN)
    selector, patterns = _patterns(code[0])
    match = selector.match(padded)
    if match is None or match.lastindex is None:
        return None
    clauses = _clauses(patterns[match.lastindex - 1])
    kept = "".join([text for text, needed in clauses if not needed or padded[needed - 1] not in (OPEN, _NOTHING)])
    title = kept.format("", *[value.spanish for value in values])
    return title[0].upper() + title[1:]


@cache
def _patterns(section: str) -> tuple[re.Pattern[str], Sequence[str]]:
    """A section's patterns, and an expression whose n-th group matches the codes that take the n-th of them."""
    rows = [row for row in read_rows("procedure_titles.tsv") if row[0][0] == section]
    selector = "|".join(f"({codes.replace(' ', '|')})" for codes, _ in rows)
    return re.compile(selector), [pattern for _, pattern in rows]


@cache
def _clauses(pattern: str) -> Sequence[tuple[str, int]]:
    """Each stretch of a pattern, with the position that it needs a value at, or 0 if it is always kept."""
    return [
        (optional, int(_FIELD.findall(optional)[0])) if optional else (fixed, 0)
        for optional, fixed in _CLAUSE.findall(pattern)
    ]
