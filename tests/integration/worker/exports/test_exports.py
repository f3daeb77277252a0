import stat
from unittest.mock import patch

import openpyxl
import pytest
from typer.testing import CliRunner

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.pack import Pack
from codalta.training.discharges.exports import read_export
from codalta_worker.cli import app
from codalta_worker.exports import cmbd
from tests.support.desk import open_desk
from tests.support.exports import filled, run_export
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.history import example_commands
from tests.support.messages import adt, document_reference, encapsulated, mdm
from tests.support.review import codebook, open_browser

ASTHMA, GOUT = "J45.909", "M10.9"
TEXT = '=Tiene "asma";\ny gota.\u2028Fin.'
LATER = {"time": "20260302120000"}
COURSE = {10: "NML", 36: "01", 44: "202602200830", 45: "202603010030"}


@pytest.fixture
def export(desk, tmp_path):
    return lambda what, name, *options: run_export(desk, what, tmp_path / name, *options)


def test_signed_episodes_are_written_for_the_registry_and_for_training(desk, browser, export):
    numbers = {3: "00000000T^^^DNI^NI~001001^^^HOSPITAL^MR"}
    desk.take(
        mdm(TEXT, document="=1+1", visit="V", pid=numbers | {8: "F"}, pv1=COURSE),
        mdm("asma", document="DOC-2", control_id="2"),
    )
    browser.change(1, "add", kind="procedure", new_code="3E03305")
    browser.change(1, "add", new_code="I10")
    browser.change(1, "reject", code=ASTHMA)
    browser.change(1, "poa", code=GOUT, poa="N")
    browser.sign(1, "I10")
    expected = {"HISTORIA": "001001", "EPISODIO": "V", "DOCUMENTO": "=1+1", "PROC1": "3E03305"}
    expected |= {"D1": "I10", "POAD1": "S", "D2": GOUT, "POAD2": "N"}
    expected |= {"SEXO": "2", "FECINICONT": "20022026 0830", "FECFINCONT": "01032026 0030"}
    expected |= {"TIPALT": "1", "SERVICIO": "NML"}

    path, notices = export("cmbd", "cmbd.csv")
    assert filled(path) == [expected | {"DOCUMENTO": "'=1+1"}]
    assert notices == "Stays left out, as no coder has signed them (1): document 2\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    names, row = openpyxl.load_workbook(export("cmbd", "cmbd.XLSX")[0]).active.rows
    assert {name.value: cell.value for name, cell in zip(names, row, strict=True) if cell.value} == expected
    assert {cell.data_type for cell in row if cell.value} == {"s"}
    path, notices = export("cmbd", "cmbd.csv", "--until", "31/12/2001")
    assert (filled(path), notices) == ([], "")

    read = read_export(export("training", "signed.jsonl")[0], codebook().catalogue)
    (document,) = read.documents
    assert (document.text, document.principal, read.notices) == (desk.rows()[0].report.text, "I10", ())
    assert {label.code for label in document.labels} == {"I10", GOUT, "3E03305"}
    assert "1001" not in document.patient

    trail = filled(export("audit", "audit.csv")[0])
    assert [each["detail"] for each in trail if each["action"] == "sign"] == ["'+I10(DP,S) +M10.9(N) +3E03305"]
    signed = [(each["sender_id"], each["patient"]) for each in trail if each["action"] == "sign"]
    assert signed == [("'=1+1", "001001")]
    assert [each["action"] for each in trail[-4:]] == ["export"] * 4


