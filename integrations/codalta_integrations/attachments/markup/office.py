"""Opens the zip file of a Word or OpenDocument text."""

import io
from zipfile import ZipFile

from lxml import etree

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import unsupported
from codalta_integrations.attachments.markup.docx import docx_text
from codalta_integrations.attachments.markup.odt import odt_text
from codalta_integrations.attachments.markup.text import parse_xml, tidy

MAX_UNZIPPED_BYTES = 50_000_000


def office_text(data: bytes) -> str:
    with ZipFile(io.BytesIO(data)) as package:
        names = package.namelist()
        # Word on the web calls it document2.xml.
        if main := next((name for name in names if name.startswith("word/document") and name.endswith(".xml")), None):
            parts = (main, "word/styles.xml", "word/footnotes.xml")
            return tidy(docx_text(*(_part(package, name) for name in parts)))
        if "mimetype" not in names or b"opendocument.text" not in _bytes(package, "mimetype"):
            raise unsupported()
        if "META-INF/manifest.xml" in names and b"encryption-data" in _bytes(package, "META-INF/manifest.xml"):
            raise UnreadableError(Unreadable.ENCRYPTED, "the OpenDocument file is encrypted")
        return tidy(odt_text(_part(package, "content.xml"), _part(package, "styles.xml")))


def _part(package: ZipFile, name: str) -> etree._Element:
    return parse_xml(_bytes(package, name)) if name in package.namelist() else etree.Element("absent")


def _bytes(package: ZipFile, name: str) -> bytes:
    with package.open(name) as file:
        data = file.read(MAX_UNZIPPED_BYTES + 1)
    if len(data) > MAX_UNZIPPED_BYTES:
        raise UnreadableError(Unreadable.TOO_LARGE, f"the file unzips to more than {MAX_UNZIPPED_BYTES:,} bytes")
    return data
