"""From the content of a document's messages to one text."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.boxes import with_boxes_read
from codalta_integrations.attachments.characters import is_garbled, mended
from codalta_integrations.attachments.cover_notes import is_cover_note, only_announces
from codalta_integrations.attachments.errors import Unreadable, UnreadableError, too_long
from codalta_integrations.attachments.formats import FileFormat, format_of, plain_text
from codalta_integrations.attachments.isolation import parse_in_child
from codalta_integrations.attachments.notes import Note, Reading, preamble
from codalta_integrations.attachments.text_fields import pieces_of
from codalta_integrations.submission import Attachment, Content

_APART = "\n\n"
# A part that fails so may be sound and may matter, so the document waits for it.
_NEVER_PASSED_OVER = {Unreadable.TIMEOUT, Unreadable.TOO_LARGE, Unreadable.GARBLED}
# Any other failure that comes before the readable report may be that of the real one, and the rest an annex.
_PASSED_OVER_ANYWHERE = {Unreadable.UNSUPPORTED, Unreadable.ELSEWHERE}


@dataclass(frozen=True, slots=True)
class Extracted:
    text: str
    # Where each addendum begins in the text.
    addenda: tuple[int, ...]


def extract_text(content: Content, timeout_seconds: float = 30) -> str:
    """The text of all the parts, a blank line apart. It may run a parser, so never call it in a listener."""
    return extract([content], timeout_seconds).text


def extract(messages: Sequence[Content], timeout_seconds: float) -> Extracted:
    """The text of a report and of the addenda that follow it."""
    deadline = time.monotonic() + timeout_seconds
    notes: set[Note] = set()
    texts = [_message_text(content, deadline, notes) for content in messages]
    if not any(map(str.strip, texts)):
        raise UnreadableError(Unreadable.EMPTY, "the document holds no text")
    if only_announces(texts[0]):
        raise UnreadableError(Unreadable.ELSEWHERE, "the text only announces a report, which is not attached")
    texts[0] = preamble(notes) + texts[0]
    text = _APART.join(texts)
    if len(text) > MAX_TEXT_LENGTH:
        raise too_long()
    return Extracted(text, tuple(accumulate(len(each) + len(_APART) for each in texts[:-1])))


def _message_text(content: Content, deadline: float, notes: set[Note]) -> str:
    """The parts that can be read. One that cannot is passed over only if the others are a report by themselves."""
    readings: list[Reading] = []
    failures: list[UnreadableError] = []
    fatal = None
    for part in content:
        # After a fatal failure, only a cover note is still looked for.
        if fatal and isinstance(part, Attachment):
            continue
        try:
            readings += _read(part, deadline)
        except UnreadableError as error:
            is_first = error.cause not in _PASSED_OVER_ANYWHERE and is_cover_note(_joined(readings))
            if not fatal and (is_first or error.cause in _NEVER_PASSED_OVER or isinstance(part, str)):
                fatal = error
            failures.append(error)
    text = _joined(readings)
    if failures and is_cover_note(text):
        raise _behind_note(fatal or failures[0]) if text else fatal or failures[0]
    if fatal:
        raise fatal
    if failures:
        notes.add(Note.UNREAD_ATTACHMENT)
    if any(reading.recognised for reading in readings):
        notes.add(Note.RECOGNISED)
    return text


def _behind_note(error: UnreadableError) -> UnreadableError:
    """The report is still to come. Any other cause would take its earlier codes off the record."""
    return UnreadableError(Unreadable.ELSEWHERE, f"only a cover note could be read: {error}")


def _joined(readings: Sequence[Reading]) -> str:
    return _APART.join(reading.text for reading in readings if reading.text.strip())


def _read(part: str | Attachment, deadline: float) -> list[Reading]:
    if isinstance(part, Attachment) and part.url:
        raise UnreadableError(Unreadable.ELSEWHERE, "the attachment is only a link, and its content is not at hand")
    if isinstance(part, Attachment) and not part.data:
        raise UnreadableError(Unreadable.CORRUPT, "the attachment's data could not be decoded")
    if isinstance(part, Attachment) and format_of(part) is FileFormat.PLAIN:
        part = plain_text(part)
    return [_piece(piece, deadline) for piece in (pieces_of(part) if isinstance(part, str) else [part])]


def _piece(piece: str | Attachment, deadline: float) -> Reading:
    reading = Reading(piece) if isinstance(piece, str) else parse_in_child(piece, deadline - time.monotonic())
    if len(reading.text) > MAX_TEXT_LENGTH:
        raise too_long()
    if not isinstance(piece, str) and not reading.text.strip():
        raise UnreadableError(Unreadable.EMPTY, f"the {format_of(piece)} holds no text")
    text = mended(reading.text)
    if is_garbled(text):
        raise UnreadableError(Unreadable.GARBLED, "the text has lost its accents; check the sender's character set")
    return Reading(with_boxes_read(text), reading.recognised)
