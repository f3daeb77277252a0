"""From a submission's content to one text."""

import json
import re
import subprocess
import sys
import time

from codalta.codes import MAX_TEXT_LENGTH
from codalta.errors import InputError
from codalta.tables import decode
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.obstacles import Obstacle
from codalta_integrations.submission import Attachment, Content

_SNIFF_BYTES = 2048
_SIGNATURES = {
    "pdf": re.compile(rb"\s*%PDF-"),
    "rtf": re.compile(rb"\s*\{\\rtf"),
    "html": re.compile(rb"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|body|div|p)[\s>]"),
    "cda": re.compile(rb"\s*<(?:\?xml|(?:\w+:)?ClinicalDocument)"),
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*"),
    "office": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
}
_FORMS = {"pdf": "pdf", "rtf": "rtf", "html": "html", "xml": "cda", "image/": "image"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x19\ud800-\udfff]")


def extract_text(content: Content, timeout_seconds: float = 30) -> str:
    """Plain text comes back unchanged. Runs parsers on what a sender chose, so never call it in a listener."""
    deadline = time.monotonic() + timeout_seconds
    text = "\n\n".join(_part_text(part, deadline - time.monotonic()) for part in content)
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableError(Obstacle.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
    if not text.strip():
        raise UnreadableError(Obstacle.EMPTY, "the document holds no text")
    # Neither PostgreSQL nor FHIR takes these. A space each keeps the offsets.
    return _CONTROL_CHARACTERS.sub(" ", text)


def form_of(attachment: Attachment) -> str:
    """Senders mislabel files, so a signature outweighs the media type."""
    # Without its byte order mark and its zeros, UTF-16 shows the same signature as ASCII.
    beginning = attachment.data[:_SNIFF_BYTES].lstrip(b"\xef\xbb\xbf\xff\xfe")
    for candidate in (attachment.data[:4], beginning.replace(b"\x00", b"")):
        for form, signature in _SIGNATURES.items():
            if signature.match(candidate):
                return form
    media_type = attachment.media_type.partition(";")[0].lower()
    return next((form for name, form in _FORMS.items() if name in media_type), "plain")


def plain_text(attachment: Attachment) -> str:
    form = form_of(attachment)
    if form == "image":
        raise UnreadableError(Obstacle.SCANNED, "the attachment is an image, and its text cannot be read")
    try:
        text = decode(attachment.data) if form != "office" else None
    except InputError:
        text = None
    if text is None or len(_CONTROL_CHARACTERS.findall(text, 0, _SNIFF_BYTES)) > min(len(text), _SNIFF_BYTES) / 50:
        raise UnreadableError(Obstacle.UNSUPPORTED, "the document is not plain text, PDF, RTF, HTML or CDA")
    return text


def _part_text(part: str | Attachment, timeout_seconds: float) -> str:
    # Some senders put RTF or HTML straight into a text field.
    attachment = Attachment(data=part.encode(errors="replace")) if isinstance(part, str) else part
    if attachment.url:
        raise UnreadableError(Obstacle.ELSEWHERE, "the attachment is only a link, and its content is not at hand")
    form = form_of(attachment)
    if form in {"pdf", "rtf", "html", "cda"}:
        return _parse_apart(form, attachment.data, timeout_seconds)
    return part if isinstance(part, str) else plain_text(part)


def _parse_apart(form: str, data: bytes, timeout_seconds: float) -> str:
    """A child process can be stopped, and a thread that is stuck in a parser cannot."""
    command = [sys.executable, "-P", "-m", "codalta_integrations.attachments.child", form]
    try:
        # Its standard error is dropped, because parsers quote what they stumble on.
        child = subprocess.run(
            command, input=data, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=timeout_seconds, check=True
        )
    except subprocess.TimeoutExpired:
        raise UnreadableError(Obstacle.TIMEOUT, f"reading the {form.upper()} took too long") from None
    except subprocess.CalledProcessError as error:
        reason = f"the {form.upper()} reader ended with status {error.returncode}"
        raise UnreadableError(Obstacle.CORRUPT, reason) from None
    answer = json.loads(child.stdout)
    if "cause" in answer:
        raise UnreadableError(Obstacle(answer["cause"]), answer["reason"])
    return str(answer["text"])
