from pathlib import Path

import pytest

from tests.support import files
from tests.support.files import lines_of

SHOWN = [
    *("ANTECEDENTES FAMILIARES", "Padre con cáncer de colon.", "ANTECEDENTES PERSONALES", "Hipertensión."),
    *(
        "FACTORES DE RIESGO",
        "☐ Asma",
        "☒ Gota",
        "DIAGNÓSTICO PRINCIPAL",
        "Neumonía neumocócica.",
        "OTROS DIAGNÓSTICOS",
        "Anemia.",
    ),
]


@pytest.mark.parametrize("suffix", ["docx", "odt", "rtf", "pdf"])
def test_a_document_reads_the_same_however_libreoffice_saves_it(suffix):
    # Its RTF has the boxes without their states, and a box that may be empty asserts nothing.
    shown = [line.replace("☒", "☐") if suffix == "rtf" else line for line in SHOWN]
    assert lines_of((Path(__file__).with_name("saved") / f"alta.{suffix}").read_bytes()) == shown


HTML = {
    "<p hidden>EPOC</p><p style='DISPLAY: none'>Asma</p><p>Gota": ["Gota"],
    "<style>div .a, #b { display: none } #c { display: block }</style>"
    "<div><p class=a>EPOC<p id=b>Asma<p class=a id=c>Gota</div>": ["Gota"],
    "<style>@media print { p { display: none } } .t { text-decoration: line-through }</style>"
    "<p>Gota <span class=t>y asma</span><span style='font-size:0'>EPOC</span><!-- sepsis -->": ["Gota"],
    "<table><tr><td>Jefe de Servicio<br>Dra. Prueba<br>Cirrosis<td>Gota</table><div title=footer>Ictus</div>": ["Gota"],
    "<table><tr><td>Gota<br>Dr. Uno<br>Dra. Dos</table>": ["Gota", "Dr. Uno", "Dra. Dos"],
    "<p style='position:absolute;left:-9999px'>Asma<p style='left:-9999px'>Gota": ["Gota"],
    "<meta charset=utf-8><article>Gota</article>": ["Gota"],
    "<body>Asma</body></html><p>Gota": ["Asma", "Gota"],
    "<input type=checkbox>Asma <input type=checkbox checked>Gota": ["☐ Asma", "☒ Gota"],
    "Asma <input type=radio>Sí <input type=radio checked>No": ["Asma: No"],
    "<input value=Gota><input type=hidden value=EPOC><select><option>Asma<option selected>leve</select>"
    "<textarea>HTA\nAnemia</textarea>": ["Gota leve", "HTA", "Anemia"],
    "<table><tr><td rowspan=2>Riesgo<td><td>Sí<td>No<tr><td>Asma<td><td>X</table>": ["Riesgo", "Asma: No"],
    "<table><tr><td colspan=2>Evolución<td>Diagnóstico<tr><td>Buena<td>Afebril<td>Gota</table>": [
        *("Evolución", "Buena", "Afebril", "Diagnóstico", "Gota")
    ],
    "<style>.f { display: flex }</style><div class=f><b>Evolución</b><b>Diagnóstico</b></div>"
    "<div class=f><p>Buena</p><p>Gota</p></div>": ["Evolución", "Buena", "Diagnóstico", "Gota"],
    "<div style='display: grid; grid-template-columns: 1fr 1fr'><b>Evolución</b><b>Diagnóstico</b>"
    "<p>Buena</p><p>Gota</p></div>": ["Evolución", "Buena", "Diagnóstico", "Gota"],
}


@pytest.mark.parametrize("page", HTML)
def test_html_is_read_as_a_browser_shows_it(page):
    assert lines_of(page.encode(), "text/html") == HTML[page]


CHECKBOX = r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres%d\ffdefres%d}}}{\fldrslt }}"
RTF = {
    r"Gota{\v  y EPOC}\v  y asma\v0 .{\deleted Sepsis}": ["Gota."],
    r"{\header Hospital}{\*\nuevo EPOC}{\pict\bin3 }}}}Gota": ["Gota"],
    r"\uc2 Var\u243\'3f\'3fn \uc1\u241?": ["Varón ñ"],
    CHECKBOX % (25, 1) + "Gota" + CHECKBOX % (0, 1) + "Asma": ["☒ Gota", "☐ Asma"],
    r"{\field{\*\fldinst FORMDROPDOWN {\*\formfield{\fftype2\ffres1{\*\ffl Asma}{\*\ffl Gota}}}}{\fldrslt}}": ["Gota"],
    r"{\fonttbl{\f1\fnil Wingdings;}}{\f1\'a8} Asma\par{\f1\'fe} Gota": ["☐ Asma", "☒ Gota"],
    r"Dx:{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Gota\par}}{\shprslt Gota}}\par Fin": ["Dx:", "Gota", "Fin"],
    r"\intbl\itap2 Asma\nestcell Gota\nestcell{\*\nesttableprops\nestrow}{\nonesttables\par}"
    r"No\nestcell Si\nestcell{\*\nesttableprops\nestrow}\itap1\cell\row\pard Fin": ["Asma: No", "Gota: Si", "Fin"],
    r"\trowd\cellx9 Asma\cell No\cell\row\trowd Gota\cell Si\cell\row Fin": ["Asma: No", "Gota: Si", "Fin"],
}


@pytest.mark.parametrize("body", RTF)
def test_rtf_is_read_as_a_word_processor_shows_it(body):
    assert lines_of((r"{\rtf1\ansi " + body + "}").encode()) == RTF[body]


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def test_word_leaves_out_what_is_moved_prompted_or_hidden_by_a_style():
    styles = (
        '<w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="b"><w:basedOn w:val="a"/></w:style>'
    )
    shown = run("Gota", '<w:vanish w:val="0"/>')
    body = (
        f'<w:p><w:pPr><w:pStyle w:val="b"/></w:pPr>{run("EPOC")}{shown}</w:p>'
        f"<w:p><w:moveFrom>{run('Asma')}</w:moveFrom><w:ins>{run('Anemia')}</w:ins>"
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('p. ej. sepsis')}</w:sdtContent></w:sdt></w:p>"
        f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc><w:p>{run('Ictus')}</w:p></w:tc></w:tr></w:tbl>"
    )
    assert lines_of(files.docx(body, styles)) == ["Gota", "Anemia"]


@pytest.mark.parametrize(
    ("heading", "lines"),
    [
        ('<code code="10157-6" displayName="Family history"/>', ["Antecedentes familiares"]),
        ('<code code="9" displayName="Historia familiar"/><title/>', ["Historia familiar"]),
        ('<code code="10157-6"/><title>Su familia</title>', ["Antecedentes familiares", "Su familia"]),
        ('<code code="11535-2"/><title>Diagnóstico principal</title>', ["Diagnóstico principal"]),
    ],
)
def test_the_code_of_a_cda_section_stands_in_for_its_title(heading, lines):
    section = f"<structuredBody><component><section>{heading}<text>Gota</text></section></component></structuredBody>"
    assert lines_of(files.cda(section)) == [*lines, "Gota"]
