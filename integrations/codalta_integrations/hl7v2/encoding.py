"""Segments, fields and escapes of the pipe encoding.

Everything stays bytes until a value is asked for: a hexadecimal escape is then in the message's own character set, and
megabytes of base64 are never decoded as text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from codalta.files.tables import decode
from codalta_integrations.intake import Fault, RefusalError

MAX_SEGMENTS = 50_000
MAX_REPETITIONS = 50_000
MAX_ESCAPES = 500_000
MAX_HEADER_BYTES = 4096

_PREAMBLE = b"\x0b\x1c\r\n\t \xef\xbb\xbf"
_HEADER = re.compile(rb"MSH([^\w\s])((?:(?!\1)[^\w\s]){2,5})\1[^\r\n]*")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
# Senders confuse these character sets so often that the bytes decide between them.
_WESTERN = re.compile(rb"|(US)?ASCII|ISOIR6|(ISO)?88591|LATIN1|UNICODE|(UNICODE)?UTF8|(WINDOWS|CP)1252")
_ISO_8859 = re.compile(rb"(?:ISO)?8859([2-9]|15)")


@dataclass(frozen=True, kw_only=True)
class MessageEncoding:
    field: bytes = b"|"
    component: bytes = b"^"
    repetition: bytes = b"~"
    escape: bytes = b"\\"
    subcomponent: bytes = b"&"
    codec: str | None = None

    def unescape(self, value: bytes) -> bytes:
        return self._escapes.sub(self._meaning, value) if self.escape in value else value

    def decode(self, value: bytes) -> str:
        return value.decode() if value.isascii() else decode(value, self.codec or "")

    @cached_property
    def _escapes(self) -> re.Pattern[bytes]:
        # Anything else between two escape characters is a sender's unescaped backslash, and stays.
        names = rb"[FSTREPHN]|X(?:[0-9A-Fa-f]{2})+|[CM][0-9A-Fa-f]{4,6}|Z[0-9A-Fa-f]+"
        layout = rb"(?i:\.(?:br|ce|fi|nf|(?:sp|sk|in|ti) ?[+-]?\d{0,3}))"
        mark = re.escape(self.escape)
        return re.compile(mark + b"(" + names + b"|" + layout + b")" + mark)

    def _meaning(self, match: re.Match[bytes]) -> bytes:
        name = match[1]
        if name.startswith(b"X"):
            return bytes.fromhex(name[1:].decode())
        if name.startswith(b"."):
            return {b".br": b"\n", b".ce": b"\n", b".sp": b"\n\n", b".sk": b" "}.get(name[:3].lower(), b"")
        literals = {
            b"F": self.field,
            b"S": self.component,
            b"T": self.subcomponent,
            b"R": self.repetition,
            b"E": self.escape,
            b"P": b"#",
        }
        return literals.get(name, b"")


@dataclass(frozen=True, slots=True)
class Field:
    """A field, or a repetition or component of one. Positions count from 1, as in the standard."""

    raw: bytes
    encoding: MessageEncoding

    def __str__(self) -> str:
        raw = self.raw.strip()
        if len(raw) > MAX_HEADER_BYTES:
            raise RefusalError(Fault.TOO_LARGE, f"a code or identifier is longer than {MAX_HEADER_BYTES:,} bytes")
        # Two quotation marks are HL7's explicit null.
        text = "" if raw == b'""' else self.encoding.decode(self.encoding.unescape(raw))
        if _CONTROL_CHARACTER.search(text):
            raise RefusalError(Fault.MALFORMED, "a code or identifier holds a control character")
        return text

    def repetitions(self, most: int = 50) -> list["Field"]:
        return self._split(self.encoding.repetition, most)

    def components(self) -> list["Field"]:
        return self.repetitions(1)[0]._split(self.encoding.component, 30)

    def component(self, position: int) -> "Field":
        first_repetition = self.raw.partition(self.encoding.repetition)[0]
        return Field(_piece(first_repetition, self.encoding.component, position), self.encoding)

    def subcomponent(self, position: int) -> "Field":
        return Field(_piece(self.raw, self.encoding.subcomponent, position), self.encoding)

    @property
    def code(self) -> str:
        return str(self.component(1)).upper()

    @property
    def name(self) -> str:
        """All components, written the same way whatever the message's delimiters."""
        return "^".join(map(str, self.components())).rstrip("^")

    @property
    def number(self) -> str:
        """An entity identifier (EI), or empty if it gives only its issuer, as in `^HIS`. `^^123` counts as a number."""
        name = self.name
        return name if not name.startswith("^") or re.fullmatch(r"\^\^[^^]+", name) else ""

    def _split(self, separator: bytes, most: int) -> list["Field"]:
        return [Field(part, self.encoding) for part in self.raw.split(separator, most)[:most]]


