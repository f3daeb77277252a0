import base64
from html import escape

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.extraction import extract, extract_text
from codalta_integrations.attachments.notes import Note, notes_of
from codalta_integrations.submission import Attachment
from tests.support import files
from tests.support.files import lines_of as lines
from tests.support.servers import wait_for

TEXT = "Niño con neumonía < 3 días.\nSin disnea & afebril."


def embedded(data):
    return files.cda(f'<nonXMLBody><text representation="B64">{base64.b64encode(data).decode()}</text></nonXMLBody>')


READABLE = {
    "utf-8": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without its mark": TEXT.encode("utf-16-le"),
    "utf-8 twice": TEXT.encode().decode("latin-1").encode(),
    "soft hyphens": TEXT.replace("neumo", "neu\xadmo\xad\n").encode(),
    "base64": base64.encodebytes(TEXT.encode()),
    "line break tags": TEXT.replace("\n", "<BR>").encode(),
    "entities": TEXT.replace("ñ", "&ntilde;").replace("í", "&#237;").encode(),
    "word": files.docx("".join(f"<w:p><w:r><w:t>{escape(line)}</w:t></w:r></w:p>" for line in TEXT.splitlines())),
    "cda that declares the wrong set": files.cda(files.structured_body(escape(TEXT))).replace(b"UTF-8", b"UTF-16"),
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


SOUND = st.lists(st.sampled_from(["neumonía", "¿tos?", "38 ºC", "TA <90", "Ñ", "«sí»", "\r\n", "\t", "😊"]), min_size=1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(SOUND.map(lambda words: "Asma " + " ".join(words)), min_size=1, max_size=4), st.booleans())
def test_sound_texts_are_unchanged_and_each_addendum_is_where_it_is_said_to_be(texts, with_note):
    texts[0] = f"Diagnóstico: {texts[0]}"
    messages = [(texts[0], *[LINK] * with_note), *((text,) for text in texts[1:])]
    extracted = extract(messages, 30)
    assert extracted.text.endswith("\n\n".join(texts))
    assert [
        extracted.text[at : at + len(text)] for at, text in zip(extracted.addenda, texts[1:], strict=True)
    ] == texts[1:]


def test_a_declared_character_set_is_honoured_and_one_bad_byte_spoils_no_other():
    assert lines("Dvořák, 5 €".encode("cp1250"), "text/plain; charset=windows-1250") == ["Dvořák, 5 €"]
    assert lines('<meta charset="iso-8859-15"><p>5 €</p>'.encode("iso8859_15"), "text/html") == ["5 €"]
    assert lines("Varón. ÁREA. Índice. Revisión".encode()[:-2]) == ["Varón. ÁREA. Índice. RevisiÃ"]


@pytest.mark.parametrize(
    "inner",
    [
        files.rtf(TEXT).decode(),
        files.html(TEXT).decode(),
        READABLE["cda"].decode().replace("UTF-8", "ISO-8859-1"),
        base64.encodebytes(files.pdf(TEXT)).decode().strip(),
        "data:application/pdf;base64," + base64.b64encode(files.pdf(TEXT)).decode(),
    ],
    ids=["rtf", "html", "cda", "base64", "data url"],
)
def test_a_file_in_a_text_field_is_read_between_its_plain_lines(inner):
    text = extract_text((f"INFORME DE ALTA\n{inner}\nFdo.: Dra. Prueba",))
    assert list(filter(None, text.splitlines())) == ["INFORME DE ALTA", *TEXT.splitlines(), "Fdo.: Dra. Prueba"]


def test_a_signature_in_a_text_is_not_taken_for_a_file():
    text = "Asma.\n" + base64.b64encode(bytes(range(100, 220))).decode()
    assert extract_text((text,)) == text


LINK = Attachment(url="informes/alta.pdf")
BROKEN = Attachment(data=b"%PDF-1.4 cut")


@pytest.mark.parametrize("side", [LINK, BROKEN, Attachment(), Attachment(data=bytes(range(256)))])
def test_a_report_is_read_without_its_broken_side_attachment_and_says_so(side):
    text = extract_text(("Juicio clínico: gota.", side))
    assert (notes_of(text), text.splitlines()[-1]) == ([Note.UNREAD_ATTACHMENT], "Juicio clínico: gota.")


@pytest.mark.parametrize(("report", "why"), [(LINK, "link"), (BROKEN, "damaged"), (Attachment(), "decoded")])
@pytest.mark.parametrize(
    "note",
    ["INFORME DE ALTA", "Se adjunta el informe.\nDiagnóstico: gota.", "Le adjuntamos copia. " + "Aviso legal. " * 50],
)
def test_a_cover_note_does_not_stand_in_for_its_report(note, report, why):
    for messages in ([(note, report)], [(report, note)], [("Juicio clínico: asma.",), (note, report)]):
        with pytest.raises(UnreadableError, match=why) as error:
            extract(messages, 30)
        assert error.value.cause is Unreadable.ELSEWHERE


def test_an_annex_does_not_stand_in_for_a_broken_report():
    with pytest.raises(UnreadableError, match="damaged"):
        extract_text((BROKEN, Attachment(data="Analítica: anemia.".encode())))


def test_parts_are_joined_and_rtf_in_a_text_field_is_read():
    assert extract_text(("Alta", files.rtf("Asma.").decode())) == "Alta\n\nAsma."


def test_struck_out_text_is_dropped_and_cells_stay_whole():
    table = "<table><tr><td>Sin<br>fiebre</td><td>Tos<br>seca</td></tr><tr><td>HTA</td><td>No</td></tr></table>"
    page = f"<b>Asma</b> <del>y sepsis</del>leve{table}".encode()
    assert lines(page, "text/html") == ["Asma leve", "Sin", "fiebre", "Tos", "seca", "HTA: No"]
    narrative = '<list><item>Gota<content revised="delete"> y sepsis</content></item></list>'
    assert lines(files.cda(files.structured_body(narrative, "Antecedentes"))) == ["Antecedentes", "* Gota"]


def test_an_rtf_with_an_emoji_and_struck_out_text():
    assert lines(rb"{\rtf1\ansi Asma \u-10179?\u-8694? {\strike sepsis}leve \strike ictus\strike0 .}") == [
        "Asma 😊 leve ."
    ]


UNREADABLE = {
    "scanned": (files.pdf("", scanned_page=True), Unreadable.SCANNED),
    "one poor scan": (files.pdf(TEXT, scanned_page=True), Unreadable.SCANNED),
    "picture": (b"\xff\xd8\xff\xe0JFIF", Unreadable.SCANNED),
    "encrypted": (files.pdf(TEXT, encrypt="secreto"), Unreadable.ENCRYPTED),
    "half a pdf": (files.pdf(TEXT)[:500], Unreadable.CORRUPT),
    "half an rtf": (files.rtf(TEXT)[:-9], Unreadable.CORRUPT),
    "half a cda": (READABLE["cda"][:-40], Unreadable.CORRUPT),
    "many pages": (files.pdf("a\n" * 201, lines_per_page=1), Unreadable.TOO_LARGE),
    "deep html": (b"<div>" * 5000 + b"Asma", Unreadable.TOO_LARGE),
    "long": (b"a" * (MAX_TEXT_LENGTH + 1), Unreadable.TOO_LARGE),
    "half a zip": (b"PK\x03\x04 word/document.xml", Unreadable.CORRUPT),
    "spreadsheet": (files.zipped({"xl/workbook.xml": "<a/>"}), Unreadable.UNSUPPORTED),
    "old word": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), Unreadable.UNSUPPORTED),
    "unzips without end": (files.zipped({"word/document.xml": " " * 50_000_001}), Unreadable.TOO_LARGE),
    "question marks": (b"Var?n con neumon?a.", Unreadable.GARBLED),
    "replacement characters": ("Var\ufffdn con neumon\ufffda.".encode(), Unreadable.GARBLED),
    "accents dropped": (b"Evolucin: buena. Diagnstico: neumona.", Unreadable.GARBLED),
    "dos": ("Varón con neumonía.".encode("cp850"), Unreadable.GARBLED),
    "a cover note alone": (b"Se adjunta el informe corregido.", Unreadable.ELSEWHERE),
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
