import pytest

from codalta import Coder, Kind, Status
from codalta.episode.procedures.model import FILE, ProcedureModel, shipped_model
from codalta.terminology.procedure_tables import matching_codes
from tests.support.episodes import codes_of, decide, packless_coder

LISTED = "Procedimientos: "
COURSE = "Evolución: "
DX = "\nDiagnósticos al alta: "


def procedures(text, **options):
    codes = decide(text, **options).codes
    return {code.code for code in codes if code.kind is Kind.PROCEDURE and code.status is Status.PROPOSED}


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        # No wording of the corpus has these codes.
        (LISTED + "biopsia percutánea de la glándula suprarrenal izquierda.", "0GB23ZX"),
        (LISTED + "angioplastia con balón de la arteria renal izquierda.", "047A3ZZ"),
        (COURSE + "se extrae por endoscopia un cuerpo extraño del duodeno.", "0DC98ZZ"),
        # Each axis from where it is stated.
        (LISTED + "colecistectomía.\n" + COURSE + "Se colocan cuatro trócares y se opera por laparoscopia.", "0FT44ZZ"),
        (LISTED + "nefrectomía radical laparoscópica." + DX + "Carcinoma de riñón izquierdo.", "0TT14ZZ"),
        (LISTED + "prótesis total de rodilla izquierda. Los componentes van cementados.", "0SRD0J9"),
        (LISTED + "colecistectomía laparoscópica, sin necesidad de convertir a cirugía abierta.", "0FT44ZZ"),
        ("Vía: laparoscópica [x] abierta [ ]. Conversión: no.\n" + LISTED + "colecistectomía.", "0FT44ZZ"),
        ("Abordaje: laparoscópico   Conversión: no\n" + LISTED + "colecistectomía.", "0FT44ZZ"),
        (COURSE + "se transfunden dos concentrados de hematíes por el catéter central.", "30243N1"),
        # One operation, several codes.
        (LISTED + "histerectomía total con doble anexectomía por laparotomía.", "0UT90ZZ 0UT20ZZ 0UT70ZZ"),
        (LISTED + "nefroureterectomía izquierda laparoscópica.", "0TT14ZZ 0TT74ZZ"),
        (LISTED + "implante de marcapasos bicameral.", "0JH606Z 02HK3JZ 02H63JZ"),
        (LISTED + "gastroscopia con biopsias de antro y de duodeno.", "0DB78ZX 0DB98ZX"),
        (LISTED + "prótesis total de rodilla bilateral cementada.", "0SRC0J9 0SRD0J9"),
        (COURSE + "Lesiones en la DA y en la CD. Se implanta un stent farmacoactivo en cada una.", "027135Z"),
        # An inspection is part of what it leads to.
        (COURSE + "Se hace una gastroscopia. Se logra la hemostasia endoscópica con dos hemoclips.", "0W3P8ZZ"),
    ],
)
def test_a_code_is_built_from_its_axes(text, codes):
    assert procedures(text) == set(codes.split())


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("colecistectomía", "0FT4"),
        ("nefrectomía izquierda", "0TT1"),
        ("nefrectomía laparoscópica", "0TT"),
        ("traqueostomía", "0B11"),
        ("implante de marcapasos", "0JH6"),
        ("cesárea en gestante a término", "10D00Z"),
        # The table's own value for a prosthesis whose cement is not told.
        ("prótesis total de cadera izquierda", "0SRB0JZ"),
    ],
)
def test_an_axis_that_the_report_does_not_give_is_not_guessed(text, code):
    assert procedures(f"{LISTED}{text}.") == {code}


def test_a_stent_is_not_taken_to_elute_a_drug():
    (code,) = procedures(LISTED + "angioplastia con stent en la descendente anterior." + DX + "IAM.")
    assert "02703DZ".startswith(code)