def _piece(raw: bytes, separator: bytes, position: int) -> bytes:
    pieces = raw.split(separator, position)
    return pieces[position - 1] if position <= len(pieces) else b""


@dataclass(frozen=True, slots=True)
class Segment:
    fields: tuple[bytes, ...]
    encoding: MessageEncoding

    @property
    def name(self) -> bytes:
        return self.fields[0]

    def __getitem__(self, position: int) -> Field:
        # MSH-1 is the separator itself, which splitting has consumed.
        index = position - 1 if self.name == b"MSH" else position
        return Field(self.fields[index] if index < len(self.fields) else b"", self.encoding)


def first(segments: list[Segment], name: bytes) -> Segment:
    """The first segment of that name, or an empty one."""
    return next((segment for segment in segments if segment.name == name), Segment((name,), MessageEncoding()))


def read_header(raw: bytes) -> Segment:
    match = _HEADER.match(raw[:MAX_HEADER_BYTES].lstrip(_PREAMBLE))
    if not match:
        if raw[:MAX_HEADER_BYTES].lstrip(_PREAMBLE).startswith(b"<"):
            raise RefusalError(Fault.UNSUPPORTED, "HL7 v2 XML is not read; send the pipe encoding")
        raise RefusalError(Fault.MALFORMED, "the message does not start with an MSH segment")
    # Some senders double the backslash.
    marks = [bytes([mark]) for mark in dict.fromkeys(match[2])]
    names = ("component", "repetition", "escape", "subcomponent")
    given = dict(zip(names, marks, strict=False))
    encoding = MessageEncoding(field=match[1], codec=None, **given)
    return Segment(tuple(match[0].split(encoding.field)), encoding)


def read_segments(raw: bytes) -> list[Segment]:
    header = read_header(raw)
    encoding = replace(header.encoding, codec=_codec(header[18].repetitions()[0].raw))
    if raw.count(encoding.repetition) > MAX_REPETITIONS:
        raise RefusalError(Fault.TOO_LARGE, f"the message has more than {MAX_REPETITIONS:,} repetitions")
    if raw.count(encoding.escape) > 2 * MAX_ESCAPES:
        raise RefusalError(Fault.TOO_LARGE, f"the message has more than {MAX_ESCAPES:,} escapes")
    body = raw.lstrip(_PREAMBLE).rstrip(b"\x0b\x1c\x1a\r\n")
    return [Segment(tuple(line.split(encoding.field, 60)), encoding) for line in _segment_lines(body, encoding.field)]


def split_messages(data: bytes) -> list[bytes]:
    """The messages of a file, which may be a batch or a capture with its MLLP framing."""
    body = re.sub(rb"(?:\A|[\r\n])(?:FHS|BHS|BTS|FTS)\|[^\r\n]*", b"", data.lstrip(_PREAMBLE))
    pieces = re.split(rb"(?<=[\r\n\x0b])(?=MSH[^\w\s][^\w\s]{2})", body)
    return [piece for piece in pieces if piece.strip(_PREAMBLE)] or [data]


def _codec(declared: bytes) -> str | None:
    name = re.sub(rb"[\W_]", b"", declared).upper()
    if part := _ISO_8859.fullmatch(name):
        return f"iso8859_{part[1].decode()}"
    if _WESTERN.fullmatch(name) or not re.search(rb"\d", name):
        # A value with no digit is a neighbouring field out of place, such as the country.
        return None
    raise RefusalError(Fault.UNSUPPORTED, "MSH-18 names a character set other than UTF-8, ASCII or ISO 8859")


def _segment_lines(body: bytes, separator: bytes) -> Iterator[bytes]:
    """Split at each line end that comes before a segment's name. Any other is an unescaped line break in a field."""
    header_end = re.search(rb"\r\n?|\n", body)
    line_end = rb"\r\n?" if header_end and header_end[0] == b"\r" else rb"[\r\n]"
    mark = re.escape(separator)
    body = re.sub(line_end + rb"ADD" + mark, b"", body)
    lines = re.split(line_end + rb"(?=[A-Z][A-Z0-9]{2}" + mark + b")", body, maxsplit=MAX_SEGMENTS)
    if len(lines) > MAX_SEGMENTS:
        raise RefusalError(Fault.TOO_LARGE, f"the message has more than {MAX_SEGMENTS:,} segments")
    return (line.rstrip(b"\r\n") for line in lines)
