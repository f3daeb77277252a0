"""The head of coding's figures: what awaits a signature now, and what was signed and corrected in a period."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import sqlalchemy as sa
from pydantic import BaseModel

from codalta_worker.domain.decisions import CodeKey, ReviewStatus
from codalta_worker.ledger import signatures, tables
from codalta_worker.ledger.tables import reviews
from codalta_worker.review import worklist
from codalta_worker.review.worklist import Day, Filters, Name, Tray

# The days since discharge at which each band of the backlog starts.
AGES = (0, 8, 16, 31, 61)
# In hundredths.
THRESHOLDS = (0, 50, 60, 70, 80, 85, 90, 95, 98)
# Stays with more are counted with these.
MOST_CORRECTIONS = 8
_USUAL_DAYS = 30
_MOST_CODES = 10

_signed = tables.signatures.c


class Scope(BaseModel, frozen=True):
    # Days of signature, both included. By default, the last thirty.
    since: Day = None
    until: Day = None
    service: Name = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Band:
    """The discharges of some age."""

    name: str
    since: date | None
    until: date | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Threshold:
    """The signed stays all of whose proposals had at least that confidence."""

    confidence: int
    stays: int
    unchanged: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Figures:
    since: date
    until: date
    waiting: dict[Tray, int]
    bands: list[Band]
    # By service, the largest first, the pending stays in each band.
    backlog: dict[str, list[int]]
    signed: dict[date, int]
    # How many stays had no correction, one, two and so on; and the sum of all corrections.
    by_corrections: list[int]
    corrections: int
    added: list[tuple[CodeKey, int]]
    rejected: list[tuple[CodeKey, int]]
    thresholds: list[Threshold]

    @property
    def measured(self) -> int:
        """The signed stays whose corrections are known."""
        return sum(self.by_corrections)


def gather(connection: sa.Connection, scope: Scope, today: date) -> Figures:
    until = min(scope.until or today, today)
    usual = until - timedelta(days=_USUAL_DAYS - 1)
    since = scope.since or usual
    chosen = worklist.dated(tables.signatures, since, until, scope.service)
    daily = dict(connection.execute(sa.select(_signed.day, sa.func.count()).where(*chosen).group_by(_signed.day)).all())
    # A long period does not start with years of nothing.
    first = max(since, min([usual, *daily]))
    days = (first + timedelta(days=step) for step in range((until - first).days + 1))

    by = _signed.corrections, _signed.confidence
    groups = connection.execute(sa.select(*by, sa.func.count()).where(*chosen, by[0].is_not(None)).group_by(*by)).all()
    spread: Counter[int] = Counter()
    for corrections, _, stays in groups:
        spread[min(corrections, MOST_CORRECTIONS)] += stays

    def above(least: int) -> Threshold:
        own = [(corrections, stays) for corrections, confidence, stays in groups if confidence >= least]
        unchanged = sum(stays for corrections, stays in own if not corrections)
        return Threshold(confidence=least, stays=sum(stays for _, stays in own), unchanged=unchanged)

    bands = _bands(today)
    return Figures(
        since=since,
        until=until,
        waiting=worklist.sizes(connection, Filters(service=scope.service), (Tray.PENDING, Tray.HELD, Tray.NO_REPORT)),
        bands=bands,
        backlog=_backlog(connection, bands, scope.service),
        signed={day: daily.get(day, 0) for day in days},
        by_corrections=[spread[count] for count in range(MOST_CORRECTIONS + 1)],
        corrections=sum(corrections * stays for corrections, _, stays in groups),
        added=signatures.commonest(connection, _signed.added, chosen, _MOST_CODES),
        rejected=signatures.commonest(connection, _signed.rejected, chosen, _MOST_CODES),
        thresholds=list(map(above, THRESHOLDS)),
    )


def _bands(today: date) -> list[Band]:
    def ago(days: int) -> date:
        return today - timedelta(days=days)

    # The first takes any discharge that is dated in the future.
    closed = [
        Band(name=f"{start}–{end - 1} días", since=ago(end - 1), until=ago(start) if start else None)
        for start, end in pairwise(AGES)
    ]
    return [*closed, Band(name=f"Más de {AGES[-1] - 1}", since=None, until=ago(AGES[-1]))]


def _backlog(connection: sa.Connection, bands: list[Band], service: str) -> dict[str, list[int]]:
    counts = (sa.func.count().filter(*worklist.dated(reviews, band.since, band.until, "")) for band in bands)
    pending = reviews.c.progress == ReviewStatus.PENDING, *worklist.dated(reviews, None, None, service)
    rows = connection.execute(sa.select(reviews.c.service, *counts).where(*pending).group_by(reviews.c.service))
    return {name: own for name, *own in sorted(rows, key=lambda row: (-sum(row[1:]), row[0]))}
