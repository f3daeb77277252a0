import gzip
import json
import re

import openpyxl
import pytest
from typer.testing import CliRunner

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import CodeSet
from codalta.terminology.entry import Marker
from codalta.terminology.imported import read_published, store
from codalta.terminology.mapped_file import SortedLines
from codalta.terminology.titles.stored import in_spanish
from codalta_worker.cli import app
from tests.support.episodes import codes_of, packless_coder

DIAGNOSIS, PROCEDURE = Kind.DIAGNOSIS, Kind.PROCEDURE
CATALOGUE = Catalogue.load()
HEADER = ["Código", "Descripción", "Nodo_Final", "Manifestación", "Mujer", "Hombre", "Poa_Exento"]
ROWS = [
    ["Cap.09", "Aparato circulatorio", 0, None, None, None, None],
    ["I10-I16", "Enfermedades hipertensivas", 0, None, None, None, None],
    ["I10", "Hipertensión de prueba", 1, None, None, None, 1],
    ["R51", "Cefalea de prueba", 1, None, None, None, None],
    ["N40", "Próstata de prueba", 0, None, None, 1, None],
    ["N40.0", "Próstata sin síntomas", 1, None, None, 1, None],
]


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notas de la edición"])
    sheet = book.create_sheet("ES2026 Completa + Marcadores")
    for row in [["Tabla de referencia"], [], HEADER, *ROWS]:
        sheet.append(row)
    book.save(path)
    return path


def imported(path, site):
    store(read_published(path)[0], site)
    return Catalogue.load(site)


@pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")
def test_reads_the_same_codes_and_titles_as_the_package_that_holds_them():
    import simple_icd_10_cm as reference

    leaves = {code for code in reference.get_all_codes() if reference.is_leaf(code) and "-" not in code}
    assert set(CATALOGUE.finals("", DIAGNOSIS)) == leaves
    for code in sorted(leaves)[::97]:
        if len(code) < 8:
            assert CATALOGUE.english_title(code, DIAGNOSIS) == reference.get_description(code)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("r51", "R51.9"),
        ("N18.3", "N18.30"),
        ("W19.XXX", "W19.XXXA"),
        ("S72.002", "S72.002A"),
        ("T81.4XX", "T81.40XA"),
        ("K83.0", "K83.09"),
        ("I10", "I10"),
        ("C50.9", "C50.9"),  # Female or male: no subdivision claims nothing.
        ("U99", None),
    ],
)
def test_carries_old_diagnoses_forward(old, new):
    assert CATALOGUE.carry_forward(old, DIAGNOSIS) == new


def test_a_procedure_prefix_is_known_but_not_final():
    assert CATALOGUE.knows("0QS6", PROCEDURE)
    assert not CATALOGUE.is_final("0QS6", PROCEDURE)
    assert CATALOGUE.english_title("0qs6", PROCEDURE) == "Reposition Right Upper Femur"


def test_notes_and_markers():
    assert "E10.9" in CATALOGUE.excludes1("E11.22")
    assert "N18.30" not in CATALOGUE.excludes1("E11.22")
    assert "G30.9" in CATALOGUE.code_first("F02.80")
    assert [entry.code for entry in CATALOGUE.lineage("E11.22")] == ["E11", "E11.2", "E11.22"]
    assert Marker.MANIFESTATION in CATALOGUE.markers("F02.80", DIAGNOSIS)
    assert Marker.MALE in CATALOGUE.markers("0VT00ZZ", PROCEDURE)
    assert not CATALOGUE.markers("J13", DIAGNOSIS)


def test_a_code_inherits_the_notes_of_its_section():
    assert "P37.0" in CATALOGUE.excludes1("A15.0")
    assert "P37.0" not in CATALOGUE.excludes1("A09")


@pytest.mark.parametrize(
    ("prefix", "lines"),
    [("", ["a", "b1", "b2", "d"]), ("a", ["a"]), ("b", ["b1", "b2"]), ("c", []), ("d", ["d"]), ("z", []), ("é", [])],
)
def test_sorted_lines_are_found_by_their_start(tmp_path, prefix, lines):
    (path := tmp_path / "sorted.txt").write_bytes(b"zone\na\nb1\nb2\nd\n")
    assert SortedLines(path, header_lines=1).starting_with(prefix) == lines


