"""The real service, a validating FHIR server and Chromium."""

import csv
import json

import pytest
from playwright.sync_api import expect

from tests.support.chromium import Coder
from tests.support.fhir_server import add_encounter, add_patient, fhir_server, search
from tests.support.messages import mdm
from tests.support.service import Listener, codalta, code_of, environment, fragments

# The emoji is two units to the browser and one to the service, and a browser's parser would drop the CR.
REPORT = """INFORME DE ALTA 😊 <img src=x onerror="document.title='roto'">\r
ANTECEDENTES PERSONALES
Hipertensión arterial. Asma. Dislipemia. No diabetes mellitus. Dice que le sube un fuego.
DIAGNÓSTICO PRINCIPAL
Colecistitis aguda.
PROCEDIMIENTOS
Colecistectomía."""
SELECT_WORDS = """words => {
    const nodes = [...document.querySelectorAll(".text")].flatMap(text => [...text.childNodes]);
    const node = nodes.find(each => each.data?.includes(words));
    const start = node.data.indexOf(words);
    getSelection().setBaseAndExtent(node, start, node, start + words.length);
}"""


@pytest.fixture(scope="module")
def record():
    with fhir_server() as url:
        yield url


@pytest.fixture(scope="module")
def service(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("service")
    with Listener("serve", folder, environment(folder, fhir_url=record)) as listener:
        yield listener


def admit(service, record, number):
    patient = add_patient(record, number)
    add_encounter(record, f"E{number}", patient)
    message = mdm(REPORT, document=f"D{number}", control_id=number, patient=number, visit=f"E{number}")
    assert service.send(message) == ["AA"]
    service.settle()
    return patient


def test_a_report_goes_from_arrival_to_signature_by_keyboard(chromium, service, record, tmp_path):
    patient = admit(service, record, "1001")
    text = service.document("D1001")["text"]
    coder = Coder(chromium, service.url)
    page = coder.page
    coder.open("1001")
    assert page.locator("#text").text_content() == text

    # A code shows its words, and words show their code, even an excluded one.
    expect(page.locator("mark.current")).to_have_text("Colecistitis aguda")
    coder.go_to("E78.5")
    coder.press("t")
    for _ in page.locator(".line").all():
        if coder.chosen.get_attribute("data-code") != "E11.9":
            coder.press("ArrowRight")
    expect(page.locator("mark:focus")).to_contain_text("diabetes")
    expect(coder.chosen).to_contain_text("Negado: «No»")
    coder.press("t")

    # Signing leads to what is missing, and accepting an incomplete code asks for its next axis.
    coder.press("f")
    expect(page.get_by_role("alert")).to_contain_text("completar o rechazar 0FT4")
    coder.press("a")
    expect(page.locator(".axes [aria-current]")).to_contain_text("Abordaje")
    coder.press("ArrowDown", "Enter")
    coder.await_choice("0FT44ZZ")

    # These do not wait for the server.
    coder.go_to("I10")
    coder.press("d")
    coder.go_to("J45.909")
    coder.press("r")
    coder.go_to("E78.5")
    coder.press("a")
    coder.await_saving()

    coder.go_to("K81.0")
    coder.press("c")
    page.keyboard.type("k8000\n")
    coder.await_choice("K80.00")
    page.evaluate(SELECT_WORDS, "sube un fuego")
    coder.press("+")
    page.keyboard.type("pirosis\n")
    coder.await_choice("R12")
    coder.press("s", "f")
    expect(page.get_by_role("dialog")).to_contain_text("I10, E78.5, R12")
    coder.press("Enter")
    expect(page.locator("#standing")).to_contain_text("Firmado")
    assert (coder.troubles, page.locator("img").count()) == ([], 0)

    service.settle()
    written = {code_of(e): e for name in ("Condition", "Procedure") for e in search(record, name, subject=patient)}
    statuses = {code: e.get("status") or e["verificationStatus"]["coding"][0]["code"] for code, e in written.items()}
    assert statuses == (
        dict.fromkeys(["K80.00", "I10", "E78.5", "R12"], "confirmed")
        | dict.fromkeys(["K81.0", "J45.909", "0FT4"], "entered-in-error")
        | {"0FT44ZZ": "completed"}
    )
    assert [text[start:end] for _, start, end in fragments(written["R12"]["evidence"][0])] == ["sube un fuego"]
    agents = [
        each["agent"][0]["who"] for each in search(record, "Provenance", target=f"Condition/{written['R12']['id']}")
    ]
    assert {agent.get("display") for agent in agents} == {"Token de la API"}

    for what, name in [("cmbd", "cmbd.csv"), ("training", "signed.jsonl")]:
        assert codalta("export", what, tmp_path / name, env=service.env).returncode == 0
    (row,) = csv.DictReader((tmp_path / "cmbd.csv").read_text("utf-8-sig").splitlines(), delimiter=";")
    expected = {"HISTORIA": "1001", "EPISODIO": "E1001", "DOCUMENTO": "D1001", "PROC1": "0FT44ZZ"}
    expected |= {"D1": "K80.00", "D2": "I10", "D3": "E78.5", "D4": "R12"}
    expected |= {"POAD1": "S", "POAD2": "D", "POAD3": "S", "POAD4": "S"}
    assert {name: cell for name, cell in row.items() if cell} == expected
    example = json.loads((tmp_path / "signed.jsonl").read_text("utf-8"))
    assert (example["text"], example["diagnoses"]) == (text, "K80.00 I10 E78.5 R12")


def test_a_second_coder_is_told_and_overwrites_nothing(chromium, service, record):
    admit(service, record, "2002")
    first, second = Coder(chromium, service.url), Coder(chromium, service.url)
    for coder in (first, second):
        coder.open("2002")
        coder.page.get_by_text("Asma", exact=True).and_(coder.page.locator("mark")).click()
    first.chosen.get_by_role("button", name="Rechazar").click()
    first.await_saving()
    second.chosen.get_by_role("button", name="Aceptar").click()
    expect(second.page.get_by_role("alertdialog")).to_contain_text("su cambio no se ha guardado")
    # A key typed without looking must not get past the warning.
    second.press("Space", "Enter", "a", "Escape")
    second.await_saving()
    expect(second.chosen).to_be_focused()
    second.await_choice("J45.909")
    expect(second.chosen.get_by_role("img")).to_have_accessible_name("Rechazado")


def test_words_selected_in_an_earlier_note_become_evidence_that_names_it(chromium, service, record):
    admit(service, record, "1009")
    later = {"document": "WARD", "patient": "1009", "visit": "E1009", "time": "20260305120000"}
    assert service.send(mdm("Diagnósticos: Gota.", **later)) == ["AA"]
    service.settle()
    coder = Coder(chromium, service.url)
    coder.open("E1009")
    expect(coder.page.locator("h2.note")).to_contain_text(["WARD", "D1009"])
    coder.page.evaluate(SELECT_WORDS, "sube un fuego")
    coder.press("+")
    coder.page.get_by_role("combobox").fill("R12")
    expect(coder.page.get_by_role("option").first).to_contain_text("R12")
    coder.press("Enter")
    coder.await_choice("R12")
    (stay,) = service.http("GET", "/api/stays?visit=E1009").json()["stays"]
    (added,) = (code for code in stay["codes"] if code["code"] == "R12")
    assert [(each["text"], each["note"]) for each in added["evidence"]] == [("sube un fuego", "D1009")]
    assert coder.troubles == []
