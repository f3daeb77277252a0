"""A report's content, from its OBX and NTE segments."""

import binascii
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, islice

from codalta.codes import MAX_TEXT_LENGTH
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta_integrations.attachments.cover_notes import is_cover_note, without_side_pictures
from codalta_integrations.attachments.formats import from_base64
from codalta_integrations.attachments.headings import coded_heading, is_heading, section_of
from codalta_integrations.hl7v2.encoding import MAX_HEADER_BYTES, MAX_REPETITIONS, MessageEncoding, Segment
from codalta_integrations.hl7v2.inbound.wrapping import uncut
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Attachment, Content

_TEXT_TYPES = {"TX", "FT", "ST"}
_CODED_TYPES = {"CE", "CWE", "CNE"}
_CODED = {*DIAGNOSIS_SECTIONS, *HISTORY_SECTIONS, Section.PROCEDURES}
# A shorter OBX-3.1, such as "AP", is a sender's code whatever it looks like.
_LONGEST_CODE = 4
_DELETED = {"D", "W"}
_MEDIA_TYPES = {"PDF": "application/pdf", "RTF": "application/rtf", "HTML": "text/html", "XML": "application/xml"}
_MAIN_TYPES = {"IM": "image", "IMAGE": "image", "SI": "image", "NS": "image", "TX": "text", "TEXT": "text"}
# Escapes and UTF-8 take several bytes a character.
_MAX_TEXT_BYTES = 8 * MAX_TEXT_LENGTH


def report_observations(segments: list[Segment]) -> list[Segment]:
    """The OBX segments that hold text, an attachment or a link to one, as opposed to results.

    Their NTE segments, and the coded diagnoses beside them, come as if they were OBX segments of text.
    """
    written: list[Segment] = []
    coded: list[Segment] = []
    owner: Segment | None = None
    for segment in segments:
        if segment.name != b"NTE":
            owner = segment
        if segment.name == b"OBX" and segment[2].code in {*_TEXT_TYPES, "ED", "RP"}:
            written.append(segment)
        elif segment.name == b"OBX" and segment[2].code in _CODED_TYPES and section_of(_title(segment)) in _CODED:
            coded.append(_as_text(b"CWE", segment, segment.encoding.repetition.join(_coded_terms(segment))))
        elif segment.name == b"NTE" and owner and owner.name in {b"OBR", b"TXA"}:
            written.append(_as_text(b"NTE", Segment((b"OBX",), segment.encoding), segment[3].raw))
        elif segment.name == b"NTE" and owner and owner.name == b"OBX" and owner[2].code in {*_TEXT_TYPES, "ED", "RP"}:
            written.append(_as_text(b"NTE", owner, segment[3].raw))
    own = [obx for obx in written if obx.name == b"OBX"]
    if own and all(map(is_deleted, own)):
        return own
    # A remark alone, such as the reason for a change, is not the report.
    if not any(obx[5].raw.strip() for obx in own) and (not written or is_cover_note(_text(written))):
        return own
    return written + coded


def holds_report(observations: list[Segment]) -> bool:
    """Whether an OBX brings text or a file. A change of status may well come with a link or a remark."""
    return any(obx.name == b"OBX" and obx[2].code != "RP" for obx in observations)


def _as_text(name: bytes, obx: Segment, text: bytes) -> Segment:
    """A text with the identifier and the status of an OBX."""
    return Segment((name, b"", b"TX", obx[3].raw, obx[4].raw, text, *[b""] * 5, obx[11].raw), obx.encoding)


def _coded_terms(obx: Segment) -> Iterator[bytes]:
    """The original text of each coded value, or else its name. A bare code says nothing to the coder."""
    for value in obx[5].repetitions():
        yield from islice(filter(None, (value.component(position).raw for position in (9, 2, 5))), 1)


def is_deleted(obx: Segment) -> bool:
    return obx[11].code in _DELETED


def read_content(observations: list[Segment]) -> Content:
    parts: list[str | Attachment] = []
    refusals: list[RefusalError] = []
    for is_text, run in groupby(observations, lambda obx: obx[2].code in _TEXT_TYPES):
        if not is_text:
            parts.extend(_attachments(list(run), refusals))
        elif (text := _text(list(run))).strip():
            parts.append(text)
    if refusals and len(refusals) == len(parts):
        raise refusals[0]
    return without_side_pictures(parts)


