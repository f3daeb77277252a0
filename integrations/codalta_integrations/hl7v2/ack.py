"""Acknowledgements, in original and enhanced mode."""

import re
import secrets
from datetime import UTC, datetime

from codalta_integrations.hl7v2.building import escaped, segment, time_stamp
from codalta_integrations.hl7v2.encoding import Field, MessageEncoding, Segment, first, read_header, read_segments
from codalta_integrations.intake import Fault, HeaderPart, Ignored, IntakeOutcome, RefusalError, Refused

_DEFAULT_VERSION = "2.5"
# The letter that ends MSA-1, and the error of HL7 table 0357.
_FAULTS = {
    Fault.MALFORMED: ("E", "102", "Data type error"),
    Fault.MISSING: ("E", "101", "Required field missing"),
    Fault.UNSUPPORTED: ("R", "207", "Application error"),
    Fault.TOO_LARGE: ("R", "207", "Application error"),
    Fault.NOT_PRODUCTION: ("R", "202", "Unsupported processing id"),
}
_UNSUPPORTED_PARTS = {
    HeaderPart.EVENT: ("201", "Unsupported event code"),
    HeaderPart.VERSION: ("203", "Unsupported version id"),
}


def acknowledge(raw: bytes, outcome: IntakeOutcome) -> bytes | None:
    """The ACK for a message, or None if MSH-15 and MSH-16 ask for none."""
    letter = _FAULTS[outcome.cause][0] if isinstance(outcome, Refused) else "A"
    try:
        header = read_header(raw)
    except RefusalError:
        header, letter = Segment((b"MSH",), MessageEncoding()), "R"
    mode = _mode(header, accepted=letter == "A")
    if mode is None or _echo(header[9].component(1)) == "ACK":
        return None
    version = _echo(header[12].component(1))
    version = version if re.fullmatch(r"2\.\d(\.\d)?", version) else _DEFAULT_VERSION
    msa = {1: mode + letter, 2: _echo(header[10])}
    # MSA-3 was withdrawn in 2.7.
    if isinstance(outcome, Ignored | Refused) and version < "2.7":
        msa[3] = escaped(outcome.reason[:80])
    segments = [segment("MSH", _header(header, version)), segment("MSA", msa)]
    if isinstance(outcome, Refused):
        number, name = _UNSUPPORTED_PARTS[outcome.part] if outcome.part else _FAULTS[outcome.cause][1:]
        reason = escaped(outcome.reason)
        modern = {3: f"{number}^{name}^HL70357", 4: "E", 8: reason}
        segments.append(segment("ERR", modern if version >= "2.5" else {1: f"^^^{number}&{reason}&HL70357"}))
    return "".join(segments).encode("latin-1")


def is_positive(ack: bytes) -> bool:
    return code_of(ack) in {"AA", "CA"}


def code_of(ack: bytes) -> str:
    """MSA-1, or empty if it is no acknowledgement."""
    try:
        code = first(read_segments(ack), b"MSA")[1].code
    except RefusalError:
        return ""
    return code if re.fullmatch(r"[AC][AER]", code) else ""


def answers(ack: bytes, message: bytes) -> bool:
    """Whether MSA-2 echoes the message's control id."""
    try:
        return _echo(first(read_segments(ack), b"MSA")[2]) == _echo(read_header(message)[10])
    except RefusalError:
        return False


def _mode(header: Segment, accepted: bool) -> str | None:
    """MSA-1's first letter: C for a commit acknowledgement, A for an application one, or None to send nothing."""
    commit, application = (header[position].raw.strip().upper() for position in (15, 16))
    if not commit and not application:
        return "A"
    unwanted = {b"NE", b"ER" if accepted else b"SU"}
    if commit not in unwanted:
        return "C"
    return "A" if application and application not in unwanted else None


def _header(received: Segment, version: str) -> dict[int, str]:
    event = re.sub(r"[^A-Z0-9]", "", _echo(received[9].component(2)))
    return {
        3: _echo(received[5]) or "CODALTA",
        4: _echo(received[6]),
        5: _echo(received[3]),
        6: _echo(received[4]),
        7: time_stamp(datetime.now(UTC)),
        9: f"ACK^{event}" if version == "2.3" else f"ACK^{event}^ACK",
        10: secrets.token_hex(10),
        11: _echo(received[11].component(1)) or "P",
        12: version,
        18: _echo(received[18]),
    }


def _echo(value: Field) -> str:
    """A received field in the standard delimiters. Latin-1 passes its bytes through, whatever their character set."""
    components = (re.sub(rb"[\x00-\x1f]", b"", part.encoding.unescape(part.raw)) for part in value.components()[:3])
    return "^".join(escaped(part.decode("latin-1")) for part in components).rstrip("^")
