"""A coder's work on one stay, in Chromium, on fixed codes."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from codalta.codes import Kind, Status
from codalta_worker.domain.audit import TOKEN_HOLDER, AuditAction
from codalta_worker.ledger import audit, tables
from tests.support.chromium import at_work
from tests.support.desk import FakeCoder, open_desk
from tests.support.messages import mdm
from tests.support.review import codebook

REPORT = """INFORME DE ALTA 😊
ANTECEDENTES
Hipertensión arterial. Asma desde la infancia. Gota. Marcapasos desde 2019.
EVOLUCIÓN
Ingresa por disnea y fiebre de tres días. Neumonía de la base derecha, con derrame. Posible anemia.
Se coloca drenaje pleural derecho, que hay que cambiar al quinto día. Refiere ardor de estómago por las noches."""
WORDS = {"Neumonía": "J18.9", "Hipertensión arterial": "I10", "Asma": "J45.909", "anemia": "D64.9", "Gota": "M10.9"}
WORDS["drenaje pleural"] = "0W9930Z"
MAN_OF_81 = {"pid": {7: "19450220", 8: "M"}, "pv1": {10: "NML", 36: "01", 44: "202602200830", 45: "202603010030"}}


class FixedCoder(FakeCoder):
    def _code(self, text):
        coding = super()._code(text)
        return replace(coding, codes=tuple(map(self._detailed, coding.codes)))

    def _detailed(self, code):
        kind = Kind.PROCEDURE if code.code[0].isdigit() else Kind.DIAGNOSIS
        code = replace(code, kind=kind, title=codebook().title(code.code, kind), principal=code.code == "J18.9")
        if code.code == "D64.9":
            return replace(code, status=Status.REVIEW, confidence=0.4)
        return replace(code, poa="S") if kind is Kind.DIAGNOSIS else code


@pytest.fixture
def desk(tmp_path):
    with open_desk(tmp_path) as opened:
        opened.fixed = FixedCoder()
        opened.fixed.words, opened.coder.code_stays = dict(WORDS), opened.fixed.code_stays
        opened.take(mdm(REPORT, visit="V1", **MAN_OF_81))
        yield opened


@pytest.fixture
def coder(chromium, desk):
    with at_work(chromium, desk) as working:
        working.open("1001")
        yield working


@contextmanager
def slow_server(coder):
    """No answer comes until every key has been typed."""
    coder.page.evaluate("""() => {
        const real = window.fetch, gate = new Promise(open => window.openGate = open);
        window.fetch = (...given) => gate.then(() => real(...given));
    }""")
    yield
    coder.page.evaluate("openGate()")
    coder.await_saving()


def sheet(coder):
    """Each line's code, status and tags."""
    coder.await_saving()
    return coder.page.locator(".line").evaluate_all(
        """lines => lines.map(line => {
            const tags = [...line.querySelectorAll(".tag")].map(tag => tag.textContent);
            return [line.dataset.code, line.classList[1], ...tags].join(" ");
        })"""
    )


def quotes(coder):
    coder.await_saving()
    return coder.chosen.locator(".quote q").all_text_contents()


def trail(desk, action):
    return [entry.detail for entry in desk.rows(tables.audit) if entry.action == action]


def test_an_impossible_code_blocks_the_signature_and_a_doubtful_one_needs_an_override(coder, desk):
    page = coder.page
    facts = ["1001", "V1", "Hombre", "81 años", "NML", "20/02/2026", "01/03/2026, a domicilio"]
    expect(page.locator("#facts dd")).to_have_text(facts)
    coder.type("+n18.2\ns+n18.4\ns*0ut90zz\n")
    expect(coder.line("0UT90ZZ")).to_contain_text("Imposible. El código no es aplicable a un hombre")
    expect(coder.line("N18.2")).to_contain_text("N18.4 es otro estadio")
    coder.press("ArrowUp", "f")
    expect(page.locator("#alert")).to_contain_text("No se puede firmar con 0UT90ZZ")
    coder.await_choice("0UT90ZZ")
    coder.press("r", "f")
    expect(page.get_by_role("checkbox", name="N18.2")).to_be_focused()
    coder.press("Enter", "Tab", "Tab", "Enter")
    expect(page.locator("#unconfirmed")).to_be_visible()
    assert trail(desk, "sign") == []
    coder.press("Space", "Tab", "Tab", "Enter")
    expect(page.locator("#standing")).to_contain_text("Firmado")
    coder.press("r")
    expect(page.locator("#alert")).to_contain_text("pulse Reabrir")
    coder.press("h")
    expect(page.locator("#trail tr", has_text="Mantiene pese al aviso")).to_contain_text("N18.4")
    coder.press("Escape", "z")
    expect(page.locator("#standing")).to_contain_text("con 1 aviso")
    assert "I10 proposed POA S" in sheet(coder)


