"""Why a document yields no text. It imports no parser, since the command line loads it at every start."""

from enum import StrEnum

from codalta.codes import MAX_TEXT_LENGTH
from codalta.errors import InputError


class Unreadable(StrEnum):
    SCANNED = "scanned"
    ENCRYPTED = "encrypted"
    CORRUPT = "corrupt"
    UNSUPPORTED = "unsupported"
    EMPTY = "empty"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    ELSEWHERE = "elsewhere"
    GARBLED = "garbled"


class UnreadableError(InputError):
    """The text cannot be extracted. Trying again will not help, unless the cause is a time-out."""

    def __init__(self, cause: Unreadable, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


def too_long() -> UnreadableError:
    return UnreadableError(Unreadable.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
