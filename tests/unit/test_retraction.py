"""A report may take a diagnosis back. Routine that only looks like it must not."""

import pytest

from tests.support.episodes import codes_of, proposed

AP = "Antecedentes personales: "
COURSE = "Evolución: "
GOUT = "\nDiagnósticos al alta: Gota."
PNEUMONIA = AP + "HTA.\nDiagnósticos: Neumonía.\nTratamiento: amoxicilina.\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (AP + "epilepsia.\n" + COURSE + "Neurología descarta epilepsia." + GOUT, "G40.909"),
        (AP + "diabetes tipo 2.\n" + COURSE + "aclara que nunca ha sido diabética." + GOUT, "E11.9"),
        (AP + "esclerosis múltiple. Esta etiqueta se le quitó en 2020." + GOUT, "G35.D"),
        (AP + "TEP en 2015.\n" + COURSE + "aquel TEP se anotó por error." + GOUT, "Z86.711"),
        (COURSE + "presenta fibrilación auricular. Finalmente se descarta." + GOUT, "I48.91"),
        (COURSE + "presenta hiperpotasemia. Se repite y es normal." + GOUT, "E87.5"),
        (COURSE + "se aprecia una hernia inguinal. En quirófano resultó ser un lipoma." + GOUT, "K40.90"),
        (GOUT + " Diabetes. No confirmada.", "E11.9"),
    ],
)
def test_what_is_taken_back_goes_to_review(text, code):
    found = codes_of(text)[code]
    assert found.status == "review"
    assert "ruled-out-later" in found.rules


@pytest.mark.parametrize(
    "postscript",
    [
        "Nota: tras revisar el TC se descarta neumonía.",
        "Observaciones: el radiólogo no confirma este diagnóstico.",
        "ADENDA (3/4): el infiltrado ya estaba en 2019.",
        "*** NOTA AÑADIDA EL 5/4 ***\nLa sombra es la del pezón.",
        "CORRECCIÓN: se trata de una bronquitis aguda.",
        "Revisadas las imágenes, los pulmones están bien.",
    ],
)
def test_a_postscript_reopens_the_stay_but_not_the_history(postscript):
    codes = codes_of(PNEUMONIA + postscript)
    assert (codes["J18.9"].status, codes["I10"].status) == ("review", "proposed")
    assert not any(code.principal for code in codes.values())


@pytest.mark.parametrize(
    "postscript",
    [
        "Adenda: se cambia la cita al día 9.",
        "Adenda: hemocultivos negativos. Se avisa a la paciente.",
        "Addendum: el TC confirma la neumonía.",
        "Queda anulada la pauta previa de enalapril.",
        "Si ha recibido este documento por error, destrúyalo.",
        "Corrección lenta del sodio.",
        "Se descarta neumonía por Legionella.",
    ],
)
def test_routine_leaves_the_diagnoses(postscript):
    assert {"J18.9", "I10"} <= proposed(PNEUMONIA + postscript)


def test_an_addendum_that_names_a_diagnosis_leaves_the_others():
    assert proposed("Diagnósticos: TEP. Erisipela.\nAdenda: el TEP no existió.") == {"A46"}


def test_an_addendum_above_the_report_counts_as_later():
    assert proposed("ADENDA: la neumonía no existió.\nDiagnósticos: Neumonía. Gota.") == {"M10.9"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (AP + "insuficiencia cardiaca.\n" + COURSE + "se descarta insuficiencia cardiaca como causa." + GOUT, "I50.9"),
        (COURSE + "presenta hiponatremia, que se corrige con suero. Al alta el sodio es normal." + GOUT, "E87.1"),
        (COURSE + "presenta erisipela. Se descarta.\nDiagnósticos: Erisipela.", "A46"),
        ("Diagnósticos: Hipoglucemia por toma errónea de insulina.", "E16.2"),
    ],
)
def test_is_not_taken_back(text, code):
    assert code in proposed(text)