def _text(observations: list[Segment]) -> str:
    if sum(len(obx[5].raw) for obx in observations) > _MAX_TEXT_BYTES:
        raise RefusalError(Fault.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
    encoding = observations[0].encoding
    sections = [(label, list(run)) for label, run in groupby(observations, _label)]
    lines = []
    for label, run in sections:
        # With one OBX per section, only OBX-3 says that a disease is the family's.
        if label and (len(sections) > 1 or run[0].name == b"CWE"):
            lines.append(b"\n" + label + b":")
        if any(map(_runs_on, run)):
            raise RefusalError(Fault.MALFORMED, "the text runs on into OBX-6; escape its field separators")
        fields = (b"" if obx[5].raw == b'""' else obx[5].raw for obx in run)
        values = [value for field in fields for value in field.split(encoding.repetition)]
        lines.extend(map(encoding.unescape, uncut(values, encoding)))
    return re.sub(r"\r\n?", "\n", encoding.decode(b"\n".join(lines)))


def _runs_on(obx: Segment) -> bool:
    """Whether OBX-5 holds an unescaped field separator, which puts words in OBX-6 and pushes the status past OBX-11."""
    units = obx[6].raw.strip()
    shifted = not obx[11].raw and bool({b"F", b"C", b"P"} & set(obx.fields[12:]))
    return bool(units) and (shifted or (b" " in units and obx.encoding.component not in units))


def _label(obx: Segment) -> bytes:
    """OBX-3's text without its numbers, so that numbered lines make one section. Else the heading in its code."""
    code, text = (obx.encoding.unescape(obx[3].component(position).raw) for position in (1, 2))
    return _heading(code, re.sub(rb"\d+", b"", text).strip(b" .:-)/"), obx.encoding)


def _title(obx: Segment) -> str:
    return obx.encoding.decode(_label(obx))


def _heading(code: bytes, text: bytes, encoding: MessageEncoding) -> bytes:
    # Without its accents, a heading of ours fits the message's character set, whichever that is.
    coded = unicodedata.normalize("NFD", coded_heading(code.decode("latin-1"))).encode("ascii", "ignore")
    if coded and not is_heading(encoding.decode(text)):
        return coded
    name = code.replace(b"_", b" ")
    return text or (name if len(name) > _LONGEST_CODE and is_heading(encoding.decode(name).capitalize()) else b"")


def _attachments(observations: list[Segment], refusals: list[RefusalError]) -> Iterator[Attachment]:
    """The attached files and links. One that cannot be decoded comes without data, and adds to `refusals`.

    Consecutive values of one type are chunks of one file, unless one starts a new PDF.
    """
    files: list[tuple[tuple[str, str], list[bytes]]] = []
    for obx in observations:
        for value in obx[5].repetitions(most=MAX_REPETITIONS):
            if obx[2].code == "RP" and value.raw.strip(b' "^'):
                media_type = _media_type(value.component(3).code, value.component(4).code)
                yield Attachment(media_type=media_type, url=obx.encoding.decode(value.raw[:MAX_HEADER_BYTES]))
            elif data := b"".join(value.raw.split(obx.encoding.component, 4)[4:]):
                form = _media_type(value.component(2).code, value.component(3).code), value.component(4).code
                if not files or files[-1][0] != form or data.startswith(b"JVBERi"):
                    files.append((form, []))
                files[-1][1].append(obx.encoding.unescape(data))
    for (media_type, transfer_encoding), chunks in files:
        try:
            if data := _decoded(chunks, transfer_encoding):
                yield Attachment(media_type=media_type, data=data)
        except RefusalError as refusal:
            refusals.append(refusal)
            yield Attachment(media_type=media_type)


def _media_type(main: str, subtype: str) -> str:
    if known := _MEDIA_TYPES.get(subtype.rpartition("/")[2]):
        return known
    if "/" in subtype:
        return subtype.lower()
    return f"{_MAIN_TYPES.get(main, 'application')}/{subtype.lower()}"


def _decoded(chunks: list[bytes], transfer_encoding: str) -> bytes:
    if transfer_encoding == "A":
        return b"\n".join(chunks)
    if transfer_encoding == "HEX":
        try:
            return binascii.unhexlify(b"".join(b"".join(chunks).split()))
        except binascii.Error:
            raise RefusalError(Fault.MALFORMED, "the attachment in OBX-5 is not hexadecimal") from None
    if transfer_encoding in {"BASE64", "B64", ""}:
        return from_base64(chunks)
    raise RefusalError(Fault.UNSUPPORTED, "OBX-5.4 names an encoding other than Base64, Hex or A")
