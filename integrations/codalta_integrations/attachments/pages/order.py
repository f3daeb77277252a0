"""Puts the phrases of pages in reading order, whatever order they were drawn in."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from codalta_integrations.attachments.headings import is_heading, starts_with_heading
from codalta_integrations.attachments.notes import Reading
from codalta_integrations.attachments.pages.columns import Band, band_at, column_edges
from codalta_integrations.attachments.pages.furniture import without_furniture
from codalta_integrations.attachments.pages.labels import text_starts, whole_labels
from codalta_integrations.attachments.pages.page import Box, Page, Row, rows_of, text_of
from codalta_integrations.attachments.pages.paragraphs import column_text, joined_blocks
from codalta_integrations.attachments.tables import is_answer, table_text


def read_pages(pages: Sequence[Page]) -> Reading:
    """The pages are set one under another, so that a table or a sentence can cross from one to the next."""
    # A second copy of a page would make all of its lines look like running headers.
    pages = list({tuple(page.phrases): page for page in pages}.values())
    header, bodies = without_furniture(pages)
    rows: list[Row] = []
    rules: list[Box] = []
    offset = 0.0
    for number, (page, body) in enumerate(zip(pages, bodies, strict=True)):
        rows += [[replace(each, baseline=each.baseline + offset, page=number) for each in row] for row in body]
        inner = (rule for rule in page.rules if body and body[0][0].baseline < rule.top < body[-1][0].baseline)
        rules += [rule._replace(top=rule.top + offset, bottom=rule.bottom + offset) for rule in inner]
        offset += page.height
    reader = _Reader(rules)
    text = "\n".join(filter(None, (reader.text(header), reader.text(rows))))
    return Reading(text, recognised=any(page.recognised for page in pages))


class _Reader:
    def __init__(self, rules: Sequence[Box]) -> None:
        self._rules = sorted(rules, key=lambda rule: rule.top)
        self._levels = [rule.top for rule in self._rules]

    def text(self, rows: Sequence[Row]) -> str:
        return joined_blocks(self._blocks(rows)) if rows else ""

    def _blocks(self, rows: Sequence[Row]) -> Iterator[str]:
        margin, edge = min(row[0].left for row in rows), max(row[-1].right for row in rows)
        start = index = 0
        while index < len(rows):
            if band := band_at(rows, index, margin, edge):
                yield column_text(rows[start:index], edge)
                used, text = self._band(band, is_last=index + len(band.rows) == len(rows))
                yield text
                start = index = index + used
            else:
                index += 1
        yield column_text(rows[start:], edge)

    def _band(self, whole: Band, is_last: bool) -> tuple[int, str]:
        """How many of a band's first rows belong together, and their text."""
        band = _without_tail(whole, is_last)
        if not band.has_answers():
            if band.is_labelled():
                return len(band.rows), self._labelled(band)
            if band.is_parallel():
                band = _until_heading(band)
                return len(band.rows), joined_blocks([self.text(band.left), self.text(band.right)])
            if band.is_columns():
                band = self._until_rule(band)
                pages = (Band(list(rows), band.gutter) for _, rows in groupby(band.rows, lambda row: row[0].page))
                return len(band.rows), joined_blocks(
                    self.text(side) for each in pages for side in (each.left, each.right)
                )
        band = _until_heading(band)
        return len(band.rows), table_text(self._grid(band))

    def _is_ruled(self, above: Row, below: Row, x: float) -> bool:
        """Whether a line runs between two rows, across a gutter."""
        first, last = (bisect_right(self._levels, row[0].baseline) for row in (above, below))
        # A table's line may be drawn cell by cell.
        return all(any(rule.left < at < rule.right for rule in self._rules[first:last]) for at in (x - 16, x + 2))

    def _until_rule(self, band: Band) -> Band:
        """Columns end at a line across both."""
        for end, (above, below) in enumerate(pairwise(band.rows), 1):
            if self._is_ruled(above, below, band.gutter):
                return Band(band.rows[:end], band.gutter)
        return band

    def _labelled(self, band: Band) -> str:
        labels = whole_labels(band)
        starts = text_starts(labels, band.right, lambda above, below: self._is_ruled(above, below, band.gutter))
        blocks = [self.text(band.right[: starts[0]])]
        for label, start, end in zip(labels, starts, [*starts[1:], len(band.right)], strict=True):
            blocks.append(table_text([[text_of(label), self.text(band.right[start:end])]]))
        return "\n".join(filter(None, blocks))

    def _grid(self, band: Band) -> list[list[str]]:
        """A table's cells. A line opens a row if it is ruled off, or starts afresh in the first column."""
        edges = column_edges(band.rows)
        if len(edges) < 2:
            return [[text_of(row)] for row in band.rows]
        table: list[list[Row]] = []
        for above, row in zip([None, *band.rows], band.rows, strict=False):
            columns = [bisect_right(edges, each.left) - 1 for each in row]
            if above is None or self._is_ruled(above, row, band.gutter) or _opens_row(row, columns, table[-1]):
                table.append([[] for _ in edges])
            for column, phrase in zip(columns, row, strict=True):
                table[-1][column].append(phrase)
        return [[self.text(rows_of(cell)) for cell in cells] for cells in table]


def _opens_row(row: Row, columns: Sequence[int], cells: Sequence[Row]) -> bool:
    if any(is_answer(phrase.text) and cells[column] for column, phrase in zip(columns, row, strict=True)):
        return True
    if columns[0] or row[0].text[0].islower():
        return False
    return bool(cells[0]) or any(is_answer(each.text) or is_heading(each.text) for cell in cells for each in cell)


def _stands_alone(band: Band, row: Row) -> bool:
    return band.is_left(row[-1]) and starts_with_heading(text_of(row))


def _until_heading(band: Band) -> Band:
    """A table ends at a heading with nothing beside it."""
    ends = (end for end, row in enumerate(band.rows) if end and _stands_alone(band, row))
    end = next(ends, len(band.rows))
    if band.is_parallel() and end + 1 < len(band.rows) and not band.is_left(band.rows[end - 1][-1]):
        # A subheading of the left cell, while the right one still runs.
        end = len(band.rows) if band.rows[end + 1][-1].text[0].islower() else end
    return Band(band.rows[:end], band.gutter)


def _without_tail(band: Band, is_last: bool) -> Band:
    """Without the short lines that follow it, which fit on the left of the gutter but open the next section."""
    last = max(index for index, row in enumerate(band.rows) if not band.is_left(row[-1]))
    tail = next((list(rows) for _, rows in groupby(band.rows[last:], lambda row: row[0].page)), [])[1:]
    heading = next((index for index, row in enumerate(tail) if _stands_alone(band, row)), len(tail))
    # On a last page, the left column may be much the longer, and still lead into the right one.
    leads_on = not starts_with_heading(band.right[0][0].text) and (is_last or 1 < heading < len(tail) - 1)
    keeps = len(tail) if leads_on and band.is_columns() else heading
    if keeps == len(tail) and band.is_parallel():
        return band
    return Band(band.rows[: last + 1 + keeps], band.gutter)
