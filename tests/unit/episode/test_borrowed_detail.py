"""A term takes its type from elsewhere in the report only where that is about the patient."""

import pytest

from tests.support.episodes import proposed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Antecedentes familiares: madre con diabetes tipo 1.\nJuicio clínico: Diabetes mellitus.", {"E11.9"}),
        ("Antecedentes familiares: hermano con DM1.\nJuicio clínico: DM2. Nefropatía diabética.", {"E11.21"}),
        ("Juicio clínico: Diabetes mellitus. Se descarta diabetes tipo 1.", {"E11.9"}),
        ("Antecedentes: DM1.\nJuicio clínico: Cetoacidosis diabética.", {"E10.10"}),
        ("Antecedentes: DM (HbA1c 7%), tipo 1.\nJuicio clínico: Cetoacidosis diabética.", set()),
        ("Juicio clínico: DM2. Diabetes esteroidea. Retinopatía diabética.", set()),
    ],
)
def test_the_type_of_diabetes_is_the_patients_own_and_only_one(text, expected):
    assert {code for code in proposed(text) if code.startswith("E")} == expected


@pytest.mark.parametrize(("heading", "code"), [("Antecedentes familiares", "D49.0"), ("Anatomía patológica", "C18.9")])
def test_the_family_history_gives_no_clue_to_the_patients_terms(heading, code):
    found = proposed(f"{heading}: adenocarcinoma.\nJuicio clínico: Neoplasia de colon.")
    assert found & {"D49.0", "C18.9"} == {code}
