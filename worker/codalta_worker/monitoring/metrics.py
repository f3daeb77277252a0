"""Prometheus metrics. Every label takes its values from an enum, or is the one pack that a process has loaded."""

import sys
from collections import Counter as Tally
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

from prometheus_client import PROCESS_COLLECTOR, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from codalta.codes import Coding, Kind, Status
from codalta_worker.domain.decisions import ReviewOutcome
from codalta_worker.domain.states import DOCUMENT_STAGES, JobReason, JobState, Stage
from codalta_worker.ledger import overview
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.ledger.probe import require_writable

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)

MESSAGES = Counter("codalta_messages", "Messages received, by what became of them", ["channel", "outcome", "cause"])
CONNECTIONS_CLOSED = Counter("codalta_connections_closed", "MLLP connections closed at a limit", ["limit"])
CODE_REQUESTS = Counter("codalta_code_requests", "Answers to POST /api/code, by HTTP status", ["status"])
WAKEUP_ERRORS = Counter("codalta_wakeup_errors", "Times that the broker could not be reached to wake a worker")
STAGE_SECONDS = Histogram("codalta_stage_seconds", "Time spent on one document", ["stage"], buckets=_SECONDS)
TURNAROUND_SECONDS = Histogram(
    "codalta_turnaround_seconds",
    "Time from a live message's arrival to its write-back",
    buckets=(*_SECONDS[3:], 300, 900, 3600, 14_400, 86_400),
)
BATCH_SIZE = Histogram("codalta_batch_size", "Documents coded together", buckets=(1, 2, 4, 8, 16, 32, 64, 128))
ERRORS = Counter("codalta_stage_errors", "Tries that did not finish", ["stage", "reason"])
RESOURCES = Counter("codalta_resources", "Conditions and Procedures that deliveries settled", ["action"])
DRIFT = Counter("codalta_drift_documents", "Documents that the reconciler found to differ from the FHIR server")
PACK = Gauge("codalta_pack_info", "The pack that this process codes with", ["pack", "device"])
DEVICE_MEMORY = Gauge("codalta_device_memory_bytes", "Memory that the coder holds on its device", ["device"])
CODES_PER_DOCUMENT = Histogram(
    "codalta_codes_per_document",
    "Codes in one document",
    ["kind", "status"],
    buckets=(0, 1, 2, 3, 5, 8, 12, 20, 30, 50),
)
CODES = Counter("codalta_codes", "Codes, counted once for each coder stage that found them", ["status", "source"])
CONFIDENCE = Histogram(
    "codalta_code_confidence", "A code's confidence", ["kind", "status"], buckets=[n / 10 for n in range(1, 11)]
)
REVIEWED_CODES = Counter("codalta_reviewed_codes", "What coders made of codes, at first signing", ["kind", "outcome"])

# A counter that first appears at 1 shows no increase, so its first error would raise no alert.
for _stage, _reason in product(Stage, JobReason):
    ERRORS.labels(_stage, _reason)
for _kind, _outcome in product(Kind, ReviewOutcome):
    REVIEWED_CODES.labels(_kind, _outcome)
CODE_REQUESTS.labels(200)
for _kind, _status in product(Kind, Status):
    CONFIDENCE.labels(_kind, _status)
for _limit in ("connections", "idle", "slow_frame"):
    CONNECTIONS_CLOSED.labels(_limit)


def observe_coding(coding: Coding) -> None:
    counts = Tally((code.kind, code.status) for code in coding.codes)
    for kind, status in product(Kind, Status):
        CODES_PER_DOCUMENT.labels(kind, status).observe(counts[kind, status])
    for code in coding.codes:
        CONFIDENCE.labels(code.kind, code.status).observe(code.confidence)
        for source in code.stages:
            CODES.labels(code.status, source).inc()


def observe_coder(pack: str, device: str, memory: Callable[[], float]) -> None:
    PACK.labels(pack, device).set(1)
    DEVICE_MEMORY.labels(device).set_function(memory)


def own_memory(device: str) -> float:
    """The bytes that this process holds on the device."""
    if device == "cuda" and (torch := sys.modules.get("torch")):
        return float(torch.cuda.memory_reserved())
    samples = (sample for family in PROCESS_COLLECTOR.collect() for sample in family.samples)
    return next((sample.value for sample in samples if sample.name == "process_resident_memory_bytes"), 0)


class LedgerCollector(Collector):
    """Gauges that are read from the ledger at each scrape. All listeners report the same, so aggregate with `max`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        groups, is_up = None, False
        with suppress(LedgerUnavailableError):
            with self._ledger.read() as connection:
                groups = overview.job_groups(connection)
            require_writable(self._ledger)
            is_up = True
        if groups is not None:
            yield from (*_backlog(groups), _stalled(groups))
        yield GaugeMetricFamily("codalta_ledger_up", "Whether the ledger can be read and written", value=int(is_up))


def _backlog(groups: list[overview.JobGroup]) -> Iterator[Metric]:
    labels = ["stage", "traffic"]
    size = GaugeMetricFamily("codalta_backlog_documents", "Documents that await a stage", labels=labels)
    age = GaugeMetricFamily("codalta_backlog_oldest_seconds", "The longest wait for a stage", labels=labels)
    # More workers would not help a document that awaits its patient.
    waiting = [group for group in groups if group.state is JobState.WAITING and group.reason is not JobReason.NO_MATCH]
    for stage, traffic in product(DOCUMENT_STAGES, ("live", "backfill")):
        own = [group for group in waiting if group.stage is stage and group.backfill == (traffic == "backfill")]
        size.add_metric([stage, traffic], sum(group.count for group in own))
        age.add_metric([stage, traffic], max((group.oldest_seconds for group in own), default=0))
    yield from (size, age)


def _stalled(groups: list[overview.JobGroup]) -> Metric:
    stalled = GaugeMetricFamily(
        "codalta_stalled_documents", "Documents held, failed or waiting to be tried again", labels=["state", "reason"]
    )
    counts: Tally[tuple[JobState, JobReason | None]] = Tally()
    for group in groups:
        if group.stage in DOCUMENT_STAGES:
            counts[group.state, group.reason] += group.count
    for state, reason in product(JobState, JobReason):
        stalled.add_metric([state, reason], counts[state, reason])
    return stalled
