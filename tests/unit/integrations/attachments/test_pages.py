import io
import random
import shutil

import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from playwright.sync_api import sync_playwright
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from benchmarks.layout_templates import TEMPLATES, web_page
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.notes import Note
from codalta_integrations.attachments.pages.tesseract import missing_part
from codalta_integrations.attachments.parsers import parse
from codalta_integrations.submission import Attachment
from tests.support.files import lines_of
from tests.support.needs import missing

AP, AF = "ANTECEDENTES PERSONALES", "ANTECEDENTES FAMILIARES"


def column(x, y, *lines, size=10):
    """Strings one under another. `y` is from the top of the page."""
    return [(x, y + 14 * row, line, size) for row, line in enumerate(lines)]


def pdf(*pages):
    """A page is a list of strings in their places, and of functions that draw anything else."""
    file = io.BytesIO()
    canvas = Canvas(file)
    for page in pages:
        for item in page:
            canvas.saveState()
            if callable(item):
                item(canvas)
            else:
                x, y, text, size = item
                canvas.setFont("Helvetica", size)
                canvas.drawString(x, 842 - y, text)
            canvas.restoreState()
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def read(*pages):
    return "/".join(lines_of(pdf(*pages)))


LAYOUTS = {
    "columns": (
        column(50, 150, AP, "Gota.", AF, "Sin interés, salvo que su padre", "murió a los 60 por un")
        + column(300, 150, "cáncer de colon.", "DIAGNÓSTICO", "Asma."),
        f"{AP}/Gota./{AF}/Sin interés, salvo que su padre murió a los 60 por un cáncer de colon./DIAGNÓSTICO/Asma.",
    ),
    "wrapped lines in capitals": (
        column(50, 150, AF, "- MADRE Y DOS HERMANAS MAYORES", "DIABÉTICAS. UN TÍO MURIÓ JOVEN DE", "CÁNCER.", "- GOTA")
        + column(250, 150, "DIAGNÓSTICO", "GRIPE A", "ASMA"),
        f"{AF}/- MADRE Y DOS HERMANAS MAYORES DIABÉTICAS. UN TÍO MURIÓ JOVEN DE CÁNCER./- GOTA"
        "/DIAGNÓSTICO/GRIPE A/ASMA",
    ),
    "sections side by side, and one below": (
        column(50, 150, AP, "Gota.", "Asma.", "EVOLUCIÓN", "Buena.") + column(300, 150, AF, "Cáncer."),
        f"{AP}/Gota./Asma./{AF}/Cáncer./EVOLUCIÓN/Buena.",
    ),
    "three columns": (
        column(30, 150, AP, "Gota.", " ", AF, "Cáncer.")
        + column(230, 150, "EVOLUCIÓN", "Buena.", "Afebril.", "Alta.")
        + column(410, 150, "DIAGNÓSTICO PRINCIPAL", "Asma.", "OTROS DIAGNÓSTICOS", "Anemia."),
        f"{AP}/Gota./{AF}/Cáncer./EVOLUCIÓN/Buena./Afebril./Alta./"
        "DIAGNÓSTICO PRINCIPAL/Asma./OTROS DIAGNÓSTICOS/Anemia.",
    ),
    "a cell that opens with a blank line": (
        column(50, 150, "EVOLUCIÓN", " ", " ", "Mejora poco a poco y", "queda afebril.", "PLAN")
        + column(300, 150, AF, "Ictus."),
        f"EVOLUCIÓN/Mejora poco a poco y queda afebril./{AF}/Ictus./PLAN",
    ),
    "labels": (
        column(50, 150, "Antecedentes", "familiares", "Diagnóstico") + column(200, 150, "Cáncer.", "Asma.", "Gota."),
        "Antecedentes familiares:/Cáncer./Asma./Diagnóstico:/Gota.",
    ),
    "centred labels": (
        column(50, 164, AF)
        + column(50, 199, "Diagnóstico")
        + column(250, 150, "Ictus.", "Asma.", "EPOC.", "Gota.", "HTA."),
        f"{AF}:/Ictus./Asma./EPOC./Diagnóstico:/Gota./HTA.",
    ),
    "answers under their questions": (
        column(50, 150, "Asma", "No") + column(120, 150, "Gota", "Sí") + column(190, 150, "EPOC", "No"),
        "Asma: No/Gota: Sí/EPOC: No",
    ),
    "marks under their answers": (
        column(50, 164, "Asma", "Gota") + column(200, 150, "Sí", " ", "X") + column(240, 150, "No", "X"),
        "Asma: No/Gota: Sí",
    ),
    "staff in either margin": (
        column(150, 150, "DIAGNÓSTICO", "Gota.", "Asma.", "HTA.")
        + column(20, 145, "Cirrosis", "Trasplante", "Diálisis", size=7)
        + column(480, 150, "Dra. Prueba", "Ictus", "Dr. Prueba"),
        "DIAGNÓSTICO/Gota./Asma./HTA.",
    ),
    "a margin with a section of its own": (
        column(150, 150, "DIAGNÓSTICO", "Gota.", "Asma.") + column(20, 150, "ALERGIAS", "Látex.", "Yodo.", size=7),
        "ALERGIAS/Látex./Yodo./DIAGNÓSTICO/Gota./Asma.",
    ),
    "hyphens": (
        column(50, 150, "Hipona-", "tremia.", "Médico-", "quirúrgico.", "NEUMO-", "NÍA.", "VIH-", "HTA."),
        "Hiponatremia./Médico-quirúrgico./NEUMONÍA./VIH-/HTA.",
    ),
    "spaced letters": (column(50, 150, "O T R O S  D I A G N Ó S T I C O S", "Gota."), "OTROS DIAGNÓSTICOS/Gota."),
    "small type at the foot": (
        column(50, 150, "Ingresa por un dolor en el pie.")
        + column(50, 740, "DIAGNÓSTICO")
        + column(50, 754, "Gota.", size=8),
        "Ingresa por un dolor en el pie./DIAGNÓSTICO/Gota.",
    ),
    "overprinted bold": (column(50, 150, "Colillas") + column(50.4, 150.3, "Colillas"), "Colillas"),
}


