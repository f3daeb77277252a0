"""From a submission's content to one text."""

import time

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.forms import CONTROL_CHARACTERS, PARSED_FORMS, form_of, plain_text
from codalta_integrations.attachments.isolation import parse_apart
from codalta_integrations.obstacles import Obstacle
from codalta_integrations.submission import Attachment, Content


def extract_text(content: Content, timeout_seconds: float = 30) -> str:
    """Plain text comes back unchanged. Runs parsers on what a sender chose, so never call it in a listener."""
    deadline = time.monotonic() + timeout_seconds
    text = "\n\n".join(_part_text(part, deadline - time.monotonic()) for part in content)
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableError(Obstacle.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
    if not text.strip():
        raise UnreadableError(Obstacle.EMPTY, "the document holds no text")
    # Neither PostgreSQL nor FHIR takes these. A space each keeps the offsets.
    return CONTROL_CHARACTERS.sub(" ", text)


def _part_text(part: str | Attachment, timeout_seconds: float) -> str:
    # Some senders put RTF or HTML straight into a text field.
    attachment = Attachment(data=part.encode(errors="replace")) if isinstance(part, str) else part
    if attachment.url:
        raise UnreadableError(Obstacle.ELSEWHERE, "the attachment is only a link, and its content is not at hand")
    form = form_of(attachment)
    if form in PARSED_FORMS:
        return parse_apart(form, attachment.data, timeout_seconds)
    return part if isinstance(part, str) else plain_text(part)
