"""Why a document yields no text."""

from enum import StrEnum

from codalta.errors import InputError


class Obstacle(StrEnum):
    SCANNED = "scanned"
    ENCRYPTED = "encrypted"
    CORRUPT = "corrupt"
    UNSUPPORTED = "unsupported"
    EMPTY = "empty"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    ELSEWHERE = "elsewhere"


class UnreadableError(InputError):
    """The document needs a person. Trying again will not help, unless the cause is a time-out."""

    def __init__(self, cause: Obstacle, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
