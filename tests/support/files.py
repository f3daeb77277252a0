"""A text as a PDF, Word, RTF, HTML or CDA file."""

import io
import textwrap
from html import escape
from zipfile import ZIP_DEFLATED, ZipFile

from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.submission import Attachment


def wrapped(text, width):
    return [part for line in text.splitlines() for part in textwrap.wrap(line, width, break_on_hyphens=False) or [""]]


def pdf(text, width=70, lines_per_page=45, scanned_page=False, encrypt=None):
    file = io.BytesIO()
    canvas = Canvas(file, encrypt=encrypt)
    lines = wrapped(text, width)
    for start in range(0, len(lines), lines_per_page):
        for row, line in enumerate(lines[start : start + lines_per_page]):
            canvas.drawString(50, 790 - 15 * row, line)
        canvas.showPage()
    if scanned_page:
        canvas.drawImage(ImageReader(smudged()), 0, 0, 595, 842)
        canvas.drawString(50, 20, "Copia digitalizada")
    canvas.save()
    return file.getvalue()


def smudged():
    """A page with ink on it, and no letters."""
    image = Image.new("L", (1240, 1754), "white")
    image.paste(0, (200, 300, 900, 500))
    return image


def zipped(members):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return file.getvalue()


def docx(body, styles=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    document = f"<w:document {namespace}><w:body>{body}</w:body></w:document>"
    return zipped({"word/document.xml": document, "word/styles.xml": f"<w:styles {namespace}>{styles}</w:styles>"})


def rtf(text):
    body = "".join(each if each.isascii() else f"\\'{each.encode('cp1252').hex()}" for each in text)
    return ("{\\rtf1\\ansi\\ansicpg1252{\\fonttbl{\\f0 Arial;}}\\f0 " + body.replace("\n", "\\par\n") + "}").encode()


def paragraphs(text, tag="p"):
    return "".join(f"<{tag}>{escape(line)}</{tag}>" for line in text.splitlines() if line)


def html(text):
    head = "<head><title>Visor</title><style>p { margin: 0 }</style><script>var sepsis;</script></head>"
    return f"<!DOCTYPE html><html>{head}<body>{paragraphs(text)}</body></html>".encode()


def cda(body, prologue=""):
    root = (
        f'<ClinicalDocument xmlns="urn:hl7-org:v3"><title>Alta</title><component>{body}</component></ClinicalDocument>'
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>{prologue}{root}'.encode()


def structured_body(narrative, title=""):
    section = f"<section><title>{title}</title><text>{narrative}</text></section>"
    return f"<structuredBody><component>{section}</component></structuredBody>"


def lines_of(data, media_type=""):
    """The lines that are read from a file, without the blank ones."""
    return [line for line in extract_text((Attachment(media_type=media_type, data=data),)).splitlines() if line]
