import re
from datetime import timedelta

import pytest

from codalta_worker.exports import training
from codalta_worker.exports.period import Period
from codalta_worker.ledger import requeue, retention, tables
from codalta_worker.ledger.database import now
from tests.support.desk import standing
from tests.support.fhir_server import add_patient
from tests.support.messages import encapsulated, mdm, obx
from tests.support.review import problem, standings

BROKEN = b"%PDF-1.4 roto"
STAY = {"visit": "V", "pv1": {45: "20251230"}}


@pytest.fixture(autouse=True)
def _held(desk):
    desk.take(mdm(body=[encapsulated(BROKEN)], **STAY))


def act(browser, action, document=1, **fields):
    csrf = browser.field(browser.get(f"/review/{document}"), "csrf")
    return browser.post(f"/review/{document}/{action}", data={"csrf": csrf, **fields})


def trail(desk):
    return [(row.action, row.detail) for row in desk.rows(tables.audit) if row.action not in ("view", "list", "fetch")]


def test_the_original_is_shown_and_the_look_is_audited(desk, browser):
    assert 'lang="en"' not in browser.get("/review/1").text
    file = browser.get("/review/1/original")
    assert (file.content, file.headers["content-type"]) == (BROKEN, "application/pdf")
    assert trail(desk) == [("original", "")]
    assert browser.get("/review/1/original/2").status_code == browser.get("/review/9/original").status_code == 404
    browser.cookies.clear()
    assert browser.get("/review/1/original/1").url.path == "/review/sign-in"


def test_a_senders_markup_is_never_served_as_a_page(desk, browser):
    parts = [obx("Se adjunta."), encapsulated(b"<svg onload=alert(1)>\0", "PDF"), encapsulated(b"\0\1\2", "HTML")]
    desk.take(mdm(body=parts, document="DOC-2", control_id="2"))
    links = re.findall(r'href="(/review/2/original/\d)"', browser.get("/review/2/original").text)
    types = [browser.get(link).headers["content-type"].partition(";")[0] for link in links]
    assert types == ["text/plain", "text/plain", "application/octet-stream"]


def test_it_is_coded_by_hand_and_signed_until_a_text_arrives(desk, browser, tmp_path):
    waiting = act(browser, "by-hand")
    assert (waiting.url.path, waiting.headers["refresh"]) == ("/review/1/outcome", "1")
    desk.take()
    assert "se codifica a mano" in browser.get("/review/1/outcome").text
    assert (browser.listed(), browser.listed(tray="held")) == ([1], [])
    assert act(browser, "by-hand").status_code == 409
    browser.change(1, "add", new_code="I10")
    browser.sign(1, "I10")
    desk.take()
    (stay,) = browser.stays()
    assert (stay["state"], [each["code"] for each in stay["codes"]]) == ("signed", ["I10"])
    assert (desk.states(), browser.get("/review/1/original").content) == ({"DOC-1": "written"}, BROKEN)
    # With no text, it can neither teach the model nor measure it.
    assert (
        training.write(Period(settings=desk.settings, ledger=desk.ledger, since=None, until=None), tmp_path / "a.jsonl")
        == 0
    )
    assert [(row.corrections, row.added) for row in desk.rows(tables.signatures)] == [(None, "")]

    desk.take(mdm("asma", event="T08", control_id="2", time="20260302120000", **STAY))
    assert standings(browser.get("/review/1")) == {"J45.909": "proposed", "I10": "outdated"}


def test_a_dismissed_report_leaves_its_discharge_without_one_and_can_come_back(desk, browser):
    assert act(browser, "dismiss", why="").status_code == 400
    assert "Descartado: Está duplicado" in act(browser, "dismiss", why="duplicate").text
    assert (browser.listed(tray="held"), browser.listed(tray="dismissed")) == ([], [1])
    assert [stay["state"] for stay in browser.stays(awaits_report=True)] == ["no_report"]
    assert (trail(desk), requeue.retry(desk.ledger)) == ([("dismiss", "duplicate")], 0)

    browser.change(1, "retry")
    assert browser.get("/review/1/outcome").url.path == "/review/1/outcome"
    desk.take()
    assert "Retenido: El archivo está dañado" in browser.get("/review/1/outcome").text
    assert (browser.listed(tray="held"), browser.stays(awaits_report=True)) == ([1], [])

    act(browser, "dismiss", why="asked_again")
    desk.take(mdm("asma", event="T08", control_id="2", time="20260302120000", **STAY))
    assert (browser.listed(), browser.listed(tray="dismissed"), browser.stays(awaits_report=True)) == ([1], [], [])


