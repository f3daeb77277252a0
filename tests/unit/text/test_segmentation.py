import textwrap
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.errors import InputError
from codalta.text.document import MAX_SENTENCE_WORDS, Segmenter
from codalta.text.sections import Section
from codalta.text.words import fold

SEGMENTER = Segmenter()
REPORT = [
    ("Motivo de ingreso", Section.REASON, "Dolor abdominal."),
    ("Antecedentes familiares", Section.FAMILY_HISTORY, "Madre con litiasis biliar."),
    ("Antecedentes personales", Section.PERSONAL_HISTORY, "Migraña y asma."),
    ("Antecedentes quirúrgicos", Section.SURGICAL_HISTORY, "Amigdalectomía."),
    ("Tratamiento habitual", Section.USUAL_TREATMENT, "Salbutamol."),
    ("Historia actual", Section.PRESENT_ILLNESS, "Dolor de dos días que no cede con la analgesia de su domicilio."),
    ("Exploración física", Section.EXAMINATION, "Abdomen blando, sin masas, megalias ni signos de irritación."),
    ("Resumen de pruebas complementarias", Section.STUDIES, "Lipasa elevada."),
    ("Evolución y comentarios", Section.COURSE, "Mejora con sueros y tolera la dieta desde el tercer día de estancia."),
    ("Diagnóstico principal", Section.PRINCIPAL_DIAGNOSIS, "Pancreatitis aguda."),
    ("Otros diagnósticos", Section.SECONDARY_DIAGNOSES, "Colelitiasis."),
    ("Procedimientos", Section.PROCEDURES, "Ecografía abdominal."),
    ("Tratamiento", Section.TREATMENT, "Paracetamol."),
    ("Otras recomendaciones", Section.PLAN, "Dieta sin grasas."),
]


def sentences(text, segmenter=SEGMENTER):
    return [text[slice(*sentence.span)] for sentence in segmenter.segment(text).sentences]


def sections(text, segmenter=SEGMENTER):
    return [sentence.section for sentence in segmenter.segment(text).sentences]


def wrapped(text):
    return "\n".join(textwrap.fill(line, 44) for line in text.split("\n"))


