"""`codalta audit`, as a head of coding runs it. The reports are model-written."""

import csv
import json
import os
import subprocess
import sys
import tracemalloc
from contextlib import closing

import openpyxl
import pytest

from codalta import Coder
from codalta.terminology.catalogue import Catalogue
from codalta.training.discharges.exports import read_export, spool_export
from codalta_worker.auditing import Audit, Records, temporary_database
from codalta_worker.settings import Settings

ROWS = [
    ["Nº episodio", "Informe de alta", "D1", "D2"],
    ["=1+1", "Varón de 70 años. No asma.\nDiagnósticos:\n- Pielonefritis aguda.\n- Hipotiroidismo.", "N10", "J45909"],
    ["007", "Varón de 70 años. Diagnóstico: gota.", "M10.9", ""],
    ["007", "", "", "O80"],
]
PATIENTS = [["man", "H", "30"], ["old", "M", "81 años"], ["young", "M", "30"]]


def run(*arguments):
    command = [sys.executable, "-m", "codalta_worker", "audit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CODALTA_METHOD": "lexicon"})


def write(path, rows, encoding="cp1252"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def read(path):
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text().splitlines()))
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(), delimiter=";"))
    heading, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    return [{name.value: cell.value for name, cell in zip(heading, row, strict=True)} for row in rows]


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    coder, source = Coder.load(method="lexicon"), write(tmp_path_factory.mktemp("audit") / "altas.csv", ROWS)
    with closing(temporary_database()) as database:
        spool_export(source, coder.catalogue, None, records := Records(database))
        (audit := Audit(coder, Settings.model_construct(method="lexicon"), database)).run(
            records, lambda done, total: None
        )
        yield audit


def test_the_command_shows_its_progress_and_writes_the_findings(tmp_path):
    result = run(write(tmp_path / "altas.csv", ROWS), "--out", out := tmp_path / "findings.jsonl")
    assert "2 of 2" in result.stderr
    assert "Discharges: 2" in result.stdout
    assert {row["finding"] for row in read(out)} == {"omitted", "unsupported", "edit"}


@pytest.mark.parametrize(("suffix", "formula"), [(".csv", "'=1+1"), (".xlsx", "=1+1"), (".jsonl", "=1+1")])
def test_findings_are_written_likeliest_first_and_as_text(audited, tmp_path, suffix, formula):
    audited.write(out := tmp_path / f"findings{suffix}")
    rows = read(out)
    found = {(row["id"], row["finding"], row["code"]): row["evidence"] for row in rows}
    assert "Hipotiroidismo" in found[formula, "omitted", "E03.9"]
    assert found[formula, "unsupported", "J45.909"] == "No asma."
    assert ("007", "edit", "O80") in found
    reasons = {row["code"]: (row["title"], row["reason"]) for row in rows}
    assert reasons["E03.9"] == ("Hipotiroidismo, no especificado", "El informe lo apoya, y no está codificado")
    assert reasons["J45.909"][1] == "Negado: «No»"
    likelihoods = [int(row["likelihood"]) for row in rows]
    assert likelihoods == sorted(likelihoods, reverse=True)
    assert out.stat().st_mode & 0o077 == 0


def test_a_workbook_can_be_read_sorted_and_filtered_as_it_opens(audited, tmp_path):
    audited.write(out := tmp_path / "findings.xlsx")
    sheet = openpyxl.load_workbook(out).active
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["E2"].value) == ("A2", sheet.dimensions, 100)
    assert sheet.column_dimensions["G"].width > sheet.column_dimensions["A"].width


def test_the_tables_sex_and_age_count_and_it_omits_no_procedure_if_it_has_no_column_for_them(tmp_path):
    text = "Diagnóstico: parto eutócico. Apendicitis aguda.\nProcedimientos: apendicectomía laparoscópica."
    rows = [["id", "Sexo", "Edad", "Texto", "D1", "D2"], *([*own, text, "K35.80", "O80"] for own in PATIENTS)]
    result = run(write(tmp_path / "altas.csv", rows), "--out", out := tmp_path / "findings.jsonl")
    assert "only diagnoses were audited" in result.stderr
    assert {row["id"] for row in read(out) if row["likelihood"] == 100 and row["finding"] == "edit"} == {"man", "old"}
    assert "0DTJ4ZZ" not in {row["code"] for row in read(out)}


@pytest.mark.parametrize(
    ("cells", "sexes"),
    [
        ("1 2.0 9", ["male", "female", None]),
        ("Varón MUJER", ["male", "female"]),
        ("H M", ["male", "female"]),
        ("V H", ["male", "female"]),
        ("M F", ["male", "female"]),
        ("M M", [None, None]),
        ("0 1", [None, None]),
    ],
)
def test_a_sex_is_read_only_where_its_column_leaves_no_doubt(tmp_path, cells, sexes):
    rows = [["Sexo", "Texto", "D1"], *([cell, "Gota.", "M10.9"] for cell in cells.split())]
    export = read_export(write(tmp_path / "altas.csv", rows), Catalogue.load())
    assert [each.sex for each in export.documents] == sexes


@pytest.mark.parametrize(
    ("out", "message"), [("a.pdf", "must end in"), ("none/a.csv", "folder that exists"), ("altas.csv", "the source")]
)
def test_a_bad_destination_is_refused_before_the_work(tmp_path, out, message):
    saved = write(source := tmp_path / "altas.csv", ROWS).read_bytes()
    result = run(source, "--out", tmp_path / out)
    assert (result.returncode, source.read_bytes()) == (1, saved)
    assert message in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_large_table_is_read_without_being_held_in_memory(tmp_path, encoding):
    rows = [[number, f"{number} Neumonía.\r\n" + "Sin más. " * 3000 + "Fin", "J18.9", ""] for number in range(1500)]
    source, catalogue = write(tmp_path / "altas.csv", [ROWS[0], *rows], encoding), Catalogue.load()
    read_export(write(tmp_path / "small.csv", ROWS), catalogue)
    with closing(temporary_database()) as database:
        tracemalloc.start()
        spool_export(source, catalogue, None, records := Records(database))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (len(records), records["1499"].text) == (1500, rows[-1][1])
    assert peak < source.stat().st_size / 2