def test_a_dismissed_one_is_not_counted_as_held_and_is_purged_a_retention_period_later(desk, browser):
    held, day = 'codalta_stalled_documents{reason="corrupt",state="held"}', timedelta(days=1)
    with desk.ledger.write() as connection:
        connection.execute(tables.documents.update().values(changed_at=now(connection) - 2 * day))
    assert (f"{held} 1.0" in browser.get("/metrics").text, retention.purge(desk.ledger, day, 9)) == (True, 0)
    act(browser, "dismiss", why="coded_elsewhere")
    assert (f"{held} 0.0" in browser.get("/metrics").text, desk.states()) == (True, {"DOC-1": "dismissed:corrupt"})
    assert [stay["state"] for stay in browser.stays()] == ["dismissed"]
    assert "Se ha codificado fuera" in act(browser, "trail").text
    assert (retention.purge(desk.ledger, day, 9), retention.purge(desk.ledger, timedelta(), 9)) == (0, 1)
    assert (browser.get("/review/1/original").status_code, requeue.retry(desk.ledger, [1])) == (404, 0)
    assert "ya no se puede recuperar" in browser.get("/review/1").text


def test_one_that_broke_the_coder_and_was_dismissed_and_purged_comes_back_when_it_is_sent_again(desk, browser):
    report = mdm("asma", document="DOC-2", control_id="2")
    desk.coder.before_batch = lambda: 1 / 0
    desk.take(report, rounds=desk.settings.max_attempts + 1)
    act(browser, "dismiss", 2, why="asked_again")
    desk.take()
    assert (desk.states()["DOC-2"], retention.purge(desk.ledger, timedelta(), 9)) == ("dismissed:error", 1)
    desk.coder.before_batch = lambda: None
    desk.take(report)
    assert (desk.states()["DOC-2"], standings(browser.get("/review/2"))) == ("written", {"J45.909": "proposed"})


def test_coding_by_hand_is_undone_and_its_decisions_wait(desk, browser):
    assert act(browser, "not-by-hand").status_code == 409
    act(browser, "by-hand")
    desk.take()
    browser.change(1, "add", new_code="I10")
    act(browser, "not-by-hand")
    desk.take()
    assert (browser.listed(), browser.listed(tray="held")) == ([], [1])
    act(browser, "by-hand")
    desk.take()
    assert standings(browser.get("/review/1")) == {"I10": "accepted"}


def test_one_that_the_record_will_not_take_is_dismissed_unless_it_is_signed(desk, browser, fake):
    desk.take(mdm("asma y gota", document="DOC-2", control_id="2", patient="404"))
    browser.change(2, "reject", code="M10.9")
    browser.sign(2, "J45.909")
    desk.take()
    assert "no se puede descartar" in problem(act(browser, "dismiss", 2, why="test"))
    browser.change(2, "reopen")
    desk.take()
    act(browser, "dismiss", 2, why="test")
    patient = add_patient(fake.url, "404")
    desk.take()
    assert [browser.listed(tray=tray) for tray in ("pending", "held", "dismissed")] == [[], [1], [2]]
    assert (requeue.recode(desk.ledger), fake.of_type("Condition")) == (0, [])

    browser.change(2, "retry")
    desk.take()
    assert standings(browser.get("/review/2")) == {"J45.909": "accepted", "M10.9": "rejected"}
    assert standing(fake.of_type("Condition"), patient) == ["asma"]


def test_a_dismissal_does_not_hide_a_retraction_that_is_stuck(desk, browser, fake):
    desk.take(mdm("asma", document="DOC-2", control_id="2", patient="404"))
    fake.down = True
    act(browser, "dismiss", 2, why="test")
    desk.take()
    assert desk.states()["DOC-2"] == "delivery:unavailable"
    assert "aún no se han podido retirar" in browser.get("/review/2").text
    assert act(browser, "dismiss", 2, why="test").status_code == 409


def test_a_cancellation_enters_the_trail(desk):
    desk.take(mdm(event="T11", control_id="2", time="20260302120000", **STAY))
    assert trail(desk) == [("cancelled", "")]
