import pytest

from codalta.codes import Kind
from codalta.terminology.imported import read_published, store
from codalta_worker.review.codebook import Codebook
from tests.support.review import codebook

D, P = Kind.DIAGNOSIS, Kind.PROCEDURE


def offered(query, kind):
    return {option.code: option.title for option in codebook().choose(query, kind).options}


@pytest.mark.parametrize(
    ("query", "kind", "first"),
    [
        ("HTA", D, "I10"),
        ("hipertension ARTERIAL", D, "I10"),
        ("essential hypertension", D, "I10"),
        ("renal aguda insuficiencia", D, "N17.9"),
        ("e119", D, "E11.9"),
        ("E11,9 ", D, "E11.9"),
        ("colecistectomia laparosc", P, "0FT44ZZ"),
        ("resección vesícula abierta", P, "0FT40ZZ"),
        ("0ft44zz", P, "0FT44ZZ"),
    ],
)
def test_a_code_is_found_as_people_type_it(query, kind, first):
    choice = codebook().choose(query, kind)
    assert (choice.typed or choice.options[0].code) == first


@pytest.mark.parametrize("query", ["", "de la", "%", "zzzzzz", "\0", "~"])
def test_nonsense_finds_nothing(query):
    assert offered(query, D) == {}


def test_a_procedure_is_built_axis_by_axis():
    assert offered("", P)["0"] == "Médico-quirúrgica"
    assert offered("0F", P)["0FT"] == "Resección"
    assert offered("0FT", P)["0FT4"] == "Vesícula biliar"
    assert offered("0FT4", P) == {"0FT40ZZ": "Abierto", "0FT44ZZ": "Endoscópico percutáneo"}
    assert offered("0W993", P)["0W9930Z"] == "Dispositivo de drenaje"
    assert codebook().choose("BW2", P).axes[4] == "Contraste"


@pytest.mark.parametrize(
    ("start", "kind"), [("0SR9", P), ("BR", P), ("G", P), ("5A1", P), ("S72.0", D), ("W19", D), ("I50", D)]
)
def test_the_choices_lead_to_every_final_code_and_to_no_other(start, kind):
    reached, waiting = [], [start]
    while waiting:
        for option in codebook().choose(waiting.pop(), kind).options:
            assert option.title
            (reached if option.final else waiting).append(option.code)
    assert sorted(reached) == list(codebook().catalogue.finals(start, kind))


def test_an_imported_catalogue_gives_the_titles_and_the_codes_in_force(tmp_path):
    table = tmp_path / "procedimientos-2026.csv"
    table.write_text("Código;Descripción\n0FT40ZZ;Resección de vesícula biliar, abordaje abierto\n", "utf-8")
    store(read_published(table)[0], tmp_path)
    imported = Codebook(tmp_path)
    for query in ("reseccion vesicula", "colecistectomía"):
        (option,) = (option for option in imported.choose(query, P).options if option.final)
        assert (option.code, option.title) == ("0FT40ZZ", "Resección de vesícula biliar, abordaje abierto")


def test_a_final_code_opens_among_its_siblings():
    assert {"S72.141A", "S72.142A", "S72.141D"} <= offered("S72.141A", D).keys()
    assert "S72.142D" not in offered("S72.141A", D)
    assert list(offered("0FT44ZZ", P)) == ["0FT40ZZ", "0FT44ZZ"]


def test_a_codes_notes_are_given_by_the_codes_that_they_cite():
    cited = {each.heading: each.cited for each in codebook().notes("E11.9", D).instructions}
    assert cited["Excluye 1"]["E10"] == "Diabetes mellitus tipo 1"
    assert "Z79.4" in cited["Utilice código adicional"]
    assert codebook().notes("0W9930Z", P).axes["Dispositivo"] == "Dispositivo de drenaje"


@pytest.mark.parametrize(
    ("code", "subject", "cited", "title"),
    [
        ("O24.410", "Las semanas de gestación, si se conocen", "Z3A", "emanas de gestación"),
        ("L27.0", "El fármaco que lo causa, si es un efecto adverso", "T36-T50", "antibióticos"),
        ("N39.0", None, "B95-B97", "De «Estreptococo"),
    ],
)
def test_a_note_that_lists_no_single_code_is_shown_too(code, subject, cited, title):
    (note,) = (each for each in codebook().notes(code, D).instructions if "adicional" in each.heading)
    assert (next(iter(note.subjects), None), title in note.cited[cited]) == (subject, True)
