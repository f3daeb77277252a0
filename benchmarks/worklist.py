"""Time the review page's lists, a coder's actions and the head of coding's page, over HTTP, on a generated ledger.

    python -m benchmarks.worklist [--documents 100000] [--database-url postgresql://…/an-empty-database]

Each stay has one copy of a sample report, with 15 codes, and one is discharged every ten minutes. Half are signed,
2% are cancelled, and 0.5% each are held and flagged. A database that an earlier run has filled is used as it is.
"""

import argparse
import os
import random
import re
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx2
import sqlalchemy as sa

from benchmarks.ledger_rows import insert_documents
from codalta.codes import Code, Coding, Evidence, Kind, Report, Span, Status
from codalta_integrations.delivery import Receipt
from codalta_integrations.submission import Identifier, Reference, Submission
from codalta_integrations.visits import Visit
from codalta_worker.domain.decisions import ReviewDecision
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.ledger import settling, tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.numbers import number_key
from codalta_worker.ledger.schema import migrate
from codalta_worker.settings import Settings
from codalta_worker.web import server
from codalta_worker.web.review_page import warming
from codalta_worker.web.service import Service

TARGET_MS, FIGURES_TARGET_MS, REQUESTS, CHUNK, TOKEN = 200, 1000, 20, 2000, "token-of-the-benchmark"
PRINCIPALS = [f"{letter}{number}.9" for letter in "CEIJKN" for number in range(10, 60)]
REPORT = Report(text=(files("codalta_worker.demo") / "reports/medicina-interna.txt").read_text("utf-8") * 3)
SERVICES = ["MIR", "CAR", "CGD", "TRA", "NML", "DIG", "NRL", "URO", "GIN", "OBS", "PED", "ONC", "HEM", "NEF", "ORL"]
CODERS = [f"PRUEBA {number}" for number in range(1, 13)]
DIAGNOSES = "J18.9 I10 E78.5 E03.9 M10.9 D64.9 K21.9 F41.9 E66.9 G47.33 N18.30 I48.91 M81.0 K59.00 H40.9"
CONDITIONS = ["fractura", "absceso", "tumor maligno", "dolor", "herida", "quiste", "úlcera"]
CODING = Coding(
    codes=tuple(
        Code(
            code=code,
            kind=Kind.DIAGNOSIS,
            status=Status.PROPOSED,
            confidence=0.9,
            principal=not place,
            poa="S",
            evidence=(Evidence.quote(REPORT.text, (Span(100 * place, 100 * place + 20),)),),
        )
        for place, code in enumerate(DIAGNOSES.split())
    ),
    pack="",
    edition="",
)


class NoWorkers:
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def nudge(self) -> None: ...

    def alive(self) -> bool:
        return True


def rows(number: int, at: datetime, chance: random.Random) -> Iterator[tuple[sa.Table, dict[str, Any]]]:
    signed, fate = chance.random() < 0.5, chance.random()
    patient, episode = (Reference(identifiers=(Identifier(value=f"{name}{number}"),)) for name in "PE")
    visit = Visit(discharged=at, service=SERVICES[int(len(SERVICES) * chance.random() ** 2)])
    header = Submission(
        sender="HIS", control_id="1", document_id=f"D{number}", patient=patient, encounter=episode, visit=visit
    )
    listing, coder = {"day": at.date(), "service": visit.service}, chance.choice(CODERS) if signed else None
    own = {"document_id": number}
    document = {"id": number, "key": str(number), "received_at": at, "changed_at": at, "header": header, "parts": ()}
    document |= {"status": "cancelled" if fate < 0.02 else "current", "flagged": fate < 0.005, "report": REPORT}
    yield tables.documents, document | {"coding": CODING}

    named = PatientVisit(patient=patient, encounter=episode)
    yield tables.stays, {"id": number, "named": named} | listing
    yield tables.notes, own | {"stay_id": number, "dated_at": at, "text_key": ""}

    decisions = (ReviewDecision(kind=Kind.DIAGNOSIS, code="I10", accepted=True, person="PRUEBA", at=at),) * 10 * signed
    review = {"stay_id": number, "version": 1, "basis": {number: ""}, "patient_key": ""} | listing
    review |= {"decisions": decisions}
    review |= {"doubt": 10 * chance.random(), "questions": 2, "diagnoses": 8, "procedures": 2}
    review |= {
        "progress": "idle" if fate < 0.02 else "signed" if signed else "pending",
        "principal": chance.choice(PRINCIPALS),
    }
    yield tables.reviews, own | review | {"signed_at": at if signed else None, "signed_by": coder, "edited_by": coder}
    if signed:
        changed = {name: chance.sample(PRINCIPALS, chance.choice((0, 0, 1, 2))) for name in ("added", "rejected")}
        made = {name: " ".join(f"diagnosis:{code}" for code in codes) for name, codes in changed.items()}
        counts = {"corrections": sum(map(len, changed.values())), "confidence": chance.randrange(40, 100)}
        yield tables.signatures, {"stay_id": number} | listing | made | counts
    for name in "PED":
        yield tables.numbers, own | {"key": number_key(f"{name}{number}")}
    yield tables.audit, own | {"at": at, "person": "PRUEBA", "account": "prueba", "action": "view", "detail": ""}
    if fate > 0.995:
        yield tables.jobs, held(number, "delivery", "no_match", at)


