"""A confirmed code leaves a record only with its patient, whatever becomes of the message that names them otherwise."""

from contextlib import ExitStack
from itertools import count

import pytest

from tests.support import fhir_server
from tests.support.desk import open_desk, standing
from tests.support.messages import encapsulated, mdm
from tests.support.review import open_browser

CARDS = "urn:oid:2.999.1.3"
NUMBER, CARD, OTHER_CARD = "{0}^^^HOSPITAL^MR", "{0}^^^SNS^HC", "{0}-new^^^SNS^HC"
BOTH = f"{NUMBER}~{CARD}"
LATER = {"control_id": "2", "time": "20260302120000"}
BOTH_CODES = ["asma", "gota"]

_serial = count()


@pytest.fixture(scope="module")
def server():
    with fhir_server.fhir_server() as url:
        yield url


@pytest.fixture
def name():
    """The number of this test's patient, document and visit."""
    return f"N{next(_serial)}"


@pytest.fixture
def signed(tmp_path, name):
    """Gives a desk and a browser, once a report that lists both identifiers is signed and written."""
    with ExitStack() as stack:

        def sign(visit="", **chosen):
            desk = stack.enter_context(open_desk(tmp_path, **chosen))
            browser = stack.enter_context(open_browser(desk))
            desk.take(mdm("Tiene asma y gota.", document=name, visit=visit, pid={3: BOTH.format(name)}))
            browser.sign(1, "J45.909", "M10.9")
            desk.take()
            assert desk.states() == {name: "written"}
            return desk, browser

        yield sign


def later(name, identifiers, text="Tiene asma.", event="T08", **more):
    return mdm(text, event=event, document=name, pid={3: identifiers.format(name)}, **LATER, **more)


def on_record(server, patient):
    return standing(fhir_server.search(server, "Condition", subject=patient))


@pytest.mark.parametrize(
    ("identifiers", "message", "holding", "state"),
    [
        (CARD, {}, False, "held:ambiguous"),
        (CARD, {"text": "veneno"}, False, "failed:error"),
        (NUMBER, {"text": None, "body": [encapsulated(b"%PDF-1.4 roto")]}, False, "held:corrupt"),
        (NUMBER, {"visit": "unknown"}, False, "delivery:no_match"),
        (NUMBER, {"text": None, "event": "T11"}, False, "cancelled"),
        (NUMBER, {}, True, "held:unsigned"),
        (CARD, {}, True, "held:unsigned"),
        (f"{NUMBER}~{OTHER_CARD}", {}, True, "held:unsigned"),
    ],
)
def test_they_stay_flagged_until_a_coder_retracts_them(server, signed, name, identifiers, message, holding, state):
    patient = fhir_server.add_patient(server, name)
    desk, browser = signed(fhir_url=server, hold_until_signed=holding, max_attempts=2)
    desk.take(later(name, identifiers, **message))
    assert (on_record(server, patient), desk.states()) == (BOTH_CODES, {name: state})
    assert browser.listed(tray="flagged") == [1]
    browser.change(1, "withdraw")
    desk.take()
    assert (on_record(server, patient), browser.listed(tray="flagged")) == ([], [])
    browser.change(1, "restore")
    desk.take()
    assert (on_record(server, patient), browser.listed(tray="flagged")) == (BOTH_CODES, [1])


def test_signing_the_amendment_ends_the_flag(server, signed, name):
    patient = fhir_server.add_patient(server, name)
    desk, browser = signed(fhir_url=server, hold_until_signed=True)
    desk.take(later(name, NUMBER))
    browser.change(1, "reject", code="M10.9")
    browser.change(1, "sign")
    desk.take()
    assert (on_record(server, patient), browser.listed(tray="flagged")) == (["asma"], [])


@pytest.mark.parametrize(("text", "holding"), [("asma", False), ("asma", True), ("veneno", False)])
def test_they_go_if_the_remaining_identifiers_find_another_patient(server, signed, name, text, holding):
    card_holder = fhir_server.add_patient(server, name, system=CARDS)
    fhir_server.add_encounter(server, name, card_holder)
    desk, _ = signed(visit=name, fhir_url=server, hold_until_signed=holding, authorities={"^HC": CARDS})
    fhir_server.add_patient(server, name)
    desk.take(later(name, NUMBER, text))
    assert on_record(server, card_holder) == []
    assert desk.summaries()[name].reason


@pytest.mark.parametrize(("visit", "words"), [("{0}^^^HIS", BOTH_CODES), ("another", [])])
def test_they_go_only_if_the_visit_is_another(server, signed, name, visit, words):
    patient = fhir_server.add_patient(server, name)
    fhir_server.add_encounter(server, name, patient)
    desk, _ = signed(visit=name, fhir_url=server, hold_until_signed=True)
    desk.take(later(name, BOTH, visit=visit.format(name)))
    assert on_record(server, patient) == words


@pytest.mark.parametrize(("identifiers", "stays"), [(NUMBER, True), (f"other^^^HOSPITAL^MR~{CARD}", False)])
def test_the_outbox_keeps_them_until_the_signature(signed, name, identifiers, stays):
    desk, _ = signed(hold_until_signed=True)
    (file,) = desk.settings.outbox_dir.iterdir()
    desk.take(later(name, identifiers))
    assert ('"confirmed"' in file.read_text()) is stays