@pytest.mark.parametrize("name", LAYOUTS)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.randoms(use_true_random=False))
def test_a_page_reads_by_position_in_whatever_order_it_was_drawn(name, chance):
    strings, expected = LAYOUTS[name]
    assert read(chance.sample(strings, len(strings))) == expected


@pytest.mark.parametrize("on_first_page", [True, False])
def test_headers_and_footers_do_not_cut_a_section(on_first_page):
    header = column(50, 40, "HOSPITAL DE PRUEBA", "Paciente: PRUEBA, UNO")
    first = header * on_first_page + column(50, 740, AF, "Padre con") + column(50, 810, "Unidad de Ictus - 1")
    second = header + column(50, 80, "cáncer de colon.") + column(50, 810, "Unidad de Ictus - 2")
    kept = "HOSPITAL DE PRUEBA/Paciente: PRUEBA, UNO/" * on_first_page
    assert read(first, second) == f"{kept}{AF}/Padre con cáncer de colon."


def test_a_header_that_only_the_second_page_has_does_not_cut_a_sentence():
    second = column(50, 40, "PRUEBA UNO 12/03/2026") + column(50, 90, "cáncer de colon.")
    assert read(column(50, 700, AF, "Padre con"), second) == f"{AF}/Padre con cáncer de colon."


def test_columns_are_read_page_by_page():
    first = column(50, 600, AP, "HTA.", "Gota.") + column(300, 600, "Asma.", AF, "Ictus.")
    second = column(50, 80, "Cáncer.", "DIAGNÓSTICO", "EPOC.") + column(300, 80, "Anemia.", "Migraña.")
    assert read(first, second) == f"{AP}/HTA./Gota./Asma./{AF}/Ictus./Cáncer./DIAGNÓSTICO/EPOC./Anemia./Migraña."


def test_lines_that_pages_happen_to_share_are_not_furniture():
    first = column(50, 60, "Alta.") + column(50, 772, "DIAGNÓSTICO", "Fractura de radio derecho.")
    second = column(50, 60, "Gota.") + column(50, 772, "PROCEDIMIENTOS", "Fractura de cúbito derecho.")
    assert read(first, second).count("Fractura") == 2


