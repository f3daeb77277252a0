"""Base64 as senders write it: wrapped, unpadded or cut into chunks."""

import base64
import binascii
from collections.abc import Iterable

from codalta_integrations.submission import Fault, RefusalError


def from_base64(chunks: Iterable[bytes]) -> bytes:
    # A padded chunk was encoded by itself; any other continues in the next.
    pieces: list[list[bytes]] = [[]]
    for chunk in chunks:
        pieces[-1].append(chunk.translate(None, b" \t\r\n"))
        if pieces[-1][-1].endswith(b"="):
            pieces.append([])
    return b"".join(_decode(b"".join(piece).rstrip(b"=")) for piece in pieces)


def _decode(unpadded: bytes) -> bytes:
    try:
        return base64.b64decode(unpadded + b"=" * (-len(unpadded) % 4), altchars=b"-_", validate=True)
    except binascii.Error:
        raise RefusalError(Fault.MALFORMED, "the attachment is not valid base64") from None
