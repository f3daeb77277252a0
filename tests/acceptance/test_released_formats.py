"""A ledger, a pack and a site folder that release 0.1.0 made still open, and say what they said."""

import csv
import gzip
import json
import re
from pathlib import Path

import psycopg
import pytest

from codalta import Coder
from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from tests.released import traffic
from tests.support.fake_fhir import FakeFhirServer
from tests.support.messages import mdm
from tests.support.review import standings
from tests.support.service import Listener, codalta, code_of, doubled, environment, is_principal, stands

RELEASED = Path(__file__).parents[1] / "released"
STATES = {"written": 6, "held": 2, "announced": 1, "draft": 1, "addendum": 1, "replaced": 1, "cancelled": 1}


def unzipped(path):
    return gzip.decompress(path.read_bytes())


def restore(url, folder):
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(unzipped(folder / "ledger.sqlite3.gz"))
        return
    with psycopg.connect(url) as connection:
        # Lines that start with a backslash are for psql.
        connection.execute(re.sub(rb"(?m)^\\.*$", b"", unzipped(folder / "ledger.sql.gz")))


def only_keys_of(released, now):
    """A later version may add keys to an answer."""
    if isinstance(released, dict) and isinstance(now, dict):
        return {key: only_keys_of(released[key], value) for key, value in now.items() if key in released}
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return list(map(only_keys_of, released, now))
    return now


def with_spanish_titles(answer):
    """The release gave most codes their English title."""
    catalogue = Catalogue.load()
    for code in answer["coding"]["codes"] if answer["coding"] else ():
        if code["title"] == catalogue.english_title(code["code"], Kind(code["kind"])):
            code["title"] = catalogue.spanish_title(code["code"], Kind(code["kind"]))
    return answer


def exported(service, what, file, *options):
    done = codalta("export", what, file, *options, env=service.env)
    assert done.returncode == 0, done.stderr
    lines = file.read_text("utf-8-sig").splitlines()
    return list(map(json.loads, lines) if file.suffix == ".jsonl" else csv.DictReader(lines, delimiter=";"))


def codes_on_record(fhir, patient):
    (found,) = (each for each in fhir.of_type("Patient") if each["identifier"][0]["value"] == patient)
    own = (each for each in fhir.of_type("Condition") if each["subject"]["reference"] == f"Patient/{found['id']}")
    return sorted(code_of(each) for each in own if stands(each))


@pytest.fixture
def folder(database_url):
    return RELEASED / database_url.partition(":")[0]


@pytest.fixture
def fhir(folder):
    with FakeFhirServer() as server:
        server.restore(json.loads(unzipped(folder / "fhir.json.gz")))
        yield server


@pytest.fixture
def service(tmp_path, database_url, folder, fhir):
    restore(database_url, folder)
    env = environment(tmp_path, database_url=database_url, fhir_url=fhir.url, method="lexicon")
    with Listener("serve", tmp_path, env) as listener:
        assert listener.settle() == STATES
        yield listener


def test_a_ledger_keeps_its_documents_decisions_signature_and_audit_trail(service, folder, tmp_path):
    *finished, _ = json.loads(unzipped(folder / "api.json.gz"))
    for released in finished:
        now = service.http("GET", f"/api/documents/{released['document']['id']}").json()
        assert only_keys_of(released, now) == with_spanish_titles(released)
    listed = json.loads(codalta("status", "--json", env=service.env).stdout)["documents"]
    troubled = {each["sender_id"]: each["reason"] or each["flagged"] for each in listed}
    assert troubled == {"ORPHAN": "no_parent", "SCANNED": "scanned", "CANCELLED": True}

    signed, started = (service.http("GET", f"/review/{document}") for document in (1, 2))
    assert standings(signed) == {
        **dict.fromkeys(["K80.00", "M10.00", "I10", "Z83.3", "E66.9", "0FT44ZZ"], "accepted"),
        **dict.fromkeys(["M10.9", "J45.909"], "rejected"),
        **dict.fromkeys(["E11.9", "R50.9"], "excluded"),
        "D64.9": "review",
    }
    assert "Firmado</span> Token de la API" in signed.text
    pages = signed.text + service.http("GET", "/review?tray=signed").text
    assert re.search(r'id="signed">[1-9]', service.http("GET", "/review/figures?since=2020-01-01").text)
    assert "Calculus of" not in pages
    assert "Resection of" not in pages
    assert "Idiopathic gout" not in pages
    assert "En lugar de M10.9" in signed.text
    assert "«A descartar»" in signed.text
    assert standings(started) == {"J18.9": "accepted", "G43.909": "rejected"}
    assert service.http("POST", "/review/find", data={"number": "V1001"}).headers["location"] == "/review/1"

    (row,) = exported(service, "cmbd", tmp_path / "cmbd.csv")
    assert list(row)[:3] + list(row)[3:63:20] == ["HISTORIA", "EPISODIO", "DOCUMENTO", "D1", "POAD1", "PROC1"]
    assert (row["HISTORIA"], row["EPISODIO"], row["PROC1"]) == ("1001", "V1001", "0FT44ZZ")
    diagnoses = [f"{row[f'D{place}']} {row[f'POAD{place}']}" for place in range(1, 7)]
    assert diagnoses == ["K80.00 S", "M10.00 S", "I10 S", "Z83.3 E", "E66.9 N", " "]
    (example,) = exported(service, "training", tmp_path / "training.jsonl")
    assert (example["principal"], example["text"]) == ("K80.00", traffic.SIGNED)
    trail = exported(service, "audit", tmp_path / "audit.csv")
    changes = [(each["document"], each["action"]) for each in trail if each["document"] and each["detail"]]
    assert changes == [
        *(("1", action) for action in ("reject", "add", "replace", "poa", "sign")),
        *[("2", "accept"), ("2", "reject"), ("6", "accept")],
    ]