def held(document: int, stage: str, reason: str, at: datetime) -> dict[str, Any]:
    job = {"document_id": document, "stage": stage, "state": "held", "reason": reason, "queued_at": at}
    return job | {"backfill": False, "again": False, "attempts": 1, "postponements": 0}


def is_filled(ledger: Ledger, documents: int) -> bool:
    migrate(ledger)
    with ledger.read() as connection:
        keys = connection.execute(sa.select(*tables.documents.c["id", "key"])).all()
    if keys and sorted(map(tuple, keys)) != [(number, str(number)) for number in range(1, documents + 1)]:
        raise SystemExit(f"the database is not empty, nor one that this benchmark filled with {documents:,} stays")
    return bool(keys)


def fill(ledger: Ledger, documents: int) -> None:
    chance, start = random.Random(0), datetime.now(UTC) - timedelta(minutes=10 * documents)
    generated = (rows(number, start + timedelta(minutes=10 * number), chance) for number in range(1, documents + 1))
    insert_documents(ledger, generated, CHUNK)


@contextmanager
def serving(settings: Settings, ledger: Ledger) -> Iterator[httpx2.Client]:
    http = server.create_server(Service(settings=settings, ledger=ledger, workers=NoWorkers(), token=TOKEN))
    warming.start(http).join()
    with server.bind(settings) as socket:
        thread = threading.Thread(target=http.run, args=([socket],))
        thread.start()
        address, headers = f"http://127.0.0.1:{socket.getsockname()[1]}", {"Authorization": f"Bearer {TOKEN}"}
        try:
            with httpx2.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            http.should_exit = True
            thread.join()


class Stopwatch:
    def __init__(self, client: httpx2.Client) -> None:
        self._client = client
        # By case: the time on the clock, and that of the listener and this client on a processor.
        self._times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def ask(self, case: str, path: str, form: dict[str, str] | None = None) -> httpx2.Response:
        clock, processor = time.perf_counter(), time.process_time()
        answer = self._client.request("GET" if form is None else "POST", path, data=form)
        self._times[case].append((time.perf_counter() - clock, time.process_time() - processor))
        return answer if answer.is_redirect else answer.raise_for_status()

    def report(self) -> None:
        print(f"{'':22}{'first ms':>9}{'median ms':>11}{'slowest ms':>12}{'CPU ms':>8}{'median / target':>17}")
        for case, (first, *later) in self._times.items():
            if not later:
                continue
            clock, processor = ([1000 * each for each in times] for times in zip(*later, strict=True))
            median, target = statistics.median(clock), FIGURES_TARGET_MS if "figures" in case else TARGET_MS
            times = f"{1000 * first[0]:9.0f}{median:11.0f}{max(clock):12.0f}{statistics.median(processor):8.0f}"
            print(f"{case:22}{times}{median / target:17.2f}")
        print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def look(watch: Stopwatch, documents: int) -> None:
    today = datetime.now(UTC).date()
    month = f"since={today - timedelta(days=60)}&until={today - timedelta(days=30)}"
    cases = {
        "by doubt": "",
        "by age": "?order=oldest",
        "a late page": f"?page={documents // 110}",
        "signed": "?tray=signed",
        "held": "?tray=held",
        "held, filtered": f"?tray=held&{month}&service=MIR",
        "flagged": "?tray=flagged",
        "a month": f"?{month}",
        "a service": "?service=MIR",
        "a coder": "?tray=signed&coder=PRUEBA+3",
        "every filter": f"?{month}&service=CAR&coder=-&principal=I",
        "no match": "?principal=Z99",
        "figures, 30 days": "/figures",
        "figures, all time": "/figures?since=1971-01-01",
        "figures as a table": "/figures.csv?since=1971-01-01",
    }
    for case, path in cases.items():
        for _ in range(1 + REQUESTS):
            watch.ask(case, f"/review{path}")


