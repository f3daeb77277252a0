"""What leads a stay that treats a metastasis or gives aftercare. The reports are model-written."""

import pytest

from codalta import Report, Status
from codalta.codes import NoteKind
from tests.support.episodes import codes_of, decide, guess, proposed, shipped

DX = "\nDiagnóstico principal: "
DONE = "\nProcedimientos: "
COLON = DX + "Adenocarcinoma de sigma con metástasis hepáticas."
BREAST = DX + "Cáncer de mama derecha con metástasis óseas."


def principal(coding):
    return next((code.code for code in coding.codes if code.principal), None)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (COLON + DONE + "hepatectomía derecha abierta.", "C78.7"),
        (COLON + DONE + "sigmoidectomía laparoscópica. Hepatectomía derecha abierta.", "C18.7"),
        (COLON + DONE + "biopsia hepática percutánea.", "C18.7"),
        (COLON, "C18.7"),
        ("Evolución: se administra radioterapia paliativa sobre la columna." + BREAST, "C79.51"),
        ("Evolución: se administra radioterapia sobre la mama y la columna." + BREAST, "C50.911"),
        ("Antecedentes personales: radioterapia sobre la columna en 2020." + BREAST, "C50.911"),
        ("Evolución: no se administra radioterapia sobre la columna." + BREAST, "C50.911"),
    ],
)
def test_a_metastasis_leads_if_only_it_is_treated(text, code):
    assert principal(decide(text)) == code


def test_a_guess_that_opens_with_the_primary_does_not_lead():
    words = "Cáncer de pulmón estadio IV con afectación ósea y hepática"
    found = codes_of(DX + words, ranked=[guess("C78.7", DX + words, words)])
    assert found["C34.90"].principal
    assert [one.text for one in found["C78.7"].evidence] == ["afectación ósea y hepática"]


def test_the_operation_on_the_metastasis_may_be_in_another_note():
    operation = Report(text=DONE + "hepatectomía derecha abierta.", kind=NoteKind.OPERATION)
    assert principal(shipped().code_stay([operation, Report(text=COLON)])) == "C78.7"


@pytest.mark.parametrize(("site", "status"), [("cerebral", Status.EXCLUDED), ("en el otro pulmón", Status.PROPOSED)])
def test_the_organ_of_a_primary_is_no_site_of_its_metastases(site, status):
    text = f"{DX}Adenocarcinoma de pulmón con metástasis {site}."
    found = codes_of(text, ranked=[guess("C78.00", text, f"pulmón con metástasis {site}")])
    assert found["C78.00"].status is status


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Ingresa para cierre de ileostomía." + DX + "Portador de ileostomía.", "Z43.2"),
        (DX + "Cierre de colostomía.", "Z43.3"),
        (DX + "Retirada de material de osteosíntesis de tobillo derecho.", "Z47.2"),
        (DX + "Convalecencia tras prótesis total de cadera derecha.", "Z47.1"),
    ],
)
def test_aftercare_leads_the_stay_that_is_for_it(text, code):
    assert principal(decide(text)) == code


@pytest.mark.parametrize(
    "text",
    [
        "Antecedentes personales: cierre de ileostomía." + DX + "Neumonía.",
        DX + "Neumonía.\nDiagnósticos secundarios: Cierre de ileostomía.",
        "Evolución: ingresará para cierre de ileostomía." + DX + "Neumonía.",
        "Ingresó en marzo para cierre de ileostomía." + DX + "Neumonía.",
    ],
)
def test_the_aftercare_of_another_stay_is_not_coded(text):
    assert {code for code in proposed(text) if code[0] in "JZ"} == {"J18.9"}


def test_a_stoma_that_is_closed_has_its_operation():
    assert proposed(DX + "Cierre de ileostomía." + DONE + "cierre de ileostomía.") == {"Z43.2", "0DBB"}
    assert proposed(DX + "Cierre de colostomía." + DONE + "cierre de colostomía.") == {"Z43.3", "0DB"}
