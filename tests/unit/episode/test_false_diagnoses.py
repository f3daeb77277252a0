"""Wording that names a disease which the patient does not have, beside wording for one that they do."""

import pytest

from tests.support.episodes import codes_of, decide, guess, is_set_aside, proposed

AP = "Antecedentes personales: "
DX = "\nDiagnósticos al alta: "
GOUT = DX + "Gota."


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Motivo de ingreso: colecistitis aguda." + GOUT, "K81.0"),
        ("Varón derivado con diagnóstico de erisipela." + GOUT, "A46"),
        ("Gestante de 39 semanas. Amenaza de aborto al principio." + DX + "Parto eutócico.", "O20.0"),
        ("Evolución: la ecografía muestra una esteatosis hepática." + GOUT, "K76.0"),
        (AP + "vive con su esposa, que tiene Parkinson." + GOUT, "G20.A1"),
        (AP + "epilepsia en su marido." + GOUT, "G40.909"),
        (AP + "\nDislipemia: -\nAsma: sí" + GOUT, "E78.5"),
        (AP + "\nEpilepsia [ ] Asma [x]" + GOUT, "G40.909"),
        (GOUT + " Nódulo tiroideo, a descartar cáncer de tiroides.", "C73"),
        (GOUT + " Sarcoidosis improbable.", "D86.9"),
        (GOUT + " Hiponatremia espuria.", "E87.1"),
        (GOUT + " Hepatitis C con RVS.", "B19.20"),
        ("Es normal tener hematuria unos días después de la prueba.", "R31.9"),
    ],
)
def test_is_not_proposed(text, code):
    assert "M10.9" in proposed(text) or GOUT not in text
    assert is_set_aside(text, code)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Motivo de ingreso: erisipela.\nEvolución: presenta una erisipela extensa." + GOUT, "A46"),
        ("Evolución: el TC muestra una neumonía." + GOUT, "J18.9"),
        (AP + "hernia de hiato." + GOUT, "K44.9"),
        (AP + "miocardiopatía dilatada, pendiente de trasplante." + GOUT, "I42.0"),
        (AP + "\nEpilepsia [ ] Asma [x]" + GOUT, "J45.909"),
        (AP + "\nAsma [x] Epilepsia [ ]" + GOUT, "J45.909"),
        (AP + "diabetes postrasplante." + GOUT, "E13.9"),
        (DX + "itu por e. coli.", "N39.0"),
    ],
)
def test_is_still_proposed(text, code):
    assert code in proposed(text)


@pytest.mark.parametrize(
    ("text", "principal"),
    [
        ("Motivo de ingreso: erisipela." + DX + "HTA. Dislipemia. Erisipela.", "A46"),
        (DX + "HTA. Dislipemia. Erisipela.", "A46"),
        (DX + "HTA. Dislipemia.", "I10"),
        ("Evolución: al tercer día presenta un TEP." + DX + "TEP postoperatorio. Gonartrosis derecha.", None),
        ("Mujer que ingresa por shock séptico y sepsis." + DX + "Shock séptico. Peritonitis.", "A41.9"),
        (DX + "Los previos. Erisipela.", "A46"),
        (AP + "asma.\nDiagnóstico principal: Los previos.\nOtros diagnósticos: gota.", None),
    ],
)
def test_principal_of_a_list_in_any_order(text, principal):
    assert [code.code for code in decide(text).codes if code.principal] == ([principal] if principal else [])


def test_los_previos_revives_nothing_that_is_over():
    text = AP + "asma, TEP en 2015." + DX + "Erisipela. Los previos."
    assert proposed(text) == {"A46", "J45.909", "Z86.711"}
    assert codes_of(text)["I26.99"].status == "excluded"


@pytest.mark.parametrize(
    ("text", "without", "code"),
    [
        (AP + "ERC estadio 5, en hemodiálisis hasta 2015." + GOUT, " hasta 2015", "Z99.2"),
        (AP + "portadora de hemofilia." + GOUT, "portadora de ", "D66"),
        (DX + "DM2. Polineuropatía por oxaliplatino.", " por oxaliplatino", "E11.42"),
    ],
)
def test_a_few_words_keep_a_code_from_being_derived(text, without, code):
    assert code in proposed(text.replace(without, ""))
    assert code not in proposed(text)


@pytest.mark.parametrize(("heading", "status"), [("Tratamiento habitual", "excluded"), ("Alergias", "proposed")])
def test_a_usual_drug_is_no_allergy(heading, status):
    text = f"{heading}: diclofenaco." + GOUT
    assert codes_of(text, ranked=[guess("Z88.6", text, "diclofenaco")])["Z88.6"].status == status