def test_every_bundled_procedure_is_where_a_search_expects_it():
    codes = list(CATALOGUE.finals("", Kind.PROCEDURE))
    assert codes == sorted(codes)
    assert all(CATALOGUE.english_title(code, Kind.PROCEDURE) for code in [*codes[::500], codes[-1]])


def test_overlapping_ranges_and_exceptions():
    codes = CodeSet.parse("I20-I25 I21 I24-I26.0 !I21.4 !I21.3-I22")
    inside = [code for code in ("I19", "I20", "I21.2", "I21.4", "I22.9", "I23", "I26.09", "I26.9") if code in codes]
    assert inside == ["I20", "I21.2", "I23", "I26.09"]


def test_code_sets():
    codes = CodeSet.parse("i20-i25, E11.2 !I25.2")
    assert [code for code in ("I19", "I20", "I25.9", "I25.2", "I26", "E11.22", "E11.9") if code in codes] == [
        "I20",
        "I25.9",
        "E11.22",
    ]


def test_a_ministry_table_takes_over_titles_validity_and_its_markers(tmp_path):
    catalogue = imported(workbook(tmp_path / "Diagnosticos_2026.xlsx"), tmp_path / "site")
    assert catalogue.edition == "CIE-10-ES 2026, ICD-10-PCS 2024"
    assert catalogue.spanish_title("I10", DIAGNOSIS) == "Hipertensión de prueba"
    assert catalogue.finals("", DIAGNOSIS) == ("I10", "N40.0", "R51")
    assert catalogue.carry_forward("R51.9", DIAGNOSIS) == "R51"
    assert catalogue.markers("I10", DIAGNOSIS) == {Marker.POA_EXEMPT}
    # The table has no column for age.
    assert catalogue.markers("N40.0", DIAGNOSIS) == {Marker.MALE, Marker.ADULT}


def test_the_episode_proposes_only_codes_of_the_imported_edition(tmp_path):
    imported(workbook(tmp_path / "tabla.xlsx"), tmp_path)
    coder = packless_coder(tmp_path)
    codes = codes_of("Diagnósticos al alta: Cefalea. Hipertensión arterial. Asma.", coder=coder)
    assert {code: found.title for code, found in codes.items() if found.status == "proposed"} == {
        "R51": "Cefalea de prueba",
        "I10": "Hipertensión de prueba",
    }
    assert codes["J45.909"].status == "review"


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ";"), ("cp1252", ";"), ("utf-16", "\t")])
def test_a_table_saved_as_text_gives_the_same_codes(tmp_path, encoding, separator):
    lines = (separator.join(str(cell if cell is not None else "") for cell in row) for row in [HEADER, *ROWS])
    (tmp_path / "tabla.csv").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_published(tmp_path / "tabla.csv")[0].codes == read_published(workbook(tmp_path / "t.xlsx"))[0].codes


