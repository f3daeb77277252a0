"""A text divided into sentences, each in its section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codalta.text.headings import Headings
from codalta.text.layout import Layout
from codalta.text.outline import Outline, close_histories
from codalta.text.sentences import Boundaries, Sentence, SentenceSplitter

# Text with no punctuation is cut here, so that later stages can afford to look at a whole sentence.
MAX_SENTENCE_WORDS = 300

_DIGIT_AND_POINT = re.compile(r"\d[.)] ")
_NUMBERED_TITLE = re.compile(r"[IVX]{1,4}(?:\.-?|\)) +[A-ZÁÉÍÓÚ]|\d\.\d\.?-? +[A-ZÁÉÍÓÚ][^\W\d]{3}")


@dataclass(frozen=True, kw_only=True)
class Document:
    text: str
    sentences: tuple[Sentence, ...]
    # Every word as the text spells it, those of headings too.
    written: Sequence[str]

    @cached_property
    def _sentence_starts(self) -> list[int]:
        return [sentence.span.start for sentence in self.sentences]

    def sentence_index(self, offset: int) -> int | None:
        """Which sentence holds a character. Headings and list numbers are in none."""
        index = bisect_right(self._sentence_starts, offset) - 1
        return index if index >= 0 and offset < self.sentences[index].span.end else None

    def sentence_at(self, offset: int) -> Sentence | None:
        index = self.sentence_index(offset)
        return None if index is None else self.sentences[index]


class Segmenter:
    """`site` is a hospital's folder, whose headings and abbreviations add to the shipped ones."""

    def __init__(self, site: Path | None = None) -> None:
        self._splitter = SentenceSplitter(site)
        self._headings = Headings(site)

    def segment(self, text: str) -> Document:
        layout = Layout(text)
        sentences = list(self._sentences(layout, self._splitter.split(layout)))
        return Document(text=text, sentences=tuple(close_histories(text, sentences)), written=layout.written)

    def _sentences(self, layout: Layout, boundaries: Boundaries) -> Iterator[Sentence]:
        outline = Outline(layout)
        opening = boundaries.starts | {0}
        # Between these words, a sentence just goes on.
        stops = sorted(
            {*opening, *boundaries.item_numbers, *self._headings.openings(layout, opening), len(layout.words)}
        )
        start = index = 0
        while index < len(layout.words):
            opens = index == start or index in boundaries.starts
            heading = self._headings.at(layout, index, opens, outline.section)
            if heading and not outline.admits(heading):
                heading = None
            skipped = index in boundaries.item_numbers or (index == start and _is_section_number(layout, index))
            if index > start and (opens or heading or skipped or index - start == MAX_SENTENCE_WORDS):
                yield outline.sentence(start, index, item=start in boundaries.items)
                start = index
            if heading:
                outline.enter(heading, item=index in boundaries.items)
                index = heading.end
                start = start if heading.label else index
            elif skipped:
                start = index = index + 1
            else:
                index += 1
            if index > start:
                index = min(stops[bisect_left(stops, index)], start + MAX_SENTENCE_WORDS)
        if index > start:
            yield outline.sentence(start, index, item=start in boundaries.items)


def _is_section_number(layout: Layout, index: int) -> bool:
    """Whether a sentence's first word only numbers it, as in "IV. Evolución" or "2.1 Antecedentes"."""
    if index + 1 == len(layout.words) or layout.starts_line(index + 1):
        return False
    ahead = layout.text[layout.words[index].start : layout.words[index].start + 12]
    if _DIGIT_AND_POINT.match(ahead):
        return True
    if layout.starts_line(index):
        return _NUMBERED_TITLE.match(ahead) is not None
    return layout.gaps[index] == "." and layout.starts_line(index - 1) and _is_section_number(layout, index - 1)
