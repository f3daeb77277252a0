"""A stay's notes are coded together and signed once."""

import html
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from codalta.codes import Status
from codalta_worker.domain.states import Queue
from codalta_worker.ledger import retention, tables
from codalta_worker.stages import coding
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM, document_reference, encapsulated, mdm
from tests.support.review import standings
from tests.support.service import fragments, text_of

ASTHMA, GOUT, ANAEMIA = "J45.909", "M10.9", "D64.9"
JOINING = pytest.mark.parametrize("chosen", [{"note_types": "OP, SP"}])


def note(document, text=None, day=1, **more):
    return mdm(
        text, document=document, control_id=f"{document}{day}", time=f"202603{day:02}120000", **{"visit": "V"} | more
    )


ICU, WARD = note("UCI", "UCI: gota y anemia"), note("PLANTA", "Planta: asma, con anemia", 5)


def news(page):
    found = re.search(r'<p id="news".*?</p>', page.text, re.S)
    return found and " ".join(html.unescape(re.sub(r"<[^>]*>", "", found[0])).split())


@pytest.mark.parametrize(
    "batches", [[[ICU, WARD]], [[ICU], [WARD]], [[WARD], [ICU]]], ids=["at once", "in turn", "late"]
)
def test_two_reports_give_one_set_of_codes_with_the_last_one_s_principal(desk, browser, fake, record, batches):
    for messages in batches:
        desk.take(*messages)
    assert record() == ["anemia", "asma*", "gota"]
    (stay,) = browser.stays(visit="V")
    assert [each["sender_id"] for each in stay["documents"]] == ["UCI", "PLANTA"]
    assert browser.listed() == [stay["documents"][1]["id"]]
    notes = {code["code"]: [each["note"] for each in code["evidence"]] for code in stay["codes"]}
    assert notes == {ASTHMA: ["PLANTA"], ANAEMIA: ["PLANTA", "UCI"], GOUT: ["UCI"]}
    quoted = [
        (text_of(fake.resources[text])[start:end], evidence["code"][0]["text"])
        for condition in fake.of_type("Condition")
        for evidence in condition["evidence"]
        for text, start, end in fragments(evidence)
    ]
    assert sorted(quoted) == [(word, word) for word in ("anemia", "anemia", "asma", "gota")]


def test_a_decision_and_the_signature_hold_at_any_note_s_address(desk, browser, record):
    desk.take(ICU, WARD)
    browser.change(1, "reject", code=ANAEMIA)
    browser.change(2, "add", new_code="I10", note=1, start=0, end=3)
    browser.change(2, "poa", code="I10", poa="S")
    browser.change(1, "sign")
    assert record() == ["I10!", "asma*!", "gota!"]
    assert (browser.listed(), browser.listed(tray="signed"), browser.listed(tray="flagged")) == ([], [2], [])
    codes = {each["code"]: each for each in browser.stays(visit="V")[0]["codes"]}
    assert (codes[ANAEMIA]["status"], codes[ANAEMIA]["decision"]) == ("excluded", "rejected")
    assert [(each["text"], each["note"], each["document"]) for each in codes["I10"]["evidence"]] == [("UCI", "UCI", 1)]


def test_a_later_note_reopens_the_stay_with_its_decisions_and_says_what_is_new(desk, browser, record):
    desk.take(ICU)
    browser.change(1, "reject", code=ANAEMIA)
    browser.change(1, "add", new_code="I10")
    browser.change(1, "poa", code="I10", poa="S")
    seen = browser.change(1, "sign")
    desk.take(WARD)
    page = browser.get("/review/1")
    assert standings(page) == {ASTHMA: "proposed", ANAEMIA: "rejected", GOUT: "accepted", "I10": "accepted"}
    assert news(page).startswith("Reabierto: lo firmó Token de la API")
    assert news(page).endswith(
        f"Informes nuevos: PLANTA. Códigos nuevos: {ASTHMA}. Ahora se propondría {ASTHMA} como principal."
    )
    assert (record(), browser.listed()) == (["I10!", "asma", "gota*!"], [2])
    browser.change(1, "reopen", seen, status=409)

    browser.change(2, "principal", code=ASTHMA)
    assert news(browser.change(2, "sign")) is None
    assert (record(), browser.listed(tray="flagged")) == (["I10!", "asma*!", "gota!"], [])


def test_a_code_that_a_later_note_rules_out_is_decided_again_and_is_no_longer_principal(desk, browser, coder, record):
    def without_gout(stays, code=coder.code_stays):
        (found,) = code(stays)
        return [
            replace(
                found, codes=tuple(replace(c, status=Status.EXCLUDED) if c.code == GOUT else c for c in found.codes)
            )
        ]

    desk.take(ICU)
    browser.change(1, "sign")
    record()
    desk.coder.code_stays = without_gout
    desk.take(WARD)
    assert f"Por decidir de nuevo: {GOUT}." in news(browser.get("/review/2"))
    assert record() == ["anemia!", "asma*", "gota!"]
    assert [code["code"] for code in browser.stays()[0]["codes"] if code["principal"]] == [ASTHMA]
    browser.change(2, "reject", code=GOUT)
    assert (record(), browser.listed(tray="flagged")) == (["anemia!", "asma*"], [])


