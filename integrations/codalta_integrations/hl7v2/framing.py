"""MLLP's frames, apart from any socket."""

import re
from dataclasses import dataclass

from codalta_integrations.hl7v2.message import MAX_HEADER_BYTES

_START, _END = b"\x0b", b"\x1c"
# An end byte with text right after it is a stray one. Cutting there would store half a report.
_ENDING = re.compile(rb"\x1c(?![^\x00\x0b\x1c\r\n])")
_PADDING = re.compile(rb"[\x00\x0b\x1c\r\n\t ]*")


def frame(message: bytes) -> bytes:
    return _START + message + _END + b"\r"


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes
    # Then `data` is only its beginning, enough to address a refusal.
    oversized: bool = False


class Deframer:
    """Reads each byte once. Doubled or missing start bytes and anything blank between frames are passed over."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._buffer = bytearray()
        self._discarding = False

    @property
    def inside_frame(self) -> bool:
        return bool(self._buffer) or self._discarding

    def feed(self, data: bytes) -> list[Frame]:
        frames = []
        for index, piece in enumerate(_ENDING.split(data)):
            if index:
                if self._buffer:
                    # A sender that gave up on a frame starts again without ending it.
                    restart = self._buffer.rfind(_START + b"MSH") + 1
                    frames.append(Frame(bytes(self._buffer[restart:])))
                self._buffer.clear()
                self._discarding = False
            if not self._discarding:
                self._append(piece)
            if len(self._buffer) > self._max_bytes:
                frames.append(Frame(bytes(self._buffer[:MAX_HEADER_BYTES]), oversized=True))
                self._buffer.clear()
                self._discarding = True
        return frames

    def _append(self, piece: bytes) -> None:
        padding = None if self._buffer else _PADDING.match(piece)
        self._buffer += piece[padding.end() :] if padding else piece
