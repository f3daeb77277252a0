"""Finds the empty tick boxes and the strike-outs of a scan, which recognition passes over or reads as letters."""

import re
from collections.abc import Iterator, Sequence

from PIL import Image

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.pages.page import Box

# Lengths are in pixels, at 300 dots an inch.
# Any smaller, a blurred D passes for a box.
_SMALLEST_BOX, _LARGEST_BOX = 26, 80
_SIDE = 4
_SHORTEST_STRIKE = 60
_CLEAR_OF_STRIKE = 5
_WIDEST_LETTER = 35
# In widths of the box.
_FARTHEST_LABEL = 25
# A box may be drawn faintly, but at that level bold letters run into a line.
_FAINT, _DARK = 200, 135
_INK = b"\xff"
_RUN = re.compile(_INK + b"+")
# Recognition reads an empty circle as a capital O.
_CIRCLE = re.compile(r"(?<!\S)O (?!Rh)[A-ZÁÉÍÓÚ][a-záéíóúñ]")


def check_unmarked(image: Image.Image, words: Sequence[Box], text: str, number: int) -> None:
    """Fail if the page's marks may take back some of its words. The picture is grey, on white paper."""
    ink, dark = _darker(image, _FAINT), _darker(image, _DARK)
    if any(_is_struck(dark, word) for word in words):
        found = "struck-out words"
    elif len(_CIRCLE.findall(text)) > 1 or any(_has_label(box, words) for box in _empty_boxes(ink)):
        found = "tick boxes"
    else:
        return
    raise UnreadableError(Unreadable.SCANNED, f"page {number} is scanned and shows {found}, which a person must read")


def _darker(image: Image.Image, limit: int) -> Image.Image:
    return image.point(lambda level: 255 * (level < limit))


def _runs(ink: Image.Image, shortest: int) -> Iterator[tuple[int, int, int]]:
    """The row, start and end of each level stretch of ink."""
    pixels, width = ink.tobytes(), ink.width
    for row in range(ink.height):
        end, stop = row * width, (row + 1) * width
        while (start := pixels.find(_INK * shortest, end, stop)) >= 0:
            gap = pixels.find(b"\x00", start, stop)
            end = stop if gap < 0 else gap
            yield row, start - row * width, end - row * width


def _is_struck(ink: Image.Image, word: Box) -> bool:
    """Whether a line has strokes of letters both above and below it. An underline has them on one side."""
    area = ink.crop(word)
    for row, start, end in _runs(area, max(_SHORTEST_STRIKE, round(1.5 * word.height))):
        sides = (area.crop((start, y, end, y + 1)).tobytes() for y in (row - _CLEAR_OF_STRIKE, row + _CLEAR_OF_STRIKE))
        is_inside = 0.25 < row / word.height < 0.75
        if is_inside and all(len(_RUN.findall(side)) > (end - start) / _WIDEST_LETTER + 1 for side in sides):
            return True
    return False


def _empty_boxes(ink: Image.Image) -> Iterator[Box]:
    """The small squares with four whole sides, nothing inside and nothing touching. A bold D bulges past its top."""
    for top, left, right in _runs(ink, _SMALLEST_BOX):
        width = right - left
        inset = max(width // 4, _SIDE + 2)
        if width > _LARGEST_BOX or ink.crop((left + inset, top + inset, right - inset, top + width - inset)).getbbox():
            continue
        for bottom in range(top + round(0.85 * width), top + round(1.15 * width)):
            walls = (ink.crop((x, top, x + _SIDE, bottom)).getprojection()[1] for x in (left - 1, right - _SIDE + 1))
            floor = ink.crop((left + 1, bottom - 2, right - 1, bottom)).getprojection()[0]
            if all(floor) and all(map(all, walls)) and _stands_free(ink, box := Box(left, top, right, bottom)):
                yield box
                break


def _stands_free(ink: Image.Image, box: Box) -> bool:
    above = box.left, box.top - _SIDE - 1, box.right, box.top - _SIDE
    beside = ((x, box.top, x + 1, box.bottom) for x in (box.left - 3, box.right + 2))
    return not any(ink.crop(strip).getbbox() for strip in (above, *beside))


def _has_label(box: Box, words: Sequence[Box]) -> bool:
    level = (word for word in words if word.top < box.bottom and box.top < word.bottom)
    return any(max(word.left - box.right, box.left - word.right) < _FARTHEST_LABEL * box.width for word in level)
