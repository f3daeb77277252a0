"""When a stay goes out over HL7, to a receiver that is built on another library."""

import time

import pytest

from codalta_worker.domain.states import Queue
from codalta_worker.ledger import requeue
from codalta_worker.stages import runner
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.hl7_receiver import Hl7Receiver, fields
from tests.support.messages import adt, mdm

ASTHMA, GOUT = "J45.909", "M10.9"
ICU, WARD = mdm("gota", document="UCI", visit="V"), mdm("asma", document="PLANTA", visit="V", time="20260302120000")
LATER = {"control_id": "9", "time": "20260309120000"}


@pytest.fixture
def receiver():
    with Hl7Receiver() as running:
        yield running


@pytest.fixture
def holding():
    return False


@pytest.fixture
def chosen(receiver, holding):
    return {"hl7_target": receiver.address, "max_attempts": 2, "hold_until_signed": holding}


@pytest.fixture
def sent(desk, receiver):
    """Does the waiting work, and gives the patient and the diagnoses of each message since the last call."""

    def summaries():
        desk.take(rounds=3)
        messages, receiver.messages = receiver.messages, []
        return [
            [value.partition("^")[0] for (value,) in (*fields(each, "PID", 3), *fields(each, "DG1", 3)) if value]
            for each in messages
        ]

    return summaries


@pytest.fixture
def signed(desk, browser, sent):
    desk.take(ICU, WARD)
    assert sent() == []
    browser.change(1, "sign")
    assert sent() == [["1001", ASTHMA, GOUT]]


@pytest.mark.parametrize("lifting", ["undo", "reopen"])
def test_the_page_says_that_a_lifted_signatures_codes_stand_only_if_they_were_sent(desk, browser, sent, lifting):
    notice = "ya se enviaron al sistema del hospital"
    desk.take(ICU, WARD)
    browser.change(1, "sign")
    assert notice not in browser.change(1, lifting).text
    assert sent() == []
    browser.change(1, "sign")
    assert sent() == [["1001", ASTHMA, GOUT]]
    assert notice not in browser.get("/review/1").text
    assert notice in browser.change(1, lifting).text
    assert sent() == []
    assert notice in browser.get("/review/2").text
    assert notice not in browser.change(1, "sign").text


def test_each_signature_sends_the_whole_set_and_nothing_else_does(desk, browser, receiver, sent, signed):
    desk.take(adt("A03", visit="V"))
    requeue.recode(desk.ledger)
    browser.change(1, "reopen")
    browser.change(1, "add", kind="procedure", new_code="3E03305")
    browser.change(1, "principal", code=GOUT)
    assert sent() == []
    browser.change(1, "sign")
    assert sent() == [["1001", GOUT, ASTHMA]]

    desk.take(mdm("anemia", document="AP", visit="V"))
    browser.change(1, "reject", kind="procedure", code="3E03305")
    browser.change(1, "sign")
    desk.take()
    (message,) = receiver.messages
    assert fields(message, "DG1", 15, 26) == [("1", "Y"), ("2", "Y"), ("3", "Y")]
    assert fields(message, "PR1", 1) == [('""',)]
    assert set(desk.states().values()) == {"written"}


def test_each_destination_fails_by_itself(desk, browser, fake, receiver, record, sent):
    desk.take(WARD)
    acknowledge, receiver.answer = receiver.answer, lambda message: None
    browser.change(1, "sign")
    assert (record(), desk.states()) == (["asma*!"], {"PLANTA": "sending:unavailable"})
    assert len({str(each.segment("MSH")[10]) for each in receiver.messages}) == 1 < len(receiver.messages)

    receiver.answer, receiver.messages, fake.down = acknowledge, [], True
    browser.change(1, "reopen")
    browser.change(1, "sign")
    assert (sent(), desk.states()) == ([["1001", ASTHMA]], {"PLANTA": "delivery:unavailable"})


