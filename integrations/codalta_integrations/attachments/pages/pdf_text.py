"""The characters that a reader sees on a PDF page, gathered into phrases."""

import ctypes
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from codalta_integrations.attachments.boxes import box
from codalta_integrations.attachments.headings import is_heading
from codalta_integrations.attachments.pages.page import Box, Phrase, Row, is_stretched, rows_of
from codalta_integrations.attachments.pages.pdf_drawing import Drawing, TextObject, address
from codalta_integrations.attachments.tables import is_answer

# Gaps, as shares of the type's size. A drawn space may be stretched to justify a line.
_NARROWEST_SPACE, _WIDEST_GAP, _WIDEST_DRAWN_SPACE = 0.15, 0.8, 2
_EQUAL_GAPS = 0.12
_FEWEST_SPACED = 6
_SMALLEST_TYPE = 2
_MOST_DEGREES = 5
_MOST_UNMAPPED_SHARE = 0.2
_TICKS = set("Xx✓✔✗✘√48\uf0fc")
# PDFium gives a hyphen at the end of a line a code of its own.
_HYPHENS = {0x02, 0xAD, 0xFFFE}
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_MARKER = re.compile(r"[•·▪■●○◦*–\uf0b7\uf0a7-]|\d{1,2}[.)]-?")