def test_work_goes_on_from_a_ledger_without_doubling_anything_on_the_record(service, fhir):
    assert codes_on_record(fhir, "1011") == ["M10.9"]
    written = dict(fhir.resources)
    assert set(service.send(*traffic.HL7, traffic.CANCELLATION, traffic.UNREAD)) == {"AA"}
    assert service.http("POST", "/fhir", json=traffic.FHIR).is_success
    assert service.settle() == STATES
    assert 'outcome="duplicate"} 13' in service.http("GET", "/metrics").text
    assert fhir.resources == written
    compared = codalta("reconcile", "--dry-run", env=service.env)
    assert (compared.returncode, compared.stdout) == (0, "Documents compared: 13. Differing: 0.\n")

    service.change(1, "reopen")
    service.change(1, "reject", code="I10")
    service.change(6, "withdraw")
    service.send(mdm(event="T11", document="SUCCESSOR", patient="1003", time="20260303120000"))
    service.settle()
    assert codes_on_record(fhir, "1001") == ["E66.9", "K80.00", "M10.00", "Z83.3"]
    assert codes_on_record(fhir, "1003") == codes_on_record(fhir, "1004") == []
    assert (
        doubled(each for kind in ("Condition", "Procedure", "DocumentReference") for each in fhir.of_type(kind)) == []
    )


def test_a_visit_s_reports_become_one_stay_with_their_decisions_signatures_and_resources(tmp_path, database_url):
    def stays():
        listed = service.http("GET", "/api/stays").json()["stays"]
        return sorted((each["visit"] or "", each["state"], [one["id"] for one in each["documents"]]) for each in listed)

    def page(document):
        return service.http("GET", f"/review/{document}")

    folder = RELEASED / "stays" / database_url.partition(":")[0]
    restore(database_url, folder)
    with FakeFhirServer() as fhir:
        fhir.restore(json.loads(unzipped(folder / "fhir.json.gz")))
        before = {each["id"] for kind in ("Condition", "DocumentReference") for each in fhir.of_type(kind)}
        env = environment(tmp_path, database_url=database_url, fhir_url=fhir.url, method="lexicon")
        with Listener("serve", tmp_path, env) as service:
            assert service.settle() == {"written": 7, "replaced": 1}
            joined = [("V2001", "signed", [1, 2]), ("V2002", "pending", [3, 4]), ("V2003", "pending", [5, 8])]
            assert stays() == [("", "signed", [7]), *joined, ("V2004", "signed", [6])]
            accepted = dict.fromkeys(["M10.9", "I10", "J18.9"], "accepted")
            assert standings(page(1)) == standings(page(2)) == accepted | {"D64.9": "rejected"}
            assert standings(page(4))["J18.9"] in ("accepted", "outdated")
            assert standings(page(5))["J45.909"] == "accepted"
            assert "Reabierto: lo firmó Token de la API" in page(4).text
            assert "Firmado</span> Token de la API" in page(5).text

            # The changelog's step, which fetches the numbers and the dates.
            assert codalta("reconcile", env=service.env).returncode == 0
            service.settle()
            assert stays() == [*joined, ("V2004", "signed", [6, 7])]
            assert codalta("reconcile", "--dry-run", env=service.env).returncode == 0
            rows = exported(service, "cmbd", tmp_path / "cmbd.csv", "--until", "2026-02-28")
            trail = exported(service, "audit", tmp_path / "audit.csv")

        assert [[row[name] for name in ("HISTORIA", "D1", "D2", "D3")] for row in rows] == [
            ["2001", "M10.9", "I10", "J18.9"],
            ["2004", "M10.9", "J45.909", ""],
        ]
        assert [each["document"] for each in trail if each["action"] == "sign"] == ["2", "3", "5", "6", "7", "1"]
        assert {each["id"] for kind in ("Condition", "DocumentReference") for each in fhir.of_type(kind)} == before
        assert codes_on_record(fhir, "2001") == ["I10", "J18.9", "M10.9"]
        leading = [
            each["subject"]["reference"] for each in fhir.of_type("Condition") if stands(each) and is_principal(each)
        ]
        assert len(leading) == len(set(leading)) == 4


