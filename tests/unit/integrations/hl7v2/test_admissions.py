from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta_integrations.admissions import PatientMerge, VisitEvent, VisitNews
from codalta_integrations.hl7v2.ack import acknowledge, is_positive
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import Fault, IgnoreCause, IntakeOptions
from codalta_integrations.submission import Submission
from codalta_integrations.visits import DischargeKind, Visit
from tests.support.messages import adt, mdm, oru, stored_and_read

PV1 = {10: "MIR^Medicina Interna", 36: "1", 44: "20251222083000", 45: "202512301400"}
STAY = Visit(
    admitted=datetime.fromisoformat("2025-12-22T08:30+01:00"),
    discharged=datetime.fromisoformat("2025-12-30T14:00+01:00"),
    service="MIR",
    discharge_kind=DischargeKind.HOME,
)
OPEN_STAY = replace(STAY, discharged=None, discharge_kind=None)


def read(message):
    return read_message(message, IntakeOptions())


def numbers(named):
    return [each.value for each in named.identifiers]


@pytest.mark.parametrize("report", [mdm, oru])
def test_a_report_brings_its_visit_which_does_not_hide_a_resend(report):
    submission = read(report("Asma.", pv1=PV1))
    assert stored_and_read(submission).visit == STAY
    assert submission.digest == read(report("Asma.")).digest


def test_a_discharge_keeps_the_hospitals_day():
    visit = stored_and_read(read(mdm("Asma.", pv1={45: "202601010030"}))).visit
    assert visit.discharged.isoformat() == "2026-01-01T00:30:00+01:00"


@pytest.mark.parametrize("value", ["", '""', "19000101", "19700101000000", "99991231", "30/12/2025", "2025\\X01\\"])
def test_a_placeholder_or_a_faulty_date_is_no_date_and_loses_no_report(value):
    submission = read(mdm("Asma.", pv1={45: value}))
    assert submission.content
    assert not submission.visit


@pytest.mark.parametrize(
    ("disposition", "cmbd"),
    [
        *((number, number) for number in "123458"),
        ("01", "1"),
        ("07", "3"),
        ("20^Expired", "4"),
        ("04^^HL70112", "5"),
        ("04^EXITUS", "4"),
        ("3^Traslado a otro hospital^99LOCAL", "2"),
        # A care home in HL7's table, and a death in the CMBD's.
        ("04", None),
        ("ZZ", None),
    ],
)
def test_the_kind_of_discharge_is_never_guessed(disposition, cmbd):
    kind = read(adt("A03", pv1={36: disposition})).visit.discharge_kind
    assert (kind and kind.cmbd) == cmbd


@pytest.mark.parametrize(
    ("trigger", "event", "visit"),
    [
        ("A01", VisitEvent.ADMITTED, OPEN_STAY),
        ("A03", VisitEvent.DISCHARGED, STAY),
        ("A08", VisitEvent.UPDATED, STAY),
        ("A11", VisitEvent.ADMISSION_CANCELLED, OPEN_STAY),
        ("A13", VisitEvent.DISCHARGE_CANCELLED, OPEN_STAY),
    ],
)
def test_each_event_of_a_visit(trigger, event, visit):
    for message in (adt(trigger, pv1=PV1), adt("", pv1=PV1, evn={1: trigger})):
        news = read(message)
        assert (news.event, news.visit, numbers(news.patient), numbers(news.encounter)) == (
            event,
            visit,
            ["1001"],
            ["V1"],
        )
        assert is_positive(acknowledge(message, news))


def test_an_event_dates_a_visit_that_has_no_date():
    assert read(adt("A03", evn={2: "20260102", 6: "202512301400"})).visit == Visit(discharged=STAY.discharged)
    assert read(adt("A01", evn={2: "202512220830"})).visit == Visit(admitted=STAY.admitted)
    assert not read(adt("A08", evn={2: "202512220830"})).visit


@pytest.mark.parametrize("value", ["", '""', "20251332", "30/12/2025", "99991231", "2025\\X01\\"])
def test_a_faulty_discharge_date_is_told_from_a_missing_one(value):
    visit = read(adt("A03", pv1={45: value}, evn={6: "202512301400"})).visit
    assert visit == Visit(discharged=STAY.discharged, discharge_assumed=value not in ("", '""'))


def test_news_fills_only_what_it_states():
    assert STAY.updated(Visit(service="CAR")) == replace(STAY, service="CAR")


@pytest.mark.parametrize(
    "message",
    [
        *(adt("A03", pv1={2: patient_class}) for patient_class in "OERP"),
        adt("A08", visit=""),
        adt("A08", pid={3: ""}),
        adt("A02"),
        adt("A04"),
        adt("A40", body=["MRG|1001^^^HOSPITAL^MR"]),
        adt("A40", body=["MRG|1001^^^HOSPITAL^MR~X^^^CIP"]),
    ],
)
def test_other_admissions_traffic_is_ignored(message):
    assert read(message).cause is IgnoreCause.MESSAGE_TYPE


@pytest.mark.parametrize("trigger", ["A40", "A34"])
def test_a_merge_pairs_each_retired_record_with_its_survivor(trigger):
    more = ["MRG|1002^^^HOSPITAL^MR~X^^^CIP", "PID|2||7^^^HOSPITAL^MR~8^^^HOSPITAL^MR", "MRG|8^^^HOSPITAL^MR"]
    merge = read(adt(trigger, pid={3: "1001^^^HOSPITAL^MR~X^^^CIP"}, body=more))
    pairs = [(numbers(each.retired), numbers(each.survivor)) for each in merge.pairs]
    assert pairs == [(["1002", "X"], ["1001", "X"]), (["8"], ["7"])]


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (adt("A40"), Fault.MISSING),
        (adt("A40", body=["MRG|||V9"]), Fault.MISSING),
        (adt("A40", pid={3: ""}, body=["MRG|1002"]), Fault.MISSING),
        (adt("A40", body=["MRG|1002"] * 101), Fault.TOO_LARGE),
        (adt("A40", msh={11: "T"}, body=["MRG|1002"]), Fault.NOT_PRODUCTION),
        (adt("A03", msh={11: "D"}), Fault.NOT_PRODUCTION),
    ],
)
def test_an_unusable_merge_or_a_test_is_refused(message, fault):
    assert read(message).cause is fault


@settings(max_examples=100)
@given(
    st.sampled_from(["A01", "A03", "A13", "A40"]),
    st.lists(st.text('0129^~&\\"X+', max_size=15), min_size=5, max_size=5),
)
def test_any_fields_get_an_answer(trigger, values):
    message = adt(trigger, pv1=dict(zip((10, 36, 44, 45), values, strict=False)), body=[f"MRG|{values[4]}"])
    outcome = read(message)
    assert not isinstance(outcome, Submission)
    assert isinstance(outcome, VisitNews) or trigger == "A40"
    assert not isinstance(outcome, PatientMerge) or all(each.retired and each.survivor for each in outcome.pairs)
    assert acknowledge(message, outcome)