def test_undoing_a_reopening_offers_the_signature_again(coder):
    coder.press("f", "Enter")
    expect(coder.page.locator("#standing")).to_contain_text("Firmado")
    coder.press("o", "z")
    expect(coder.page.locator("#signature")).to_be_visible()
    coder.press("Enter")
    expect(coder.page.locator("#standing")).to_contain_text("Firmado")
    coder.page.get_by_role("button", name="Deshacer").click()
    assert "I10 proposed POA S" in sheet(coder)


def test_keys_act_in_their_turn_however_slow_the_server_and_each_can_be_undone(coder):
    before = sheet(coder)
    with slow_server(coder):
        coder.type("cj13\nn as")
        coder.type("+pirosis\nd")
        coder.press("ArrowUp", "p", "r", "a", "c", "Enter")
    assert sheet(coder) == [
        "M10.9 accepted Principal POA S",
        "J18.9 rejected",
        "J13 accepted POA N",
        "I10 proposed POA S",
        "J45.909 proposed POA S",
        "D64.9 accepted POA S",
        "R12 accepted POA D",
        "0W9930Z proposed",
    ]
    coder.type("z" * 10)
    expect(coder.page.locator("#alert")).to_have_text("No queda nada que deshacer.")
    assert sheet(coder) == before


def test_what_is_typed_after_a_failure_changes_nothing(coder):
    before = sheet(coder)
    with slow_server(coder):
        coder.type("+w19xxxa\npr")
    coder.type(" \nr")
    expect(coder.page.get_by_role("alertdialog")).to_contain_text("no puede ser el diagnóstico principal. Tampoco")
    coder.press("Escape", "z")
    assert sheet(coder) == before

    coder.page.route("**/catalogue", lambda request: request.abort())
    coder.type("+fiebre")
    expect(coder.page.locator("#choices")).to_contain_text("No hay conexión")
    coder.type(" alta\n")
    assert sheet(coder) == before


def test_a_double_click_decides_one_line(coder):
    before = sheet(coder)
    coder.chosen.get_by_role("button", name="Rechazar").dblclick()
    assert sheet(coder) == ["J18.9 rejected", *before[1:]]
    coder.page.get_by_role("button", name="Deshacer").click()
    assert sheet(coder) == before


def test_codes_are_ordered_and_repeated_and_the_cut_is_shown_before_signing(coder, desk):
    extra = [code for code in codebook().catalogue.finals("L", Kind.DIAGNOSIS) if len(code) == 5][:170:10]
    desk.fixed.words |= {f"x{n:02}": code for n, code in enumerate(extra)}
    desk.take(mdm(f"{REPORT} {' '.join(desk.fixed.words)}", event="T08", visit="V1", control_id="2", **MAN_OF_81))
    coder.page.reload()
    coder.go_to(extra[-1])
    expect(coder.chosen).to_contain_text("Fuera del CMBD")
    coder.press("Shift+Home", "Shift+ArrowDown", "Shift+ArrowDown", "Shift+ArrowUp")
    coder.type("*0w9930z\nm-f")
    expect(coder.page.locator("#cut")).to_be_visible()
    expect(coder.page.locator("#cut .code")).to_have_text(extra[-2])
    expect(coder.page.locator("#signature dd").nth(1)).to_contain_text(f"I10, {extra[-1]}, J45.909")
    expect(coder.page.locator("#signature dd").nth(2)).to_have_text("0W9930Z, 0W9930Z")


