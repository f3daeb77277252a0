import pytest

from codalta.codes import Kind
from codalta.terminology.attributes import Acuity, Encounter, Side
from codalta.terminology.catalogue import Catalogue

D, P = Kind.DIAGNOSIS, Kind.PROCEDURE
CATALOGUE = Catalogue.load()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("S72.141A", {"side": Side.RIGHT, "encounter": Encounter.INITIAL, "open_fracture": False}),
        ("s72142b", {"side": Side.LEFT, "encounter": Encounter.INITIAL, "open_fracture": True}),
        ("S72.143G", {"side": None, "encounter": Encounter.SUBSEQUENT}),
        ("T81.500S", {"side": None, "encounter": Encounter.SEQUELA}),  # A foreign body "left in" the patient.
        ("M17.0", {"side": Side.BILATERAL, "encounter": None}),
        ("H54.11", {"side": None}),  # One eye is blind, and the other sees poorly.
        ("I50.21", {"acuity": Acuity.ACUTE}),
        ("I50.23", {"acuity": Acuity.ACUTE_ON_CHRONIC}),
        ("J44.1", {"acuity": Acuity.CHRONIC, "present": {"exacerbation"}}),
        ("K25.4", {"acuity": None, "present": {"hemorrhage"}}),  # "Chronic or unspecified".
        ("K25.9", {"acuity": None, "present": set(), "absent": {"hemorrhage", "perforation"}}),
        ("I26.99", {"acuity": None, "absent": {"acute cor pulmonale"}}),
        ("N18.31", {"stage": "3a"}),
        ("L89.153", {"stage": "3"}),
        ("H40.1112", {"stage": "moderate", "side": Side.RIGHT}),
        ("I12.9", {"stage": None}),  # Stages 1 to 4.
        ("O14.13", {"trimester": 3}),
        ("O14.14", {"trimester": None}),
    ],
)
def test_what_a_diagnosis_states(code, expected):
    attributes = CATALOGUE.attributes(code, D)
    assert {name: getattr(attributes, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("code", "side"), [("0SRC0J9", Side.RIGHT), ("0SRD", Side.LEFT), ("0SR", None), ("0FT44ZZ", None)]
)
def test_a_procedures_side(code, side):
    assert CATALOGUE.attributes(code, P).side is side


@pytest.mark.parametrize(
    ("code", "kind", "sibling"),
    [
        ("S72.141A", D, "S72.143A"),
        ("S72.142D", D, "S72.143D"),
        ("C50.412", D, "C50.419"),
        ("I69.354", D, "I69.359"),
        ("I70.211", D, "I70.219"),
        ("M17.11", D, "M17.10"),
        ("M17.0", D, "M17.10"),
        ("M17.4", D, "M17.5"),
        ("K40.20", D, "K40.90"),
        ("I87.003", D, "I87.009"),
        # Only a wider site has a code with no side.
        ("T84.54XA", D, "T84.50XA"),
        ("T84.020D", D, "T84.029D"),
        ("M97.01XA", D, "M97.9XXA"),
        ("M84.431A", D, "M84.439A"),
        ("S62.602A", D, "S62.608A"),
        ("I70.733", D, None),
        ("I10", D, "I10"),
        ("I50.1", D, None),
        ("0DTF0ZZ", P, "0DTE0ZZ"),
        ("0SRC0J9", P, None),
    ],
)
def test_the_sibling_without_a_side(code, kind, sibling):
    assert CATALOGUE.without_side(code, kind) == sibling
