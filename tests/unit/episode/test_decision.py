"""The principal diagnosis, POA and the order of the codes, through the shipped pack."""

import pytest

from codalta import Coder, Kind, Status
from codalta.episode.attribute_words import tokens_of
from codalta.pack import shipped_decision
from codalta.text.words import split_words


@pytest.fixture(scope="module", params=["fused", "lexicon"])
def coder(request):
    return Coder.load(method=request.param)


def diagnoses(coder, text):
    return [code for code in coder.code(text).proposed if code.kind is Kind.DIAGNOSIS]


@pytest.mark.parametrize(
    ("text", "principal"),
    [
        (
            "Motivo de ingreso: dolor abdominal.\nDiagnósticos:\nPancreatitis aguda.\nGota.\n"
            "Evolución: la ve Psiquiatría, que anota ánimo bajo. JC: trastorno adaptativo.",
            "K85.90",
        ),
        (
            "Antecedentes: asma, gota.\n\nQué ha pasado\nLlegó con fiebre y mejoró con antibiótico.\n\n"
            "Nuestra conclusión\nPielonefritis aguda.\nAsma estable.",
            "N10",
        ),
        ("Gestante de 39 semanas.\nDiagnósticos: Parto vaginal. Recién nacido vivo. Hemorragia posparto.", "O72.1"),
    ],
)
def test_the_principal_diagnosis_comes_from_the_whole_report(coder, text, principal):
    assert [code.code for code in diagnoses(coder, text) if code.principal] == [principal]


def test_what_arose_is_marked_under_any_title_and_comes_before_the_background(coder):
    text = (
        "Antecedentes: hipotiroidismo, exfumador. Ictus en 2015 sin secuelas.\nMotivo de ingreso: erisipela.\n\n"
        "Los días en planta\nAl quinto día presenta una hipopotasemia, que se repone.\n\n"
        "Diagnósticos: Erisipela. Hipotiroidismo. Fracaso renal agudo al ingreso."
    )
    marked = [(code.code, code.poa) for code in diagnoses(coder, text)]
    assert marked[:4] == [("A46", "S"), ("E87.6", "N"), ("N17.9", "S"), ("E03.9", "S")]
    assert {code for code, _ in marked[4:]} == {"Z87.891", "Z86.73"}


def test_review_holds_no_lab_name_and_no_symptom_of_a_coded_disease(coder):
    text = (
        "Enfermedad actual: fiebre, tos y dolor.\nAnalítica: bilirrubina 0,6, albúmina 4,1, ferritina 90.\n"
        "Diagnósticos: Neumonía neumocócica."
    )
    codes = coder.code(text).codes
    assert [code.code for code in codes if code.status is not Status.EXCLUDED and code.kind is Kind.DIAGNOSIS] == [
        "J13"
    ]


@pytest.mark.parametrize(
    ("words", "attribute", "is_stated"),
    [
        ("farmacorresistente", "intractable", True),
        ("con gangrena", "gangrene", True),
        ("sin gangrena", "gangrene", False),
    ],
)
def test_words_state_an_attribute_unless_they_deny_it(words, attribute, is_stated):
    table = shipped_decision().attribute_words
    surety = max((table.get(token, {}).get(attribute, 0) for token in tokens_of(split_words(words))), default=0)
    assert (surety > 0.5) is is_stated