@pytest.mark.parametrize("holding", [False, True], ids=["known before", "found at the signature"])
def test_a_stay_whose_encounter_is_another_patient_s_is_held_until_that_is_mended(desk, browser, fake, sent):
    encounter = add_encounter(fake.url, "W", add_patient(fake.url, "2002"))
    desk.take(mdm("asma", visit="W"))
    browser.change(1, "sign")
    assert (sent(), desk.states()) == ([], {"DOC-1": "held:ambiguous"})
    fake.down = True
    requeue.retry(desk.ledger)
    assert sent() == []
    fake.down = False
    fake.resources[encounter]["subject"] = {"reference": "Patient/1"}
    assert (sent(), desk.states()) == ([["1001", ASTHMA]], {"DOC-1": "written"})


def test_a_refused_stay_fails_and_can_be_released(desk, browser, receiver, sent):
    desk.take(WARD)
    acknowledge, receiver.answer = receiver.answer, lambda message: message.create_ack("AE")
    browser.change(1, "sign")
    assert (len(sent()), desk.states(), browser.listed(tray="held")) == (2, {"PLANTA": "failed:rejected"}, [1])
    receiver.answer = acknowledge
    browser.change(1, "retry")
    assert (sent(), desk.states()) == ([["1001", ASTHMA]], {"PLANTA": "written"})


def test_a_receiver_that_wastes_a_worker_s_time_is_left_alone_for_a_while(desk, browser, receiver, monkeypatch):
    monkeypatch.setattr(runner, "_TURN_SECONDS", 1e-3)
    monkeypatch.setattr(runner, "_PAUSE_PER_SECOND_LOST", 1e6)
    desk.take(WARD)
    receiver.answer = lambda message: time.sleep(0.01)
    browser.change(1, "sign")
    desk.take(rounds=3)
    assert (len(receiver.messages), desk.states()) == (1, {"PLANTA": "sending:unavailable"})


@pytest.mark.parametrize("event", ["T08", "T10"])
def test_the_set_is_withdrawn_if_a_note_turns_out_to_be_another_patient_s(desk, sent, signed, event):
    names = {"document": "UCI"} if event == "T08" else {"document": "B", "parent": "UCI"}
    desk.receive(mdm("gota", event=event, patient="2002", visit="W", **names, **LATER))
    assert sent() == [["1001"]]


def test_it_is_withdrawn_with_the_last_report_and_not_before(desk, sent, signed):
    desk.receive(mdm(event="T11", document="UCI", visit="V", **LATER))
    desk.receive(mdm("asma", event="T10", document="B", parent="PLANTA", visit="V", **LATER))
    assert sent() == []
    desk.receive(mdm(event="T11", document="B", visit="V", **LATER))
    assert sent() == [["1001"]]


def test_a_corrected_patient_gets_nothing_until_the_stay_is_signed_again(desk, browser, receiver, sent):
    desk.take(mdm("asma"))
    browser.change(1, "sign")
    desk.take()
    desk.take(mdm("asma", event="T08", patient="2002", **LATER))
    assert sent() == [["1001", ASTHMA], ["1001"]]
    browser.change(1, "sign")
    desk.take()
    desk.take(mdm("asma", event="T08", time="20260310120000"))
    browser.change(1, "sign")
    desk.take()
    assert len({str(each.segment("MSH")[10]) for each in receiver.messages}) == len(receiver.messages)
    assert sent() == [["2002", ASTHMA], ["2002"], ["1001", ASTHMA]]
    desk.receive(mdm("gota", event="T08", patient="2002", time="20260311120000"))
    desk.work(Queue.DELIVERY)
    assert sent() == [["1001"]]


def test_a_merger_sends_it_for_the_survivor_and_withdraws_nothing(desk, sent, signed):
    desk.receive(adt("A40", patient="2002", visit="", body=["MRG|1001^^^HOSPITAL^MR"]))
    assert sent() == [["2002", ASTHMA, GOUT]]