def test_a_side_in_the_history_is_not_the_operations():
    text = "Antecedentes personales: cólico de riñón derecho en 2010.\n" + LISTED + "nefrectomía laparoscópica."
    assert procedures(text) == {"0TT"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Precisa ventilación mecánica durante 20 horas.", "5A1935Z"),
        ("Ventilación mecánica durante treinta y seis horas.", "5A1945Z"),
        ("Ventilación mecánica desde la noche del 10 hasta el mediodía del 11.", "5A1935Z"),
        ("VMI >96 h.", "5A1955Z"),
        ("Ventilación mecánica durante sesenta horas.", "5A1945Z"),
        ("Ventilación mecánica del 27/02 al 06/03.", "5A1955Z"),
        ("Ventilación mecánica del 30 de diciembre al 2 de enero.", "5A1945Z"),
        ("Ventilación mecánica desde el 17/10 a las 22 h hasta el 18/10 a las 12 h.", "5A1935Z"),
        ("Ventilación mecánica del 07/02 (10 h) al 11/02 (12 h).", "5A1955Z"),
        ("El 3/5 a las 10:00 se conecta a ventilación mecánica. Se extuba el 7/5 a las 08:00.", "5A1945Z"),
        ("El día 9 empeora y queda en ventilación mecánica hasta el 15.", "5A1955Z"),
        ("Precisa VMNI 48 horas.", "5A09457"),
        ("Precisa oxigenoterapia de alto flujo durante seis días.", "5A0955A"),
        # These may lie on either side of a limit.
        ("Ventilación mecánica durante cuatro días.", "5A19"),
        ("Ventilación mecánica del 3 al 4 de mayo.", "5A19"),
        ("Precisa ventilación mecánica. Recibe antibiótico durante siete días.", "5A19"),
    ],
)
def test_hours_of_ventilation(text, code):
    assert procedures(COURSE + text) == {code}


@pytest.mark.parametrize(
    "text",
    [
        COURSE + "se programa {} para dentro de un mes.",
        COURSE + "no precisa {}.",
        COURSE + "se le hizo una {} en 2015.",
        "Antecedentes quirúrgicos: {}.",
    ],
)
@pytest.mark.parametrize("operation", ["colecistectomía laparoscópica", "biopsia abierta del deltoides izquierdo"])
def test_what_was_not_done_in_this_stay_stays_out(text, operation):
    assert procedures(f"{COURSE}se realiza {operation}.")
    assert procedures(text.format(operation)) == set()


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Se implanta prótesis total de rodilla cementada. Vía periférica en brazo izquierdo.", "0SR"),
        ("Se realiza nefrectomía laparoscópica, con una vía en el brazo izquierdo.", "0TT"),
        ("Se realiza toracocentesis evacuadora. Hemiparesia derecha sin cambios.", "0W9"),
        ("Se realiza nefrectomía laparoscópica." + DX + "Carcinoma renal.\nHemiparesia derecha.", "0TT"),
        ("Derrame pleural izquierdo. Se realiza toracocentesis evacuadora. Dolor en pie derecho.", "0W9B3ZZ"),
    ],
)
def test_the_side_of_another_body_part_is_not_the_operations(text, code):
    assert procedures(COURSE + text) == {code}


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        # The table of inspections has no appendix, so a coder chooses the part.
        ("Por sangrado es preciso convertir a laparotomía media.", "0DTJ0ZZ 0DJ"),
        ("Hay un plastrón. Se reconvierte a cirugía abierta.", "0DTJ0ZZ 0DJ"),
        ("No fue preciso convertir a laparotomía.", "0DTJ4ZZ"),
        ("Se le informó del riesgo de conversión a cirugía abierta.", "0DTJ4ZZ"),
    ],
)
def test_a_converted_operation_is_open(text, codes):
    assert procedures(f"{COURSE}Se realiza apendicectomía laparoscópica. {text}") == set(codes.split())


def test_two_stents_in_two_arteries_are_one_code():
    text = "angioplastia con un stent farmacoactivo en la descendente anterior y otro stent farmacoactivo en la CD."
    assert procedures(LISTED + text) == {"027135Z"}


@pytest.mark.parametrize("denial", ["sin necesidad de convertir", "sin conversión a cirugía abierta"])
@pytest.mark.parametrize(("operation", "prefix"), [("colecistectomía", "0FT4"), ("apendicectomía", "0DTJ")])
def test_a_denied_conversion_opens_nothing(operation, prefix, denial):
    assert procedures(f"{COURSE}Se realiza {operation} {denial}.") == {prefix}


def test_a_conversion_adds_the_endoscopic_inspection():
    text = LISTED + "colecistectomía laparoscópica que se reconvierte a cirugía abierta."
    assert procedures(text) == {"0FT40ZZ", "0FJ44ZZ"}


def test_an_operation_that_the_patient_arrives_with_is_not_proposed():
    assert not procedures("Paciente con colecistectomía y apendicectomía que acude por fiebre." + DX + "Neumonía.")
    assert procedures("Paciente que acude por dolor, y se realiza colecistectomía laparoscópica.") == {"0FT44ZZ"}