def test_cells_side_by_side_go_on_into_the_next_page():
    first = column(50, 740, AP, "Gota.") + column(300, 740, AF, "Cáncer.")
    second = column(50, 80, "Asma.", "DIAGNÓSTICO", "HTA.") + column(300, 80, "Ictus.")
    assert read(first, second) == f"{AP}/Gota./Asma./{AF}/Cáncer./Ictus./DIAGNÓSTICO/HTA."


def watermark(canvas):
    canvas.rotate(40)
    canvas.drawString(400, 400, "Sepsis")


def white(canvas):
    canvas.setFillGray(1)
    canvas.drawString(50, 600, "Sepsis")


def covered(canvas):
    canvas.drawString(50, 600, "Sepsis")
    canvas.setFillGray(1)
    canvas.rect(45, 595, 60, 20, stroke=0, fill=1)


def struck(canvas):
    canvas.drawString(50, 600, "Sepsis")
    canvas.line(50, 603.5, 86, 603.5)


@pytest.mark.parametrize(
    "unseen", [watermark, white, covered, struck, lambda canvas: canvas.drawString(50, 600, "Sepsis", mode=3)]
)
def test_what_a_reader_would_not_take_in_is_left_out(unseen):
    assert read([*column(50, 150, "Diagnóstico: artritis gotosa."), unseen]) == "Diagnóstico: artritis gotosa."


def test_an_underline_a_border_and_a_dark_band_hide_nothing():
    def draw(canvas):
        canvas.line(50, 690.5, 72, 690.5)
        canvas.rect(48, 660, 30, 21)
        canvas.rect(45, 595, 60, 20, fill=1)
        white(canvas)

    assert read([*column(50, 150, "Gota", "Asma"), draw]) == "Gota/Asma/Sepsis"


def test_form_fields_are_read_in_their_places():
    def fields(canvas):
        form = canvas.acroForm
        form.textfield(value="Neumonía.\nAnemia.", x=50, y=640, width=300, height=40, fieldFlags="multiline")
        form.checkbox(x=50, y=590, size=12, checked=False)
        form.checkbox(x=50, y=576, size=12, checked=True)
        form.choice(value="b", options=[("Ictus", "a"), ("HTA", "b")], x=50, y=540, width=80, height=16)

    strings = column(50, 150, "DIAGNÓSTICO") + column(66, 250, "Asma", "Gota")
    assert read([fields, *strings]) == "DIAGNÓSTICO/Neumonía./Anemia./☐ Asma/☒ Gota/HTA"


def test_a_page_that_lies_on_its_side_is_read():
    def sideways(canvas):
        canvas.rotate(90)
        canvas.drawString(50, -114, "Gota.")
        canvas.drawString(50, -100, "DIAGNÓSTICO")

    assert read([sideways]) == "DIAGNÓSTICO/Gota."


REPORT = "\n".join(
    f"{heading}\n"
    + f"Aquí va lo que el informe dice en su apartado número {number}, que ocupa varias líneas. " * length
    for number, (heading, length) in enumerate(
        [
            (AP, 3),
            (AF, 1),
            ("EVOLUCIÓN", 9),
            ("DIAGNÓSTICO PRINCIPAL", 1),
            ("OTROS DIAGNÓSTICOS", 2),
            ("TRATAMIENTO", 2),
        ]
    )
)


@pytest.fixture(scope="module")
def printed():
    """Pages as Chromium prints them."""
    program = shutil.which("chromium") or missing("chromium")
    pages = {template: web_page(REPORT, template) for template in TEMPLATES}
    pages["form"] = (
        "<p><input type=checkbox> Asma <input type=checkbox checked> Gota <s>y sepsis</s></p>"
        "<p>EPOC: <input type=radio> Sí <input type=radio checked> No</p><ul type=square><li>Anemia</ul>"
    )
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page()
        for name, source in pages.items():
            tab.set_content(source)
            pages[name] = tab.pdf(prefer_css_page_size=True, print_background=True)
    return pages


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_report_printed_by_chromium_keeps_its_words_in_order(printed, template):
    _header, *lines = lines_of(printed[template])
    assert " ".join(lines).replace(":", "").split() == REPORT.split()