def work(watch: Stopwatch) -> None:
    """Go down a filtered list, and correct and sign each stay."""
    changes = {
        "reject": {"code": "I10"},
        "accept": {"code": "E78.5"},
        "add": {"new_code": "R12"},
        "poa": {"code": "R12", "poa": "S"},
        "move": {"code": "R12", "number": "2"},
        "undo": {},
        "sign": {},
        "reopen": {},
    }
    after = ""
    # Each is new to the search, whatever it remembers.
    for query in (f"{what} {where}" for what in CONDITIONS for where in ("de cadera", "renal", "de pie izquierdo")):
        path = watch.ask("next", f"/review/next?service=ORL{after}").headers["location"]
        document = path.rpartition("/")[2]
        watch.ask("find", "/review/find", {"number": f"E{document}"})
        page, after = watch.ask("open", path), f"&after={document}"
        watch.ask("search the codes", "/review/catalogue", {"kind": "diagnosis", "query": query})
        for action, fields in changes.items():
            version = re.findall(r'data-version="(\d+)"', page.text)[0]
            page = watch.ask(action, path, {"action": action, "version": version, **fields})
        watch.ask("trail", f"{path}/trail", {})


def set_aside(watch: Stopwatch) -> None:
    """Dismiss held documents that no coder has touched, and bring them back."""
    for _ in range(1 + REQUESTS):
        path = watch.ask("next held", "/review/next?tray=held&coder=-").headers["location"]
        if "?" in path:  # The list itself: a small ledger has few.
            return
        watch.ask("dismiss", f"{path}/dismiss", {"why": "test"})
        watch.ask("retry", path, {"action": "retry", "version": "0"})


def withdraw(watch: Stopwatch, ledger: Ledger) -> None:
    """Retract the confirmed codes of a cancelled report, and undo that."""
    kept = Receipt(kept=tuple(f"Condition/{code.code}" for code in CODING.codes), kept_codes=tuple(DIAGNOSES.split()))
    cancelled = tables.documents.c.status == "cancelled"
    with ledger.write() as connection:
        chosen = connection.scalars(sa.select(tables.documents.c.id).where(cancelled).limit(1 + REQUESTS)).all()
        connection.execute(tables.documents.update().where(tables.documents.c.id.in_(chosen)).values(receipt=kept))
    for document in chosen:
        for action in ("withdraw", "restore"):
            watch.ask(action, f"/review/{document}", {"action": action, "version": "1"})


def code_by_hand(watch: Stopwatch, ledger: Ledger) -> None:
    """Take up documents that could not be read. Afterwards each is given back its text, as a worker is not there."""
    idle = sa.select(tables.reviews.c.document_id).where(tables.reviews.c.progress == "pending")
    idle = idle.where(tables.reviews.c.document_id.not_in(sa.select(tables.jobs.c.document_id)))
    with ledger.read() as connection:
        chosen = connection.scalars(idle.limit(1 + REQUESTS)).all()
    for document in chosen:
        with ledger.write() as connection:
            connection.execute(tables.jobs.insert(), held(document, "reading", "error", datetime.now(UTC)))
        watch.ask("code by hand", f"/review/{document}/by-hand", {})
        with ledger.write() as connection:
            connection.execute(tables.jobs.delete().where(tables.jobs.c.document_id == document))
            connection.execute(tables.UPDATE_DOCUMENT, {"document": document, "report": REPORT, "coding": CODING})
            settling.settle_stay_of(connection, document)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--database-url")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Built without the environment, which may name a real ledger.
        settings = Settings.model_construct(data_dir=Path(folder), site_dir=None, http_port=0)
        with Ledger(arguments.database_url or settings.ledger_url) as ledger:
            if not is_filled(ledger, arguments.documents):
                started = time.monotonic()
                fill(ledger, arguments.documents)
                print(f"{arguments.documents:,} documents written in {time.monotonic() - started:.0f} s")
            with serving(settings, ledger) as client:
                watch = Stopwatch(client)
                look(watch, arguments.documents)
                work(watch)
                set_aside(watch)
                withdraw(watch, ledger)
                code_by_hand(watch, ledger)
                watch.report()


if __name__ == "__main__":
    main()
