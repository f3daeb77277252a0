import csv
import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from codalta_worker.ledger import tables
from tests.support.desk import SignableCoder
from tests.support.messages import mdm

TODAY = datetime.now().astimezone().date()
CONFIDENCES = {"J45.909": 0.97, "M10.9": 0.9, "D64.9": 0.62, "G43.909": 0.99}
# The text, the service and the days since discharge of documents 1 to 8.
STAYS = [
    *((text, "MIR", 3) for text in ("asma", "asma y gota", "asma y anemia", "gota y anemia")),
    *(("migraña", service, age) for service, age in (("MIR", 7), ("MIR", 8), ("=CAR", 61), ("", -2))),
]


@pytest.fixture(autouse=True)
def _signed(desk, browser):
    def code(text):
        coding = SignableCoder()._code(text)
        return replace(coding, codes=tuple(replace(each, confidence=CONFIDENCES[each.code]) for each in coding.codes))

    desk.coder._code = code
    for number, (text, service, age) in enumerate(STAYS, 1):
        pv1 = {10: service, 45: f"{TODAY - timedelta(days=age):%Y%m%d}"}
        desk.receive(mdm(text, document=f"D{number}", control_id=str(number), visit=f"V{number}", pv1=pv1))
    desk.take(rounds=1)
    browser.change(2, "poa", code="M10.9", poa="N")
    for document in (3, 4):
        browser.change(document, "reject", code="D64.9")
    browser.change(4, "add", new_code="I10")
    browser.change(4, "poa", code="I10", poa="S")
    browser.change(4, "principal", code="I10")
    for document in (1, 2, 3, 4):
        browser.change(document, "sign")


def exported(browser, name, **scope):
    rows = csv.reader(
        browser.get("/review/figures.csv", params=scope).content.decode("utf-8-sig").splitlines(), delimiter=";"
    )
    return [tuple(row[1:]) for row in rows if row[0] == name and row[3] != "0"]


def test_the_table_has_every_figure(browser):
    assert exported(browser, "Pendientes hoy") == [
        ("MIR", "0–7 días", "1", "2", "50,0"),
        ("MIR", "8–15 días", "1", "2", "50,0"),
        ("Sin servicio", "0–7 días", "1", "1", "100,0"),
        ("'=CAR", "Más de 60", "1", "1", "100,0"),
    ]
    assert exported(browser, "Firmados") == [(f"{TODAY:%d/%m/%Y}", "", "4", "", "")]
    assert [(row[0], row[2]) for row in exported(browser, "Correcciones por episodio")] == [
        ("0", "1"),
        ("1", "2"),
        ("3", "1"),
    ]
    assert [(row[0], row[2]) for row in exported(browser, "Código añadido")] == [("I10", "1")]
    assert [(row[0], *row[2:]) for row in exported(browser, "Código rechazado")] == [("D64.9", "2", "4", "50,0")]
    shares = [row[-1] for row in exported(browser, "Firmados sin cambios")]
    assert shares == ["25,0"] * 3 + ["50,0"] * 4 + ["100,0"]
    assert exported(browser, "Firmados", service="=CAR") == []
    assert exported(browser, "Código añadido", until=TODAY - timedelta(days=1)) == []


def test_a_stay_counts_once_as_it_was_last_signed(desk, browser):
    def totals(**scope):
        page = browser.get("/review/figures", params=scope).text
        return re.findall(r'<dd id="\w+">([^<]*)', page)

    assert totals() == totals(since="1971-01-01", until="9000-01-01") == ["4", "25 %", "1,2"]
    browser.change(3, "reopen")
    browser.change(3, "accept", code="D64.9")
    browser.change(3, "sign")
    assert totals() == ["4", "50 %", "1,0"]

    # As the migration leaves an earlier signature.
    with desk.ledger.write() as connection:
        earlier = {"corrections": None, "confidence": None, "day": TODAY - timedelta(days=400)}
        connection.execute(tables.signatures.update().where(tables.signatures.c.stay_id == 1).values(earlier))
    assert (totals(), totals(since="1971-01-01")) == (["3", "33 %", "1,3"], ["4", "33 %", "1,3"])
    assert totals(service="otro") == ["0", "—", "—"]
    assert browser.get("/review/figures", params={"since": "2999-01-01"}).status_code == 400