def test_the_boxes_that_chromium_draws_are_read(printed):
    assert lines_of(printed["form"]) == ["☐ Asma", "☒ Gota", "EPOC: No", "Anemia"]


SCANNED = [AF, "Su padre tuvo un cáncer de colon a los sesenta años.", "DIAGNÓSTICO PRINCIPAL", "Neumonía neumocócica."]
SCANNED += ["EVOLUCIÓN", *["Tras iniciar el tratamiento queda afebril, y se decide el alta a su domicilio."] * 3]


@pytest.fixture(scope="module")
def scan():
    if part := missing_part():
        missing(part)
    return pdfium.PdfDocument(pdf(column(60, 150, *SCANNED, size=11)))[0].render(scale=200 / 72).to_pil().convert("L")


def with_picture(image, *strings):
    return pdf([lambda canvas: canvas.drawImage(ImageReader(image), 0, 0, 595, 842), *strings])


def saved(image, form):
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


def test_a_scan_is_recognised_despite_its_stamp_and_says_so(scan):
    stamp = column(50, 800, *["Documento firmado electrónicamente. " * 3] * 3, size=7)
    assert lines_of(with_picture(scan.rotate(1, Image.Resampling.BICUBIC, fillcolor=255), *stamp)) == [
        Note.RECOGNISED,
        *SCANNED,
    ]


def test_a_picture_that_is_shaded_and_upside_down_is_recognised(scan):
    shaded, box = scan.copy(), (140, 462, 700, 548)
    shaded.paste(scan.crop(box).point(lambda level: level * 3 // 5), box)
    assert lines_of(saved(shaded.rotate(180), "TIFF")) == [Note.RECOGNISED, *SCANNED]


def picture_of(*items):
    image = pdfium.PdfDocument(pdf(items))[0].render(scale=200 / 72).to_pil().convert("L")
    return image.rotate(0.5, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.5))


MARKS = {
    "tick boxes": lambda canvas: canvas.rect(46, 541, 9, 9),
    "struck-out words": lambda canvas: canvas.line(60, 544.8, 118, 544.8),
}


@pytest.mark.parametrize("has_text_layer", [False, True])
@pytest.mark.parametrize("mark", MARKS)
def test_a_scan_whose_marks_take_back_its_words_is_held(scan, mark, has_text_layer):
    picture = picture_of(
        *column(60, 150, *SCANNED), (60, 300, "Hiponatremia leve, ya corregida al alta.", 10), MARKS[mark]
    )
    layer = [lambda canvas: canvas.drawString(60, 542, "Hiponatremia", mode=3)] * has_text_layer
    with pytest.raises(UnreadableError, match=mark) as error:
        lines_of(with_picture(picture, *layer))
    assert error.value.cause is Unreadable.SCANNED


def test_underlines_borders_and_bold_letters_are_not_marks(scan):
    def draw(canvas):
        canvas.setFont("Helvetica-Bold", 12)
        canvas.drawString(60, 542, "DOLOR DE CODO O DEDO, que amenaza con empeorar")
        canvas.line(60, 540.8, 380, 540.8)
        canvas.grid([55, 450], [536, 556])

    assert "CODO" in lines_of(saved(picture_of(*column(60, 150, *SCANNED), draw), "PNG"))[-1]


def test_a_poor_scan_is_held(scan):
    noise = Image.frombytes("L", scan.size, random.Random(0).randbytes(scan.width * scan.height))
    with pytest.raises(UnreadableError, match="too poor") as error:
        lines_of(saved(Image.blend(scan.filter(ImageFilter.GaussianBlur(4.5)), noise, 0.02), "JPEG"))
    assert error.value.cause is Unreadable.SCANNED


def test_without_tesseract_a_scan_is_held_and_a_logo_is_not(scan, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnreadableError, match="Tesseract is not installed"):
        parse(Attachment(data=with_picture(scan)))
    logo = pdf([lambda canvas: canvas.drawImage(ImageReader(scan), 50, 750, 120, 60), *column(50, 150, "Gota.")])
    assert parse(Attachment(data=logo)).text == "Gota."
