"""Time the review page's worklist, over HTTP, on a generated ledger.

    python -m benchmarks.worklist [--documents 100000] [--database-url postgresql://…/an-empty-database]

Every document is a copy of one sample report. Half are signed, 2% are cancelled, and 0.5% each are held and flagged.
"""

import argparse
import os
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx2
import sqlalchemy as sa

from benchmarks.ledger_rows import insert_documents
from codalta.codes import Coding, Kind, Report
from codalta_integrations.submission import Identifier, Reference, Submission
from codalta_worker.domain.decisions import ReviewDecision
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.ledger import tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.numbers import number_key
from codalta_worker.settings import Settings
from codalta_worker.web import server
from codalta_worker.web.service import Service

TARGET_MS, REQUESTS, CHUNK, TOKEN = 200, 20, 2000, "token-of-the-benchmark"
PRINCIPALS = [f"{letter}{number}.9" for letter in "CEIJKN" for number in range(10, 60)]
REPORT = Report(text=(files("codalta_worker.demo") / "reports/medicina-interna.txt").read_text("utf-8") * 3)


class NoWorkers:
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def nudge(self) -> None: ...

    def alive(self) -> bool:
        return True


def rows(number: int, at: datetime, chance: random.Random) -> Iterator[tuple[sa.Table, dict[str, Any]]]:
    signed, fate = chance.random() < 0.5, chance.random()
    patient, episode = (Reference(identifiers=(Identifier(value=f"{name}{number}"),)) for name in "PE")
    header = Submission(sender="HIS", control_id="1", document_id=f"D{number}", patient=patient, encounter=episode)
    own = {"document_id": number}
    document = {"id": number, "key": str(number), "received_at": at, "changed_at": at, "header": header, "parts": ()}
    document |= {"status": "cancelled" if fate < 0.02 else "current", "flagged": fate < 0.005, "report": REPORT}
    yield tables.documents, document | {"coding": Coding(codes=(), pack="", edition="")}

    named = PatientVisit(patient=patient, encounter=episode)
    yield tables.stays, {"id": number, "day": at.date(), "named": named}
    yield tables.notes, own | {"stay_id": number, "dated_at": at, "text_key": ""}

    decisions = (ReviewDecision(kind=Kind.DIAGNOSIS, code="I10", accepted=True, person="PRUEBA", at=at),) * 10 * signed
    review = {"stay_id": number, "version": 1, "day": at.date(), "basis": {number: ""}, "patient_key": ""}
    review |= {"decisions": decisions}
    review |= {"doubt": 10 * chance.random(), "questions": 2, "diagnoses": 8, "procedures": 2}
    review |= {
        "progress": "idle" if fate < 0.02 else "signed" if signed else "pending",
        "principal": chance.choice(PRINCIPALS),
    }
    yield tables.reviews, own | review | {"signed_at": at if signed else None, "signed_by": "PRUEBA" * signed}
    for name in "PED":
        yield tables.numbers, own | {"key": number_key(f"{name}{number}")}
    yield tables.audit, own | {"at": at, "person": "PRUEBA", "account": "prueba", "action": "view", "detail": ""}
    if fate > 0.995:
        job = {"stage": "delivery", "state": "held", "reason": "no_match", "queued_at": at, "backfill": False}
        yield tables.jobs, own | job | {"again": False, "attempts": 1, "postponements": 0}


def fill(ledger: Ledger, documents: int) -> None:
    chance, start = random.Random(0), datetime.now(UTC) - timedelta(minutes=10 * documents)
    generated = (rows(number, start + timedelta(minutes=10 * number), chance) for number in range(1, documents + 1))
    insert_documents(ledger, generated, CHUNK)


@contextmanager
def serving(settings: Settings, ledger: Ledger) -> Iterator[httpx2.Client]:
    http = server.create_server(Service(settings=settings, ledger=ledger, workers=NoWorkers(), token=TOKEN))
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


def measure(client: httpx2.Client, documents: int) -> None:
    last_year = (datetime.now(UTC) - timedelta(days=365)).date()
    cases = {
        "by doubt": "/review",
        "by age": "/review?order=oldest",
        "a late page": f"/review?page={documents // 110}",
        "signed": "/review?tray=signed",
        "held": "/review?tray=held",
        "flagged": "/review?tray=flagged",
        "code and days": f"/review?principal=I50&until={last_year}",
        "no match": "/review?principal=Z99",
    }
    print(f"{'':16}{'rows':>5}{'median ms':>11}{'slowest ms':>12}{'median / target':>17}{'CPU ms':>8}")
    for name, path in cases.items():
        listed = client.get(path).raise_for_status().text.count('scope="row"')
        before = time.process_time()
        times = [1000 * client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REQUESTS)]
        # Of the listener and this client together. Unlike the clock, it does not grow with others' load.
        median, processor = statistics.median(times), 1000 * (time.process_time() - before) / REQUESTS
        print(f"{name:16}{listed:5}{median:11.0f}{max(times):12.0f}{median / TARGET_MS:17.2f}{processor:8.0f}")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--database-url")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Built without the environment, which may name a real ledger.
        settings = Settings.model_construct(data_dir=Path(folder), site_dir=None, http_port=0)
        with Ledger(arguments.database_url or settings.ledger_url) as ledger:
            started = time.monotonic()
            fill(ledger, arguments.documents)
            print(f"{arguments.documents:,} documents written in {time.monotonic() - started:.0f} s")
            with serving(settings, ledger) as client:
                measure(client, arguments.documents)


if __name__ == "__main__":
    main()
