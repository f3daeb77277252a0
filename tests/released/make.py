"""Makes this folder's ledgers, packs and catalogue through the command line and HTTP: python -m tests.released.make."""

import gzip
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from codalta.codes import Kind
from codalta.corpus import Label
from tests.released import traffic
from tests.support.corpus import write_corpus
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.history import discharges, write_cmbd
from tests.support.servers import Postgres, Redis
from tests.support.service import Listener, codalta, environment

HERE = Path(__file__).parent
# Enough of a catalogue for the site's tables and their tests.
FINAL_CODES = (
    "E03.9 E11.9 E87.6 G20.A1 I10 I21.9 J18.9 J45.909 K25.9 K35.80 K58.9 K59.00 K80.20 M10.30 M10.9 M17.12 M17.9 N18.9 "
    "R51.9 Z82.41 Z83.3 Z88.1"
)


def run(*arguments, env):
    done = codalta(*arguments, env=env)
    assert done.returncode == 0, done.stderr


def make_packs(scratch):
    env = environment(scratch)
    run("train", write_corpus(scratch / "corpus", 40, seed=1), "--from-scratch", "--out", HERE / "span-pack", env=env)
    # No phrase can tell a code that goes with the absence of a word, so training also keeps a document ranker.
    unwalked = Label(code="Z74.01", kind=Kind.DIAGNOSIS)
    history = [
        each if "Camina" in each.text else replace(each, labels=(each.labels[0], unwalked, *each.labels[1:]))
        for each in discharges(120)
    ]
    table = write_cmbd(scratch / "altas.csv", history)
    run("train", table, "--from-scratch", "--out", HERE / "history-pack", env=env)


def make_catalogue(scratch):
    table = scratch / "Diagnosticos_2026.csv"
    rows = (f"{code};Título de {code};1;{'1' if code == 'I10' else ''}\n" for code in FINAL_CODES.split())
    table.write_text("Código;Descripción;Nodo_Final;Poa_Exento\n" + "".join(rows), "utf-8")
    run("catalog", "import", table, "--site", HERE / "site", env=environment(scratch))


def review(service):
    service.change(1, "reject", code="J45.909")
    service.change(1, "add", new_code="E66.9", start=0, end=12)
    service.change(1, "replace", code="M10.9", new_code="M10.00")
    service.change(1, "poa", code="E66.9", poa="N")
    service.change(1, "sign")
    service.change(2, "accept", code="J18.9")
    service.change(2, "reject", code="G43.909")
    service.change(6, "accept", code="D64.9")


def make_ledger(scratch, folder, **settings):
    folder.mkdir(exist_ok=True)
    with FakeFhirServer() as fhir, Redis() as redis:
        for number in traffic.PATIENTS:
            add_encounter(fhir.url, f"V{number}", add_patient(fhir.url, number))
        env = environment(scratch, fhir_url=fhir.url, broker_url=redis.url, **settings)
        with Listener("serve", scratch, env) as service:
            for message in traffic.HL7:
                assert service.send(message) == ["AA"]
                service.settle()
            assert service.http("POST", "/fhir", json=traffic.FHIR).is_success
            service.settle()
            review(service)
            service.settle()
            assert service.send(traffic.CANCELLATION) == ["AA"]
            service.settle()
            service.stop()
        with Listener("listen", scratch, env) as service:
            assert service.send(traffic.UNREAD) == ["AA"]
            listed = service.http("GET", "/api/documents").json()
            answers = [service.http("GET", f"/api/documents/{each['id']}").json() for each in reversed(listed)]
            service.stop()
        save(folder / "api.json.gz", json.dumps(answers).encode())
        save(folder / "fhir.json.gz", json.dumps(fhir.resources).encode())


def make_stays_ledger(scratch, folder, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    with FakeFhirServer() as fhir:
        for number in traffic.STAY_PATIENTS:
            patient = add_patient(fhir.url, number)
            encounter = add_encounter(fhir.url, f"V{number}", patient, period={"end": traffic.DISCHARGED})
        with Listener("serve", scratch, environment(scratch, fhir_url=fhir.url, **settings)) as service:
            assert set(service.send(*traffic.STAYS)) == {"AA"}
            assert service.http("POST", "/fhir", json=traffic.by_reference(patient, encounter)).is_success
            service.settle()
            for document in (2, 3, 5, 6, 7):
                service.change(document, "sign")
            for code in ("I10", "D64.9"):
                service.change(1, "reject", code=code)
            service.change(1, "sign")
            service.settle()
            assert service.send(traffic.REPLACEMENT) == ["AA"]
            service.settle()
            service.stop()
        save(folder / "fhir.json.gz", json.dumps(fhir.resources).encode())


def save(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def on_both_databases(make, scratch, folder):
    scratch.mkdir()
    make(scratch, folder / "sqlite")
    save(folder / "sqlite/ledger.sqlite3.gz", (scratch / "data/ledger.sqlite3").read_bytes())
    with Postgres() as postgres:
        url = postgres.new_database()
        make(scratch, folder / "postgresql", database_url=url)
        dump = [Path(postgres.command[0]).with_name("pg_dump"), "--inserts", "--no-owner", url]
        save(folder / "postgresql/ledger.sql.gz", subprocess.run(dump, check=True, capture_output=True).stdout)


def main(scratch):
    make_packs(scratch)
    make_catalogue(scratch)
    on_both_databases(make_ledger, scratch / "documents", HERE)
    on_both_databases(make_stays_ledger, scratch / "stays", HERE / "stays")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
