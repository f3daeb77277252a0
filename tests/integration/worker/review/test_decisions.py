from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from codalta_integrations.fhir.elements import extensions
from codalta_integrations.fhir.outbound.resources import SUPPORT
from codalta_worker.ledger import requeue, retention, tables
from tests.support.desk import SignableCoder
from tests.support.fhir_server import add_patient, update
from tests.support.messages import mdm, obx
from tests.support.review import open_browser, problem, standings
from tests.support.service import code_of

ASTHMA, GOUT, ANAEMIA = "J45.909", "M10.9", "D64.9"
RETRACTED = "entered-in-error"
LATER = {"control_id": "MSG-2", "time": "20260302120000"}
HOLDING = pytest.mark.parametrize("chosen", [{"hold_until_signed": True}])


@pytest.fixture
def record(desk, fake):
    """Does the waiting work, and gives the status of each diagnosis on the server."""

    def statuses(patient=None):
        desk.take()
        own = [each for each in fake.of_type("Condition") if patient in (None, each["subject"]["reference"])]
        found = {code_of(each): each["verificationStatus"]["coding"][0]["code"] for each in own}
        assert len(found) == len(own)
        return found

    desk.take(mdm("Tiene asma y gota.", visit="V"))
    return statuses


def targets_by_person(fake):
    own = [each for each in fake.of_type("Provenance") if "display" in each["agent"][0]["who"]]
    return [sorted(code_of(fake.resources[target["reference"]]) for target in each["target"]) for each in own]


def test_decisions_reach_the_record_and_survive_recoding(desk, browser, record):
    browser.change(1, "reject", code=GOUT)
    browser.change(1, "add", new_code="I10")
    assert record() == {ASTHMA: "unconfirmed", GOUT: RETRACTED, "I10": "confirmed"}
    desk.coder.words["Tiene"] = ANAEMIA
    requeue.recode(desk.ledger)
    assert record() == {ASTHMA: "unconfirmed", GOUT: RETRACTED, "I10": "confirmed", ANAEMIA: "unconfirmed"}


def test_a_signed_episode_changes_only_once_it_is_reopened(desk, browser, record):
    browser.sign(1, ASTHMA, GOUT)
    desk.coder.words = {"Tiene": ANAEMIA}
    requeue.recode(desk.ledger)
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert "reábralo" in problem(browser.change(1, "reject", code=GOUT, status=422))
    assert (browser.listed(), browser.listed(tray="signed")) == ([], [1])
    browser.change(1, "reopen")
    browser.change(1, "reject", code=GOUT)
    assert record() == {ASTHMA: "confirmed", GOUT: RETRACTED, ANAEMIA: "unconfirmed"}


def test_of_two_changes_made_on_the_same_view_one_is_refused(desk, browser, record):
    with open_browser(desk) as other, ThreadPoolExecutor() as pool:
        forms = [
            {"action": action, "code": GOUT}
            | {name: each.field(each.get("/review/1"), name) for name in ("csrf", "version")}
            for each, action in [(browser, "accept"), (other, "reject")]
        ]
        pages = list(pool.map(lambda each, form: each.post("/review/1", data=form), [browser, other], forms))
    assert sorted(page.status_code for page in pages) == [200, 409]
    accepted = pages[0].status_code == 200
    assert [standings(page)[GOUT] for page in pages] == ["accepted" if accepted else "rejected"] * 2
    assert "no se ha guardado" in problem(pages[accepted])
    assert record()[GOUT] == ("confirmed" if accepted else RETRACTED)


def test_nobody_signs_a_text_that_they_have_not_seen(desk, browser, record):
    browser.sign(1, ASTHMA, GOUT)
    seen = browser.change(1, "reopen")
    desk.take(mdm("Tiene asma y gota, sin más.", event="T08", visit="V", **LATER))
    browser.change(1, "sign", seen, status=409)


@pytest.mark.parametrize("pid", [{}, {3: "1001^^^HOSPITAL^MR~X9^^^SNS^HC"}], ids=["same", "with a health card"])
def test_an_amendment_lifts_the_signature_and_asks_again_about_what_changed(desk, browser, record, pid):
    browser.sign(1, ASTHMA, GOUT)
    record()
    desk.take(mdm("En realidad, solo asma.", event="T08", visit="V", pid=pid, **LATER))
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert standings(browser.get("/review/1")) == {ASTHMA: "accepted", GOUT: "outdated"}
    assert (browser.listed(), browser.listed(tray="flagged")) == ([1], [1])
    assert GOUT in problem(browser.change(1, "sign", status=422))
    browser.change(1, "reject", code=GOUT)
    browser.change(1, "sign")
    assert record() == {ASTHMA: "confirmed", GOUT: RETRACTED}
    assert browser.listed(tray="flagged") == []


