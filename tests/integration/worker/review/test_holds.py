import re

import pytest

from codalta_worker.exports import training
from codalta_worker.exports.period import Period
from codalta_worker.ledger import requeue, tables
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


def test_one_that_the_record_has_not_taken_is_not_dismissed(desk, browser):
    desk.take(mdm("asma", document="DOC-2", control_id="2", patient="404"))
    assert "Descartar" not in browser.get("/review/2").text
    assert "ya no está retenido" in problem(act(browser, "dismiss", 2, why="test"))


def test_a_cancellation_enters_the_trail(desk):
    desk.take(mdm(event="T11", control_id="2", time="20260302120000", **STAY))
    assert trail(desk) == [("cancelled", "")]
