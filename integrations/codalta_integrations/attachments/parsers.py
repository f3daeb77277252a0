"""Chooses a file's parser. Each is imported when it is needed, since most sites send one format."""

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import FileFormat, format_of, markup_source, plain_text
from codalta_integrations.attachments.notes import Reading
from codalta_integrations.submission import Attachment


def parse(attachment: Attachment) -> Reading:
    match format_of(attachment):
        case FileFormat.PDF:
            from codalta_integrations.attachments.pages import order, pdf

            return order.read_pages(pdf.pages_of(attachment.data))
        case FileFormat.IMAGE:
            from codalta_integrations.attachments.pages import order, recognition

            return order.read_pages(recognition.pages_of(attachment.data))
        case FileFormat.RTF:
            from codalta_integrations.attachments.markup.rtf import rtf_text

            return Reading(rtf_text(attachment.data))
        case FileFormat.HTML:
            from codalta_integrations.attachments.markup.html import html_text

            return Reading(html_text(markup_source(attachment)))
        case FileFormat.OFFICE:
            from codalta_integrations.attachments.markup.office import office_text

            return Reading(office_text(attachment.data))
        case FileFormat.CDA:
            return _cda(attachment)
        case FileFormat.PLAIN:
            return Reading(plain_text(attachment))


def _cda(attachment: Attachment) -> Reading:
    from codalta_integrations.attachments.markup.cda import cda_body

    body = cda_body(markup_source(attachment))
    if isinstance(body, str):
        return Reading(body)
    if format_of(body) is FileFormat.CDA:
        raise UnreadableError(Unreadable.UNSUPPORTED, "the CDA's body is another XML document")
    return parse(body)
