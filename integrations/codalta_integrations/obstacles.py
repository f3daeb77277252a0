"""Why a document yields no text. This module imports nothing else, so that naming a state loads no parser."""

from enum import StrEnum


class Obstacle(StrEnum):
    SCANNED = "scanned"
    ENCRYPTED = "encrypted"
    CORRUPT = "corrupt"
    UNSUPPORTED = "unsupported"
    EMPTY = "empty"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    ELSEWHERE = "elsewhere"
