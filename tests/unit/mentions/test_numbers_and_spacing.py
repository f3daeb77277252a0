"""A number beside a term need not be its type, and spacing changes no code."""

import pytest

from tests.support.episodes import proposed


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("Diabetes mellitus (HbA1c 8%)", {"E11.9"}),
        ("DM HbA1c 7,2%", {"E11.9"}),
        ("ERC G4 (CR basal 2,1)", {"N18.4"}),
        ("IRC ESTADIO 3 (CREATININA HABITUAL 1,6)", {"N18.30"}),
        ("ERC (KDIGO 4)", {"N18.4"}),
        ("ERC (G3a)", {"N18.31"}),
        ("Diabetes mellitus (DM) tipo 1", {"E10.9"}),
        ("DM (HbA1c 7%) tipo 1", set()),
        ("Diabetes (última glicada de 7,1%), tipo I", set()),
        ("Diabetes mellitus e infarto de miocardio tipo 1", {"E11.9", "I21.9"}),
        ("DM1 año 2005", {"E10.9"}),
    ],
)
def test_a_value_is_no_type_or_stage(item, expected):
    assert proposed(f"Diagnósticos: {item}.") == expected


def test_a_duration_is_no_type():
    assert "E10.9" not in proposed("Antecedentes personales: DM de 1 año de evolución.")


@pytest.mark.parametrize("spelling", [str, str.upper])
@pytest.mark.parametrize("space", [" ", "  ", "\xa0"])
@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Diagnósticos: Trastorno depresivo mayor recurrente, episodio grave sin psicosis.", "F33.2"),
        ("Gestante. Diagnósticos: Amenaza de parto prematuro en la semana 33.", "Z3A.33"),
        ("Gestante. Diagnósticos: Gestación de 39 semanas. Parto eutócico.", "Z3A.39"),
        ("Recién nacido de 1900 g. Diagnósticos: Prematuridad. Bajo peso al nacer.", "P07.17"),
    ],
)
def test_spacing_and_capitals_keep_the_detail(text, code, space, spelling):
    assert code in proposed(spelling(text).replace(" ", space))