def test_evidence_is_added_and_removed_by_keyboard_and_by_mouse(coder):
    with slow_server(coder):
        coder.type("+pirosis\nvARDOR")
        coder.press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter")
    assert quotes(coder) == ["ardor de estómago"]
    coder.press("x")
    assert quotes(coder) == []

    coder.line("J45.909").click()
    box = coder.page.locator("mark", has_text="Gota").bounding_box()
    middle = box["y"] + box["height"] / 2
    coder.page.mouse.move(box["x"] + 1, middle)
    coder.page.mouse.down()
    coder.page.mouse.move(box["x"] + box["width"] - 1, middle, steps=3)
    coder.page.mouse.up()
    coder.chosen.get_by_role("button", name="Añadir evidencia").click()
    assert quotes(coder) == ["Asma", "Gota"]
    coder.chosen.get_by_role("button", name="Quitar la evidencia 1").click()
    assert quotes(coder) == ["Gota"]


def test_the_picker_shows_notes_and_siblings_and_only_the_values_that_fit(coder):
    page, active = coder.page, coder.page.locator("[role=option][aria-selected=true]")
    coder.type("+fractura pertrocantérea derecha")
    expect(active).to_contain_text("S72.141A")
    expect(page.locator("#notes")).to_contain_text("Excluye 1")
    coder.press("ArrowRight")
    expect(page.get_by_role("option", name="S72.142A")).to_contain_text("izquierdo")
    expect(active).to_contain_text("S72.141A")
    coder.press("Escape")
    coder.type("*0ft4")
    expect(page.get_by_role("option")).to_contain_text(["Abierto", "Endoscópico percutáneo"])
    expect(page.locator(".axes")).to_contain_text("Vesícula biliar")
    coder.press("ArrowDown", "Enter")
    coder.await_choice("0FT44ZZ")


def test_the_wards_wordings_find_their_codes_first(coder):
    for keys, code in [
        ("+cáncer de mama derecha", "C50.911"),
        ("+neumonía lóbulo inferior derecho", "J18.1"),
        ("+fractura de cadera derecha", "S72.001A"),
        ("+prótesis de rodilla derecha", "Z96.651"),
        ("*prótesis de rodilla derecha", "0SRC0JZ"),
        ("*TAC craneal sin contraste", "BW28ZZZ"),
    ]:
        coder.type(f"{keys}\n")
        coder.await_choice(code)


def test_the_trail_is_whole_and_a_patient_has_their_age_on_their_birthday(coder, desk):
    birthday = MAN_OF_81 | {"pv1": {44: "202602200830"}, "time": "20260220120000"}
    desk.take(mdm(REPORT, document="DOC-2", control_id="2", patient="2002", visit="V2", **birthday))
    with desk.ledger.write() as connection:
        for number in range(120):
            audit.record(connection, TOKEN_HOLDER, AuditAction.ADD, 2, f"cambio {number}")
    coder.page.goto(coder.page.url.partition("/review")[0])
    coder.open("2002")
    expect(coder.page.locator("#facts")).to_contain_text("81 años")
    coder.press("h")
    expect(coder.page.locator("#trail tr", has_text="cambio")).to_have_count(120)


def test_an_amendment_shows_what_changed(coder, desk):
    coder.press("f", "Enter")
    expect(coder.page.locator("#standing")).to_contain_text("Firmado")
    amended = REPORT.replace("Gota.", "Artrosis de rodilla." + "\n" * 50)
    desk.take(mdm(amended, event="T08", visit="V1", control_id="2", time="20260302120000", **MAN_OF_81))
    coder.page.reload()
    expect(coder.page.locator(".changes :is(del, ins)")).to_have_text(["Gota.", "Artrosis de rodilla."])
    expect(coder.page.locator(".changes")).to_be_in_viewport()
    coder.press("Space", "Space")
    expect(coder.chosen).to_contain_text("Decidir de nuevo")
