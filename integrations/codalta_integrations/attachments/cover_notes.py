"""Tells a report from a note that comes with one, such as "Se adjunta el informe de alta"."""

import re
from collections.abc import Sequence

from codalta_integrations.attachments.formats import FileFormat, format_of
from codalta_integrations.attachments.headings import has_clinical_section
from codalta_integrations.submission import Attachment, Content

_POINTS_ELSEWHERE = re.compile(
    r"(?i)\b(?:adjunt(?:a|an|amos|ad[oa]s?)|anex(?:a|o|ad[oa])|enlace|visor|pdf|attached|https?)\b"
    r"|\b(?:informe|documento|archivo|fichero|ver|v[eé]ase)s? (?:\w{1,12} ){0,3}(?:adjuntos?|disponibles?)\b"
    r"|\b(?:adjunto|ver|v[eé]ase|consulte|remite|remitimos|env[ií]a|enviamos) (?:el |un )?(?:informe|documento)\b"
)
_NAMES_REPORT = re.compile(r"(?i)\b(?:informe|documento|epicrisis|report)\b")
# A note may add a line of diagnosis to its greeting, or a legal notice.
_MOST_WORDS = 60
_MOST_WORDS_ALONE = 25
_MOST_CHARACTERS = 3000
# No scan of a page is smaller.
_LARGEST_ICON_BYTES = 10_000


def _announces(text: str) -> bool:
    return _POINTS_ELSEWHERE.search(text) is not None


def is_cover_note(text: str) -> bool:
    """Whether a text says too little to be the report, given that something else came with it.

    It is if two of these hold: it is short, it points elsewhere, and it has no clinical section.
    """
    if len(text) > _MOST_CHARACTERS:
        return False
    return (len(text.split()) < _MOST_WORDS) + _announces(text) + (not has_clinical_section(text)) >= 2


def only_announces(text: str) -> bool:
    """Whether a text is plainly a cover note, even though nothing came with it."""
    is_short = len(text) < _MOST_CHARACTERS and len(text.split()) < _MOST_WORDS_ALONE
    return is_short and _announces(text) and _NAMES_REPORT.search(text) is not None and not has_clinical_section(text)


def without_side_pictures(parts: Sequence[str | Attachment]) -> Content:
    """A picture beside the report, such as a logo, is dropped. Alone or beside a cover note, it is the report."""
    pictures = [part for part in parts if isinstance(part, Attachment) and format_of(part) is FileFormat.IMAGE]
    others = tuple(part for part in parts if part not in pictures)
    if not pictures or any(isinstance(part, Attachment) for part in others):
        return others
    text = "\n".join(part for part in others if isinstance(part, str))
    may_be_pages = _announces(text) or any(len(picture.data) > _LARGEST_ICON_BYTES for picture in pictures)
    return tuple(parts) if not others or (may_be_pages and is_cover_note(text)) else others
