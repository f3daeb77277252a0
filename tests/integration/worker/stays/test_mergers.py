"""A merged patient's stays and codes go to the survivor, whole."""

import itertools
from datetime import timedelta

import pytest

from codalta_worker.ledger import retention
from codalta_worker.stages.reconciling import Reconciler
from tests.support.fhir_server import add_patient, update
from tests.support.messages import PATIENT_SYSTEM, adt, document_reference, mdm

REPORTS = mdm("gota", document="UCI", visit="V"), mdm("asma", document="PLANTA", visit="V", time="20260302120000")
OUR_ISSUER = {"authorities": {"HOSPITAL": PATIENT_SYSTEM}}
SIGNED = ["asma*!", "gota!"]


def merge(retired="1001^^^HOSPITAL^MR", survivor="2002", time="20260310120000"):
    return adt("A40", patient=survivor, visit="", time=time, body=[f"MRG|{retired}"])


@pytest.fixture
def survivor(fake):
    return add_patient(fake.url, "2002")


@pytest.fixture
def signed(desk, browser, record):
    desk.take(*REPORTS)
    browser.change(1, "sign")
    assert record() == SIGNED


def stays(browser):
    return [(each["patient"], each["state"], len(each["documents"])) for each in browser.stays()]


@pytest.mark.usefixtures("signed")
@pytest.mark.parametrize("purged", [False, True])
@pytest.mark.parametrize("retired", ["1001^^^HOSPITAL^MR", "1001"])
def test_a40_moves_a_signed_stay_with_its_signature(desk, browser, record, survivor, purged, retired):
    assert retention.purge(desk.ledger, timedelta(days=not purged), 10) == 2 * purged
    assert desk.receive(merge(retired), merge(retired)) == ["accepted", "duplicate"]
    assert (record(), record(survivor), stays(browser)) == ([], SIGNED, [("2002", "signed", 2)])
    assert (set(desk.states().values()), browser.listed(tray="flagged")) == ({"written"}, [])


@pytest.mark.usefixtures("signed")
def test_the_server_s_replaced_by_does_so_too(desk, browser, fake, record, survivor):
    update(
        fake.url, fake.resources["Patient/1"] | {"link": [{"type": "replaced-by", "other": {"reference": survivor}}]}
    )
    Reconciler(desk.settings, desk.ledger, desk.client, mend=False).compare_period(None, None, retract_unknown=False)
    assert stays(browser) == [("1001", "signed", 2)]
    Reconciler(desk.settings, desk.ledger, desk.client, mend=True).compare_period(None, None, retract_unknown=False)
    assert (record(), record(survivor), stays(browser)) == ([], SIGNED, [("2002", "signed", 2)])
    desk.take(mdm("migraña", document="AP", visit="V", patient="2002"), mdm("anemia", document="QX", visit="V"))
    assert (record(survivor), stays(browser)) == (["anemia", *SIGNED, "migraña"], [("2002", "pending", 4)])


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::3], ids=str)
def test_messages_under_either_number_end_in_one_stay_in_any_order(desk, browser, record, survivor, order):
    addendum = mdm("anemia", event="T06", document="B", parent="UCI", patient="2002", visit="V", time="20260311120000")
    later = mdm("asma", document="PLANTA", patient="2002", visit="V", time="20260312120000")
    for place in order:
        desk.take([REPORTS[0], merge(), addendum, later][place])
    assert (record(), record(survivor)) == ([], ["anemia", "asma*", "gota"])
    assert [each[:2] for each in stays(browser)] == [("2002", "pending")]


def test_two_signed_halves_of_a_visit_become_one_signed_stay(desk, browser, record, survivor):
    desk.take(REPORTS[0], mdm("asma", document="PLANTA", patient="2002", visit="V", time="20260302120000"))
    desk.take(adt("A03", visit="V", pv1={45: "20260302"}))
    for document in (1, 2):
        browser.change(document, "sign")
    desk.take(merge())
    assert (record(), record(survivor), stays(browser)) == ([], SIGNED, [("2002", "signed", 2)])
    assert browser.stays()[0]["discharged"].startswith("2026-03-02")


