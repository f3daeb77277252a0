"""From a submission's content to one text."""

import time
from itertools import accumulate

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import CONTROL_CHARACTERS, PARSED_FORMATS, format_of, plain_text
from codalta_integrations.attachments.isolation import parse_in_child
from codalta_integrations.submission import Attachment, Content


def extract_text(content: Content, timeout_seconds: float = 30) -> str:
    """The text of all the parts, a blank line apart. It may run a parser, so never call it in a listener."""
    return extract_parts(content, timeout_seconds)[0]


def extract_parts(content: Content, timeout_seconds: float) -> tuple[str, list[int]]:
    """The same text, and where each part starts in it."""
    deadline = time.monotonic() + timeout_seconds
    texts = [_part_text(part, deadline - time.monotonic()) for part in content]
    text = "\n\n".join(texts)
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableError(Unreadable.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
    if not text.strip():
        raise UnreadableError(Unreadable.EMPTY, "the document holds no text")
    # PostgreSQL and FHIR refuse these characters. Replacing each with a space keeps the offsets.
    return CONTROL_CHARACTERS.sub(" ", text), list(accumulate((len(part) + 2 for part in texts[:-1]), initial=0))


def _part_text(part: str | Attachment, timeout_seconds: float) -> str:
    # Some senders put RTF or HTML straight into a text field.
    attachment = Attachment(data=part.encode(errors="replace")) if isinstance(part, str) else part
    if attachment.url:
        raise UnreadableError(Unreadable.ELSEWHERE, "the attachment is only a link, and its content is not at hand")
    file_format = format_of(attachment)
    if file_format in PARSED_FORMATS:
        return parse_in_child(file_format, attachment.data, timeout_seconds)
    return part if isinstance(part, str) else plain_text(part)