class _Glyph(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    source: TextObject
    # How many spaces were drawn before it.
    spaces: int

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - 0.3 * self.source.size


@dataclass(frozen=True, kw_only=True, slots=True)
class TextLayer:
    phrases: list[Phrase]
    # A scanner has laid its own reading, unseen, over the picture.
    recognised: bool
    # The fonts do not say which letters they draw.
    unmapped: bool


def text_layer(page: pdfium.PdfPage, drawing: Drawing, struck: Sequence[Box], fields: Sequence[Phrase]) -> TextLayer:
    with closing(page.get_textpage()) as characters:
        glyphs = list(_once(_glyphs(characters, drawing)))
    glyphs = _visible(glyphs, drawing, [*struck, *_strike_lines(glyphs, drawing)])
    boxes = []
    for area, marked in drawing.tick_boxes():
        inside = [glyph for glyph in glyphs if area.holds(*glyph.middle)]
        if all(glyph.text in _TICKS for glyph in inside):
            glyphs = [glyph for glyph in glyphs if glyph not in inside] if inside else glyphs
            baseline, state = area.bottom - 0.15 * area.height, box(marked or bool(inside))
            boxes.append(Phrase(text=state, left=area.left, right=area.right, baseline=baseline, size=area.height))
    unmapped = sum(unicodedata.category(glyph.text) in {"Cc", "Co"} or glyph.text == "\ufffd" for glyph in glyphs)
    # The words on either side of a box or a field are not neighbours.
    between = [Box(each.left, each.baseline - each.size, each.left + 1, each.baseline) for each in (*boxes, *fields)]
    phrases = [*_phrases(glyphs, drawing.uprights + between), *fields]
    return TextLayer(
        phrases=_joined(phrases + boxes, drawing.uprights) if phrases else [],
        recognised=2 * sum(glyph.source.invisible for glyph in glyphs) > len(glyphs),
        unmapped=unmapped > _MOST_UNMAPPED_SHARE * len(glyphs) + 20,
    )


def _glyphs(characters: pdfium.PdfTextPage, drawing: Drawing) -> Iterator[_Glyph]:
    """The upright characters, in the order drawn. Stamps along the edge and watermarks run another way."""
    handle, frame = characters.raw, drawing.frame
    width, height = frame.width, frame.height
    rect, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    upright = {
        key: text
        for key, text in drawing.texts.items()
        if text.size >= _SMALLEST_TYPE and abs((text.angle - frame.rotation + 180) % 360 - 180) < _MOST_DEGREES
    }
    spaces = 0
    for index in range(characters.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        text = "-" if code in _HYPHENS else chr(code) if 0 < code < 0x110000 else "\ufffd"
        if text.isspace():
            spaces += not raw.FPDFText_IsGenerated(handle, index)
            continue
        source = upright.get(address(raw.FPDFText_GetTextObject(handle, index)))
        if source:
            raw.FPDFText_GetLooseCharBox(handle, index, rect)
            raw.FPDFText_GetCharOrigin(handle, index, x, y)
            left, baseline = frame.point(x.value, y.value)
            right = max(frame.point(rect.left, rect.bottom)[0], frame.point(rect.right, rect.top)[0])
            if right > 0 and left < width and 0 < baseline < height + source.size:
                yield _Glyph(text, left, right, baseline, source, spaces)
        spaces = 0


def _once(glyphs: Iterator[_Glyph]) -> Iterator[_Glyph]:
    """Without the second printing that some programs use for bold."""
    seen: dict[tuple[str, int], list[_Glyph]] = defaultdict(list)
    for glyph in glyphs:
        near = min(0.12 * glyph.source.size, 0.6 * (glyph.right - glyph.left))
        level = round(glyph.baseline / 4)
        if not any(
            abs(other.left - glyph.left) <= near
            and abs(other.baseline - glyph.baseline) <= 0.12 * glyph.source.size
            # The two letters of a ligature share a place.
            and other.source is not glyph.source
            for step in (-1, 0, 1)
            for other in seen.get((glyph.text, level + step), ())
        ):
            seen[glyph.text, level].append(glyph)
            yield glyph


def _strike_lines(glyphs: Sequence[_Glyph], drawing: Drawing) -> Iterator[Box]:
    """The areas of the text that a line runs through. A table's border goes on past the text, or meets another."""
    levels: dict[int, list[_Glyph]] = defaultdict(list)
    for glyph in glyphs if drawing.rules else ():
        levels[round(glyph.middle[1])].append(glyph)
    for rule in drawing.rules:
        y = (rule.top + rule.bottom) / 2
        crossed = [
            glyph
            for level in range(round(y) - 4, round(y) + 5)
            for glyph in levels.get(level, ())
            if abs(glyph.middle[1] - y) < 0.19 * glyph.source.size and rule.left <= glyph.middle[0] <= rule.right
        ]
        if not crossed or any(_meets(each, x, y) for each in drawing.uprights for x in (rule.left, rule.right)):
            continue
        size = crossed[0].source.size
        overhang = rule.width - (max(each.right for each in crossed) - min(each.left for each in crossed))
        if overhang < 3 * size:
            yield Box(rule.left, y - 0.2 * size, rule.right, y + 0.2 * size)


def _meets(upright: Box, x: float, y: float) -> bool:
    return abs(upright.left - x) < 2 and upright.top - 2 < y < upright.bottom + 2


def _visible(glyphs: Sequence[_Glyph], drawing: Drawing, struck: Sequence[Box]) -> list[_Glyph]:
    covers = [fill for fill in drawing.fills if fill.hides]
    later = {text.order: [fill.box for fill in covers if fill.order > text.order] for text in drawing.texts.values()}

    def shows(glyph: _Glyph) -> bool:
        source = glyph.source
        if source.invisible:
            return any(picture.holds(*glyph.middle) for picture in drawing.pictures)
        if source.white and not any(not fill.white and fill.box.holds(*glyph.middle) for fill in drawing.fills):
            return False
        areas = [*struck, *later[source.order]]
        return not areas or not any(area.holds(*glyph.middle) for area in areas)

    return list(filter(shows, glyphs))


def _phrases(glyphs: Sequence[_Glyph], uprights: Sequence[Box]) -> Iterator[Phrase]:
    for line in map(_unspaced, _lines(glyphs)):
        words = [_word(word) for word in line]
        gaps = [(after.left - before.right) / after.size for before, after in pairwise(words)]
        # A justified line of two words has no other space to compare its own with.
        is_pair = len(line) == 2 and line[0][-1].source is line[1][0].source and not is_heading(words[1].text)
        phrase = words[0]
        for index, (gap, word) in enumerate(zip(gaps, words[1:], strict=True)):
            is_space = gap <= (_WIDEST_DRAWN_SPACE if 0 < line[index + 1][0].spaces < 3 else _WIDEST_GAP)
            is_space = is_space or is_stretched(words, index, _EQUAL_GAPS) or (is_pair and not is_answer(word.text))
            if is_space and not (gap > 0.3 and _is_ruled_off(phrase.right, word.left, word.middle[1], uprights)):
                phrase = phrase.followed_by(word)
            else:
                yield phrase
                phrase = word
        yield phrase


def _unspaced(line: list[list[_Glyph]]) -> list[list[_Glyph]]:
    """The words of a heading whose letters are spaced out. Any other line is returned as it is."""
    if len(line) < _FEWEST_SPACED or 5 * sum(len(word) == 1 and word[0].text.isalpha() for word in line) < 4 * len(
        line
    ):
        return line
    gaps = [(after[0].left - before[-1].right) / after[0].source.size for before, after in pairwise(line)]
    usual = median(gaps)
    words = [list(line[0])]
    for gap, word in zip(gaps, line[1:], strict=True):
        if gap < min(usual + _NARROWEST_SPACE, _WIDEST_GAP):
            words[-1] += word
        else:
            words.append(list(word))
    return words


def _lines(glyphs: Sequence[_Glyph]) -> list[list[list[_Glyph]]]:
    """The words that were drawn one after another on a baseline."""
    lines = [[[glyph]] for glyph in glyphs[:1]]
    for last, glyph in pairwise(glyphs):
        size = max(glyph.source.size, last.source.size)
        if glyph.left < last.left - 0.5 * size or abs(glyph.baseline - last.baseline) > 0.5 * size:
            lines.append([[glyph]])
        elif glyph.spaces or glyph.left - last.right > _NARROWEST_SPACE * size:
            lines[-1].append([glyph])
        else:
            lines[-1][-1].append(glyph)
    return lines


def _word(run: Sequence[_Glyph]) -> Phrase:
    text = "".join([glyph.text for glyph in run])
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = unicodedata.normalize("NFC", _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text))
    main = run[len(run) // 2]
    return Phrase(text=text, left=run[0].left, right=run[-1].right, baseline=main.baseline, size=main.source.size)


def _is_ruled_off(left: float, right: float, y: float, uprights: Sequence[Box]) -> bool:
    return any(left - 1 <= each.right and each.left <= right + 1 and each.top <= y <= each.bottom for each in uprights)


def _joined(phrases: Sequence[Phrase], uprights: Sequence[Box]) -> list[Phrase]:
    """Join neighbours that were drawn apart, such as a bullet and its item, unless a column starts between them."""
    rows = rows_of(phrases)
    result: list[Phrase] = []
    for index, row in enumerate(rows):
        result.append(row[0])
        for phrase in row[1:]:
            last = result[-1]
            gap = (phrase.left - last.right) / phrase.size
            is_item = _MARKER.fullmatch(last.text) is not None and gap < 3 and any(map(str.isalpha, phrase.text))
            is_near = gap < _WIDEST_GAP / 2 and not _starts_column(phrase, rows[max(index - 3, 0) : index + 4])
            if (is_item or is_near) and not _is_ruled_off(last.right, phrase.left, phrase.middle[1], uprights):
                result[-1] = last.followed_by(phrase, " " * (abs(gap) > _NARROWEST_SPACE or is_item))
            else:
                result.append(phrase)
    return result


def _starts_column(phrase: Phrase, nearby: Sequence[Row]) -> bool:
    return any(other is not phrase and abs(other.left - phrase.left) < 0.5 for row in nearby for other in row)
