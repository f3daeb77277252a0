"""Recognises an attachment's format, and decodes what needs no parser: base64 and plain text."""

import base64
import binascii
import re
from collections.abc import Iterable
from enum import StrEnum

from codalta.files.tables import decode
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Attachment


class FileFormat(StrEnum):
    PLAIN = "plain"
    PDF = "PDF"
    RTF = "RTF"
    HTML = "HTML"
    CDA = "CDA"
    IMAGE = "image"
    OFFICE = "Word or OpenDocument file"


CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x19\ud800-\udfff]")

_SNIFF_BYTES = 2048
_MOST_CONTROL_SHARE = 0.02
_SIGNATURES = {
    FileFormat.PDF: re.compile(rb"\s*%PDF-"),
    FileFormat.RTF: re.compile(rb"\s*\{\\rtf"),
    FileFormat.HTML: re.compile(
        rb"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|body|div|p)[\s>]"
    ),
    FileFormat.CDA: re.compile(rb"\s*<(?:\?xml|(?:\w+:)?ClinicalDocument)"),
    FileFormat.IMAGE: re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*"),
    FileFormat.OFFICE: re.compile(rb"PK\x03\x04"),
}
_CHARSET = re.compile(r"""(?i)(?:charset|encoding)=["']?([\w-]{1,30})""")
_XML_DECLARATION = re.compile(r"\s*<\?xml[^>]*>")
_MEDIA_TYPE_WORDS = {
    "pdf": FileFormat.PDF,
    "officedocument": FileFormat.OFFICE,
    "opendocument": FileFormat.OFFICE,
    "rtf": FileFormat.RTF,
    "html": FileFormat.HTML,
    "xml": FileFormat.CDA,
    "image/": FileFormat.IMAGE,
}


def format_of(attachment: Attachment) -> FileFormat:
    """By the file's first bytes, and only failing that by its media type, which senders often get wrong."""
    # Without its byte order mark and its zeros, UTF-16 shows the same signature as ASCII.
    beginning = attachment.data[:_SNIFF_BYTES].lstrip(b"\xef\xbb\xbf\xff\xfe")
    for candidate in (attachment.data[:4], beginning.replace(b"\x00", b"")):
        for file_format, signature in _SIGNATURES.items():
            if signature.match(candidate):
                return file_format
    media_type = attachment.media_type.partition(";")[0].lower()
    return next(
        (file_format for word, file_format in _MEDIA_TYPE_WORDS.items() if word in media_type), FileFormat.PLAIN
    )


def plain_text(attachment: Attachment) -> str:
    text = decode(attachment.data, _charset(attachment.media_type, attachment.data))
    beginning = text[:_SNIFF_BYTES]
    # Any bytes pass for UTF-16, but as Chinese characters.
    odd = sum(each > "\u2fff" for each in beginning) if b"\x00" in attachment.data[:4] else 0
    if odd + len(CONTROL_CHARACTERS.findall(beginning)) > _MOST_CONTROL_SHARE * len(beginning):
        raise unsupported()
    return text


def markup_source(attachment: Attachment) -> str:
    """HTML or XML as text. The character set of its media type overrules the one that it declares itself."""
    declarations = attachment.media_type + " " + attachment.data[:_SNIFF_BYTES].decode("latin-1")
    source = decode(attachment.data, _charset(declarations, attachment.data))
    declaration = _XML_DECLARATION.match(source)
    return source[declaration.end() if declaration else 0 :].lstrip()


def _charset(declarations: str, data: bytes) -> str:
    declared = _CHARSET.search(declarations)
    # UTF-16 fits nearly any bytes, and programs go on declaring it after the text has been saved otherwise.
    return declared[1] if declared and not ("16" in declared[1] and b"\x00" not in data) else ""


def unsupported() -> UnreadableError:
    reason = "the document is not plain text, PDF, .docx, .odt, RTF, HTML, CDA or an image"
    return UnreadableError(Unreadable.UNSUPPORTED, reason)


def from_base64(chunks: Iterable[bytes]) -> bytes:
    # Senders wrap base64, leave out its padding, or cut it into chunks. A padded chunk was encoded by itself, and any
    # other continues in the next.
    pieces: list[list[bytes]] = [[]]
    for chunk in chunks:
        pieces[-1].append(chunk.translate(None, b" \t\r\n"))
        if pieces[-1][-1].endswith(b"="):
            pieces.append([])
    return b"".join(_decode(b"".join(piece).rstrip(b"=")) for piece in pieces)


def _decode(unpadded: bytes) -> bytes:
    try:
        return base64.b64decode(unpadded + b"=" * (-len(unpadded) % 4), altchars=b"-_", validate=True)
    except binascii.Error:
        raise RefusalError(Fault.MALFORMED, "the attachment is not valid base64") from None
