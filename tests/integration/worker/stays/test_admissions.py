"""A stay's dates, service and kind of discharge, and the discharges that have no report."""

import itertools

import pytest
from typer.testing import CliRunner

from codalta_worker.cli import app
from codalta_worker.ledger import tables
from tests.support.fhir_server import add_encounter
from tests.support.messages import adt, mdm
from tests.support.service import TOKEN

ADMISSION = adt("A01", time="20260220083000", pv1={10: "URG"})
DISCHARGE = adt("A03", time="20260227100000", pv1={10: "NML", 36: "01", 45: "202602271000"})
CANCELLED = adt("A13", time="20260227110000")
AGAIN = adt("A03", time="20260301090000", pv1={36: "20", 45: "202603010830"})
UPDATE = adt("A08", time="20260302090000", pv1={10: "MIR", 45: "202603010845"})


def course(browser, visit="V1"):
    (stay,) = browser.stays(visit=visit)
    return [stay[name] for name in ("state", "admitted", "discharged", "service", "discharge_kind")]


def test_adt_ends_alike_in_any_order(desk, browser):
    for number, order in enumerate(itertools.permutations([ADMISSION, DISCHARGE, CANCELLED, AGAIN, UPDATE])):
        if number % 5 == 0:
            desk.receive(*(message.replace(b"|V1", f"|N{number}".encode()) for message in (*order, DISCHARGE)))
            dates = "2026-02-20T08:30:00+01:00", "2026-03-01T08:45:00+01:00"
            assert course(browser, f"N{number}") == ["no_report", *dates, "MIR", "death"]


def test_a_discharge_is_listed_until_its_report_arrives(desk, browser):
    def listed():
        env = {"CODALTA_DATABASE_URL": desk.settings.ledger_url}
        shown = (
            browser.get("/review?tray=no_report").text,
            *(
                CliRunner().invoke(app, [command], env=env, catch_exceptions=False).output
                for command in ("stays", "status")
            ),
        )
        return {
            "27/02/2026" in shown[0],
            "V1" in shown[1],
            "no report" in shown[2],
            bool(browser.stays(awaits_report=True)),
        }

    steps = [ADMISSION, DISCHARGE, mdm("asma", visit="V1", completion="IP"), mdm("asma", visit="V1", event="T04")]
    steps += [mdm(event="T11", visit="V1"), adt("A11")]
    for message, expected in zip(steps, [False, True, True, False, True, False], strict=True):
        desk.take(message)
        assert listed() == {expected}


def test_adt_outranks_a_report_s_dates_and_can_cancel_its_discharge(desk, browser):
    desk.take(mdm("asma", visit="V1", time="20260227090000", pv1={10: "CAR", 44: "20260219", 45: "20260226"}))
    assert course(browser) == ["pending", "2026-02-19T00:00:00+01:00", "2026-02-26T00:00:00+01:00", "CAR", None]
    browser.change(1, "sign")
    desk.take(DISCHARGE)
    assert course(browser) == ["signed", "2026-02-19T00:00:00+01:00", "2026-02-27T10:00:00+01:00", "NML", "home"]
    desk.take(CANCELLED)
    assert course(browser) == ["signed", "2026-02-19T00:00:00+01:00", None, "NML", None]


def test_the_server_s_encounter_gives_what_the_report_does_not(desk, browser, fake):
    add_encounter(fake.url, "W", "Patient/1", period={"end": "2026-02-28T23:30:00Z"})
    desk.take(mdm("asma", visit="W", pv1={10: "CAR"}))
    assert course(browser, "W") == ["pending", None, "2026-03-01T00:30:00+01:00", "CAR", None]
    assert (len(browser.stays(since="2026-03-01")), browser.stays(until="2026-02-28")) == (1, [])


@pytest.mark.parametrize("first", [True, False])
def test_an_encounter_that_names_its_patient_by_reference_meets_a_report_that_gives_numbers(desk, browser, fake, first):
    sent = fake.of_type("Encounter")[0] | {"period": {"end": "2026-02-27T10:00:00+01:00"}}
    steps = [lambda: desk.post(sent), lambda: desk.take(mdm("asma", visit="V"))]
    for step in steps if first else reversed(steps):
        step()
    assert course(browser, "V") == ["pending", None, "2026-02-27T10:00:00+01:00", None, None]


def test_other_adt_traffic_does_not_swell_the_ledger(desk):
    def size():
        return sum(len(desk.rows(table)) for table in tables.metadata.tables.values())

    def traffic(number):
        others = [adt(event, visit=f"X{number}", patient=str(number)) for event in ("A02", "A04", "A08")]
        outpatient = [adt(event, visit=f"X{number}", pv1={2: "O"}) for event in ("A01", "A03")]
        return [*others, *outpatient, adt("A08", control_id=str(number), pv1={10: f"S{number}"})]

    desk.receive(ADMISSION, *traffic(0))
    before = size()
    desk.receive(*(message for number in range(1, 15) for message in traffic(number)))
    assert size() == before


def test_the_api_filters_pages_and_audits(desk, browser):
    desk.take(
        *(mdm("asma", document=patient + visit, visit=visit, patient=patient) for patient, visit in ("1V", "1W", "2V"))
    )

    def found(**filters):
        return [stay["patient"] + stay["visit"] for stay in browser.stays(**filters)]

    assert (found(visit="V"), found(patient="1"), found(patient="1", visit="V")) == (["2V", "1V"], ["1W", "1V"], ["1V"])
    assert (found(visit="1"), found(limit=1), found(before=browser.stays(limit=1)[0]["id"])) == (
        [],
        ["2V"],
        ["1W", "1V"],
    )
    assert {(each.action, each.document_id) for each in desk.rows(tables.audit)} == {("fetch", n) for n in (1, 2, 3)}


@pytest.mark.parametrize(
    ("query", "token", "status"), [("", "wrong", 401), ("visit=", TOKEN, 422), ("since=ayer", TOKEN, 422)]
)
def test_the_api_refuses(browser, query, token, status):
    assert browser.get(f"/api/stays?{query}", headers={"Authorization": f"Bearer {token}"}).status_code == status