def test_an_amended_note_leaves_the_decisions_on_the_others(desk, browser, record):
    desk.take(ICU, WARD)
    browser.change(2, "add", new_code="I10", start=0, end=6)
    browser.change(2, "poa", code="I10", poa="S")
    browser.change(2, "sign")
    desk.take(note("UCI", "UCI: migraña y anemia", 6, event="T08"))
    page = browser.get("/review/2")
    assert standings(page) == {
        **dict.fromkeys([ASTHMA, ANAEMIA, "I10"], "accepted"),
        GOUT: "outdated",
        "G43.909": "proposed",
    }
    assert "Modificados: UCI. Códigos nuevos: G43.909." in news(page)


def test_a_cancelled_note_takes_only_its_own_codes_and_its_place_as_leader(desk, browser, record):
    desk.take(ICU, WARD)
    desk.take(note("PLANTA", day=6, event="T11"))
    assert (record(), browser.listed()) == (["anemia", "gota*"], [1])
    trail = [(each.action, each.document_id) for each in desk.rows(tables.audit)]
    assert trail[:2] == [("cancelled", 2), ("note_gone", 2)]


def test_a_cancelled_note_s_confirmed_codes_are_flagged_and_its_stay_reopened(desk, browser, record):
    desk.take(ICU, WARD)
    browser.change(1, "sign")
    record()
    desk.take(note("UCI", day=6, event="T11"))
    assert record() == ["anemia!", "asma*!", "gota!"]
    assert (browser.stays()[0]["state"], browser.listed(), browser.listed(tray="flagged")) == ("pending", [2], [1])
    assert f"Ya no cuentan: UCI. Por decidir de nuevo: {GOUT}." in news(browser.get("/review/2"))


@pytest.mark.parametrize("alone", [False, True], ids=["to a stay", "to none"])
def test_a_note_of_another_patient_leaves_a_signed_stay_with_its_confirmed_codes(desk, browser, fake, record, alone):
    other = add_patient(fake.url, "2002")
    add_encounter(fake.url, "W", other)
    desk.take(ICU, WARD, *[note("OTRO", "migraña", 9, patient="2002", visit="W")] * (not alone))
    unsigned = browser.get("/review/1")
    browser.change(1, "sign")
    record()
    desk.take(note("UCI", "UCI: gota y anemia", 6, event="T08", patient="2002", visit="W"))
    assert record() == ["anemia!", "asma*!"]
    assert record(other) == (["anemia", "gota*"] if alone else ["anemia", "gota", "migraña*"])
    assert "Ya no cuentan: uno que era de otro episodio." in news(browser.get("/review/2"))
    browser.change(1, "sign", unsigned, status=409)


@pytest.mark.parametrize("joins", [False, True], ids=["alone", "to a signed stay"])
def test_a_man_s_code_is_not_confirmed_or_signed_for_the_woman_whose_note_it_is(
    desk, browser, fake, coder, record, joins
):
    coder.words["próstata"] = "N40.0"
    woman, hers = add_patient(fake.url, "2002"), {"patient": "2002", "visit": "W", "pid": {8: "F"}}
    add_encounter(fake.url, "W", woman)
    desk.take(note("A", "asma, gota y próstata", pid={8: "M"}))
    browser.change(1, "reject", code=GOUT)
    browser.change(1, "sign")
    assert record() == ["N40.0!", "asma*!"]
    if joins:
        desk.take(note("B", "anemia", 2, **hers))
        browser.change(2, "sign")
        assert record(woman) == ["anemia*!"]
    desk.take(note("A", "asma, gota y próstata", 6, event="T08", **hers))
    assert (record(), record(woman)) == ([], ["N40.0", "anemia*!", "asma"] if joins else ["N40.0", "asma*"])
    page = browser.get("/review/1")
    assert standings(page).items() >= {ASTHMA: "accepted", "N40.0": "accepted", GOUT: "rejected"}.items()
    assert "Se ha corregido el paciente" in news(page)
    assert ([each["state"] for each in browser.stays(visit="W")], len(browser.listed())) == (["pending"], 1)
    browser.change(1, "sign", status=422)
    browser.change(1, "reject", code="N40.0")
    browser.change(1, "sign")
    assert record(woman) == (["anemia*!", "asma!"] if joins else ["asma*!"])


def test_a_signed_note_that_turns_out_to_be_of_a_signed_stay_brings_its_decisions_and_reopens_it(desk, browser, record):
    desk.take(WARD, note("UCI", "UCI: gota y anemia", visit=""))
    browser.change(2, "reject", code=GOUT)
    browser.sign(2, ANAEMIA)
    browser.change(1, "sign")
    desk.take(note("UCI", "UCI: gota y anemia", 6, event="T08"))
    assert standings(browser.get("/review/2")) == {ASTHMA: "accepted", ANAEMIA: "accepted", GOUT: "rejected"}
    assert (record(), browser.listed(), browser.listed(tray="signed")) == (["anemia!", "asma*!"], [1], [])


