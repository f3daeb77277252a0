"""The pages of a PDF: its text, its filled fields, and what has to be recognised in its pictures."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.pages.page import Box, Page, check_page_count
from codalta_integrations.attachments.pages.pdf_annotations import field_phrases, struck_areas
from codalta_integrations.attachments.pages.pdf_drawing import Drawing
from codalta_integrations.attachments.pages.pdf_text import text_layer

if TYPE_CHECKING:
    from PIL import Image

# Pictures that cover this share of a page may be a scan, unless more is written over them than a stamp holds.
_SCAN_SHARE = 0.2
_STAMP_CHARACTERS = 400
# With this much text of its own, a page is not held for a picture that has none, such as a photograph.
_OWN_CHARACTERS = 200
_MOST_PATHS_WITHOUT_TEXT = 100
_EDGE_SHARE = 0.1


def pages_of(data: bytes) -> list[Page]:
    try:
        # A PDF that only restricts printing or editing opens without a password.
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in {raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY}:
            raise UnreadableError(Unreadable.ENCRYPTED, "the PDF is encrypted") from None
        raise
    with closing(document):
        check_page_count(len(document))
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise UnreadableError(Unreadable.UNSUPPORTED, "the PDF is an XFA form; print it to an ordinary PDF")
        document.init_forms()
        pages = []
        for number in range(len(document)):
            with closing(document[number]) as page:
                pages.append(_page(page, number + 1))
    if not any(page.phrases for page in pages):
        raise UnreadableError(Unreadable.SCANNED, "the PDF is blank, or a scan on which no text was found")
    return pages


def _page(source: pdfium.PdfPage, number: int) -> Page:
    drawing = Drawing(source)
    layer = text_layer(source, drawing, struck_areas(source, drawing.frame), list(field_phrases(source, drawing.frame)))
    page = Page(
        width=drawing.frame.width,
        height=drawing.frame.height,
        phrases=layer.phrases,
        rules=tuple(drawing.rules),
        recognised=layer.recognised,
    )
    if layer.unmapped:
        return _with_recognised(source, replace(page, phrases=[]), drawing, number)
    if not page.phrases and drawing.path_count > _MOST_PATHS_WITHOUT_TEXT:
        return _with_recognised(source, page, drawing, number)
    if sum(each.width * each.height for each in drawing.pictures) < _SCAN_SHARE * page.width * page.height:
        return page
    body = Box(0, _EDGE_SHARE * page.height, page.width, (1 - _EDGE_SHARE) * page.height)
    own = [phrase for phrase in page.phrases if body.holds(*phrase.middle)]
    over = sum(len(each.text) for each in own if any(picture.holds(*each.middle) for picture in drawing.pictures))
    if layer.recognised:
        from codalta_integrations.attachments.pages.recognition import check_text_layer

        image, scale = _rendered(source, drawing)
        check_text_layer(image, page.phrases, 1 / scale, number)
    if layer.recognised or over >= _STAMP_CHARACTERS:
        return page
    try:
        return _with_recognised(source, page, drawing, number)
    except UnreadableError:
        if sum(len(phrase.text) for phrase in own) - over < _OWN_CHARACTERS:
            raise
        return page


def _rendered(source: pdfium.PdfPage, drawing: Drawing) -> tuple["Image.Image", float]:
    """A grey picture of the page, and its pixels to a point."""
    # Slow to import, and most pages are not scans.
    from codalta_integrations.attachments.pages.recognition import LONG_SIDE_PIXELS

    scale = LONG_SIDE_PIXELS / max(drawing.frame.width, drawing.frame.height)
    rotation = (drawing.frame.rotation - source.get_rotation()) % 360
    bitmap = source.render(scale=scale, rotation=rotation, grayscale=True, may_draw_forms=False)
    return bitmap.to_pil().convert("L"), scale


def _with_recognised(source: pdfium.PdfPage, page: Page, drawing: Drawing, number: int) -> Page:
    """The page with the words of its pictures added. Its own text is painted out first, so as not to be read twice."""
    from codalta_integrations.attachments.pages.recognition import recognise

    image, scale = _rendered(source, drawing)
    for phrase in page.phrases:
        left, top, right, bottom = (round(edge * scale) for edge in phrase.area)
        image.paste(255, (left, top, right, bottom))
    scan = recognise(image, 1 / scale, number)
    # If the scan had to be turned, what is written on it is a stamp with no place among its lines.
    is_turned = (scan.width > scan.height) != (page.width > page.height)
    return scan if is_turned else replace(scan, phrases=scan.phrases + page.phrases)
