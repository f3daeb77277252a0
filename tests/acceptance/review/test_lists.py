"""The worklist, held documents and the head of coding's page in real Chromium, by keyboard alone, on fixed codes."""

import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.ledger import audit
from codalta_worker.review import worklist
from tests.support.chromium import at_work
from tests.support.desk import SignableCoder, open_desk, standing
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import adt, encapsulated, mdm

LAST_MONTH = datetime.now().astimezone().date().replace(day=1) - timedelta(days=1)
# The service of documents 1 to 5, and how many days before last month's end each was discharged.
STAYS = [("MIR", 3), ("MIR", 2), ("CAR", 2), ("MIR", 1), ("MIR", 45)]


@pytest.fixture
def fake():
    with FakeFhirServer() as server:
        patient = add_patient(server.url, "1001")
        for number in range(1, len(STAYS) + 1):
            add_encounter(server.url, f"V{number}", patient)
        yield server


@pytest.fixture
def desk(tmp_path, fake):
    with open_desk(tmp_path, fhir_url=fake.url) as opened:
        opened.coder._code = SignableCoder()._code
        for number, (service, days) in enumerate(STAYS, 1):
            pv1 = {10: service, 45: f"{LAST_MONTH - timedelta(days=days):%Y%m%d}"}
            opened.receive(
                mdm("asma y gota", document=f"D{number}", control_id=str(number), visit=f"V{number}", pv1=pv1)
            )
        opened.take()
        yield opened


@pytest.fixture
def coder(chromium, desk):
    with at_work(chromium, desk) as working:
        yield working


def tab_to(coder, target, key="Tab"):
    expect(target).to_be_visible()
    coder.page.wait_for_load_state()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        coder.press(key)
    pytest.fail("the keyboard does not reach it")


def use(coder, role, name, key="Tab"):
    tab_to(coder, coder.page.get_by_role(role, name=name, exact=True), key)
    coder.press("Enter")


def await_list(coder, *names):
    expect(coder.page.locator("tbody a")).to_have_text(names)
    expect(coder.page.locator("tbody a:focus")).to_be_visible()


def await_stay(coder, document):
    coder.page.wait_for_url(f"**/review/{document}")


def test_a_coder_works_down_a_filtered_list_and_the_head_sees_the_result(desk, coder):
    page = coder.page
    coder.press("f")
    tab_to(coder, page.get_by_label("Servicio"))
    coder.type("MIR")
    tab_to(coder, page.get_by_label("Orden"))
    coder.press("ArrowDown")
    use(coder, "button", "Aplicar")
    await_list(coder, "D5", "D1", "D2", "D4")
    use(coder, "link", "Mes pasado", "Shift+Tab")
    await_list(coder, "D1", "D2", "D4")
    expect(page.locator("#pending")).to_have_text("3")

    with desk.ledger.write() as connection:
        audit.record(connection, Person(name="PRUEBA DOS", account="dos"), AuditAction.VIEW, 2)
    coder.press("Enter")
    await_stay(coder, 1)
    coder.sign()
    coder.press("g")
    await_stay(coder, 4)
    coder.go_to("M10.9")
    coder.press("r")
    coder.sign()
    coder.press("l")
    await_list(coder, "D2")
    expect(page.locator("tbody")).to_contain_text("PRUEBA DOS")
    coder.press("2")
    await_list(coder, "D1", "D4")

    use(coder, "link", "Indicadores", "Shift+Tab")
    expect(page.locator("#unchanged")).to_have_text("50 %")
    expect(page.locator("#rejected tbody th")).to_have_text(["M10.9"])
    expect(page.get_by_role("img", name="número de correcciones")).to_have_accessible_name(
        re.compile("0, 1; 1, 1; 2, 0")
    )
    with page.expect_download() as download:
        use(coder, "link", "Descargar la tabla")
    assert "Código rechazado;M10.9;" in download.value.path().read_text("utf-8-sig")
    tab_to(coder, page.locator("#backlog tr", has_text="CAR").get_by_role("link"))
    coder.press("Enter")
    await_list(coder, "D3")


def await_workers(desk, coder):
    expect(coder.page.get_by_role("status")).to_contain_text("se está procesando")
    desk.take()
    coder.page.wait_for_url(re.compile(r"/review/\d+$"))


