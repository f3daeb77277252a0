"""A report's content, from its OBX segments."""

import binascii
import re
from collections.abc import Iterator
from itertools import groupby

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.formats import from_base64
from codalta_integrations.hl7v2.encoding import MAX_REPETITIONS, Segment
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Attachment, Content

_TEXT_TYPES = {"TX", "FT", "ST"}
_DELETED = {"D", "W"}
_MEDIA_TYPES = {"PDF": "application/pdf", "RTF": "application/rtf", "HTML": "text/html", "XML": "application/xml"}
_MAIN_TYPES = {"IM": "image", "IMAGE": "image", "SI": "image", "NS": "image", "TX": "text", "TEXT": "text"}
# Escapes and UTF-8 take several bytes a character.
_MAX_TEXT_BYTES = 8 * MAX_TEXT_LENGTH


def report_observations(segments: list[Segment]) -> list[Segment]:
    """The OBX segments that hold text or an attachment, as opposed to coded or numeric results."""
    return [obx for obx in segments if obx.name == b"OBX" and obx[2].code in {*_TEXT_TYPES, "ED"}]


def is_deleted(obx: Segment) -> bool:
    return obx[11].code in _DELETED


def read_content(observations: list[Segment]) -> Content:
    parts: list[str | Attachment] = []
    for is_text, run in groupby(observations, lambda obx: obx[2].code in _TEXT_TYPES):
        if not is_text:
            parts.extend(_attachments(list(run)))
        elif (text := _text(list(run))).strip():
            parts.append(text)
    # An image beside the report, such as a logo, is dropped. One that comes alone is kept, to be held as a scan.
    readable = [part for part in parts if isinstance(part, str) or not part.media_type.startswith("image/")]
    return tuple(readable or parts)


def _text(observations: list[Segment]) -> str:
    if sum(len(obx[5].raw) for obx in observations) > _MAX_TEXT_BYTES:
        raise RefusalError(Fault.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
    encoding = observations[0].encoding
    sections = [(label, list(run)) for label, run in groupby(observations, _label)]
    lines = []
    for label, run in sections:
        # With one OBX per section, only OBX-3 says that a disease is the family's.
        if label and len(sections) > 1:
            lines.append(b"\n" + label + b":")
        for obx in run:
            if _runs_on(obx):
                raise RefusalError(Fault.MALFORMED, "the text runs on into OBX-6; escape its field separators")
            raw = b"" if obx[5].raw == b'""' else obx[5].raw
            lines.extend(map(encoding.unescape, raw.split(encoding.repetition)))
    return re.sub(r"\r\n?", "\n", encoding.decode(b"\n".join(lines)))


def _runs_on(obx: Segment) -> bool:
    """Whether OBX-5 holds an unescaped field separator, which puts words in OBX-6 and pushes the status past OBX-11."""
    units = obx[6].raw.strip()
    shifted = not obx[11].raw and bool({b"F", b"C", b"P"} & set(obx.fields[12:]))
    return bool(units) and (shifted or (b" " in units and obx.encoding.component not in units))


def _label(obx: Segment) -> bytes:
    """OBX-3's text without its numbers, so that numbered lines make one section."""
    label = obx.encoding.unescape(obx[3].component(2).raw)
    return re.sub(rb"\d+", b"", label).strip(b" .:-)/")


def _attachments(observations: list[Segment]) -> Iterator[Attachment]:
    """The attached files. Consecutive values of one type are chunks of one file, unless one starts a new PDF."""
    files: list[tuple[tuple[str, str], list[bytes]]] = []
    for obx in observations:
        for value in obx[5].repetitions(most=MAX_REPETITIONS):
            if data := b"".join(value.raw.split(obx.encoding.component, 4)[4:]):
                form = _media_type(value.component(2).code, value.component(3).code), value.component(4).code
                if not files or files[-1][0] != form or data.startswith(b"JVBERi"):
                    files.append((form, []))
                files[-1][1].append(obx.encoding.unescape(data))
    for (media_type, transfer_encoding), chunks in files:
        if data := _decoded(chunks, transfer_encoding):
            yield Attachment(media_type=media_type, data=data)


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