@pytest.mark.parametrize("chosen", [OUR_ISSUER])
def test_a_document_that_names_only_the_patient_s_resource_follows_an_a40(desk, record, survivor):
    named = {"subject": {"reference": "Patient/1"}}
    desk.post(document_reference("asma", id="before", **named))
    desk.take(merge())
    desk.post(document_reference("gota", id="after", **named))
    assert (record(), record(survivor)) == ([], ["asma*", "gota*"])


@pytest.mark.parametrize("chosen", [OUR_ISSUER])
def test_it_follows_one_that_came_first(desk, record, survivor):
    desk.take(merge())
    desk.post(document_reference("asma", id="a", subject={"reference": "Patient/1"}))
    assert (record(), record(survivor)) == ([], ["asma*"])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("last", "owner"), [("3003", "3003"), ("1001", "1001")], ids=["chain", "back"])
def test_mergers_apply_in_their_sender_s_order(desk, browser, fake, record, survivor, reverse, last, owner):
    patients = {"1001": "Patient/1", "2002": survivor, "3003": add_patient(fake.url, "3003")}
    desk.take(mdm("asma"))
    for message in [merge(), merge("2002^^^HOSPITAL^MR", last, "20260311120000")][:: -1 if reverse else 1]:
        desk.take(message)
    assert {number: record(patient) for number, patient in patients.items() if record(patient)} == {owner: ["asma*"]}
    assert stays(browser) == [(owner, "pending", 1)]


@pytest.mark.parametrize("chosen", [{}, {"authorities": {"HOSPITAL": "urn:oid:2.999.1.1", "OTRO": "urn:oid:2.999.9"}}])
@pytest.mark.parametrize(
    "retired", ["1001^^^OTRO^MR", "7^^^HOSPITAL^MR~1001^^^SNS^HC", "7^^^HOSPITAL^MR~0T^^^DNI^NI", "V"]
)
def test_a_merger_of_someone_else_moves_nothing(desk, record, survivor, retired):
    desk.take(mdm("asma", visit="V", pid={3: "1001^^^HOSPITAL^MR~0T^^^DNI^NI"}))
    desk.take(merge(retired))
    assert (record(), record(survivor)) == (["asma*"], [])


def test_a_merger_across_issuers_moves_only_the_retired_issuer_s_stays(desk, browser, survivor):
    desk.receive(mdm("gota", document="A", visit="W", pid={3: "7^^^OTRO^MR"}), mdm("asma", visit="V", patient="7"))
    desk.take(merge("7^^^OTRO^MR"))
    assert {each["visit"]: each["patient"] for each in browser.stays()} == {"W": "2002", "V": "7"}


@pytest.mark.parametrize("merger_first", [False, True])
def test_another_hospital_s_merger_of_the_same_numbers_moves_nothing(desk, browser, record, survivor, merger_first):
    foreign = adt("A40", visit="", pid={3: "2002^^^OTRO^MR"}, body=["MRG|1001^^^OTRO^MR"])
    messages = [mdm("asma", visit="V"), foreign]
    for message in reversed(messages) if merger_first else messages:
        desk.take(message)
    assert (record(), record(survivor), stays(browser)) == (["asma*"], [], [("1001", "pending", 1)])


@pytest.mark.parametrize("retired", ["1001^^^{}^MR", "1001"])
@pytest.mark.parametrize(("issuer", "reports_name"), [("OTRO", "HOSPITAL"), ("OTRO", ""), ("HOSPITAL", "HOSPITAL")])
def test_a_report_that_names_no_issuer_follows_only_the_mergers_of_one_that_reports_name(
    desk, browser, fake, record, survivor, issuer, reports_name, retired
):
    add_patient(fake.url, "7")
    desk.take(mdm("gota", pid={3: f"7^^^{reports_name}^MR"}))
    desk.post(document_reference("asma", id="before"))
    desk.take(adt("A40", visit="", pid={3: f"2002^^^{issuer}^MR"}, body=[f"MRG|{retired.format(issuer)}"]))
    desk.post(document_reference("anemia", id="after"))
    if issuer != reports_name:
        desk.take(mdm(document="BARE", text="alta", pid={3: "1001"}))
        assert "2002" not in [each[0] for each in stays(browser)]
    both = ["anemia*", "asma*"]
    assert (record(), record(survivor)) == (([], both) if issuer == reports_name else (both, []))