def test_an_amendment_that_lists_fewer_identifiers_leaves_a_confirmed_code_to_a_coder(desk, browser, record):
    desk.take(mdm("Tiene asma y gota.", event="T08", visit="V", pid={3: "1001^^^HOSPITAL^MR~X9^^^SNS^HC"}, **LATER))
    browser.sign(1, ASTHMA, GOUT)
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    desk.receive(mdm("Tiene asma.", event="T08", visit="V", control_id="MSG-3", time="20260303120000"))
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert desk.rows()[0].flagged


def test_after_a_cancellation_a_coder_retracts_what_coders_confirmed(desk, browser, fake, record):
    browser.sign(1, ASTHMA, GOUT)
    record()
    (adopted,) = (each for each in fake.of_type("Condition") if code_of(each) == GOUT)
    update(fake.url, adopted | {"asserter": {"display": "PRUEBA TRES"}})
    desk.take(mdm(event="T11", visit="V", **LATER))
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert (browser.listed(tray="signed"), browser.listed(tray="flagged")) == ([], [1])
    browser.change(1, "withdraw")
    assert record() == {ASTHMA: RETRACTED, GOUT: "confirmed"}
    assert targets_by_person(fake) == [[ASTHMA, GOUT], [ASTHMA]]

    # Pressed again for the code that only the record can change, it must not forget the first.
    browser.change(1, "withdraw")
    browser.change(1, "restore")
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert targets_by_person(fake)[2:] == [[ASTHMA]]
    browser.change(1, "restore", status=422)
    browser.change(1, "withdraw")
    assert record() == {ASTHMA: RETRACTED, GOUT: "confirmed"}


def test_undoing_a_withdrawal_gives_each_code_its_poa_back(desk, browser, fake, record):
    def supports():
        record()
        found = {code_of(each): extensions(each, SUPPORT) for each in fake.of_type("Condition")}
        return {code: {part["url"]: part for each in own for part in each["extension"]} for code, own in found.items()}

    browser.change(1, "principal", code=ASTHMA)
    browser.change(1, "poa", code=ASTHMA, poa="S")
    browser.change(1, "poa", code=GOUT, poa="N")
    browser.change(1, "sign")
    record()
    desk.take(mdm(event="T11", visit="V", **LATER))
    before = supports()
    assert [before[code]["presentOnAdmission"]["valueCode"] for code in (ASTHMA, GOUT)] == ["S", "N"]
    for _ in range(2):
        browser.change(1, "withdraw")
        assert supports() == {ASTHMA: {}, GOUT: {}}
        browser.change(1, "restore")
        assert supports() == before


@pytest.mark.parametrize("since", ["rejected", "another patient"])
def test_undoing_a_withdrawal_restores_nothing_that_was_settled_since(desk, browser, fake, record, since):
    replacement = {"event": "T10", "document": "DOC-2", "parent": "DOC-1", "visit": "V"}
    browser.sign(1, ASTHMA, GOUT)
    record()
    desk.take(mdm("Solo asma.", **replacement, **LATER))
    browser.change(1, "withdraw")
    assert record()[GOUT] == RETRACTED
    patient = fake.of_type("Condition")[0]["subject"]["reference"]
    if since == "rejected":
        browser.change(2, "reject", code=GOUT)
    else:
        add_patient(fake.url, "2002")
        desk.receive(mdm("Solo asma.", event="T08", document="DOC-2", patient="2002", time="20260303120000"))
    desk.take()
    browser.change(1, "restore")
    assert record(patient)[GOUT] == RETRACTED


@HOLDING
def test_the_page_says_that_what_an_undone_signature_wrote_still_stands(desk, browser, record):
    assert 'id="sent"' not in browser.get("/review/1").text + browser.sign(1, ASTHMA, GOUT).text
    record()
    browser.change(1, "undo")
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    assert "ya se escribieron en la historia clínica" in browser.get("/review/1").text


def test_undoing_a_signature_makes_proposals_again_of_what_it_accepted(desk, browser, record):
    desk.coder._code = SignableCoder()._code
    requeue.recode(desk.ledger)
    record()
    browser.change(1, "accept", code=GOUT)
    browser.change(1, "sign")
    assert record() == {ASTHMA: "confirmed", GOUT: "confirmed"}
    for action in ("reopen", "sign", "undo"):
        browser.change(1, action)
    assert record() == {ASTHMA: "unconfirmed", GOUT: "confirmed"}
    assert (browser.listed(), desk.rows(tables.signatures)) == ([1], [])
    browser.change(1, "undo")
    assert record() == {ASTHMA: "unconfirmed", GOUT: "unconfirmed"}


