import base64

import psutil
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.submission import Attachment
from tests.support import files
from tests.support.servers import wait_for

TEXT = "Niño con neumonía < 3 días.\nSin disnea & afebril."


def lines(data, media_type=""):
    return [line for line in extract_text((Attachment(media_type=media_type, data=data),)).splitlines() if line]


def embedded(data):
    return files.cda(f'<nonXMLBody><text representation="B64">{base64.b64encode(data).decode()}</text></nonXMLBody>')


READABLE = {
    "utf-8": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "windows": TEXT.encode("cp1252"),
    "pdf": files.pdf(TEXT, lines_per_page=1),
    "pdf that only forbids editing": files.pdf(TEXT, encrypt=StandardEncryption("", "owner", canModify=0)),
    "rtf": files.rtf(TEXT),
    "html": files.html(TEXT),
    "html in utf-16": files.html(TEXT).decode().encode("utf-16"),
    "cda": files.cda(files.structured_body(files.paragraphs(TEXT, "paragraph"))),
    "cda around a pdf": embedded(files.pdf(TEXT)),
    "cda around text": embedded(TEXT.encode()),
}


@pytest.mark.parametrize("name", READABLE)
def test_each_format_is_known_by_its_content(name):
    assert lines(READABLE[name], "text/plain") == TEXT.splitlines()


def test_plain_text_keeps_its_offsets():
    assert extract_text(("a\r\n\r\n b\x00c ",)) == "a\r\n\r\n b c "


def test_parts_are_joined_and_rtf_in_a_text_field_is_read():
    assert extract_text(("Alta", files.rtf("Asma.").decode())) == "Alta\n\nAsma."


def test_struck_out_text_is_dropped_and_cells_stay_whole():
    table = "<table><tr><td>Sin<br>fiebre</td><td>Tos<br>seca</td></tr><tr><td>HTA</td><td>No</td></tr></table>"
    page = f"<b>Asma</b> <del>y sepsis</del>leve{table}".encode()
    assert lines(page, "text/html") == ["Asma leve", "Sin", "fiebre Tos", "seca", "HTA No"]
    narrative = '<list><item>Gota<content revised="delete"> y sepsis</content></item></list>'
    assert lines(files.cda(files.structured_body(narrative, "Antecedentes"))) == ["Antecedentes", "* Gota"]


def test_an_rtf_with_an_emoji_and_struck_out_text():
    assert lines(rb"{\rtf1\ansi Asma \u-10179?\u-8694? {\strike sepsis}leve \strike ictus\strike0 .}") == [
        "Asma 😊 leve ."
    ]


UNREADABLE = {
    "scanned": (files.pdf("", scanned_page=True), Unreadable.SCANNED),
    "one scanned page": (files.pdf(TEXT, scanned_page=True), Unreadable.SCANNED),
    "picture": (b"\xff\xd8\xff\xe0JFIF", Unreadable.SCANNED),
    "encrypted": (files.pdf(TEXT, encrypt="secreto"), Unreadable.ENCRYPTED),
    "half a pdf": (files.pdf(TEXT)[:500], Unreadable.CORRUPT),
    "half an rtf": (files.rtf(TEXT)[:-9], Unreadable.CORRUPT),
    "half a cda": (READABLE["cda"][:-40], Unreadable.CORRUPT),
    "many pages": (files.pdf("a\n" * 201, lines_per_page=1), Unreadable.TOO_LARGE),
    "deep html": (b"<div>" * 5000 + b"Asma", Unreadable.TOO_LARGE),
    "long": (b"a" * (MAX_TEXT_LENGTH + 1), Unreadable.TOO_LARGE),
    "word": (b"PK\x03\x04 word/document.xml", Unreadable.UNSUPPORTED),
    "binary": (bytes(range(128)) * 9, Unreadable.UNSUPPORTED),
    "other xml": (b"<?xml version='1.0'?><alta>Asma</alta>", Unreadable.UNSUPPORTED),
    "linked body": (
        files.cda('<nonXMLBody><text><reference value="a.pdf"/></text></nonXMLBody>'),
        Unreadable.ELSEWHERE,
    ),
    "blank": (b" \n", Unreadable.EMPTY),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_says_why(name):
    data, cause = UNREADABLE[name]
    with pytest.raises(UnreadableError) as error:
        lines(data)
    assert error.value.cause is cause


def test_xml_with_entities_is_refused(tmp_path):
    (tmp_path / "secret").write_text("secreto")
    prologue = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    with pytest.raises(UnreadableError, match="document type declaration"):
        lines(files.cda(files.structured_body("&e;"), prologue))


def test_a_slow_parser_is_stopped():
    with pytest.raises(UnreadableError) as error:
        extract_text((Attachment(data=files.pdf(TEXT)),), timeout_seconds=0.001)
    assert error.value.cause is Unreadable.TIMEOUT
    assert lines(files.rtf("Asma.")) == ["Asma."]


def test_one_child_reads_many_files_and_one_that_died_is_replaced():
    def children():
        return [each for each in psutil.Process().children() if "attachments.isolation" in " ".join(each.cmdline())]

    lines(READABLE["rtf"])
    (child,) = children()
    assert (lines(READABLE["html"]), children()) == (TEXT.splitlines(), [child])
    child.kill()
    wait_for(lambda: child.status() == psutil.STATUS_ZOMBIE, "the child to die")
    assert lines(READABLE["rtf"]) == TEXT.splitlines()