@pytest.mark.parametrize("save", [str, str.upper, str.lower, fold, wrapped, lambda text: text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    "form",
    [
        "{heading}\n{body}\n\n",
        "{heading}: {body}\n",
        "{heading}: {body} ",
        "{number}. {heading}\n- {body}\n",
        "**{heading}**\n{body}\n",
        "{heading}\n------\n{body}\n",
        "{heading}.- {body}\n",
        "{number}.- {heading}:\n{body}\n",
    ],
)
def test_headings_are_found_in_any_layout_and_left_out_of_sentences(form, save):
    parts = (
        form.format(number=number, heading=heading, body=body) for number, (heading, _, body) in enumerate(REPORT, 1)
    )
    found = SEGMENTER.segment(save("".join(parts))).sentences
    assert [(sentence.section, " ".join(word.folded for word in sentence.words)) for sentence in found] == [
        (section, fold(body).replace(",", "").rstrip(".")) for _, section, body in REPORT
    ]


@pytest.mark.parametrize("case", [str, str.upper])
def test_headings_are_found_when_line_breaks_are_lost(case):
    text = " ".join(f"{case(heading)} {body}" for heading, _, body in REPORT)
    assert sentences(text) == [body for _, _, body in REPORT]
    assert sections(text) == [section for _, section, _ in REPORT]


@pytest.mark.parametrize(
    ("heading", "section"),
    [
        ("Antecedentes e historia clínica personal", "personal_history"),
        ("Cabecera de procedencia", "header"),
        ("Cabecera de solicitud", "request"),
        ("Datos de situación del paciente", "patient_status"),
        ("Estudios de indicación exclusivamente numérica", "laboratory"),
        ("Estudios de indicación textual", "studies"),
        ("Juicio clínico", "diagnoses"),
        ("Motivo de consulta", "reason"),
        ("Resumen de actuaciones", "procedures"),
        ("Riesgo cardíaco", "cardiac_risk"),
        ("Tratamiento al alta", "treatment"),
        ("Sin título conocido", "unknown"),
        ("JC", "diagnoses"),
        ("A.P.", "personal_history"),
        ("FRCV", "cardiac_risk"),
        ("IV. Evolución en planta de Cardiología", "course"),
        ("2.1 Antecedentes familiares y personales", "personal_history"),
        ("Antecedentes, enfermedad actual y exploración física", "present_illness"),
        ("Diagnóstico(s) principal(es)", "principal_diagnosis"),
        ("Diagnóstico/s secundario/s", "secondary_diagnoses"),
        ("Diagnóstico principal (CIE-10)", "principal_diagnosis"),
        ("Intervención quirúrgica (03/02/2026)", "procedures"),
    ],
)
def test_heading(heading, section):
    assert sections(f"{heading}: asma.") == [section]


@pytest.mark.parametrize(
    "line",
    [
        "Tratamiento con enalapril.",
        "TRATAMIENTO CON SINTROM",
        "Evolución favorable.",
        "EA",
        "Diagnóstico de asma en 2001",
        "Sigue este tratamiento: enalapril.",
        "Seguimiento en Cardiología",
        "Complicaciones: retinopatía.",
    ],
)
def test_the_words_of_a_heading_are_not_always_one(line):
    assert sections(f"Antecedentes\nHTA\n{line}\nGota") == [Section.PERSONAL_HISTORY] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Exploración: AC: rítmica. AP: sibilancias. Edemas.", "examination examination examination"),
        ("AP: HTA.\nIQ: cesárea.\nGota.", "personal_history surgical_history personal_history"),
        ("Evolución: buena.\nIQ: cesárea.", "course procedures"),
        (
            "AP: asma.\nTratamiento: ninguno.\nJC: gripe.\nTratamiento: reposo.",
            "personal_history usual_treatment diagnoses treatment",
        ),
        ("Diagnósticos\nPrincipal: gripe.\nSecundarios: asma.", "principal_diagnosis secondary_diagnoses"),
        ("AP: asma. AF: sin interés. Gota.", "personal_history family_history personal_history"),
        ("AP: asma.\nAF: diabetes.\nGota.", "personal_history family_history family_history"),
        ("Alergias: penicilina. Dolor lumbar.", "allergies unknown"),
        ("AP: asma.\nAcude a Urgencias por tos. Mejora.", "personal_history present_illness present_illness"),
        (
            "Antecedentes\n- Asma\n\nQué se ha hecho\nSe implanta una prótesis de rodilla.",
            "personal_history unknown unknown",
        ),
        ("Antecedentes\n- Asma\n\nCardiológicos\nSe implantó un marcapasos bicameral.", "personal_history " * 3),
    ],
)
def test_sections_depend_on_what_came_before(text, expected):
    assert sections(text) == expected.split()


@pytest.mark.parametrize(
    "expected",
    [
        "Valorado por el Dr. Prueba.| Mejora.",
        "ITU por E. coli y por S. Aureus.| Hepatitis C.| No fiebre.",
        "Insuf. renal y Enf. Crohn.| Sd. Down.",
        "Creatinina 1.8 mg/dl y 3.200 leucocitos.| Furosemida 40 mg i.v. cada 8 h. durante el ingreso.",
        "No fiebre.|Tos seca.",
        "HTA.|DM2.|Dislipemia.",
        "Fiebre no.| Tos seca.",
        "no fiebre.| tos seca.",
        "¿Neumonía?| Se pide una placa.",
        "Diabetes tipo 2.| Obesidad grado 3.| Gota.",
        "No fiebre|\ntos|\ndisnea",
        "HTA: no|\r\nDM: sí",
        "Hepatitis A|\nVitamina D baja",
        "No alergias medicamentosas conocidas hasta la fecha|\nhipertensión arterial|\ndiabetes",
        "Sin signos de\nTVP ni de\r\nTEP.",
        "No se aprecian en el estudio hoy\nadenopatías, masas ni otros signos\nindirectos de sangrado.",
    ],
)
def test_sentences(expected):
    assert sentences(expected.replace("|", "")) == [part.strip() for part in expected.split("|")]


