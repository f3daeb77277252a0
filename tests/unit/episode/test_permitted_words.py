"""Unknown wording sends a term to review and plain wording does not."""

import pytest

from tests.support.episodes import codes_of, proposed

AP = "Antecedentes personales: "
COURSE = "Evolución: "
GOUT = "\nDiagnósticos al alta: Gota."


@pytest.mark.parametrize(
    ("text", "code", "word"),
    [
        (COURSE + "hay varicela en su colegio." + GOUT, "B01.9", "colegio"),
        (COURSE + "su inquilino presenta erisipela." + GOUT, "A46", "inquilino"),
        (COURSE + "se observa un neumotórax, que era un pliegue." + GOUT, "J93.9", "que"),
        (AP + "alergia a penicilina desetiquetada." + GOUT, "Z88.0", "desetiquetada"),
        (AP + "epilepsia, aunque nadie la vio." + GOUT, "G40.909", "aunque"),
        ("Varón de 30 años que prepara una tesis sobre la malaria.", "B54", "tesis"),
        (GOUT + " Temor obsesivo al cáncer de mama.", "C50.919", "Temor"),
        (GOUT + " Educación sanitaria sobre diabetes, obesidad y asma.", "E66.9", "Educación"),
        (GOUT + " Cirrosis, dato inventado.", "K74.60", "dato"),
        (GOUT + " Diabetes (anotación ajena).", "E11.9", "anotación"),
        (GOUT + " Estudio de TEP.", "I26.99", "de"),
        (GOUT.upper() + " VARICELA EN SU AULA.", "B01.9", "AULA"),
        (AP + "asma." + GOUT + " Asma leve persistente tachada.", "J45.909", "tachada"),
    ],
)
def test_unknown_wording_goes_to_review_and_is_quoted(text, code, word):
    found = codes_of(text)[code]
    assert found.status == "review"
    assert "unknown-wording" in found.rules
    assert found.reason.endswith(f'"{word}"')


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (COURSE + "al tercer día presenta hiponatremia e hipopotasemia leves, que se corrigen." + GOUT, "E87.6"),
        (COURSE + "el TC muestra una neumonía basal derecha que precisa antibiótico." + GOUT, "J18.9"),
        (AP + "toca el oboe, asma desde 2010, vive sola." + GOUT, "J45.909"),
        ("Mujer de 50 años, luthier, asmática, que tropezó ayer." + GOUT, "J45.909"),
        (GOUT + " Erisipela bullosa extensa de evolución caprichosa.", "A46"),
        (GOUT + " Disección aórtica de tipo Fulano.", "I71.00"),
        (GOUT + " Bocio multinodular no tóxico.", "E04.2"),
        (GOUT + " Diabetes tipo 2, bonito control metabólico.", "E11.9"),
        (GOUT + " Probable pielonefritis aguda.", "N10"),
    ],
)
def test_plain_wording_is_proposed(text, code):
    assert code in proposed(text)
