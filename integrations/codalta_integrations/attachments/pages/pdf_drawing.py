"""What a PDF page draws: where its text objects, pictures, lines, fills and tick boxes are."""

import ctypes
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from codalta_integrations.attachments.pages.page import Box

_THIN = 2.5
_SMALLEST_BOX, _LARGEST_BOX = 6.5, 18
_WHITE, _BLACK = 245, 30
_MOST_SEGMENTS = 400
_DEEPEST_FORM = 15


@dataclass(frozen=True, slots=True)
class Frame:
    """The page, turned clockwise by `rotation` so that most of its text is upright."""

    crop: tuple[float, float, float, float]
    rotation: int

    @property
    def width(self) -> float:
        return self.box(*self.crop).width

    @property
    def height(self) -> float:
        return self.box(*self.crop).height

    def point(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self.crop
        if self.rotation == 0:
            return x - left, top - y
        if self.rotation == 90:
            return y - bottom, x - left
        return (right - x, y - bottom) if self.rotation == 180 else (top - y, right - x)

    def box(self, x0: float, y0: float, x1: float, y1: float) -> Box:
        (x0, y0), (x1, y1) = self.point(x0, y0), self.point(x1, y1)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


class TextObject(NamedTuple):
    order: int
    size: float
    angle: float
    white: bool
    invisible: bool


class Fill(NamedTuple):
    order: int
    box: Box
    white: bool
    # An opaque white or black rectangle, which hides what was drawn before it.
    hides: bool


class Drawing:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.texts: dict[int, TextObject] = {}
        self.pictures: list[Box] = []
        self.fills: list[Fill] = []
        self.rules: list[Box] = []
        self.uprights: list[Box] = []
        self.path_count = 0
        self._small: list[tuple[Box, bool]] = []
        objects = list(_objects(page, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pdfium.PdfMatrix(), 0))
        turns: Counter[int] = Counter()
        for order, (handle, kind, outer) in enumerate(objects):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                text = self.texts[address(handle)] = _text_object(handle, outer, order)
                left, bottom, right, top = _bounds(handle, outer)
                turns[round(text.angle / 90) % 4 * 90] += round(max(right - left, top - bottom))
        # On a scan, the only text may be a stamp along its edge.
        rotation, length = (turns.most_common(1) or [(0, 0)])[0]
        left, bottom, right, top = crop = page.get_bbox()
        is_much = length > 3 * max(right - left, top - bottom)
        has_picture = any(kind == raw.FPDF_PAGEOBJ_IMAGE for _, kind, _ in objects)
        self.frame = Frame(crop, rotation if turns and (is_much or not has_picture) else page.get_rotation())
        for order, (handle, kind, outer) in enumerate(objects):
            if kind == raw.FPDF_PAGEOBJ_PATH:
                self._add_path(handle, outer, order)
            elif kind != raw.FPDF_PAGEOBJ_TEXT:
                box = self.frame.box(*_bounds(handle, outer))
                self.fills.append(Fill(order, box, white=False, hides=False))
                self.pictures += [box] * (kind == raw.FPDF_PAGEOBJ_IMAGE)

    def tick_boxes(self) -> Iterator[tuple[Box, bool]]:
        """The small squares and circles, and whether something is drawn in each."""
        found: list[Box] = []
        for box, hollow in sorted(self._small, key=lambda each: -each[0].width):
            is_box = box.width >= _SMALLEST_BOX and abs(box.width - box.height) < 0.15 * box.width
            if is_box and not any(other.holds(*_centre(box)) for other in found):
                within = [each for each in self._small if each[0] is not box and box.holds(*_centre(each[0]))]
                marked = any(not is_outline or other.width < 0.7 * box.width for other, is_outline in within)
                # A solid square with nothing in it is a bullet.
                if hollow or marked:
                    found.append(box)
                    yield box, marked

    def _add_path(self, handle: Any, outer: pdfium.PdfMatrix, order: int) -> None:
        self.path_count += 1
        mode, stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(handle, mode, stroked)
        box = self.frame.box(*_bounds(handle, outer))
        count = raw.FPDFPath_CountSegments(handle)
        red, green, blue, alpha = _fill_colour(handle)
        white = min(red, green, blue) >= _WHITE
        strokes = list(self._strokes(handle, outer, count)) if stroked.value and count <= _MOST_SEGMENTS else []
        if max(box.width, box.height) <= _LARGEST_BOX and min(box.width, box.height) > _THIN:
            # A tick or a cross has a few slanting strokes; a box has level sides or curves.
            slants = count < 5 or (count < 8 and any(min(each.width, each.height) > 1 for each in strokes))
            self._small.append((box, not slants and (not mode.value or white or count > 8)))
            return
        for line in strokes or [box] * bool(mode.value and not white):
            if line.height <= _THIN < line.width:
                self.rules.append(line)
            elif line.width <= _THIN < line.height:
                self.uprights.append(line)
        if mode.value and alpha and min(box.width, box.height) > _THIN:
            plain = count <= 5 and not raw.FPDFPageObj_HasTransparency(handle)
            self.fills.append(Fill(order, box, white, hides=plain and (white or max(red, green, blue) <= _BLACK)))

    def _strokes(self, handle: Any, outer: pdfium.PdfMatrix, count: int) -> Iterator[Box]:
        matrix = _matrix(handle).multiply(outer)
        x, y = ctypes.c_float(), ctypes.c_float()
        points = []
        for index in range(count):
            segment = raw.FPDFPath_GetPathSegment(handle, index)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            points.append((matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)))
        for (start, _), (end, kind) in pairwise(points):
            if kind == raw.FPDF_SEGMENT_LINETO:
                yield self.frame.box(*start, *end)


def address(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _centre(box: Box) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.top + box.bottom) / 2


def _objects(
    holder: Any, count: Any, get: Any, outer: pdfium.PdfMatrix, depth: int
) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    """Each object in the order drawn, with its kind and the matrix of the form objects around it."""
    for index in range(count(holder)):
        handle = get(holder, index)
        kind = raw.FPDFPageObj_GetType(handle)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield handle, kind, outer
        elif depth < _DEEPEST_FORM:
            inner = _matrix(handle).multiply(outer)
            yield from _objects(handle, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner, depth + 1)


def _matrix(handle: Any) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)


def _bounds(handle: Any, outer: pdfium.PdfMatrix) -> tuple[float, float, float, float]:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(handle, *edges)
    left, bottom, right, top = outer.on_rect(*(edge.value for edge in edges))
    return left, bottom, right, top


def _fill_colour(handle: Any) -> list[int]:
    channels = [ctypes.c_uint() for _ in range(4)]
    known = raw.FPDFPageObj_GetFillColor(handle, *channels)
    return [channel.value for channel in channels] if known else [128, 128, 128, 255]


def _text_object(handle: Any, outer: pdfium.PdfMatrix, order: int) -> TextObject:
    matrix, size = _matrix(handle).multiply(outer), ctypes.c_float()
    raw.FPDFTextObj_GetFontSize(handle, size)
    *colour, alpha = _fill_colour(handle)
    mode = raw.FPDFTextObj_GetTextRenderMode(handle)
    return TextObject(
        order=order,
        size=abs(size.value) * math.hypot(matrix.c, matrix.d),
        angle=math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (size.value < 0),
        white=mode == raw.FPDF_TEXTRENDERMODE_FILL and min(colour) >= _WHITE,
        invisible=mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or not alpha,
    )