def test_what_the_registry_cannot_take_is_left_out_and_named(desk, browser, export):
    extra = codebook().catalogue.finals("Z91", Kind.DIAGNOSIS)[:21]
    desk.coder.words |= {f"x{n:02}": code for n, code in enumerate(extra)} | {"cefalea": "R51"}
    texts = ["asma", "asma y gota", " ".join(f"x{n:02}" for n in range(21)) + " asma", "asma, cefalea", "cefalea"]
    texts += ["nada", "asma", "asma"]
    desk.take(*(mdm(t, document=f"D{n}", control_id=str(n), pv1=COURSE) for n, t in enumerate(texts, 1)))
    signed = {2: [GOUT, ASTHMA], 3: [ASTHMA, *extra], 4: [ASTHMA, "R51"], 5: ["R51"], 7: [ASTHMA]}
    # As under an earlier edition, in which R51 was final.
    with patch("codalta_worker.review.checking.check", return_value=[]):
        for document, codes in (signed | {8: [ASTHMA]}).items():
            browser.sign(document, *codes)
    browser.change(6, "sign")
    desk.receive(mdm("gota", event="T08", document="D7", control_id="9", **LATER))
    desk.receive(mdm(event="T11", document="D8", control_id="10", **LATER))

    path, notices = export("cmbd", "cmbd.csv")
    second, third, fourth = filled(path)
    assert [second["D1"], third["D1"], third["D20"], fourth.get("D2")] == [GOUT, ASTHMA, extra[18], None]
    named = {int(line.rpartition(" ")[2]): line for line in notices.splitlines()}
    words = {1: "no coder", 3: "first 20", 4: "without a code", 5: "principal", 6: "no code", 7: "newer text"}
    assert named.keys() == words.keys()
    assert all(words[document] in line for document, line in named.items())


def test_a_stay_is_one_row_in_the_month_of_its_discharge(desk, browser, export):
    december = {"visit": "V", "pv1": {45: "20251230"}}
    desk.take(mdm("anemia", document="UCI", time="20251228120000", visit="V"))
    desk.take(mdm("asma", document="PLANTA", time="20260101120000", **december))
    browser.sign(1, ASTHMA, "D64.9")
    (row,) = filled(export("cmbd", "cmbd.csv", "--since", "2025-12-01", "--until", "2025-12-31")[0])
    assert (row["DOCUMENTO"], row["D1"], row["D2"]) == ("PLANTA", ASTHMA, "D64.9")
    assert filled(export("cmbd", "cmbd.csv", "--since", "2026-01-01")[0]) == []
    (example,) = read_export(export("training", "signed.jsonl")[0], codebook().catalogue).documents
    assert example.text == "asma\n\nanemia"


@pytest.mark.parametrize(("discharged", "named"), [("20260209", True), ("20260210", False)])
def test_a_discharge_before_the_admission_is_named(desk, browser, export, discharged, named):
    desk.take(mdm("asma", visit="V", pv1={44: "202602100800", 45: discharged}))
    browser.sign(1, ASTHMA)
    path, notices = export("cmbd", "cmbd.csv")
    assert (len(filled(path)), "before their admission (1): V" in notices) == (1, named)


def test_every_stay_of_the_period_that_is_missing_is_named_with_its_cause(desk, browser, export):
    def report(visit, text="asma", **more):
        return mdm(text, document=visit, visit=visit, pv1=COURSE, **more)

    scan = [encapsulated(b"\x89PNG\r\n\x1a\n", "PNG")]
    desk.take(*map(report, ("UNSIGNED", "BACK", "NEVER", "LATE")), report("SCAN", None, body=scan))
    for document in (2, 3, 4):
        browser.sign(document, ASTHMA)
    desk.take(mdm(document="LATE-2", visit="LATE", body=scan), adt("A03", visit="SILENT", pv1=COURSE))
    desk.take(adt("A13", visit="BACK", **LATER), adt("A11", visit="NEVER", **LATER))

    path, notices = export("cmbd", "cmbd.csv", "--since", "2026-03-01")
    assert filled(path) == []
    assert sorted(notices.splitlines()) == [
        "Stays left out, as a note is held or has failed (2): LATE (document 4), SCAN (document 5)",
        "Stays left out, as no coder has signed them (1): UNSIGNED (document 1)",
        "Stays left out, as their admission was cancelled (1): NEVER (document 3)",
        "Stays left out, as their discharge was cancelled (1): BACK (document 2)",
        "Stays left out, as they have no report (1): SILENT",
    ]
    browser.change(4, "reopen")
    browser.change(4, "sign")
    path, notices = export("cmbd", "cmbd.csv", "--since", "2026-03-01")
    assert [row["EPISODIO"] for row in filled(path)] == ["LATE"]
    assert "written without a note that is held or has failed (1): LATE" in notices