@pytest.mark.parametrize(("document", "remedy"), [(1, {"action": "withdraw"}), (2, {"action": "reject", "code": GOUT})])
def test_a_replacement_leaves_in_dispute_only_what_it_dropped(desk, browser, record, document, remedy):
    browser.sign(1, ASTHMA, GOUT)
    record()
    desk.take(mdm("Solo asma.", event="T10", document="DOC-2", parent="DOC-1", visit="V", **LATER))
    page = browser.get("/review/2")
    assert ('href="/review/1"' in page.text, standings(page)) == (True, {ASTHMA: "accepted", GOUT: "outdated"})
    assert (record(), len(desk.rows()[0].receipt.kept)) == ({ASTHMA: "confirmed", GOUT: "confirmed"}, 1)
    assert f"se corrigen allí. <small>{GOUT}</small>" in browser.get("/review/1").text
    browser.change(document, **remedy)
    assert record() == {ASTHMA: "confirmed", GOUT: RETRACTED}
    assert browser.listed(tray="flagged") == []


@pytest.mark.parametrize("chosen", [{}, {"hold_until_signed": True}])
def test_confirmed_codes_leave_the_wrong_patient_even_before_the_right_one_is_found(desk, browser, fake, record):
    browser.sign(1, ASTHMA, GOUT)
    record()
    desk.take(mdm("Tiene asma y gota.", event="T08", patient="2002", **LATER))
    assert record() == {ASTHMA: RETRACTED, GOUT: RETRACTED}
    patient = add_patient(fake.url, "2002")
    assert "confirmed" not in record(patient).values()
    browser.change(1, "sign")
    assert record(patient) == {ASTHMA: "confirmed", GOUT: "confirmed"}


@HOLDING
def test_nothing_is_written_until_the_signature_if_so_set(desk, browser, fake, record):
    browser.change(1, "reject", code=GOUT)
    assert (record(), fake.of_type("DocumentReference")) == ({}, [])
    assert desk.states() == {"DOC-1": "held:unsigned"}
    assert (browser.listed(), browser.listed(tray="held")) == ([1], [])
    browser.sign(1, ASTHMA)
    assert record() == {ASTHMA: "confirmed"}
    desk.take(mdm("Tiene asma y anemia.", event="T08", visit="V", **LATER))
    assert (record(), desk.states()) == ({ASTHMA: "confirmed"}, {"DOC-1": "held:unsigned"})
    desk.take(mdm("Tiene anemia.", event="T08", patient="2002", control_id="MSG-3", time="20260303120000"))
    assert record() == {ASTHMA: RETRACTED}


def test_the_trail_says_who_saw_and_changed_what(desk, browser, record):
    page = browser.change(1, "poa", code=GOUT, poa="N")
    page = browser.change(1, "replace", page, code=ASTHMA, new_code="J45.20")
    browser.change(1, "sign", page, status=422)
    browser.listed()
    trail = desk.rows(tables.audit)
    assert [(entry.action, entry.document_id, entry.detail) for entry in trail] == [
        ("view", 1, ""),
        ("poa", 1, "+M10.9(N)"),
        ("replace", 1, "-J45.909 +J45.20"),
        ("view", 1, ""),
        ("list", None, "1"),
    ]
    assert {entry.account for entry in trail} == {"api-token"}


def test_a_document_counts_once_towards_the_acceptance_rate(browser, record):
    def counted():
        labels = ({"kind": "diagnosis", "outcome": outcome} for outcome in ("accepted", "rejected"))
        return [REGISTRY.get_sample_value("codalta_reviewed_codes_total", each) for each in labels]

    before = counted()
    browser.change(1, "reject", code=GOUT)
    browser.sign(1, ASTHMA)
    browser.change(1, "reopen")
    browser.change(1, "sign")
    assert counted() == [count + 1 for count in before]


def test_a_purge_leaves_no_word_of_the_report_in_a_review(desk, browser, record):
    browser.change(1, "add", new_code="I10", start=0, end=5)
    browser.sign(1, ASTHMA, GOUT, "I10")
    record()
    assert retention.purge(desk.ledger, timedelta(0), 10) == 1
    page = browser.get("/review/1")
    assert standings(page)["I10"] == "accepted"
    assert "Tiene" not in page.text + str(desk.rows(tables.reviews)) + str(desk.rows(tables.audit))
    assert browser.listed() == []
    browser.change(1, "accept", code=GOUT, status=409)


def test_the_page_says_what_was_not_read_and_a_signature_clears_the_flag_of_no_diagnosis(desk, browser):
    desk.take(mdm(body=[obx("Evolución: buena."), obx("informes/ecg.pdf", "RP")]))
    page = browser.get("/review/1").text
    assert "ningún diagnóstico" in page
    assert "un adjunto que no se ha podido leer" in page
    assert browser.listed(tray="flagged") == [1]
    browser.change(1, "sign")
    desk.take()
    assert browser.listed(tray="flagged") == []
