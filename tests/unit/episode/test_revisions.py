"""A report may take a diagnosis back. Routine that only looks like it must not."""

import pytest

from tests.support.episodes import codes_of, is_set_aside, proposed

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
        (AP + "epilepsia.\n" + COURSE + "nunca ha tenido crisis epilépticas." + GOUT, "G40.909"),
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
        "Adenda: se avisa al paciente de que no tenía infección.",
        "Adenda: el Dr. Uno ve el TC limpio.",
        "Adenda: el TC confirma un parénquima sano.",
        "Adenda: el TC no coincide con el diagnóstico.",
        "Adenda: neumonía inexistente.",
        "Adenda: el infiltrado es antiguo y se mantiene la cita.",
        "Adenda: dosis suspendida; TC sin infiltrados.",
        "Adenda: el servicio de Radiología encuentra los pulmones limpios.",
        "Nota: se descarta neumonía por el TC.",
        "Nota: un nuevo TC descarta neumonía.",
        "Nota: ya no se considera neumonía.",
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
        "Corrección\xa0lenta del sodio.",
        "Adenda: en los cultivos no hay crecimiento, se avisa a la paciente.\nServicio de Neumología. Página 2 de 2.",
        "Adenda: se añade omeprazol 20 mg.",
        "Ha recibido la vacuna antigripal.",
        "No precisa antibiótico para la neumonía.",
        "Al alta ya no tiene neumonía.",
    ],
)
def test_routine_leaves_the_diagnoses(postscript):
    assert {"J18.9", "I10"} <= proposed(PNEUMONIA + postscript)


def test_an_addendum_that_names_a_diagnosis_leaves_the_others():
    assert proposed("Diagnósticos: TEP. Erisipela.\nAdenda: el TEP no existió.") == {"A46"}


def test_a_known_disease_named_in_passing_does_not_shield_the_stay():
    assert is_set_aside(PNEUMONIA + "Adenda: en este paciente con HTA el infiltrado es antiguo.", "J18.9")


def test_an_addendum_above_the_report_counts_as_later():
    assert proposed("ADENDA: la neumonía no existió.\nDiagnósticos: Neumonía. Gota.") == {"M10.9"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (AP + "insuficiencia cardiaca.\n" + COURSE + "se descarta insuficiencia cardiaca como causa." + GOUT, "I50.9"),
        (COURSE + "presenta hiponatremia, que se corrige con suero. Al alta el sodio es normal." + GOUT, "E87.1"),
        (COURSE + "presenta erisipela. Se descarta.\nDiagnósticos: Erisipela.", "A46"),
        (AP + "diabetes tipo 2.\n" + COURSE + "se descarta retinopatía diabética." + GOUT, "E11.9"),
        (AP + "epilepsia.\n" + COURSE + "no ha tenido crisis epilépticas." + GOUT, "G40.909"),
        (AP + "asma.\n" + COURSE + "no ha tenido asma durante el ingreso." + GOUT, "J45.909"),
        (AP + "asma. Dependiente de otra persona para el aseo." + GOUT, "J45.909"),
        (COURSE + "presenta hipopotasemia. Se repone y el control es normal." + GOUT, "E87.6"),
        ("Diagnósticos:\n- Gota.\n- Sospecha de TEP. Descartado.", "M10.9"),
        ("Diagnósticos: Hipoglucemia por toma errónea de insulina.", "E16.2"),
    ],
)
def test_is_not_taken_back(text, code):
    assert code in proposed(text)


@pytest.mark.parametrize(
    ("addendum", "status"),
    [("El infiltrado no es agudo, ya estaba.", "review"), ("Añado al informe que es hipertenso.", "proposed")],
)
def test_an_addendum_that_the_sender_marked_needs_no_title(addendum, status):
    report = "Juicio clínico: neumonía.\nTratamiento: amoxicilina.\n\n"
    assert codes_of(report + addendum)["J18.9"].status == "proposed"
    assert codes_of(report + addendum, addenda=(len(report),))["J18.9"].status == status


@pytest.mark.parametrize(
    ("addendum", "added"),
    [
        ("Adenda: se añade el diagnóstico de fibrilación auricular.", "I48.91"),
        ("Adenda: no hay anemia, pero el folato es bajo. Debe añadirse el diagnóstico de hipotiroidismo.", "E03.9"),
        ("Adenda: se añade el diagnóstico de gota, que se omitió por error.", "M10.9"),
    ],
)
def test_an_addendum_that_adds_a_diagnosis_leaves_the_others(addendum, added):
    assert {"J18.9", "I10", added} <= proposed(PNEUMONIA + addendum)


@pytest.mark.parametrize(
    "addendum",
    [
        "Adenda: se descarta neumonía y se añade el diagnóstico de bronquitis aguda.",
        "Adenda: el diagnóstico pasa a ser bronquitis aguda.",
    ],
)
def test_an_addendum_that_replaces_a_diagnosis_has_the_last_word(addendum):
    assert proposed(PNEUMONIA + addendum) == {"I10", "J20.9"}


def test_a_diagnosis_that_is_only_to_be_added_on_a_condition_is_not():
    assert is_set_aside(PNEUMONIA + "Adenda: si se confirma, se añade el diagnóstico de gota.", "M10.9")


def test_what_something_turns_out_to_be_takes_back_no_other_diagnosis():
    text = (
        COURSE
        + "Presenta erisipela, que mejora. El día 3 se puncionó el bulto de la espalda, que resultó ser un lipoma."
    )
    assert "A46" in proposed(text + GOUT)
