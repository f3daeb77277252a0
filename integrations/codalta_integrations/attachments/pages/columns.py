"""Finds rows that a gutter runs through, and tells what lies on its two sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from codalta_integrations.attachments.headings import is_heading, starts_with_heading
from codalta_integrations.attachments.pages.page import Phrase, Row, rows_of, text_of
from codalta_integrations.attachments.tables import is_answer

# Cells without padding touch, and a justified line may overshoot by a hair.
_OVERLAP = 1
_WORDS_OF_PROSE = 4


@dataclass(frozen=True)
class Band:
    """Rows with an empty strip at `gutter`, where the column on the right begins."""

    rows: Sequence[Row]
    gutter: float

    def is_left(self, phrase: Phrase) -> bool:
        return phrase.left < self.gutter - _OVERLAP

    @cached_property
    def left(self) -> list[Row]:
        return rows_of(each for row in self.rows for each in row if self.is_left(each))

    @cached_property
    def right(self) -> list[Row]:
        return rows_of(each for row in self.rows for each in row if not self.is_left(each))

    @cached_property
    def abreast(self) -> int:
        """How many times text on one side is level with text on the other."""
        phrases = sorted((row[0] for row in (*self.left, *self.right)), key=lambda each: each.baseline)
        return sum(
            self.is_left(one) != self.is_left(other) and other.baseline - one.baseline < 0.9 * max(one.size, other.size)
            for one, other in pairwise(phrases)
        )

    def has_answers(self) -> bool:
        return 2 * sum(any(is_answer(each.text) for each in row) for row in self.right) >= len(self.right)

    @cached_property
    def labels(self) -> list[Row]:
        """The left side's lines, with each heading that wraps joined into one."""
        labels: list[Row] = []
        index = 0
        while index < len(self.left):
            runs = (self.left[index : index + length] for length in (4, 3, 2))
            run = next((run for run in runs if _is_wrapped_heading(run)), self.left[index : index + 1])
            labels.append([each for row in run for each in row])
            index += len(run)
        return labels

    def is_labelled(self) -> bool:
        """Whether the headings on the left have their text beside them, and not beneath them."""
        beneath = [
            bool(below) and _is_close(label[-1], below[0]) and not _is_label(text_of(below))
            for label, below in zip(self.labels, [*self.labels[1:], []], strict=True)
            if is_heading(text_of(label))
        ]
        is_one_pair = self.opens_with_headings() and len(beneath) == 1
        return 2 * sum(beneath) < len(beneath) and not is_one_pair and not _is_prose(self.left)

    def opens_with_headings(self) -> bool:
        first = self.rows[0]
        return self.is_left(first[0]) and len(first) > 1 and all(starts_with_heading(each.text) for each in first)

    def is_parallel(self) -> bool:
        """Whether sections stand side by side as in a table, so that each column goes on into the next page."""
        on_right = [row for row in self.rows if not self.is_left(row[-1]) and is_heading(row[-1].text)]
        return self.opens_with_headings() and all(self.is_left(row[0]) and is_heading(row[0].text) for row in on_right)

    def is_columns(self) -> bool:
        """Whether each side is a text of its own, to be read from top to bottom."""
        if self.abreast < max(2, 0.3 * min(len(self.left), len(self.right))):
            return False
        # In "Parentesco | Diagnóstico", the second word titles a column and opens no section.
        titles = self.right[:1] if len(self.rows[0]) > 1 and " " not in self.right[0][0].text else []
        has_heading = any(is_heading(each.text) for row in self.right[len(titles) :] for each in row)
        return has_heading or (_is_prose(self.left) and (_is_prose(self.right) or self._runs_on()))

    def _runs_on(self) -> bool:
        return self.right[0][0].text[0].islower() and len(self.right[0][0].text.split()) >= _WORDS_OF_PROSE


def band_at(rows: Sequence[Row], start: int, margin: float, edge: float) -> Band | None:
    """The longest band that starts at a row. All the rows lie between `margin` and `edge`."""
    bands = []
    for before, phrase in zip([None, *rows[start]], rows[start], strict=False):
        strip: tuple[float, float] | None = (before.right if before else margin + 2 * phrase.size, phrase.left)
        end, gutter = start, phrase.left
        while strip and end < len(rows) and (strip := _narrowed(strip, rows[end])):
            end, gutter = end + 1, strip[1]
        band = Band(rows[start:end], gutter)
        # A single narrow gap is only a wide space.
        is_space = before is not None and phrase.left - before.right < 2 * phrase.size
        # So is any gap in a justified line, before a word that goes on with the sentence.
        is_justified = before is not None and phrase.text[0].islower() and rows[start][-1].right > edge - phrase.size
        stands_out = is_answer(phrase.text) or starts_with_heading(phrase.text) or (before and is_heading(before.text))
        if band.abreast > (0 if stands_out else is_space + is_justified):
            bands.append(band)
    return max(bands, key=lambda each: len(each.rows), default=None)


def column_edges(rows: Sequence[Row]) -> list[float]:
    """Where each column begins."""
    edges: list[float] = []
    reach = float("-inf")
    for phrase in sorted((each for row in rows for each in row), key=lambda each: each.left):
        if phrase.left > reach - _OVERLAP:
            edges.append(phrase.left)
        reach = max(reach, phrase.right)
    return edges


def _narrowed(strip: tuple[float, float], row: Row) -> tuple[float, float] | None:
    """The widest part of an empty strip that a row leaves empty."""
    starts = [strip[0], *(max(each.right, strip[0]) for each in row)]
    ends = [*(min(each.left, strip[1]) for each in row), strip[1]]
    start, end = max(zip(starts, ends, strict=True), key=lambda gap: gap[1] - gap[0])
    return (start, end) if end - start > -_OVERLAP else None


def _is_close(above: Phrase, below: Phrase) -> bool:
    return below.baseline - above.baseline < 2.6 * below.size


def _is_wrapped_heading(run: Sequence[Row]) -> bool:
    is_tight = all(below[0].baseline - above[0].baseline < 1.6 * below[0].size for above, below in pairwise(run))
    return is_tight and is_heading(" ".join(map(text_of, run)))


def _is_label(text: str) -> bool:
    return is_heading(text) or text.endswith(":")


def _is_prose(rows: Sequence[Row]) -> bool:
    wraps = sum(
        len(text_of(above).split()) >= _WORDS_OF_PROSE and below[0].text[0].islower() for above, below in pairwise(rows)
    )
    return wraps >= max(1, len(rows) / 6)
