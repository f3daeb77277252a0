"""What kind of file an attachment is, and its text where that takes no parser."""

import re
from enum import StrEnum

from codalta.errors import InputError
from codalta.files.tables import decode
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.obstacles import Obstacle
from codalta_integrations.submission import Attachment


class Form(StrEnum):
    PLAIN = "plain"
    PDF = "PDF"
    RTF = "RTF"
    HTML = "HTML"
    CDA = "CDA"
    IMAGE = "image"
    OFFICE = "office"


PARSED_FORMS = frozenset({Form.PDF, Form.RTF, Form.HTML, Form.CDA})
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x19\ud800-\udfff]")

_SNIFF_BYTES = 2048
_MOST_CONTROL_SHARE = 0.02
_SIGNATURES = {
    Form.PDF: re.compile(rb"\s*%PDF-"),
    Form.RTF: re.compile(rb"\s*\{\\rtf"),
    Form.HTML: re.compile(rb"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|body|div|p)[\s>]"),
    Form.CDA: re.compile(rb"\s*<(?:\?xml|(?:\w+:)?ClinicalDocument)"),
    Form.IMAGE: re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*"),
    Form.OFFICE: re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
}
_MEDIA_TYPE_WORDS = {"pdf": Form.PDF, "rtf": Form.RTF, "html": Form.HTML, "xml": Form.CDA, "image/": Form.IMAGE}


def form_of(attachment: Attachment) -> Form:
    """Senders mislabel files, so a signature outweighs the media type."""
    # Without its byte order mark and its zeros, UTF-16 shows the same signature as ASCII.
    beginning = attachment.data[:_SNIFF_BYTES].lstrip(b"\xef\xbb\xbf\xff\xfe")
    for candidate in (attachment.data[:4], beginning.replace(b"\x00", b"")):
        for form, signature in _SIGNATURES.items():
            if signature.match(candidate):
                return form
    media_type = attachment.media_type.partition(";")[0].lower()
    return next((form for word, form in _MEDIA_TYPE_WORDS.items() if word in media_type), Form.PLAIN)


def plain_text(attachment: Attachment) -> str:
    form = form_of(attachment)
    if form is Form.IMAGE:
        raise UnreadableError(Obstacle.SCANNED, "the attachment is an image, and its text cannot be read")
    unsupported = UnreadableError(Obstacle.UNSUPPORTED, "the document is not plain text, PDF, RTF, HTML or CDA")
    if form is Form.OFFICE:
        raise unsupported
    try:
        text = decode(attachment.data)
    except InputError:
        raise unsupported from None
    beginning = text[:_SNIFF_BYTES]
    if len(CONTROL_CHARACTERS.findall(beginning)) > _MOST_CONTROL_SHARE * len(beginning):
        raise unsupported
    return text