@pytest.mark.parametrize(
    "text",
    [
        "1. Asma\n2. Gota\n3. Anemia",
        "1) Asma\n2) Gota\n3) Anemia",
        "1.- Asma 2.- Gota 3.- Anemia",
        "- Asma\n- Gota\n- Anemia",
        "• Asma • Gota • Anemia",
        "- Asma - Gota - Anemia",
        "a) Asma\nb) Gota\nc) Anemia",
        "\uf0b7\tAsma\r\uf0b7\tGota\r\uf0b7\tAnemia",
    ],
)
def test_items_of_a_list_lose_their_markers(text):
    assert sentences(text) == ["Asma", "Gota", "Anemia"]
    assert all(sentence.item for sentence in SEGMENTER.segment(text).sentences)


def test_text_without_punctuation_is_cut_and_loses_no_word():
    found = SEGMENTER.segment("dolor " * 80_000).sentences
    assert max(len(sentence.words) for sentence in found) == MAX_SENTENCE_WORDS
    assert sum(len(sentence.words) for sentence in found) == 80_000


def test_a_hospital_adds_headings_and_abbreviations(tmp_path):
    (tmp_path / "Headings.csv").write_text("Heading;Section\nSíntesis;Principal diagnosis\n", encoding="cp1252")
    (tmp_path / "abbreviations.tsv").write_text("abbreviation\tends sentence\nNeumo.\tnever\n")
    text = "SINTESIS: Neumo. Necrotizante."
    assert sentences(text, Segmenter(tmp_path)) == ["Neumo. Necrotizante."]
    assert sections(text, Segmenter(tmp_path)) == [Section.PRINCIPAL_DIAGNOSIS]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("Síntesis,summary,", "section is 'summary'"),
        ("Síntesis,plan,end", "inside has 'end'"),
        ("?,plan,", "the heading is empty"),
    ],
)
def test_a_mistake_in_a_hospitals_headings_names_the_file_and_line(tmp_path, row, problem):
    (tmp_path / "headings.csv").write_text(f"heading,section,inside\n\n{row}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"headings.csv, line 3: {problem}"):
        Segmenter(tmp_path)


def test_a_missing_site_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        Segmenter(tmp_path / "absent")


PIECES = [
    *"\n\n\r  .,:;-()¿?•1",
    "2. ",
    "AP",
    "Antecedentes",
    "EVOLUCIÓN",
    "ECG",
    "tos",
    "de",
    "Dr",
    "e\u0301",
    "\ufb01",
    "½",
    "ﹰ",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=40).map("".join))
def test_sentences_are_ordered_and_hold_their_words(text):
    document = SEGMENTER.segment(text)
    assert all(first.span.end <= second.span.start for first, second in pairwise(document.sentences))
    for sentence in document.sentences:
        assert (
            0
            <= sentence.span.start
            <= sentence.words[0].start
            < sentence.words[-1].end
            <= sentence.span.end
            <= len(text)
        )
        assert all(fold(text[word.start : word.end]) == word.folded for word in sentence.words)
        assert document.sentence_at(sentence.words[-1].start) is sentence


def test_a_lower_case_heading_ends_a_line_that_has_no_full_stop():
    document = Segmenter().segment("antecedentes: asma\nevolucion: favorable\njc: neumonia")
    assert [sentence.section for sentence in document.sentences] == [
        Section.PERSONAL_HISTORY,
        Section.COURSE,
        Section.DIAGNOSES,
    ]


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("Analítica\nHb 9.\n\nLos días en planta\nTuvo una flebitis.", "course"),
        ("Evolución\nBuena.\n\nNuestra conclusión\nEs una flebitis.", "diagnoses"),
        ("Diagnósticos\nGota.\n\nQué debe hacer en casa\nVigilar la flebitis.", "treatment"),
        ("Pruebas\nEco-Doppler.\n\nConclusión\nHay una flebitis.\n\nDiagnósticos\nGota.", "studies"),
        ("Antecedentes\nGota.\nEstuvo en planta\nTuvo una flebitis.", "personal_history"),
        ("Pruebas: normales.\nPuerperio: tuvo una flebitis.", "course"),
        ("Recomendaciones: reposo.\nAdenda: el estudio muestra una flebitis.", "treatment"),
    ],
)
def test_a_title_that_no_row_lists_opens_the_section_of_its_keyword(text, section):
    assert Segmenter().segment(text).sentence_at(text.index("flebitis")).section == section
