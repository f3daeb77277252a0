"""What the edits, the order and an undoing do to the record, the export and HL7."""

from datetime import timedelta

import pytest

from codalta_worker.exports import cmbd
from codalta_worker.exports.period import Period
from codalta_worker.ledger import retention, tables
from tests.support.hl7_receiver import Hl7Receiver, fields
from tests.support.messages import mdm
from tests.support.review import doubts, problem

ASTHMA, GOUT, ANAEMIA = "J45.909", "M10.9", "D64.9"
MAN_OF_81 = {7: "19450301", 8: "M"}
LATER = {"control_id": "2", "time": "20260302120000", "visit": "V"}


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.sqlite3"


@pytest.fixture
def receiver():
    with Hl7Receiver() as running:
        yield running


@pytest.fixture
def chosen(receiver):
    return {"hl7_target": receiver.address}


def test_the_server_checks_again_at_the_signature(desk, browser):
    desk.take(mdm("asma", pid=MAN_OF_81))
    for code in ("O80", "C56.1"):
        browser.change(1, "add", new_code=code)
        browser.change(1, "poa", code=code, poa="E" if code == "O80" else "S")
        refused = browser.change(1, "sign", status=422, overrides=f"{code}/not-for-male {code}/age-conflict")
        assert problem(refused) == f"No se puede firmar con {code}. El código no es aplicable a un hombre."
        browser.change(1, "reject", code=code)
    for code, poa in {"P07.30": "S", "E10.9": "S", "E11.9": "S", "I50.9": "E"}.items():
        browser.change(1, "add", new_code=code)
        page = browser.change(1, "poa", code=code, poa=poa)
    names = doubts(page)
    assert names == ["P07.30/age-conflict", "I50.9/not-poa-exempt", "E10.9/E11.9"]
    browser.change(1, "sign", page, status=422, overrides=" ".join(names[1:]))
    browser.change(1, "sign", page, overrides=" ".join(names))
    passed = [entry.detail for entry in desk.rows(tables.audit) if entry.action == "override"]
    assert [detail.partition(":")[0] for detail in passed] == ["P07.30", "I50.9", "E10.9"]


def test_a_sex_that_only_the_text_gives_is_a_doubt(desk, browser):
    desk.take(mdm("Varón de 81 años con asma."))
    page = browser.change(1, "add", kind="procedure", new_code="0UT90ZZ")
    assert "Sexo (según el texto)" in page.text
    browser.change(1, "sign", status=422)
    browser.change(1, "sign", overrides="0UT90ZZ/not-for-male")


def test_an_undoing_reaches_the_record(desk, browser, record):
    desk.take(mdm("asma, gota y anemia", visit="V"), mdm("gota", document="DOC-2", **LATER))
    before = record()
    browser.change(1, "reject", code=GOUT)
    browser.change(1, "add", new_code="I10")
    browser.change(1, "principal", code=ANAEMIA)
    browser.change(1, "poa", code="I10", poa="N")
    assert record() == ["I10!", "anemia*!", "asma"]
    for _ in range(4):
        browser.change(1, "undo")
    assert (record(), browser.listed(tray="flagged")) == (before, [])
    assert problem(browser.change(1, "undo", status=422)) == "No queda nada que deshacer."
    browser.change(1, "add", new_code="I10")
    assert record() == ["I10!", *before]


def test_the_order_and_a_repeated_procedure_reach_the_export_and_hl7(desk, browser, receiver):
    desk.take(mdm("asma, gota y anemia", visit="V"))
    for code in ("0W9930Z", "0FT44ZZ", "0W9930Z"):
        browser.change(1, "add", kind="procedure", new_code=code)
    browser.change(1, "move", code=ANAEMIA, number=1)
    browser.change(1, "move", kind="procedure", code="0W9930Z", number=3)
    browser.change(1, "sign")
    desk.take(rounds=3)
    expected = [ASTHMA, ANAEMIA, GOUT, "0FT44ZZ", "0W9930Z", "0W9930Z"]
    (contact,) = cmbd.contacts(Period(settings=desk.settings, ledger=desk.ledger, since=None, until=None))
    (message,) = receiver.messages
    sent = [value.partition("^")[0] for name in ("DG1", "PR1") for (value,) in fields(message, name, 3)]
    assert (contact.diagnoses + contact.procedures, sent) == (expected, expected)


def test_removed_evidence_stays_away_when_a_note_arrives(desk, browser):
    desk.take(mdm("asma", visit="V"))
    browser.change(1, "unquote", code=ASTHMA, number=0)
    desk.take(mdm("Con asma", document="DOC-2", **LATER))
    ((code,),) = (stay["codes"] for stay in browser.stays())
    assert [each["note"] for each in code["evidence"]] == ["DOC-2"]


@pytest.mark.parametrize("event", [{"event": "T08"}, {"event": "T10", "document": "DOC-2", "parent": "DOC-1"}])
def test_the_earlier_text_is_shown_until_the_signature(desk, browser, event):
    desk.take(mdm("Tiene asma. Fuma.", visit="V"))
    browser.change(1, "sign")
    desk.take(mdm("Tiene asma. No fuma.", **event, **LATER))
    (document,) = browser.listed()
    page = browser.get(f"/review/{document}").text
    assert ("<del>Fuma.</del>" in page, "<ins>No fuma.</ins>" in page) == (True, True)
    assert "Fuma." not in browser.change(document, "sign").text + str(desk.rows(tables.notes))


def test_a_purge_takes_the_earlier_text_too(desk, browser):
    desk.take(mdm("Tiene asma. Fuma.", visit="V"))
    browser.change(1, "accept", code=ASTHMA)
    desk.take(mdm("Tiene asma.", event="T08", **LATER))
    assert "Fuma." in str(desk.rows(tables.notes))
    desk.sign_all()
    assert retention.purge(desk.ledger, timedelta(0), 10) == 1
    assert "Fuma." not in str(desk.rows(tables.notes))


def test_the_trail_is_whole_however_long(desk, browser):
    desk.take(mdm("asma"))
    page = browser.change(1, "add", new_code="I10")
    for _ in range(101):
        browser.post("/review/1/trail", data={"csrf": browser.field(page, "csrf")})
    assert "+I10" in browser.post("/review/1/trail", data={"csrf": browser.field(page, "csrf")}).text
