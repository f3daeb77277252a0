"""The metrics that are read from the ledger at each scrape."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from codalta_worker.ledger import overview
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.states import DOCUMENT_STAGES, JobState, Reason


class LedgerCollector(Collector):
    """Every listener reports the same figures, so aggregate them with `max`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("codalta_ledger_up", "Whether the ledger answered")
        try:
            with self._ledger.read() as connection:
                groups = overview.job_groups(connection)
        except LedgerUnavailableError:
            up.add_metric([], 0)
        else:
            up.add_metric([], 1)
            yield from _backlog(groups)
            yield _stalled(groups)
        yield up


def _backlog(groups: list[overview.JobGroup]) -> Iterator[Metric]:
    labels = ["stage", "traffic"]
    size = GaugeMetricFamily("codalta_backlog_documents", "Documents that await a stage", labels=labels)
    age = GaugeMetricFamily("codalta_backlog_oldest_seconds", "The longest wait for a stage", labels=labels)
    # More workers would not help a document that awaits its patient.
    waiting = [group for group in groups if group.state is JobState.WAITING and group.reason is not Reason.NO_MATCH]
    for stage, traffic in product(DOCUMENT_STAGES, ("live", "backfill")):
        own = [group for group in waiting if group.stage is stage and group.backfill == (traffic == "backfill")]
        size.add_metric([stage, traffic], sum(group.count for group in own))
        age.add_metric([stage, traffic], max((group.oldest_seconds for group in own), default=0))
    yield from (size, age)


def _stalled(groups: list[overview.JobGroup]) -> Metric:
    stalled = GaugeMetricFamily(
        "codalta_stalled_documents", "Documents held, failed or waiting to be tried again", labels=["state", "reason"]
    )
    counts: Counter[tuple[JobState, Reason | None]] = Counter()
    for group in groups:
        if group.stage in DOCUMENT_STAGES:
            counts[group.state, group.reason] += group.count
    for state, reason in product(JobState, Reason):
        stalled.add_metric([state, reason], counts[state, reason])
    return stalled