def test_a_withdrawal_and_a_dismissal_are_undone(desk, coder, fake):
    page = coder.page
    coder.open("V1")
    coder.sign()
    desk.take()
    desk.take(mdm(event="T11", document="D1", visit="V1", control_id="11", time="20260302120000"))
    page.reload()
    use(coder, "button", "Retirar")
    await_workers(desk, coder)
    expect(page.locator(".notices")).to_contain_text("ha pedido retirar")
    assert len(standing(fake.of_type("Condition"))) == 8
    coder.press("z")
    await_workers(desk, coder)
    expect(page.locator(".notice", has_text="conserva decisiones")).to_contain_text("M10.9")
    assert len(standing(fake.of_type("Condition"))) == 10

    desk.take(mdm("asma", document="D6", control_id="6", patient="404"))
    page.goto(page.url.replace("/review/1", "/review/6"))
    page.get_by_label("Motivo").select_option(label="Es una prueba")
    page.get_by_role("button", name="Descartar").click()
    await_workers(desk, coder)
    expect(page.locator("#held")).to_contain_text("Descartado: Es una prueba")
    coder.press("z")
    await_workers(desk, coder)
    expect(page.locator("#held")).to_contain_text("Retenido: No se encuentra el paciente")
    expect(page.get_by_role("button", name="Firmar")).to_be_visible()


def test_next_goes_on_past_the_lists_first_page(desk, coder, monkeypatch):
    monkeypatch.setattr(worklist, "PAGE_SIZE", 2)
    coder.page.goto(f"{coder.page.url}?order=oldest")
    await_list(coder, "D5", "D1")
    coder.press("ArrowDown", "Enter")
    for document in (1, 2, 3):
        await_stay(coder, document)
        coder.press("g")
    await_stay(coder, 4)


def test_discharges_without_a_report_are_listed(desk, coder):
    desk.take(adt("A03", visit="V9", control_id="9", pv1={45: f"{LAST_MONTH:%Y%m%d}"}))
    coder.press("5")
    expect(coder.page.locator("tbody :is(th, td)")).to_contain_text(["1001", "V9", "—", f"{LAST_MONTH:%d/%m/%Y} · "])
    expect(coder.page.locator("footer")).not_to_contain_text("abrir")


def test_back_returns_to_a_searchs_results(coder):
    coder.press("/")
    coder.type("1001\n")
    coder.page.wait_for_url("**/found?*")
    await_list(coder, "D5", "D4", "D3", "D2", "D1")
    coder.press("ArrowDown", "Enter")
    await_stay(coder, 4)
    coder.page.go_back()
    expect(coder.page.locator("tbody a:focus")).to_have_text("D4")


def test_held_documents_are_viewed_retried_dismissed_and_coded_by_hand(desk, coder):
    page, picture = coder.page, coder.page.screenshot(clip={"x": 0, "y": 0, "width": 4, "height": 4})
    desk.take(
        mdm(body=[encapsulated(bytes(9))], document="D6", control_id="6"),
        mdm(body=[encapsulated(picture, "PNG")], document="D7", control_id="7"),
    )
    coder.press("3")
    await_list(coder, "D7", "D6")
    coder.press("Enter")
    with page.expect_popup() as popup:
        use(coder, "link", "Ver el original")
    expect(popup.value.locator("img")).to_have_js_property("naturalWidth", 4)
    popup.value.close()

    use(coder, "button", "Reintentar")
    await_workers(desk, coder)
    expect(page.locator("#held")).to_contain_text("Retenido")
    tab_to(coder, page.get_by_label("Motivo"))
    coder.press("ArrowDown", "ArrowDown")
    use(coder, "button", "Descartar")
    expect(page.locator("#held")).to_contain_text("Descartado: Está duplicado")

    page.wait_for_load_state()
    coder.press("g")
    await_stay(coder, 6)
    use(coder, "button", "Codificar a mano")
    await_workers(desk, coder)
    coder.press("+")
    coder.type("I10\n")
    coder.await_choice("I10")
    use(coder, "button", "Volver a retenerlo", "Shift+Tab")
    await_workers(desk, coder)
    expect(page.locator("#held")).to_contain_text("Retenido")
    expect(page.get_by_role("button", name="Firmar")).to_have_count(0)
    use(coder, "button", "Codificar a mano")
    await_workers(desk, coder)
    coder.await_choice("I10")
    coder.press("p", "s")
    coder.sign()
    desk.take()
    coder.press("l")
    expect(page.locator(".tabs .count")).to_have_text(["5", "1", "0", "0", "0", "1"])
