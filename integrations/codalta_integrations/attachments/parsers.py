"""One parser for each format. Each imports its library when called, since most sites send one format."""

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from codalta.files.tables import decode
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import PARSED_FORMATS, FileFormat, format_of, plain_text
from codalta_integrations.submission import Attachment

if TYPE_CHECKING:
    from pypdf import PageObject

MAX_PDF_PAGES = 200

# A picture of this many pixels, with less text than a header and a footer, is a scanned page.
_SCAN_PIXELS = 450_000
_SCAN_CHARACTERS = 200
_RTF_TOKEN = re.compile(r"[{}]|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\\*|(?P<text>\\'..|\\.|[^\\{}]+)", re.DOTALL)


def parse(file_format: FileFormat, data: bytes) -> str:
    return {
        FileFormat.PDF: _pdf_text,
        FileFormat.RTF: _rtf_text,
        FileFormat.HTML: _html_text,
        FileFormat.CDA: _cda_text,
    }[file_format](data)


def _pdf_text(data: bytes) -> str:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    # A PDF that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError(Unreadable.ENCRYPTED, "the PDF is encrypted")
    if len(reader.pages) > MAX_PDF_PAGES:
        raise UnreadableError(Unreadable.TOO_LARGE, f"the PDF has more than {MAX_PDF_PAGES} pages")
    pages = []
    for number, page in enumerate(reader.pages, 1):
        text = page.extract_text().strip()
        if len(text) < _SCAN_CHARACTERS and _largest_picture(page) >= _SCAN_PIXELS:
            raise UnreadableError(Unreadable.SCANNED, f"page {number} of the PDF is scanned, and has no text layer")
        pages.append(text)
    if not any(pages):
        raise UnreadableError(Unreadable.SCANNED, "the PDF is scanned or blank: it has no text layer")
    return "\n".join(filter(None, pages))


def _largest_picture(page: "PageObject") -> int:
    """The size in pixels of the page's largest image, whether it is drawn directly or inside one form object."""
    pixels = 0
    holders: list[dict[str, Any]] = [page]
    for _ in range(2):
        listed = (holder["/Resources"].get("/XObject") for holder in holders if "/Resources" in holder)
        holders = [each.get_object() for objects in listed if objects for each in objects.get_object().values()]
        sizes = (each["/Width"] * each["/Height"] for each in holders if each.get("/Subtype") == "/Image")
        pixels = max([pixels, *sizes])
    return pixels


def _rtf_text(data: bytes) -> str:
    from striprtf.striprtf import rtf_to_text

    source = decode(data)
    if not source.rstrip("\x00\r\n ").endswith("}"):
        raise UnreadableError(Unreadable.CORRUPT, "the RTF is cut short")
    return str(rtf_to_text("".join(_unstruck(source))))  # type: ignore[no-untyped-call]


def _unstruck(source: str) -> Iterator[str]:
    """The RTF without struck-out text and tracked deletions, which striprtf would keep."""
    struck = [False]
    for token in _RTF_TOKEN.finditer(source):
        word, is_text = token["word"], token["text"] is not None
        if token[0] == "{":
            struck.append(struck[-1])
        elif token[0] == "}" and len(struck) > 1:
            struck.pop()
        elif word in {"strike", "striked", "deleted", "plain"}:
            struck[-1] = word != "plain" and token["number"] != "0"
        if not (struck[-1] and (is_text or word == "u")):
            yield token[0]


def _html_text(data: bytes) -> str:
    from codalta_integrations.attachments.markup import html_text

    return html_text(re.sub(r"^\s*<\?xml[^>]*>", "", decode(data)))


def _cda_text(data: bytes) -> str:
    from codalta_integrations.attachments.markup import cda_body

    body = cda_body(data)
    if isinstance(body, Attachment):
        file_format = format_of(body)
        if file_format is FileFormat.CDA:
            raise UnreadableError(Unreadable.UNSUPPORTED, "the CDA's body is another XML document")
        return parse(file_format, body.data) if file_format in PARSED_FORMATS else plain_text(body)
    return body
