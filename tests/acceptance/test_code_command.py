"""`codalta code`, as a user runs it. The report is model-written."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from fhir.resources.R4B.bundle import Bundle

from tests.support import files
from tests.support.messages import DISCHARGE_SUMMARY, document_reference, encapsulated, escaped, mdm, obx, oru

REPORT = """\
INFORME DE ALTA

Antecedentes familiares:
Madre con diabetes mellitus tipo 2 y un hermano que fue operado hace tiempo de un cáncer de colon.

Antecedentes personales:
Hipertensión arterial en tratamiento. Fibrilación auricular permanente. Hipotiroidismo.

Historia actual:
Acude por dolor abdominal de dos días de evolución. El paciente niega haber tenido en ningún momento hemoptisis, \
hematuria o síncope. En las pruebas de imagen realizadas se descarta razonablemente una neumonía.

Diagnóstico principal:
Colecistitis aguda litiásica.

Procedimientos:
Al día siguiente del ingreso se realiza colecistectomía laparoscópica sin incidencias.
"""


def run(*arguments, stdin=b""):
    command = [Path(sys.executable).with_name("codalta"), "code", *arguments]
    done = subprocess.run(command, capture_output=True, input=stdin)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def forms():
    narrative = {"div": f"<div>{files.paragraphs(REPORT)}</div>"}
    composition = {"resourceType": "Composition", "type": DISCHARGE_SUMMARY, "section": [{"text": narrative}]}
    document = {"resourceType": "Bundle", "type": "document", "entry": [{"resource": composition}]}
    yield from {
        "plain.txt": REPORT.encode(),
        "windows.TXT": REPORT.replace("\n", "\r\n").encode("cp1252"),
        "notepad.txt": REPORT.encode("utf-16"),
        "formatted.hl7": mdm(REPORT, charset="latin-1"),
        "saved-by-notepad.hl7": mdm(REPORT).decode().replace("\r", "\r\n").encode("utf-16"),
        "repetitions.hl7": oru(body=[obx(escaped(REPORT, "~"), "TX")], pid={3: ""}),
        "hl7-pdf.hl7": mdm(body=[encapsulated(files.pdf(REPORT))]),
        "rich.rtf": files.rtf(REPORT),
        "page.html": files.html(REPORT),
        "cda.xml": files.cda(files.structured_body(files.paragraphs(REPORT, "paragraph"))),
        "reference.json": json.dumps(document_reference(REPORT)).encode(),
        "bundle.json": json.dumps(document).encode(),
    }.items()
    for width in (45, 60, 72, 90):
        yield f"wrapped-{width}.pdf", files.pdf(REPORT, width, lines_per_page=14)
        yield f"lines-{width}.hl7", mdm(body=[obx(escaped(line), "TX") for line in files.wrapped(REPORT, width)])


@pytest.fixture
def report(tmp_path):
    (tmp_path / "alta.txt").write_text(REPORT, "utf-8", newline="\r\n")
    return tmp_path / "alta.txt"


def test_one_report_gives_the_same_codes_in_every_form(tmp_path):
    for name, data in forms():
        (tmp_path / name).write_bytes(data)
    status, output, errors = run("--format", "json", tmp_path)
    assert (status, errors) == (0, "")
    proposed = {}
    for result in map(json.loads, output.splitlines()):
        text = result.get("text") or (tmp_path / "plain.txt").read_text("utf-8")
        if result["document"] != "windows":
            for evidence in (each for code in result["codes"] for each in code["evidence"]):
                assert " ".join(text[start:end] for start, end in evidence["spans"]) == evidence["text"]
        codes = [code for code in result["codes"] if code["status"] == "proposed"]
        proposed[result["document"]] = {(code["code"], code["principal"], code["poa"]) for code in codes}
    assert ("K80.00", True, "S") in proposed["plain"]
    assert not {code[:3] for code, *_ in proposed["plain"]} & {"E11", "C18", "J18", "R04", "R31", "R55"}
    assert proposed == {path.stem: proposed["plain"] for path in tmp_path.iterdir()}


def test_a_bad_file_is_named_and_loses_no_other(tmp_path, report):
    (tmp_path / "0 escaneado.pdf").write_bytes(files.pdf("", scanned_page=True))
    (tmp_path / "lote.hl7").write_bytes(mdm(None) + mdm(REPORT, completion="IP") + mdm(REPORT, msh={9: "ADT^A03"}))
    (tmp_path / "vacío.json").touch()
    (tmp_path / "notas.ann").write_text("x")
    status, output, errors = run("--format", "fhir", tmp_path / "absent.txt", tmp_path, "-", stdin=REPORT.encode())
    assert status == 1
    assert len([Bundle.model_validate_json(line) for line in output.splitlines()]) == 3
    assert [line.replace(f"codalta: {tmp_path}", "")[:40] for line in errors.splitlines()] == [
        "/absent.txt: No such file or directory",
        ": passed over 1 × .ann",
        "/0 escaneado.pdf: page 1 is scanned, and",
        "/lote.hl7#1: no OBX segment holds text o",
        "/lote.hl7#2: a draft, which the service ",
        "/lote.hl7: 1 of 3 ignored: the ADT messa",
        "/vacío.json: the file is empty",
    ]


def test_codiesp_offsets_point_into_the_file_as_saved(tmp_path, report):
    status, _, errors = run("--format", "codiesp", "--out", tmp_path / "out", report, report)
    assert (status, errors.count("unique")) == (1, 1)
    assert len(list((tmp_path / "out").iterdir())) == 5
    saved, rows = report.read_bytes().decode(), (tmp_path / "out/X.tsv").read_text().splitlines()
    quotes = {(code, saved[slice(*map(int, span.split()))]) for _, span, _, code in (row.split("\t") for row in rows)}
    assert ("e03.9", "Hipotiroidismo") in quotes


def test_a_mended_text_is_given_with_its_offsets_and_no_diagnosis_needs_review(tmp_path):
    (tmp_path / "a.txt").write_text("Juicio clínico: neu\xadmonía.", "utf-8")
    (tmp_path / "b.txt").write_text("El paciente se va de alta a su domicilio.", "utf-8")
    _, output, _ = run("--method", "lexicon", "--format", "json", tmp_path)
    mended, empty = map(json.loads, output.splitlines())
    assert mended["text"][slice(*mended["codes"][0]["evidence"][0]["spans"][0])] == "neumonía"
    assert (mended["review_reason"], empty["review_reason"]) == (None, "no diagnosis was found")


def test_the_default_is_a_table_even_in_an_ascii_terminal(report, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    status, output, _ = run(report)
    assert status == 0
    assert "* K80.00" in output


def test_codiesp_without_a_folder_is_explained(report):
    assert run("--format", "codiesp", report) == (
        1,
        "",
        "codalta: --format codiesp writes five files, so it needs --out DIR\n",
    )


def test_a_text_file_loads_nothing_of_the_service_or_the_other_formats(report, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    status, _, errors = run("--method", "lexicon", report)
    loaded = {line.rpartition("|")[2].strip() for line in errors.splitlines()}
    assert (status, "codalta_worker.coding_files.reading" in loaded) == (0, True)
    assert not loaded & {
        "fhir.resources",
        "hl7apy",
        "httpx2",
        "joserfc",
        "sqlalchemy",
        "pypdfium2",
        "codalta_worker.options",
    }


def test_several_notes_are_coded_as_one_stay(tmp_path):
    (tmp_path / "1.txt").write_text("INFORME DE ALTA DE UCI\nDiagnósticos: neumonía neumocócica. Hipopotasemia.")
    (tmp_path / "2 alta.txt").write_text("Mujer de 70 años.\nDiagnóstico principal: neumonía.")
    (tmp_path / "3.hl7").write_bytes(mdm("Diagnóstico: adenocarcinoma de pulmón.").replace(b"|DS|", b"|SP|"))
    status, out, _ = run("--stay", "--format", "json", tmp_path)
    stay = json.loads(out)
    codes = {code["code"]: code for code in stay["codes"] if code["status"] == "proposed"}
    assert (status, stay["document"]) == (0, "2 alta")
    assert [note["kind"] for note in stay["notes"]] == ["transfer", "discharge", "pathology"]
    assert [name for name, code in codes.items() if code["principal"]] == ["J13"]
    assert {evidence["note"] for evidence in codes["J13"]["evidence"]} == {"1", "2 alta"}
    assert "J18.9" not in codes


def test_a_stay_of_one_note_gives_what_the_note_gives(tmp_path):
    (note := tmp_path / "quirofano.txt").write_text(REPORT)
    options = ("--method", "lexicon", "--format", "json", note)
    assert run("--stay", *options) == run(*options)


def test_a_stay_with_an_unreadable_note_is_not_coded(tmp_path):
    (tmp_path / "alta.txt").write_text(REPORT)
    status, out, errors = run("--stay", "--method", "lexicon", tmp_path / "alta.txt", tmp_path / "uci.txt")
    assert (status, out) == (1, "")
    assert "the stay was not coded" in errors


def test_two_patients_messages_are_not_one_stay(tmp_path):
    (tmp_path / "notes.hl7").write_bytes(mdm(REPORT, patient="1001") + mdm(REPORT, patient="1002"))
    status, out, errors = run("--stay", "--method", "lexicon", tmp_path)
    assert (status, out) == (1, "")
    assert "do not name the same patient" in errors