@pytest.mark.parametrize(
    ("pack", "text", "code", "words"),
    [
        ("span-pack", "Presenta rascosidad desde ayer.", "L29.9", "rascosidad"),
        ("history-pack", "JUICIO CLÍNICO:\nTiroides perezoso. Colelitiasis.", "E03.9", "Tiroides perezoso"),
    ],
)
def test_a_pack_finds_the_words_that_only_it_learnt(tmp_path, pack, text, code, words):
    (tmp_path / "alta.txt").write_text(text, "utf-8")
    done = codalta(
        "code", tmp_path / "alta.txt", "--pack", RELEASED / pack, "--format", "json", env=environment(tmp_path)
    )
    found = {each["code"]: each for each in json.loads(done.stdout)["codes"]}
    assert found[code]["evidence"][0]["text"] in words
    assert found[code]["status"] != "excluded"
    [ranked] = Coder.load(RELEASED / pack).rank([text])
    assert {each.code: each.confidence for each in ranked}[code] > 0.5


def test_a_history_packs_document_ranker_still_ranks():
    coder = Coder.load(RELEASED / "history-pack")
    text = "EVOLUCIÓN:\nBuen estado general. {}.\nJUICIO CLÍNICO:\nColelitiasis."
    walks, rests = (
        {each.code for each in ranked if each.accepted}
        for ranked in coder.rank([text.format("Camina con ayuda"), text.format("Descansa por la noche")])
    )
    assert rests - walks == {"Z74.01"}


@pytest.fixture(scope="module")
def coders():
    """Without the site folder, and with it."""
    return [Coder.load(site=site, method="lexicon") for site in (None, RELEASED / "site")]


@pytest.mark.parametrize(
    ("table", "text", "code", "effect"),
    [
        ("vocabulary", "Diagnósticos: Tiroides gandul.", "E03.9", {"status": "proposed"}),
        ("vocabulary", "Diagnósticos: XQ. Tratamiento: levodopa.", "G20.A1", {"status": "proposed"}),
        ("synonyms", "Diagnósticos: Pulmonitis.", "J18.9", {"status": "proposed"}),
        (
            "modifiers",
            "Evolución: presenta úlcera de campeonato gástrica.",
            "K25.9",
            {"stages": ("vocabulary", "lexicon")},
        ),
        ("headings", "Cosas de casa: diabetes mellitus tipo 2.\nDiagnósticos: Gota.", "Z83.3", {"status": "proposed"}),
        ("abbreviations", "Diagnósticos: Gota.\nEvolución: No presenta zq. Neumonía.", "J18.9", {"status": "excluded"}),
        ("cues", "Diagnósticos: Gota. Se obvia neumonía.", "J18.9", {"status": "excluded"}),
        ("conversions", "Antecedentes familiares: padre con IAM.", "Z82.41", {"status": "proposed"}),
        ("combinations", "Diagnósticos: Gota. Enfermedad renal crónica.", "M10.30", {"status": "proposed"}),
        ("superseded", "Diagnósticos: Colon irritable. Estreñimiento.", "K59.00", {"status": "excluded"}),
        ("symptoms", "Diagnósticos: Neumonía. Cefalea.", "R51.9", {"reason": "routinely part of J18.9"}),
        ("inspections", "Procedimientos: Gastroscopia. Colecistectomía.", "0DJ08ZZ", {"status": "excluded"}),
        ("sequencing", "Diagnósticos: Asma. Gota.", "M10.9", {"principal": True}),
        ("implied_procedures", "Diagnósticos: Apendicitis aguda. Protocolo zeta.", "0DTJ4ZZ", {"status": "proposed"}),
        ("substances", "Alergias: zetamicina.\nDiagnósticos: Gota.", "Z88.1", {"status": "proposed"}),
        ("qualifiers", "Diagnósticos: Gonartrosis zurda.", "M17.12", {"status": "proposed"}),
        (
            "signals",
            "Evolución: En la guardia del día 3 consta hipotiroidismo.\nDiagnósticos: Gota. Hipotiroidismo.",
            "E03.9",
            {"poa": "N"},
        ),
        ("groups", "Evolución: Presenta hipopotasemia.\nDiagnósticos: Gota.", "E87.6", {"status": "review"}),
        ("catalogue", "Diagnósticos: Gota. HTA.", "I10", {"title": "Título de I10", "poa": "E"}),
        ("catalogue", "Diagnósticos: Gota. Migraña.", "G43.909", {"status": "review"}),
    ],
)
def test_each_table_of_a_site_folder_has_its_effect(coders, table, text, code, effect):
    assert list((RELEASED / "site").glob(f"{table}*"))
    found = [{each.code: each for each in coder.code(text).codes}.get(code) for coder in coders]
    without, with_site = ({name: getattr(each, name, None) for name in effect} for each in found)
    assert without != with_site == effect
