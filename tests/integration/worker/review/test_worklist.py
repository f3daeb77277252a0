import re
from datetime import date, datetime, timedelta

import pytest

from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.ledger import audit
from codalta_worker.review import worklist
from tests.support.messages import encapsulated, mdm
from tests.support.review import ids


@pytest.fixture(autouse=True)
def _documents(desk):
    texts = ["asma", "asma, gota y anemia", "asma y gota", "migraña"]
    desk.take(*(mdm(text, document=f"DOC-{n}", control_id=str(n)) for n, text in enumerate(texts, 1)))
    desk.take(mdm(event="T11", document="DOC-4", control_id="5", time="20260302120000"))


def test_the_list_is_ordered_filtered_and_paged(browser, monkeypatch):
    assert browser.listed() == [2, 3, 1]
    assert (browser.listed(order="oldest"), browser.listed(order="newest")) == ([1, 2, 3], [3, 2, 1])
    browser.change(3, "principal", code="M10.9")
    assert browser.listed(principal="m109", since="", until="") == [3]
    today, days = datetime.now().astimezone().date(), timedelta(days=2)
    assert len(browser.listed(since=today - days, until=today)) == 3
    assert browser.listed(until=today - days) == browser.listed(since=date(2999, 1, 1)) == []

    monkeypatch.setattr(worklist, "PAGE_SIZE", 2)
    first = browser.get("/review", params={"order": "oldest"})
    second = browser.get(re.search(r'rel="next" href="([^"]+)"', first.text)[1].replace("&amp;", "&"))
    assert (ids(first), ids(second)) == ([1, 2], [3])
    assert 'rel="next"' not in second.text


def test_a_message_that_may_mean_two_reports_offers_no_retry(desk, browser):
    desk.take(*(mdm("asma", document=f"D^{issuer}", control_id=issuer) for issuer in ("HIS", "LAB")))
    desk.take(mdm(event="T11", document="D", control_id="7", time="20260303120000"))
    (held,) = browser.listed(tray="held")
    page = browser.get(f"/review/{held}").text
    assert "codalta assign" in page
    assert "Reintentar" not in page


def test_a_held_document_shows_its_reason_and_is_found_by_number(desk, browser):
    desk.take(mdm(body=[encapsulated(b"%PDF-1.4 roto")], document="DOC-5", control_id="6", patient="0077"))
    page = browser.get("/review", params={"tray": "held"})
    assert ids(page) == [5]
    assert "El archivo está dañado" in page.text
    browser.change(5, "accept", code="I10", status=409)
    assert "Reintentar" in browser.get("/review/5").text
    browser.change(5, "retry")
    assert desk.states()["DOC-5"] == "reading"

    def find(number):
        return browser.post("/review/find", data={"number": number, "csrf": browser.field(page, "csrf")})

    assert (find(" 77").url.path, find("doc-2").url.path) == ("/review/5", "/review/2")
    assert (ids(find("1001")), ids(find("%"))) == ([4, 3, 2, 1], [])


def test_the_next_document_is_not_one_that_a_colleague_has_open(desk, browser):
    assert browser.get("/review/next", params={"after": 2}).url.path == "/review/3"
    with desk.ledger.write() as connection:
        audit.record(connection, Person(name="PRUEBA DOS", account="dos"), AuditAction.VIEW, 3)
    assert browser.get("/review/next", params={"after": 2}).url.path == "/review/1"
    assert "PRUEBA DOS también tiene abierto" in browser.get("/review/3").text
