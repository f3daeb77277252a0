"""The part of the service benchmark that asks what a ledger ten times as large costs. Its rows are generated."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from benchmarks.ledger_rows import insert_documents
from codalta.codes import Coding, Report
from codalta_integrations.submission import Identifier, Reference, Submission, fingerprint
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import JobReason, JobState, Stage
from codalta_worker.ledger import filing, jobs, retention, tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.overview import status_report
from codalta_worker.monitoring.metrics import LedgerCollector
from tests.support.servers import Postgres

_TEXT = "Informe de prueba. " * 120
_CHUNK = 2000
_RETENTION = timedelta(days=30)
_PURGED_AT_ONCE = 5
# Whoever works through a backlog does these once for each of its documents.
_PER_DOCUMENT = ("file", "claim and finish", "sweep")


def scaling(size: int, repeats: int) -> None:
    print(f"\nA ledger of {size:,} documents, and of {10 * size:,}: median ms. Target: at most 12 times")
    with Postgres(durable=True) as postgres, tempfile.TemporaryDirectory(prefix="codalta-benchmark-") as folder:
        files = (f"sqlite:///{folder}/{number}.sqlite3" for number in itertools.count())
        for name, new_url in (("PostgreSQL", postgres.new_database), ("SQLite", lambda: next(files))):
            for backlog in (True, False):
                with ExitStack() as stack:
                    small, large = (stack.enter_context(Ledger(new_url())) for _ in range(2))
                    fill(small, size, backlog=backlog)
                    fill(large, 10 * size, backlog=backlog)
                    print(f"  {name + (', backlog' if backlog else ', history'):24}{'1x':>9}{'10x':>9}{'times':>8}")
                    _compare(small, large, repeats, backlog=backlog)
    print("  * Ten times the ratio, since ten times the backlog takes ten times as many.")


def _compare(small: Ledger, large: Ledger, repeats: int, *, backlog: bool) -> None:
    for name, operation in OPERATIONS.items():
        # In turns, so that a change in the machine's load falls on both.
        pairs = [(_milliseconds(operation, small), _milliseconds(operation, large)) for _ in range(repeats)]
        at_small, at_large = map(statistics.median, zip(*pairs, strict=True))
        times, mark = (10, " *") if backlog and name in _PER_DOCUMENT else (1, "")
        print(f"    {name:22}{at_small:9.2f}{at_large:9.2f}{times * at_large / at_small:8.1f}{mark}", flush=True)


def _milliseconds(operation: Callable[[Ledger], object], ledger: Ledger) -> float:
    started = time.perf_counter()
    operation(ledger)
    return 1000 * (time.perf_counter() - started)


def _file(ledger: Ledger) -> None:
    filing.file(ledger, _submission(f"new-{time.monotonic_ns()}"))


def _claim_and_finish(ledger: Ledger) -> None:
    with ledger.write() as connection:
        (claim,) = jobs.claim(connection, Stage.READING, timedelta(minutes=1))
    with ledger.write() as connection:
        jobs.finish(connection, claim)


def _sweep(ledger: Ledger) -> None:
    with ledger.read() as connection:
        jobs.due_stages(connection)


OPERATIONS: dict[str, Callable[[Ledger], object]] = {
    "file": _file,
    "claim and finish": _claim_and_finish,
    "sweep": _sweep,
    "/metrics": lambda ledger: list(LedgerCollector(ledger).collect()),
    "status": lambda ledger: status_report(ledger, None, None, 50),
    "purge": lambda ledger: retention.purge(ledger, _RETENTION, _PURGED_AT_ONCE),
}


def fill(ledger: Ledger, size: int, *, backlog: bool) -> None:
    insert_documents(ledger, (_rows(number, number / size, backlog=backlog) for number in range(size)), _CHUNK)


def _rows(number: int, place: float, *, backlog: bool) -> Iterator[tuple[sa.Table, dict[str, Any]]]:
    """`place` runs from 0 to 1. Of a history, six tenths are purged, two are due to be, and two are recent."""
    body = _submission(str(number))
    header, key, document = replace(body, content=()), fingerprint(body.sender, body.document_id), number + 1
    purged, recent = not backlog and place < 0.6, backlog or place >= 0.8
    at = datetime.now(UTC) - (timedelta(days=1) if recent else 2 * _RETENTION) + timedelta(hours=place)
    common = {"key": key, "received_at": at, "header": header}
    standing = {
        "status": DocumentStatus.CURRENT,
        "parts": (document,),
        "changed_at": at,
        "purged_at": at if purged else None,
    }
    result = {"report": None if purged else Report(text=_TEXT), "coding": Coding(codes=(), pack="", edition="")}
    yield tables.documents, common | standing | result
    yield tables.messages, common | {"document_id": document, "body": None if purged else body}
    yield tables.names, {"key": key, "document_id": document}

    job = {"document_id": document, "queued_at": at, "again": False, "attempts": 0, "postponements": 0}
    job |= {"stage": Stage.READING, "state": JobState.WAITING, "backfill": False, "due_at": at, "reason": None}
    if number % 200 == 0:
        yield tables.jobs, job | {"state": JobState.HELD, "reason": JobReason("scanned"), "due_at": None}
    elif backlog and number % 2:
        yield tables.jobs, job | {"backfill": number % 4 == 1}
    elif backlog:
        later = datetime.now(UTC) + timedelta(days=1)
        yield tables.jobs, job | {"stage": Stage.DELIVERY, "reason": JobReason.UNAVAILABLE, "due_at": later}


def _submission(name: str) -> Submission:
    patient = Reference(identifiers=(Identifier(value=name),))
    return Submission(sender="HIS", control_id=name, document_id=name, patient=patient, content=(_TEXT,))