def test_a_faulty_discharge_date_is_named_until_it_is_corrected(desk, browser, export, caplog):
    desk.take(mdm("asma", visit="V"), adt("A03", visit="V", pv1={36: "1", 45: "20260231"}))
    assert "PV1-45 is not a valid date" in caplog.text
    browser.sign(1, ASTHMA)
    path, notices = export("cmbd", "first.csv")
    assert [(row["FECFINCONT"], row["TIPALT"]) for row in filled(path)] == [("01032026 1200", "1")]
    assert "PV1-45 is not valid (1): V (document 1)" in notices
    desk.take(adt("A08", visit="V", time="20260302120000", pv1={45: "202602281000"}))
    path, notices = export("cmbd", "second.csv")
    assert ([row["FECFINCONT"] for row in filled(path)], "PV1-45" in notices) == (["28022026 1000"], False)


def test_a_document_that_names_resources_shares_a_row_that_has_numbers(desk, browser, fake, export):
    patient = add_patient(fake.url, "2002")
    visit = add_encounter(fake.url, "W", patient, period={"end": "2026-02-27T10:00:00+01:00"})
    names = {"subject": {"reference": patient}, "context": {"encounter": [{"reference": visit}]}}
    desk.take(mdm("gota", patient="2002", visit="W"))
    desk.post(document_reference("asma", id="a", identifier=[{"system": "urn:oid:2.999.7", "value": "77"}], **names))
    browser.sign(1, ASTHMA, GOUT)
    (row,) = filled(export("cmbd", "cmbd.csv", "--until", "2026-02-28")[0])
    assert list(row.values())[:5] == ["2002", "W", "77", ASTHMA, GOUT]
    assert row["FECFINCONT"] == "27022026 1000"


def test_the_manuals_exports_run_and_a_pack_learns_the_coders_corrections(tmp_path, monkeypatch):
    """The coder finds asthma and gout. It is the coders who add E03.9, wherever the report has their wording."""
    monkeypatch.chdir(tmp_path)
    with open_desk(tmp_path) as desk, open_browser(desk) as browser:
        for number in range(1, 25):
            text = f"Ingreso de {number} días. Asma." + " Tiroides perezoso." * (number % 2)
            pid = {3: f"{number}^^^HOSPITAL^MR"}
            desk.take(mdm(text.lower(), document=f"D{number}", control_id=str(number), pid=pid))
            if number % 2:
                browser.change(number, "add", new_code="E03.9")
            browser.sign(number, ASTHMA, *["E03.9"] * (number % 2))
        environment = {"CODALTA_DATABASE_URL": desk.settings.ledger_url, "CODALTA_DATA_DIR": str(tmp_path)}
    train = ["train", "signed.jsonl", "--from-scratch", "--rankers", "none", "--out", "pack"]
    for command in [*example_commands("export.md"), train]:
        assert CliRunner().invoke(app, command, env=environment, catch_exceptions=False).exit_code == 0
    history = Pack.load(tmp_path / "pack").history
    assert history.frequencies == {(Kind.DIAGNOSIS, ASTHMA): 24, (Kind.DIAGNOSIS, "E03.9"): 12}
    assert history.keyphrases.explain("E03.9", Kind.DIAGNOSIS)[0].text in "tiroides perezoso"


def test_a_failed_export_leaves_the_earlier_file(export, monkeypatch, tmp_path):
    before = export("cmbd", "cmbd.csv")[0].read_bytes()

    def failing(_):
        yield cmbd.Contact(record_number="1", visit_number="", document_number="", diagnoses=[], poa=[], procedures=[])
        raise InputError("the ledger is unavailable")

    monkeypatch.setattr(cmbd, "contacts", failing)
    for name, message in [("cmbd.csv", "unavailable"), ("cmbd.txt", "must end in"), ("none/cmbd.csv", "cannot write")]:
        with pytest.raises(InputError, match=message):
            export("cmbd", name)
    assert (tmp_path / "cmbd.csv").read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_a_stay_whose_encounter_is_another_patient_s_is_left_out_until_that_is_mended(desk, browser, fake, export):
    encounter = add_encounter(fake.url, "W", add_patient(fake.url, "2002"))
    desk.take(mdm("asma", visit="W"))
    browser.sign(1, ASTHMA)
    path, notices = export("cmbd", "held.csv")
    assert (filled(path), "another patient's" in notices) == ([], True)
    fake.resources[encounter]["subject"] = {"reference": "Patient/1"}
    desk.take()
    assert [row["D1"] for row in filled(export("cmbd", "mended.csv")[0])] == [ASTHMA]
