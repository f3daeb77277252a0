"""Finds where sentences and list items begin. A point after an abbreviation, as in "Ca. de colon", ends none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Span
from codalta.files.tables import choice, read_with_site
from codalta.text import WORDS
from codalta.text.layout import BULLETS, Layout
from codalta.text.sections import Section
from codalta.text.words import Word, folded_words

_BULLET = f"[{re.escape(BULLETS)}]"
_LEADING_BULLET = re.compile(rf"(?:^|[\s.:]){_BULLET}[ \t]*[¿(]?\Z")
_ROUND_BULLET = re.compile("[•▪■●◦►▶➢➤\uf0b7\uf0a7]")
_AFTER_ITEM_NUMBER = re.compile(r"(?:\.-|[.)]|[ ]?-)[ \t]*¿?")
_LONGEST_ITEM_NUMBER = 2
_LAST_LETTERS_OF_WORDS = "aeiouydlnrszj0123456789"
# A number after one of these is a grade, not the next item of a list.
_GRADED = WORDS["followed by a grade"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Sentence:
    span: Span
    words: tuple[Word, ...]
    # The same words, as the text spells them and folded.
    written: Sequence[str]
    folded: Sequence[str]
    # What lies before each word, and after the last, within the span.
    gaps: Sequence[str]
    section: Section = Section.UNKNOWN
    # The heading that opened the section, if one did.
    heading: Span | None = None
    # Whether a bullet or a list number comes before it. Neither is part of the sentence.
    item: bool = False


class _EndsSentence(StrEnum):
    NEVER = "never"
    SOMETIMES = "sometimes"


class Boundaries(NamedTuple):
    """Indexes of the words that start a sentence, of those that start an item, and of the items' numbers."""

    starts: set[int]
    items: set[int]
    item_numbers: set[int]


class SentenceSplitter:
    def __init__(self, site: Path | None) -> None:
        self._abbreviations: dict[str, _EndsSentence] = {}
        table = Path(__file__).with_name("abbreviations.tsv")
        for row in read_with_site(table, ["abbreviation", "endssentence"], site):
            words = folded_words(row["abbreviation"])
            if len(words) != 1:
                raise row.error("an abbreviation must be one word")
            self._abbreviations[words[0]] = choice(row, "endssentence", _EndsSentence)

    def split(self, layout: Layout) -> Boundaries:
        starts: set[int] = set()
        items: set[int] = set()
        numbers: set[int] = set()
        start, next_number = 0, 1
        for index in _possible_boundaries(layout):
            if index - 1 in numbers:
                starts.add(start := index)
                items.add(index)
                continue
            opens = index == 0 or self._opens(layout, index, start) or _is_inline_item(layout, index, start in items)
            if _is_item_number(layout, index, opens, next_number):
                numbers.add(index)
                written = layout.written[index]
                next_number = int(written) + 1 if written.isdecimal() else 1
            elif opens:
                starts.add(start := index)
                if _LEADING_BULLET.search(layout.gaps[index][-20:]):
                    items.add(index)
        return Boundaries(starts, items, numbers)

    def _opens(self, layout: Layout, index: int, start: int) -> bool:
        gap, written = layout.gaps[index], layout.written[index]
        if gap == " ":
            return False
        if layout.starts_line(index):
            cut_at_abbreviation = gap[0] == "." and not layout.starts_paragraph(index) and gap[1:].isspace()
            return self._is_full_stop(layout, index, start) if cut_at_abbreviation else index not in layout.wrapped
        if gap.rstrip().endswith((",", ";", ":")):
            return False
        if gap == ".":
            before = layout.written[index - 1]
            joined = written[0].isupper() and len(written) > 1 and len(before) > 1
            return joined and self._is_full_stop(layout, index, start)
        if "." in gap:
            return gap[0] != "." or self._is_full_stop(layout, index, start)
        return ("?" in gap or "!" in gap) and written[0].isupper() and not gap.endswith("(")

    def _is_full_stop(self, layout: Layout, index: int, start: int) -> bool:
        """Whether the point that follows word `index - 1` ends a sentence."""
        before, folded = layout.written[index - 1], layout.folded[index - 1]
        listed = self._abbreviations.get(folded)
        # "Ca." is a carcinoma and "Sd." a syndrome, but in capitals among small letters they are acronyms.
        if listed is _EndsSentence.NEVER and (layout.in_capitals or not before.isupper()):
            return layout.written[index] in ("No", "Sin", "NO", "SIN")
        is_letter = len(before) == 1 and before.isalpha()
        if not layout.written[index][0].isupper():
            if layout.in_small_letters and layout.written[index] in ("no", "niega", "se", "sin"):
                return True
            is_word = not layout.in_small_letters and before[1:].islower()
            cut_short = is_word and folded[-1:] not in _LAST_LETTERS_OF_WORDS
            shortened = listed is not None or is_letter or (cut_short and layout.written[index][0].islower())
            return not shortened or _LEADING_BULLET.search(layout.gaps[index][-20:]) is not None
        is_initial = is_letter and before.isupper() and (index - 1 == start or layout.links(index - 2))
        return not is_initial


def _possible_boundaries(layout: Layout) -> list[int]:
    """The first word, those after punctuation other than a plain comma, and those that could number an item."""
    punctuated = [index for index in layout.punctuated if layout.gaps[index] != ", "]
    short = [index - 1 for index in punctuated if len(layout.written[index - 1]) <= _LONGEST_ITEM_NUMBER]
    return sorted({0, *punctuated, *short}) if layout.words else []


def _is_inline_item(layout: Layout, index: int, in_list: bool) -> bool:
    """Whether a bullet comes before the word, in a list that has lost its line breaks."""
    gap = layout.gaps[index]
    if len(gap) < 2:
        return False
    if _ROUND_BULLET.search(gap):
        return True
    capital = layout.written[index][0].isupper()
    return capital and (in_list or ":" in gap) and _LEADING_BULLET.search(gap[-20:]) is not None


def _is_item_number(layout: Layout, index: int, opens: bool, expected: int) -> bool:
    written = layout.written[index]
    if len(written) > _LONGEST_ITEM_NUMBER or index + 1 == len(layout.words):
        return False
    if not _AFTER_ITEM_NUMBER.fullmatch(layout.gaps[index + 1]):
        return False
    if not written.isdecimal():
        return opens and len(written) == 1 and layout.gaps[index + 1].startswith(")")
    following = layout.written[index + 1]
    if following[0].isdigit():
        return False
    if opens:
        return following[0].isupper() or layout.gaps[index + 1].endswith((" ", "\t"))
    if int(written) != expected or not following[0].isupper() or not layout.gaps[index][-1].isspace():
        return False
    if expected == 1:
        return ":" in layout.gaps[index]
    return not layout.links(index - 1) and layout.folded[index - 1] not in _GRADED