def test_codiesp_lists_have_no_header(tmp_path):
    (tmp_path / "d.tsv").write_text("n18\tERC\tCKD\nn18.3\tERC 3\tCKD 3\n", "utf-8")
    (tmp_path / "p.tsv").write_text('0ft4\t\t\n0ft44zz\tResección "de prueba"\tResection\n', "utf-8")
    imported(tmp_path / "d.tsv", tmp_path)
    catalogue = imported(tmp_path / "p.tsv", tmp_path)
    assert catalogue.finals("", DIAGNOSIS) == ("N18.3",)
    assert list(catalogue.imported_titles())[-1] == (PROCEDURE, "0FT44ZZ", 'Resección "de prueba"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Código;Nodo_Final\nI10;1", "no header row has the column descripcion"),
        ("Código;Descripción\nI10;Uno\n¿?;Dos", r"line 3: ¿\? is not a diagnosis code"),
        ("Código;Descripción;Mujer\nI10;Uno;quizá", "line 2: mujer must be 1, 0 or empty"),
        ("Código;Descripción\n", "no codes found"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "tabla.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=message):
        read_published(tmp_path / "tabla.csv")


@pytest.mark.parametrize(("content", "message"), [(json.dumps({"format": 99}), "format 99"), ("{", "damaged")])
def test_an_unreadable_store_asks_for_a_new_import(tmp_path, content, message):
    (tmp_path / "catalogue").mkdir()
    (tmp_path / "catalogue" / "diagnosis.json").write_text(content)
    with pytest.raises(InputError, match=f"{message}.*import the table again"):
        Catalogue.load(tmp_path)


def test_the_command_stores_the_table_and_names_missing_columns(tmp_path):
    table = workbook(tmp_path / "tabla.xlsx")
    result = CliRunner().invoke(app, ["catalog", "import", str(table), "--site", str(tmp_path), "--edition", "Mía"])
    assert "4 diagnosis codes, 3 of them final" in result.output
    assert "no column Perinatal" in result.output
    assert Catalogue.load(tmp_path).edition.startswith("Mía")


def table_of(folder, codes):
    (path := folder / "tabla.csv").write_text("Código;Descripción\n" + "".join(f"{c};Uno\n" for c in codes), "utf-8")
    return path


@pytest.mark.parametrize(
    ("codes", "kind"),
    [
        ("BW03ZZZ", PROCEDURE),
        ("B020ZZZ", PROCEDURE),
        ("B02.1", DIAGNOSIS),
        ("C61 D62", DIAGNOSIS),
        ("F02 J13", DIAGNOSIS),
    ],
)
def test_a_tables_codes_tell_its_kind(tmp_path, codes, kind):
    assert read_published(table_of(tmp_path, codes.split()))[0].kind is kind


@pytest.mark.parametrize(
    ("codes", "kind", "message"),
    [
        ("I10 BW03ZZZ J13", None, "line 3: BW03ZZZ is a procedure code.*a table of its own"),
        ("B02 F01", None, "add --kind diagnosis or --kind procedure"),
        ("BW03ZZZ", DIAGNOSIS, "use --kind procedure"),
    ],
)
def test_a_mixed_or_ambiguous_table_is_refused(tmp_path, codes, kind, message):
    with pytest.raises(InputError, match=message):
        read_published(table_of(tmp_path, codes.split()), kind=kind)


def test_a_stated_kind_settles_an_ambiguous_table(tmp_path):
    assert read_published(table_of(tmp_path, ["B02"]), kind=PROCEDURE)[0].kind is PROCEDURE


def test_zeros_that_a_spreadsheet_dropped_are_put_back(tmp_path):
    assert list(read_published(table_of(tmp_path, ["16070", "302"]))[0].codes) == ["0016070", "302"]


def test_a_gzipped_table_is_read_unless_it_is_cut_short(tmp_path):
    packed = gzip.compress(table_of(tmp_path, ["I10"]).read_bytes())
    (path := tmp_path / "tabla.csv.gz").write_bytes(packed)
    assert list(read_published(path)[0].codes) == ["I10"]
    path.write_bytes(packed[:-9])
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_published(path)


def test_own_titles_fill_what_an_imported_table_lacks(tmp_path):
    catalogue = imported(table_of(tmp_path, ["I50.9", "I50.77"]), tmp_path)
    titles = [catalogue.spanish_title(code, DIAGNOSIS) for code in ("I50.9", "I50", "I50.7", "U99")]
    assert titles == ["Uno", "Insuficiencia cardiaca", "Insuficiencia cardiaca", None]
    assert [code for _, code, _ in catalogue.imported_titles()] == ["I50.9", "I50.77"]


@pytest.mark.parametrize("kind", Kind)
def test_every_code_and_prefix_has_a_title_that_is_not_the_english(kind):
    finals = [code.replace(".", "") for code in CATALOGUE.finals("", kind)]
    english = re.compile(r"\b(of|with|without|and|the|other|unspecified|right|left|approach|encounter)\b", re.I)
    codes = sorted({code[:length] for code in finals for length in range(3, len(code) + 1)})
    titles = {code: CATALOGUE.spanish_title(code, kind) for code in codes}
    assert len(titles) > 98_000
    assert [code for code, title in titles.items() if not title or english.search(title)] == []


@pytest.mark.parametrize(
    ("code", "kind"), [("I10", DIAGNOSIS), ("S72.141A", DIAGNOSIS), ("0FT44ZZ", PROCEDURE), ("0QS6", PROCEDURE)]
)
def test_a_stored_title_is_replaced_only_if_it_is_the_english(code, kind):
    assert in_spanish(code, kind, CATALOGUE.english_title(code, kind)) == CATALOGUE.spanish_title(code, kind)
    assert in_spanish(code, kind, "Título importado") == "Título importado"
