"""What a coder signs in Chromium, by keyboard alone, as the record, the HL7 receiver and the exports get it."""

import pytest
from playwright.sync_api import expect

from tests.support.chromium import at_work
from tests.support.desk import SignableCoder, open_desk, standing
from tests.support.exports import filled, run_export
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.hl7_receiver import Hl7Receiver, fields
from tests.support.messages import document_reference, encapsulated, mdm
from tests.support.service import code_of, is_principal

ASTHMA, GOUT, ANAEMIA = "J45.909", "M10.9", "D64.9"
DECEMBER = {"visit": "V1", "pv1": {45: "202512301000"}}


@pytest.fixture
def fake():
    with FakeFhirServer() as server:
        add_encounter(server.url, "V1", add_patient(server.url, "1001"))
        yield server


@pytest.fixture
def receiver():
    with Hl7Receiver() as running:
        yield running


@pytest.fixture
def desk(tmp_path, fake, receiver):
    """A stay that ended in December, whose ward's report comes in January."""
    with open_desk(tmp_path, fhir_url=fake.url, hl7_target=receiver.address) as opened:
        opened.coder._code = SignableCoder()._code
        opened.take(
            mdm("gota y anemia", document="UCI", time="20251228120000", **DECEMBER),
            mdm("asma y anemia", document="PLANTA", control_id="2", time="20260101120000", **DECEMBER),
        )
        yield opened


@pytest.fixture
def coder(chromium, desk):
    with at_work(chromium, desk) as working:
        yield working


def test_two_reports_are_signed_as_one_stay_of_the_month_of_discharge(desk, coder, fake, tmp_path):
    expect(coder.page.locator("tbody tr")).to_contain_text(["30/12/2025"])
    coder.open("V1")
    expect(coder.page.locator("h2.note")).to_contain_text(["PLANTA", "UCI"])
    coder.go_to(ANAEMIA)
    coder.press("r")
    coder.sign()
    desk.take()
    conditions = fake.of_type("Condition")
    assert standing(conditions) == ["asma", "gota"]
    assert [code_of(each) for each in conditions if is_principal(each)] == [ASTHMA]

    (row,) = filled(run_export(desk, "cmbd", tmp_path / "december.csv", "--until", "2025-12-31")[0])
    assert [row.get(name) for name in ("D1", "D2", "D3", "FECFINCONT")] == [ASTHMA, GOUT, None, "30122025 1000"]
    assert filled(run_export(desk, "cmbd", tmp_path / "january.csv", "--since", "2026-01-01")[0]) == []
    trail = filled(run_export(desk, "audit", tmp_path / "audit.csv")[0])
    (signature,) = (entry for entry in trail if entry["action"] == "sign")
    assert [signature[name] for name in ("sender_id", "patient", "visit")] == ["PLANTA", "1001", "V1"]


def test_a_report_that_names_resources_is_found_shown_and_exported_by_their_numbers(desk, coder, fake, tmp_path):
    patient = add_patient(fake.url, "2002")
    visit = add_encounter(fake.url, "V2", patient)
    names = {"subject": {"reference": patient}, "context": {"encounter": [{"reference": visit}]}}
    desk.post(document_reference("asma", id="a", **names))
    coder.open("2002")
    expect(coder.page.locator("#facts dd")).to_contain_text(["2002", "V2"])
    desk.take(mdm("gota", document="D4", control_id="4", patient="2002", visit="V2"))
    coder.page.reload()
    expect(coder.page.locator("h2.note")).to_have_count(2)
    expect(coder.chosen).to_be_focused()
    coder.sign()
    (row,) = filled(run_export(desk, "cmbd", tmp_path / "cmbd.csv")[0])
    assert (row["HISTORIA"], row["EPISODIO"], {row["D1"], row["D2"]}) == ("2002", "V2", {ASTHMA, GOUT})


def test_a_held_scan_is_named_by_the_export_and_a_cancellation_by_the_trail(desk, coder, tmp_path):
    desk.take(
        mdm(body=[encapsulated(bytes(9))], document="ESCANEADO", control_id="3", visit="V3"),
        mdm(event="T11", document="UCI", control_id="4", **DECEMBER),
    )
    assert "held or has failed (1): V3" in run_export(desk, "cmbd", tmp_path / "cmbd.csv")[1]
    coder.open("PLANTA")
    coder.press("h")
    expect(coder.page.locator("#trail")).to_contain_text("anula", ignore_case=True)


def test_the_coder_is_told_that_an_undone_signature_has_been_sent(desk, coder, receiver):
    coder.open("V1")
    coder.sign()
    desk.take(rounds=3)
    (message,) = receiver.messages
    assert len(fields(message, "DG1", 3)) == 3
    coder.press("z")
    expect(coder.page.locator("#sent")).to_contain_text("ya se enviaron al sistema del hospital")
    coder.sign()
    expect(coder.page.locator("#sent")).to_have_count(0)