@pytest.mark.parametrize(
    "names",
    [{"patient": "2002"}, {"pid": {3: "1001^^^OTRO^MR"}}, {"visit": "W"}, {"visit": ""}],
    ids=["patient", "hospital", "visit", "no visit"],
)
@pytest.mark.parametrize("chosen", [{"authorities": {"HOSPITAL": PATIENT_SYSTEM}}])
def test_notes_are_not_joined_if_they_differ_in(desk, browser, names):
    desk.take(ICU, note("PLANTA", "asma", **names))
    assert [len(stay["documents"]) for stay in browser.stays()] == [1, 1]


@pytest.mark.parametrize("placeholder", ["0", "000000^^^HIS^VN"])
def test_a_visit_number_of_zeros_joins_nothing(desk, browser, placeholder):
    desk.take(note("MARZO", "gota", visit=placeholder), note("OTRO", "asma", 25, visit=placeholder))
    assert [(stay["visit"], len(stay["documents"])) for stay in browser.stays()] == [(None, 1), (None, 1)]


def test_notes_are_joined_however_their_senders_write_the_numbers(desk, browser, record):
    desk.take(ICU, note("PLANTA", "asma", 5, visit="V^^^HIS^VN", pid={3: "X9^^^SNS^HC~1001^^^HOSPITAL^PI"}))
    visit = {"identifier": {"system": ENCOUNTER_SYSTEM, "value": "V"}}
    desk.post(document_reference("migraña", id="a", date="2026-03-02T10:00:00Z", context={"encounter": [visit]}))
    # Only the FHIR server shows that this authority's number is the same patient's.
    desk.take(note("QX", "gota", 3, pid={3: "1001^^^QUIROFANO^MR"}))
    assert [len(stay["documents"]) for stay in browser.stays()] == [4]
    assert record() == ["anemia", "asma*", "gota", "migraña"]


@JOINING
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_a_type_that_joins_is_coded_with_the_report_and_never_leads(desk, browser, record, order):
    messages = [WARD, note("QX", "gota", 2, txa={2: "OP"}), note("AP", "migraña", 20, txa={2: "SP"})]
    for place in order:
        desk.take(messages[place])
    assert (record(), len(browser.listed())) == (["anemia", "asma*", "gota", "migraña"], 1)


@JOINING
def test_a_type_that_joins_waits_quietly_while_there_is_no_report(desk, browser, record):
    assert desk.receive(note("QX", "gota", txa={2: "OP"}), note("RX", "asma", txa={2: "DI"})) == ["accepted", "ignored"]
    waiting = [], {"QX": "held:no_report"}, [], []
    assert (record(), desk.states(), browser.listed(), browser.listed(tray="held")) == waiting
    desk.take(WARD)
    desk.take(note("PLANTA", day=6, event="T11"))
    assert (record(), desk.states()["QX"], browser.listed()) == ([], "held:no_report", [])


@pytest.mark.parametrize("chosen", [{"max_attempts": 2}])
@pytest.mark.parametrize(
    ("broken", "state"), [({"text": "veneno"}, "failed:error"), ({"body": [encapsulated(b"%PDF-1.4")]}, "held:corrupt")]
)
def test_a_note_that_cannot_be_coded_keeps_no_other_from_the_record(desk, browser, record, broken, state):
    desk.take(ICU, note("PLANTA", day=5, **broken), rounds=3)
    assert (record(), desk.states()) == (["anemia", "gota*"], {"UCI": "written", "PLANTA": state})
    assert "Está retenido otro informe del episodio" in browser.get("/review/1").text
    desk.take(note("PLANTA", "asma", 6, event="T08"))
    assert record() == ["anemia", "asma*", "gota"]
    desk.take(note("PLANTA", day=7, event="T08", **broken), rounds=3)
    assert record() == ["anemia", "gota*"]


def test_a_note_that_is_cancelled_while_its_stay_is_coded_gives_it_nothing(desk, coder, record):
    desk.take(WARD)
    coder.before_batch = lambda: desk.receive(note("PLANTA", day=6, event="T11"))
    desk.receive(ICU)
    desk.runner.turn(Queue.CODING)
    assert record() == ["anemia", "gota*"]


def test_a_stay_s_notes_are_limited(desk, record, monkeypatch):
    monkeypatch.setattr(coding, "MAX_NOTES", 2)
    desk.take(ICU, WARD)
    desk.take(note("OTRO", "migraña", 6))
    assert (record(), desk.states()["OTRO"]) == (["anemia", "asma*", "gota"], "held:too_large")


def test_a_stay_keeps_all_its_texts_until_it_is_signed_and_takes_a_note_after_they_are_purged(desk, browser, record):
    desk.take(ICU, WARD)
    assert retention.purge(desk.ledger, timedelta(), 10) == 0
    browser.change(1, "sign")
    record()
    assert retention.purge(desk.ledger, timedelta(), 10) == 2
    desk.take(note("AP", "migraña", 3))
    browser.change(3, "reject", code=GOUT)
    browser.change(3, "sign")
    assert (record(), browser.listed(tray="signed")) == (["anemia!", "asma*!", "migraña!"], [2])
