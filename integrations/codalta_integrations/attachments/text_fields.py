"""Finds the RTF, HTML, CDA or base64 that senders put in a field meant for plain text."""

import html
import re

from codalta_integrations.attachments.formats import CONTROL_CHARACTERS, FileFormat, format_of, from_base64
from codalta_integrations.intake import RefusalError
from codalta_integrations.submission import Attachment

_RTF = "{\\rtf"
_XML = re.compile(r"<\?xml |<(?:\w{1,10}:)?ClinicalDocument[\s>]")
_BLOCK = re.compile(r"(?i)<!doctype html|<(?:html|body|div|p|table)(?:>|\s[a-z:-]{1,20}=)")
_TAG = re.compile(
    r"(?i)(</?(?:br|hr|b|i|u|s|p|em|strong|del|strike|span|font|div|ul|ol|li|h[1-6]|sup|sub|pre|center)"
    r"(?: ?/| [a-z-]{1,20}=[^<>]{0,500})?>)"
)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,5}|#[xX][0-9a-fA-F]{2,4});")
# A line of base64, which may follow a `data:` prefix or the components of an HL7 encapsulated value.
_BASE64_START = re.compile(r"(?m)^(?:[^\n ]{0,100}(?i:base64)[,^])?(?=[A-Za-z0-9+/]{40})")
_BASE64_LINES = re.compile(r"(?:[A-Za-z0-9+/]++={0,2}+(?:\r?\n|\Z))++")


def pieces_of(text: str) -> list[str | Attachment]:
    """The text as one piece if it is plain. Otherwise the file in it, between any plain text that surrounds that."""
    before, inner, after = _rtf(text) or _document(text) or _base64(text) or _tagged(text) or ("", text, "")
    if isinstance(inner, str):
        inner = _ENTITY.sub(lambda entity: html.unescape(entity[0]), inner)
    return [*filter(None, [before.strip()]), inner, *filter(None, [after.strip()])]


_Split = tuple[str, str | Attachment, str]


def _file(source: str, media_type: str) -> Attachment:
    return Attachment(media_type=f"{media_type}; charset=utf-8", data=source.encode(errors="replace"))


def _rtf(text: str) -> _Split | None:
    start = text.find(_RTF)
    # The RTF reader keeps any plain text between and after its documents.
    return None if start < 0 else (text[:start], _file(text[start:], "application/rtf"), "")


def _document(text: str) -> _Split | None:
    """XML, or HTML with blocks, in which line ends mean nothing."""
    if found := _XML.search(text):
        end = text.rfind(">") + 1 or len(text)
        return text[: found.start()], _file(text[found.start() : end], "application/xml"), text[end:]
    if found := _BLOCK.search(text):
        # Only whole lines without a tag come before it.
        start = text.rfind("\n", 0, (_TAG.search(text, 0, found.start()) or found).start()) + 1
        end = text.find("\n", text.rfind(">")) + 1 or len(text)
        return text[:start], _file(text[start:end], "text/html"), text[end:]
    return None


def _tagged(text: str) -> _Split | None:
    """Text with a few tags in it. Its line ends still count, and any other "<" means less than."""
    pieces = _TAG.split(text)
    if len(pieces) == 1:
        return None
    pieces[::2] = (piece.replace("<", "&lt;").replace("\n", "<br>") for piece in pieces[::2])
    return "", _file("".join(pieces), "text/html"), ""


def _base64(text: str) -> _Split | None:
    start = _BASE64_START.search(text)
    lines = start and _BASE64_LINES.match(text, start.end())
    if not start or not lines:
        return None
    try:
        attachment = Attachment(data=from_base64([lines[0].encode()]))
    except RefusalError:
        return None
    # A signature or a long word also passes for base64, but gives neither a known file nor words.
    beginning = attachment.data[:1000].decode("latin-1")
    is_text = beginning.count(" ") > len(beginning) / 20 and not CONTROL_CHARACTERS.search(beginning)
    if format_of(attachment) is FileFormat.PLAIN and not is_text:
        return None
    return text[: start.start()], attachment, text[lines.end() :]
