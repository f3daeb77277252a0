"""What a page repeats or carries around the report: running headers and footers, and the staff listed in a margin."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise, takewhile

from codalta_integrations.attachments.headings import is_heading, starts_with_heading
from codalta_integrations.attachments.letterhead import is_staff_list
from codalta_integrations.attachments.pages.page import Page, Row, rows_of, text_of, usual_size
from codalta_integrations.attachments.tables import is_answer

# Shares of the page. Farther from the edge, only a row that other pages repeat is furniture.
_EDGE, _HEAD, _FOOT, _SIDE = 0.13, 0.3, 0.2, 0.33
_SMALL_TYPE = 0.86
_APART = 2.2
_SAME_LEVEL = 8
_ALIKE_IN_SCANS = 0.88
_NEIGHBOURS = 2
_PAGE_NUMBER = re.compile(
    r"(?i)\b(?:p[aá]g(?:ina)?\.?|hoja):? ?\d|\(cont(?:\.|inuaci[oó]n)\)"
    r"|^[- ]{0,2}\d{1,3}(?: ?(?:/|de) ?\d{1,3})?[- ]{0,2}$"
)
_STATIONERY = re.compile(
    r"(?i)\b(?:N\.?H\.?C|CIPA?|NUHSA|CSV)\b|\bn[º°o.]{1,2} (?:de )?historia|\b(?:tel[eé]fono|tfno|tel|fax)[.:]"
    r"|firmado (?:electr|digital)|c[oó]digo seguro|protecci[oó]n de datos|\bconfidencial|\bwww\."
    r"|^(?:paciente|nombre|apellidos|episodio):"
    r"|^(?:hospital|complejo|servicio (?:de|\w{1,15} de salud)|informe (?:cl[ií]nico )?de alta)\b[^.:]{0,70}$"
)


def without_furniture(pages: Sequence[Page]) -> tuple[list[Row], list[list[Row]]]:
    """The first page's header, which may give the patient's age and sex, and the rows of each page's body."""
    size = usual_size(phrase for page in pages for phrase in page.phrases)
    all_rows = [rows_of(_without_margins(page)) for page in pages]
    header: list[Row] = []
    bodies = []
    for number, (page, rows) in enumerate(zip(pages, all_rows, strict=True)):
        nearby = {0, *range(max(number - _NEIGHBOURS, 0), min(number + _NEIGHBOURS + 1, len(pages)))} - {number}
        others = [row for other in nearby for row in all_rows[other]]
        top = _edge_rows(rows, page, others, size, from_top=True)
        bottom = _edge_rows(rows[len(top) :][::-1], page, others, size, from_top=False)
        header += top * (number == 0)
        bodies.append(rows[len(top) : len(rows) - len(bottom)])
    return header, bodies


def _edge_rows(rows: Sequence[Row], page: Page, others: Sequence[Row], size: float, *, from_top: bool) -> list[Row]:
    """The first of these rows, which run from an edge inward, that are no part of the report."""

    def depth(row: Row) -> float:
        share = row[0].baseline / page.height
        return share if from_top else 1 - share

    def is_sure(row: Row) -> bool:
        if depth(row) > (_HEAD if from_top else _FOOT) or any(is_answer(each.text) for each in row):
            return False
        is_outer = depth(row) < _EDGE
        if is_outer and len(text_of(row).split()) < 20 and any(_PAGE_NUMBER.search(each.text) for each in row):
            return True
        is_stationery = is_outer and any(_STATIONERY.search(each.text) for each in row)
        alike = _ALIKE_IN_SCANS if page.recognised else 1
        return not is_heading(row[0].text) and (is_stationery or _is_repeated(row, others, alike))

    def is_small(row: Row) -> bool:
        return all(each.size < _SMALL_TYPE * size for each in row) and not starts_with_heading(text_of(row))

    count = len(list(takewhile(lambda row: is_sure(row) or (depth(row) < _EDGE and is_small(row)), rows)))
    # Small type that is not set off is the report's own.
    while 0 < count < len(rows) and not is_sure(rows[count - 1]) and not _is_apart(*rows[count - 1 : count + 1]):
        count -= 1
    # What stands apart above the rest of a sentence is a header, even if no other page has it.
    for at, (above, below) in enumerate(pairwise(rows[count:] if from_top else []), count + 1):
        if depth(above) > _EDGE or starts_with_heading(text_of(above)) or above[0].text[0].islower():
            break
        if _is_apart(above, below):
            return list(rows[: at if below[0].text[0].islower() else count])
    return list(rows[:count])


def _is_apart(one: Row, other: Row) -> bool:
    return abs(one[0].baseline - other[0].baseline) > _APART * max(one[0].size, other[0].size)


def _is_repeated(row: Row, others: Sequence[Row], alike: float) -> bool:
    """Whether another page has the same words at the same height, but for numbers and a scanner's slips."""
    text = re.sub(r"\d+", "0", text_of(row))
    level = (text_of(other) for other in others if abs(other[0].baseline - row[0].baseline) < _SAME_LEVEL)
    return any(SequenceMatcher(None, text, re.sub(r"\d+", "0", other)).ratio() >= alike for other in level)


def _without_margins(page: Page) -> Row:
    rows = rows_of(page.phrases)
    edges = sorted({int(each.left) for each in page.phrases if not _SIDE < each.left / page.width < 1 - _SIDE})
    for on_left in (True, False):
        margins = (_margin(rows, x - 1, on_left) for x in edges if (x < page.width / 2) == on_left)
        widest: Row = max(margins, key=len, default=[])
        if left_out := set(widest):
            rows = rows_of(each for row in rows for each in row if each not in left_out)
    return [phrase for row in rows for phrase in row]


def _margin(rows: Sequence[Row], x: float, on_left: bool) -> Row:
    """The phrases beyond a line down the page, if they are a letterhead's and not the report's."""
    runs = groupby(rows, lambda row: any(each.left < x < each.right for each in row))
    beside = max((list(run) for crossed, run in runs if not crossed), key=len, default=[])
    outer = [each for row in beside for each in row if (each.left < x) == on_left]
    inner = [each for row in beside for each in row if (each.left < x) != on_left]
    if len(outer) < 3 or 2 * len(beside) < len(rows) or not inner or any(is_answer(each.text) for each in outer):
        return []
    is_small = usual_size(outer) < _SMALL_TYPE * usual_size(inner)
    names_units = any(each.text.lower().startswith(("unidad", "sección")) for each in outer)
    has_section, is_beside_section = (any(starts_with_heading(each.text) for each in side) for side in (outer, inner))
    is_aside = (is_small or names_units) and is_beside_section and not has_section
    return outer if is_aside or is_staff_list([each.text for each in outer]) else []