@pytest.mark.parametrize(
    ("text", "is_done"),
    [
        ("Ingresa para {0}. La intervención se suspende por fiebre.", False),
        ("Ingresa para {0}. Se anula la cirugía. El día 5 se realiza {0}.", True),
        ("Se intenta {0} sin éxito.", False),
        ("Reingresa a los diez días de una {0}.", False),
        ("Vuelve por fiebre una semana después de su {0}.", False),
        ("Se le hizo una {0} en la privada la semana pasada.", False),
        ("Procede del hospital comarcal, donde se le practicó una {0}.", False),
        ("Procede del hospital comarcal y llega a nuestro centro, donde se realiza {0}.", True),
    ],
)
def test_an_operation_that_was_called_off_or_done_before_the_stay(text, is_done):
    assert procedures(COURSE + text.format("colecistectomía laparoscópica")) == ({"0FT44ZZ"} if is_done else set())


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Bajo anestesia general con intubación orotraqueal, se realiza colecistectomía laparoscópica.", "0FT44ZZ"),
        ("Tiroidectomía total abierta. Ligadura de los pedículos, hemostasia y sutura por planos.", "0GTK0ZZ"),
        ("Aspiración de contenido gástrico al vomitar. Dilatación de la vía biliar.", ""),
        ("Se realiza dilatación endoscópica del esófago con balón.", "0D758ZZ"),
    ],
)
def test_a_step_or_a_finding_is_no_procedure(text, codes):
    assert procedures(COURSE + text) == set(codes.split())


def test_an_operation_at_the_end_of_a_long_course_is_read():
    day = "Revisión de la vía, extracción de analítica, retirada de sueros. Drenaje sin débito, sonda permeable. "
    assert "0DTJ4ZZ" in procedures(COURSE + day * 150 + "Se realiza apendicectomía laparoscópica.")


def test_what_there_is_no_room_to_build_goes_to_review(monkeypatch):
    monkeypatch.setattr("codalta.episode.procedures.operations._MOST_OPERATIONS", 1)
    found = codes_of(COURSE + "Se realiza apendicectomía laparoscópica. Se realiza colecistectomía laparoscópica.")
    assert {found[code].status for code in ("0DTJ4ZZ", "0FT44ZZ")} == {Status.PROPOSED, Status.REVIEW}


@pytest.mark.parametrize(
    ("course", "principal"),
    [
        ("Ingresa por fiebre e hipotensión.", "A41.51"),
        ("Ingresa por pielonefritis aguda, estable. Al cuarto día presenta sepsis por E. coli.", "N10"),
    ],
)
def test_a_concluded_sepsis_leads_unless_it_arose_in_the_stay(course, principal):
    assert codes_of(COURSE + course + DX + "Pielonefritis aguda.\nSepsis por E. coli.")[principal].principal


def test_a_baby_does_not_get_its_mothers_operation():
    assert procedures(LISTED + "cesárea segmentaria transversa.", age_years=0.01) == set()


def test_the_evidence_has_the_words_of_each_axis():
    found = codes_of(LISTED + "nefrectomía radical laparoscópica." + DX + "Carcinoma de riñón izquierdo.")["0TT14ZZ"]
    assert [one.text for one in found.evidence] == ["nefrectomía radical laparoscópica", "izquierdo"]
    assert "laterality" in found.rules


def test_a_hospital_can_leave_out_routine_imaging(tmp_path):
    text = LISTED + "radiografía de tórax. Ecocardiograma transtorácico. Coronariografía."
    assert {code[:3] for code in procedures(text)} == {"BW0", "B24", "B21"}
    (tmp_path / "groups.csv").write_text("group;codes\nunreported;B C !B20 !B21 !B30 !B31 !B40 !B41\n")
    found = codes_of(text, coder=packless_coder(tmp_path))
    assert {code[:3] for code, one in found.items() if one.status is Status.PROPOSED} == {"B21"}
    assert "does not code" in found["BW03ZZZ"].reason


def test_imaging_that_was_done_is_proposed_by_default():
    text = "Pruebas complementarias: Rx de tórax normal.\nDiagnósticos: Gota.\nPlan: se solicitará ecografía abdominal."
    assert {code.code for code in Coder.load().code(text).proposed} == {"M10.9", "BW03ZZZ"}


def test_a_hospitals_own_term_is_taken_at_its_word(tmp_path):
    (tmp_path / "vocabulary.csv").write_text("terms;code\ncolecistectomía exprés;0FB44ZZ\n")
    assert procedures(LISTED + "colecistectomía exprés laparoscópica.", coder=packless_coder(tmp_path)) == {"0FB44ZZ"}


def test_it_needs_no_network():
    coding = Coder.load(method="lexicon").code(LISTED + "angioplastia con balón de la arteria renal izquierda.")
    assert [code.code for code in coding.proposed] == ["047A3ZZ"]


def test_every_target_is_in_the_tables():
    prefixes = shipped_model().weights.target_of
    assert len(prefixes) > 7000
    assert all(map(matching_codes, prefixes))


def test_the_file_is_small_and_is_written_as_it_is_read():
    assert FILE.stat().st_size < 1_500_000
    assert ProcedureModel.from_bytes(FILE.read_bytes()).to_bytes() == FILE.read_bytes()
