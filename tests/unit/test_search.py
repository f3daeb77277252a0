import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind
from codalta.files.tables import read_table
from codalta.search import Search
from codalta.search.names import WORDINGS
from codalta.terminology.attributes import Side
from tests.support.episodes import shipped

D, P = Kind.DIAGNOSIS, Kind.PROCEDURE
CATALOGUE = shipped().catalogue
SEARCH = Search(CATALOGUE, shipped().vocabulary)


def found(query, kind=D):
    return [hit.code for hit in SEARCH.find(query, kind)]


@pytest.mark.parametrize(
    ("query", "kind", "first"),
    [
        ("fractura pertrocantérea derecha", D, "S72.141A"),
        ("FX PERTROCANTEREA IZDA", D, "S72.142A"),
        ("fractura de cadera derecha", D, "S72.001A"),
        ("cáncer de mama derecha", D, "C50.911"),
        ("neumonía lóbulo inferior derecho", D, "J18.1"),
        ("prótesis de rodilla derecha", D, "Z96.651"),
        ("prótesis de rodilla derecha", P, "0SRC0JZ"),
        ("TAC craneal sin contraste", P, "BW28ZZZ"),
        ("ca pulmon LSI", D, "C34.12"),
        ("H.T.A.", D, "I10"),
        # A slip, a word too many, a word cut short, and words wrongly spaced.
        ("hipontaremia", D, "E87.1"),
        ("gonartrosis izqueirda", D, "M17.12"),
        ("paciente con hiponatremia qwxyzk", D, "E87.1"),
        ("fibrilación auricular parox", D, "I48.0"),
        ("hipo natremia", D, "E87.1"),
        ("gastroscopia completa", P, "0DJ08ZZ"),
        ("cistoscopia parcial", P, "0TJB8ZZ"),
        ("colonoscopia con biopsia de ciego", P, "0DBH8ZX"),
        ("artrodesis tobillo dcho", P, "0SGF03Z"),
        # Everyday words.
        ("potasio alto", D, "E87.5"),
        ("tensión baja", D, "I95.9"),
        ("dolor de barriga", D, "R10.9"),
        # Only an inclusion term has this name.
        ("Bogaert", D, "A81.1"),
        ("hernia umbilical con obstrucción", D, "K42.0"),
        ("hernia umbilical sin obstrucción", D, "K42.9"),
        ("secuela fractura cuello fémur izq", D, "S72.002S"),
        ("fractura abierta diáfisis tibia dcha", D, "S82.201B"),
        ("i50", D, "I50.9"),
        ("z85 mama", D, "Z85.3"),
        ("0dt apéndice laparoscópica", P, "0DTJ4ZZ"),
    ],
)
def test_the_first_code(query, kind, first):
    assert found(query, kind)[0] == first


def test_the_other_side_is_never_offered():
    sides = {CATALOGUE.attributes(code, D).side for code in found("fractura de radio derecho")}
    assert Side.RIGHT in sides
    assert Side.LEFT not in sides


def test_an_injury_is_offered_once_unless_its_code_is_typed():
    assert [code for code in found("fractura pertrocantérea derecha") if code.startswith("S72.141")] == ["S72.141A"]
    assert sorted(found("S72.141")) == list(CATALOGUE.finals("S72.141", D))


@pytest.mark.parametrize("query", ["", "de la", "derecha", "sin", "qwxyzk", "sin qwxyzk"])
def test_words_that_name_nothing_find_nothing(query):
    assert found(query) == []


@given(st.text(max_size=60), st.sampled_from(Kind))
@settings(deadline=None)
def test_any_text_gives_final_codes_with_titles(query, kind):
    assert all(CATALOGUE.is_final(hit.code, kind) and hit.title for hit in SEARCH.find(query, kind))


@pytest.mark.parametrize("kind", Kind)
def test_the_wordings_are_for_codes_of_the_edition(kind):
    codes = [row["code"] for row in read_table(WORDINGS[kind], ("code", "wordings"))]
    assert len(codes) > 700
    assert [code for code in codes if not CATALOGUE.knows(code, kind)] == []
