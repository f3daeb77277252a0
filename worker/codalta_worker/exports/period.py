"""The days that an export covers, the signed reports of those days, and what is left out."""

import getpass
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from codalta_integrations.fhir.identifiers import IdentifierToken
from codalta_integrations.submission import Reference, Submission
from codalta_worker import options
from codalta_worker.domain.audit import AuditAction, Person
from codalta_worker.domain.decisions import ReviewDecision, ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import Stage
from codalta_worker.ledger import audit
from codalta_worker.ledger.database import Ledger, day_bounds
from codalta_worker.ledger.tables import documents, jobs, reviews
from codalta_worker.settings import Settings

# A long read would keep SQLite's writers waiting.
_CHUNK = 200
_LOCAL = "urn:codalta:local"


@dataclass(frozen=True, kw_only=True, slots=True)
class Period:
    settings: Settings
    ledger: Ledger
    since: date | None
    until: date | None
    # What was left out or cut, with the ledger's ids of the documents.
    notices: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def signed_reports(self, *columns: sa.Column[Any]) -> Iterator[sa.Row[Any]]:
        """The signed reports that arrived in the period. Its other reports go into the notices."""
        days = day_bounds(reviews.c.arrived_at, self.since, self.until)
        for row in self._signed(columns, *days):
            if cause := _why_left_out(row):
                self.notices[cause].append(row.id)
            else:
                yield row
        unsigned = sa.select(documents.c.id).join_from(documents, reviews)
        unsigned = unsigned.where(
            reviews.c.progress != ReviewStatus.SIGNED, documents.c.status == DocumentStatus.CURRENT, *days
        )
        for row in self.in_chunks(unsigned, documents.c.id):
            self.notices["left out, as no coder has signed them"].append(row.id)

    def signed_at_any_time(self) -> Iterator[sa.Row[Any]]:
        return (row for row in self._signed([]) if not _why_left_out(row))

    def in_chunks(self, query: sa.Select[Any], key: sa.ColumnElement[int]) -> Iterator[sa.Row[Any]]:
        last = 0
        while True:
            with self.ledger.read() as connection:
                rows = connection.execute(query.where(key > last).order_by(key).limit(_CHUNK)).all()
            if not rows:
                return
            yield from rows
            last = rows[-1].id

    def numbers(self, header: Submission) -> tuple[str, str]:
        """The record number and the visit number, chosen as delivery chooses them even where no system is set."""
        systems = options.identifier_systems(self.settings)
        systems = replace(systems, patient=systems.patient or _LOCAL, encounter=systems.encounter or _LOCAL)
        return (
            _number(header.patient, systems.patient_tokens(header.patient), systems.patient),
            _number(header.encounter, systems.encounter_tokens(header.encounter), systems.encounter),
        )

    def audit_export(self, what: str, count: int) -> None:
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            login = "unnamed"
        detail = f"{what}: {count} rows, from {self.since or 'the start'} to {self.until or 'today'}"
        with self.ledger.write() as connection:
            audit.record(connection, Person(name=login, account="command line"), AuditAction.EXPORT, None, detail)

    def _signed(self, columns: Sequence[sa.Column[Any]], *conditions: Any) -> Iterator[sa.Row[Any]]:
        unread = sa.exists().where(jobs.c.document_id == documents.c.id, jobs.c.stage == Stage.READING)
        changed = (unread | documents.c.coding.is_(None)).label("changed")
        query = sa.select(*documents.c["id", "key", "header"], reviews.c.decisions, changed, *columns)
        signed = reviews.c.progress == ReviewStatus.SIGNED, documents.c.status == DocumentStatus.CURRENT
        return self.in_chunks(query.join_from(documents, reviews).where(*signed, *conditions), documents.c.id)


def accepted(signed: sa.Row[Any]) -> list[ReviewDecision]:
    return [decision for decision in signed.decisions if decision.accepted]


def _why_left_out(signed: sa.Row[Any]) -> str | None:
    if signed.changed:
        return "left out, as a newer text has arrived and is not coded yet"
    return None if accepted(signed) else "left out, as they were signed with no code"


def _number(named: Reference, tokens: list[IdentifierToken], system: str | None) -> str:
    own = [value for each, value in tokens if each == system] or [value for _, value in tokens]
    return own[0] if own else named.reference or ""
