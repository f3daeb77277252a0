"""The text of a FHIR document: the best of a DocumentReference's renditions, or a Composition's narrative."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape

from pydantic import ValidationError

from codalta.files.tables import decode
from codalta_integrations.attachments.cover_notes import is_cover_note, without_side_pictures
from codalta_integrations.attachments.formats import FileFormat, format_of, from_base64
from codalta_integrations.attachments.headings import section_title
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Attachment, Content

# A DocumentReference's contents are renditions of one document. The earlier of these loses less in extraction.
_RENDITIONS = ("text/plain", "html", "xml", "rtf", "wordprocessingml.document", "opendocument.text", "pdf")
_LARGEST_NOTE_BYTES = 10_000
_TAG = re.compile(r"<[^<>]*>")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Medplum gives a Binary as its id and version in its storage, with a signature that differs at each read.
_SIGNED_BINARY = re.compile(rf"https?://[^?]*/({_UUID})/{_UUID}\?.*Signature=")
_NOT_SO = {"refuted", "entered-in-error"}
_QUALIFIERS = {
    **dict.fromkeys(["unconfirmed", "provisional", "differential"], "Sospecha de "),
    **dict.fromkeys(["resolved", "inactive", "remission"], "Antecedente de "),
}


def best_rendition(document: r4.DocumentReference, bundled: Mapping[str, r4.BundleEntry]) -> Content:
    """Inline before linked, and plain before laid out. Broken data comes only if nothing else does.

    A cover note comes before its report, so that one that cannot be read keeps its earlier codes.
    """
    given = [content.attachment for content in document.content]
    given = [_bundled(each, bundled) if not each.data else each for each in given]
    renditions: list[Attachment] = []
    refusal = None
    for each in sorted(given, key=lambda each: (_rank(each) == len(_RENDITIONS), not each.data, _rank(each))):
        try:
            if each.data:
                renditions.append(Attachment(media_type=each.content_type, data=from_base64([each.data.encode()])))
            elif each.url:
                signed = _SIGNED_BINARY.match(each.url)
                url = f"Binary/{signed[1]}" if signed else each.url
                renditions.append(Attachment(media_type=each.content_type, url=url))
        except RefusalError as error:
            refusal = error
    if not renditions:
        raise refusal or RefusalError(Fault.MISSING, "DocumentReference.content holds no attachment with data or a url")
    note = _cover_note(renditions[0]) if len(given) > 1 else None
    if note is None:
        return (renditions[0],)
    others = without_side_pictures([note, *(each for each in renditions if _cover_note(each) is None)])
    files = (each for each in others if isinstance(each, Attachment))
    report = next((each for each in files if "signature" not in each.media_type), None)
    if not report and refusal:
        raise refusal
    return (renditions[0], report) if report else (renditions[0],)


def _bundled(attachment: r4.Attachment, bundled: Mapping[str, r4.BundleEntry]) -> r4.Attachment:
    binary = bundled.get(attachment.url)
    return r4.Attachment.model_validate(binary.resource) if binary else attachment


def _rank(attachment: r4.Attachment) -> int:
    name = attachment.content_type.partition(";")[0].strip().lower()
    return next((rank for rank, ending in enumerate(_RENDITIONS) if name.endswith(ending)), len(_RENDITIONS))


def _cover_note(rendition: Attachment) -> str | None:
    is_text = format_of(rendition) in {FileFormat.PLAIN, FileFormat.HTML} and not rendition.url
    if not is_text or len(rendition.data) > _LARGEST_NOTE_BYTES:
        return None
    text = _TAG.sub("\n", decode(rendition.data))
    return text if is_cover_note(text) else None


def narrative_of(sections: Sequence[r4.CompositionSection], bundled: Mapping[str, r4.BundleEntry]) -> str:
    """The sections as HTML. One without a narrative gives the names of its entries."""
    pieces = []
    for section in sections:
        own = section.text.div or "".join(f"<p>{escape(name)}</p>" for name in _entries(section, bundled))
        if body := own + narrative_of(section.section, bundled):
            coding = next(iter(section.code.coding), r4.Coding())
            title = section_title(section.title, coding.code, section.code.text or coding.display)
            pieces.append("<h2>{}</h2>{}".format(escape(title).replace("\n", "<br>"), body))
    return "".join(pieces)


def _entries(section: r4.CompositionSection, bundled: Mapping[str, r4.BundleEntry]) -> Iterator[str]:
    for entry in section.entry:
        if entry.reference not in bundled:
            yield from filter(None, [entry.display])
            continue
        with suppress(ValidationError):
            statement = r4.Statement.model_validate(bundled[entry.reference].resource)
            states = [*statement.verification_status.names, *statement.clinical_status.names]
            name = statement.code.text or next((each.display for each in statement.code.coding), "") or entry.display
            is_done = statement.resource_type == "Procedure" and statement.status == "completed"
            if name and (is_done or (statement.resource_type == "Condition" and _NOT_SO.isdisjoint(states))):
                yield next((_QUALIFIERS[state] for state in states if state in _QUALIFIERS), "") + name
