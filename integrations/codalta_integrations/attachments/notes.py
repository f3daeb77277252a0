"""What a text says of how it was read. The notes are its first lines, so they go wherever the text goes."""

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from itertools import takewhile


@dataclass(frozen=True, slots=True)
class Reading:
    """The text of one file or field."""

    text: str
    # Whether some of it was recognised in a picture.
    recognised: bool = False


class Note(StrEnum):
    """Stored texts hold these words, so they must not change."""

    RECOGNISED = "Texto leído por OCR."
    UNREAD_ATTACHMENT = "Hay un adjunto sin leer."


def preamble(notes: Container[Note]) -> str:
    lines = "".join(f"{note}\n" for note in Note if note in notes)
    return lines and lines + "\n"


def notes_of(text: str) -> list[Note]:
    first_lines = text.split("\n", len(Note))[: len(Note)]
    return [Note(line) for line in takewhile(set(Note).__contains__, first_lines)]
