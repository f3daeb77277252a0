"""The days that an export covers, the signed stays of those days, and what is left out."""

import getpass
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any

import sqlalchemy as sa

from codalta_worker import options
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.decisions import ReviewDecision
from codalta_worker.domain.stays import Stay, StayState
from codalta_worker.ledger import audit, reviews, stays, tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.stays import StayFilters
from codalta_worker.settings import Settings

# A long read would keep SQLite's writers waiting.
_CHUNK = 200
_LEFT_OUT = {
    StayState.ADMITTED: "left out, as they have no report",
    StayState.NO_REPORT: "left out, as they have no report",
    StayState.CODING: "left out, as a newer text has arrived and is not coded yet",
    StayState.HELD: "left out, as a note is held or has failed",
    StayState.PENDING: "left out, as no coder has signed them",
    StayState.DISMISSED: "left out, as a coder has dismissed their report",
    StayState.CANCELLED: "left out, as their admission was cancelled",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Period:
    settings: Settings
    ledger: Ledger
    since: date | None
    until: date | None
    # What was left out or cut, with the names of the stays.
    notices: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def signed_stays(self) -> Iterator[tuple[Stay, list[ReviewDecision]]]:
        """The period's signed stays, with their accepted codes. Its other stays go into the notices."""
        days = stays.conditions(StayFilters(since=self.since, until=self.until))
        dated = sa.select(tables.stays.c.id).where(tables.stays.c.day.is_not(None), *days)
        ids = (row.id for row in self.in_chunks(dated, tables.stays.c.id))
        while chunk := list(islice(ids, _CHUNK)):
            with self.ledger.read() as connection:
                found = [(stay, reviews.row_of(connection, stay.id)) for stay in stays.load_all(connection, chunk)]
            for stay, review in found:
                # A review that has changed since its stay was read is no longer the one that was signed.
                signed = review.decisions if review and review.signed_at == stay.signed_at else None
                accepted = [decision for decision in signed or () if decision.accepted]
                if cause := _why_left_out(stay, accepted, is_signed=signed is not None):
                    self.notice(cause, stay)
                else:
                    yield stay, accepted

    def notice(self, cause: str, stay: Stay) -> None:
        visit, lead = self.numbers(stay)[1], stay.lead
        document = f"document {lead.document}" if lead else ""
        self.notices[cause].append(f"{visit} ({document})" if visit and document else visit or document)

    def in_chunks(self, query: sa.Select[Any], key: sa.ColumnElement[int]) -> Iterator[sa.Row[Any]]:
        last = 0
        while True:
            with self.ledger.read() as connection:
                rows = connection.execute(query.where(key > last).order_by(key).limit(_CHUNK)).all()
            if not rows:
                return
            yield from rows
            last = rows[-1].id

    def numbers(self, stay: Stay) -> tuple[str, str]:
        return options.identifier_systems(self.settings).numbers(stay.named.patient, stay.named.encounter)

    def audit_export(self, what: str, count: int) -> None:
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            login = "unnamed"
        detail = f"{what}: {count} rows, from {self.since or 'the start'} to {self.until or 'today'}"
        with self.ledger.write() as connection:
            audit.record(connection, Person(name=login, account="command line"), AuditAction.EXPORT, None, detail)


def _why_left_out(stay: Stay, accepted: list[ReviewDecision], *, is_signed: bool) -> str | None:
    if stay.is_discharge_cancelled:
        return "left out, as their discharge was cancelled"
    if stay.state is not StayState.SIGNED or not is_signed:
        return _LEFT_OUT.get(stay.state, _LEFT_OUT[StayState.PENDING])
    return None if accepted else "left out, as they were signed with no code"
