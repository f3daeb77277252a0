"""What lies on top of a PDF page: form fields, typed notes and strike-outs."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from codalta_integrations.attachments.boxes import box
from codalta_integrations.attachments.pages.page import Box, Phrase
from codalta_integrations.attachments.pages.pdf_drawing import Frame

_SIZE = 10
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def field_phrases(page: pdfium.PdfPage, frame: Frame) -> Iterator[Phrase]:
    """Each field's whole value, even if it overflows its box, at the place of its first line."""
    for annotation, kind, area in _annotations(page, frame):
        if kind == raw.FPDF_ANNOT_WIDGET and page.formenv:
            text = _value(page.formenv, annotation)
        else:
            text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents") * (kind == raw.FPDF_ANNOT_FREETEXT)
        if text := "\n".join(text.strip().splitlines()):
            middle = area.top + min(area.height / 2, _SIZE)
            yield Phrase(text=text, left=area.left, right=area.right, baseline=middle + 0.3 * _SIZE, size=_SIZE)


def struck_areas(page: pdfium.PdfPage, frame: Frame) -> list[Box]:
    areas = []
    corners = raw.FS_QUADPOINTSF()
    for annotation, kind, area in _annotations(page, frame):
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            count = raw.FPDFAnnot_CountAttachmentPoints(annotation)
            for index in range(count):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners)
                xs, ys = ([getattr(corners, f"{axis}{corner}") for corner in "1234"] for axis in "xy")
                areas.append(frame.box(min(xs), min(ys), max(xs), max(ys)))
            areas += [area] * (not count)
    return areas


def _annotations(page: pdfium.PdfPage, frame: Frame) -> Iterator[tuple[Any, int, Box]]:
    rect = raw.FS_RECTF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetRect(annotation, rect) and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            area = frame.box(rect.left, rect.bottom, rect.right, rect.top)
            yield annotation, raw.FPDFAnnot_GetSubtype(annotation), area
        raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in {raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON}:
        return box(raw.FPDFAnnot_IsChecked(form, widget))
    if kind in {raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX}:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if chosen := [index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index)]:
            return "\n".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen)
    is_typed = kind in {raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX}
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, widget) if is_typed else ""


def _string(function: Any, *arguments: Any) -> str:
    """PDFium gives a string's length when it is called without a buffer."""
    length = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(length + 2)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), length)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\x00")
