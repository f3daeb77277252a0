import re

import pytest

from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.ledger import audit
from codalta_worker.review import changes, worklist
from tests.support.desk import SignableCoder, open_desk
from tests.support.messages import adt, encapsulated, mdm
from tests.support.review import codebook, ids

COLLEAGUE = Person(name="PRUEBA DOS", account="dos")
DECEMBER = {"since": "2025-12-01", "until": "2025-12-31"}
# The text, the service and the day of discharge of documents 1 to 5.
STAYS = [
    ("asma", "MIR", "20251230"),
    ("asma, gota y anemia", "CAR", "20251201"),
    ("gota y anemia", "MIR", "20260102"),
    ("migraña", "MIR", "20251215"),
    ("anemia", "", "20251130"),
]


@pytest.fixture
def desk(tmp_path, database_url):
    with open_desk(tmp_path, database_url=database_url) as opened:
        opened.coder._code = SignableCoder()._code
        for number, (text, service, day) in enumerate(STAYS, 1):
            names = {"document": f"D{number}", "control_id": str(number), "visit": f"V{number}"}
            opened.take(mdm(text, **names, pv1={10: service, 45: day}), rounds=1)
        broken = [encapsulated(b"%PDF-1.4 roto")]
        opened.take(mdm(body=broken, document="D6", control_id="6", visit="V6", pv1={10: "CAR", 45: "20251220"}))
        opened.take(adt("A03", visit="V7", control_id="7", pv1={10: "MIR", 45: "20251210"}))
        yield opened


def counts(browser, **filters):
    page = browser.get("/review", params=filters).text
    return {tray: int(count) for tray, count in re.findall(r'class="count" id="(\w+)">([1-9]\d*)', page)}


def following(browser, after, **filters):
    return browser.get("/review/next", params={"after": after, **filters}).url.path.removeprefix("/review")


def test_lists_and_counts_follow_the_filters(desk, browser):
    change = changes.Change(action="sign", version=int(browser.field(browser.get("/review/4"), "version")))
    changes.apply(desk.ledger, codebook(), COLLEAGUE, 4, change)
    browser.change(3, "accept", code="D64.9")

    assert counts(browser) == {"pending": 4, "signed": 1, "held": 1, "no_report": 1}
    assert counts(browser, **DECEMBER) == {"pending": 2, "signed": 1, "held": 1, "no_report": 1}
    assert counts(browser, **DECEMBER, service="MIR") == {"pending": 1, "signed": 1, "no_report": 1}
    assert counts(browser, since="2025-12-16", service="CAR") == {"held": 1}
    assert counts(browser, coder="PRUEBA DOS") == {"signed": 1}
    assert counts(browser, coder="-") == {"pending": 3, "held": 1, "no_report": 1}
    assert browser.listed(**DECEMBER, order="oldest") == [2, 1]
    assert (browser.listed(service="-"), browser.listed(coder="Token de la API")) == ([5], [3])
    assert (browser.listed(tray="held", service="CAR"), browser.listed(tray="held", service="MIR")) == ([6], [])

    page = browser.get("/review", params=DECEMBER).text
    assert re.findall(r'<option value="([A-Z][^"]*)"', page) == ["CAR", "MIR", "PRUEBA DOS", "Token de la API"]
    assert 'href="/review?since=2025-12-01&amp;until=2025-12-31&amp;tray=signed"' in page
    assert browser.get("/review", params={"service": "a\0"}).status_code == 400


def test_a_stay_moves_with_what_admissions_says_later(desk, browser):
    desk.take(adt("A08", visit="V1", control_id="8", time="20260305120000", pv1={10: "NML", 45: "20260103"}))
    assert (browser.listed(since="2026-01-03", service="NML"), browser.listed(**DECEMBER)) == ([1], [2, 4])


@pytest.mark.parametrize("order", ["doubt", "oldest", "newest"])
def test_next_keeps_the_lists_order_past_a_signature_and_a_page(browser, monkeypatch, order):
    listed = browser.listed(order=order)
    monkeypatch.setattr(worklist, "PAGE_SIZE", 2)
    for document, expected in zip(listed[1:], [*listed[2:], listed[0]], strict=True):
        browser.change(document, "sign")
        assert following(browser, document, order=order) == f"/{expected}"
    assert following(browser, listed[0], order=order) == ""


def test_next_keeps_to_the_filter_and_passes_over_a_colleagues_stay(desk, browser):
    filters = {"service": "MIR", "order": "oldest"}
    assert following(browser, 4, **filters) == "/1"
    with desk.ledger.write() as connection:
        audit.record(connection, COLLEAGUE, AuditAction.VIEW, 1)
    assert (following(browser, 4, **filters), following(browser, 3, **filters)) == ("/3", "/4")
    assert browser.get("/review/next", params={"after": 2, "service": "CAR"}).url.query == b"service=CAR"


def test_a_searchs_results_have_an_address_without_the_number(browser):
    page = browser.post("/review/find", data={"number": "1001", "csrf": browser.field(browser.get("/review"), "csrf")})
    assert (page.request.method, "1001" in str(page.url)) == ("GET", False)
    assert ids(browser.get(page.url)) == [6, 5, 4, 3, 2, 1]
    assert ids(browser.get("/review/found?id=2&id=99")) == [2]


def test_a_wrong_address_is_explained_in_spanish_and_the_root_leads_to_the_list(browser):
    assert browser.get("/").url.path == "/review"
    for path in ("/codificar", "/review/1/nada", "/review/static/nada.css"):
        page = browser.get(path)
        assert (page.status_code, "Esa página no existe" in page.text) == (404, True)
    assert browser.get("/api/nada").json() == {"detail": "Not Found"}
