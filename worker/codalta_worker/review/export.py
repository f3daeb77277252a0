"""Signed episodes and the audit trail, out of the ledger."""

import getpass
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta_integrations import cmbd
from codalta_integrations.fhir.identifiers import Token
from codalta_integrations.submission import Link, Submission, fingerprint
from codalta_worker import options
from codalta_worker.ledger import tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.tables import documents, jobs, reviews
from codalta_worker.lifecycle import Life
from codalta_worker.review import audit
from codalta_worker.review.verdicts import Deed, Person, Progress, Verdict
from codalta_worker.review.worklist import day_bounds
from codalta_worker.settings import Settings
from codalta_worker.states import Stage

AUDIT_COLUMNS = ("time", "person", "account", "action", "document", "detail")
# A long read would keep SQLite's writers waiting.
_CHUNK = 200
_LOCAL = "urn:codalta:local"

_UNSIGNED = "left out, as no coder has signed them"
_CHANGED = "left out, as a newer text has arrived and is not coded yet"
_NO_CODES = "left out, as they were signed with no code"
_SAME_CONTACT = "left out, as a later report of the same episode is signed"
_PRINCIPAL_NOT_FINAL = "left out, as the principal diagnosis is not a final code of the catalogue in force"
_NOT_FINAL = "written without a code that is not final in the catalogue in force"
_TOO_MANY = f"cut to the first {cmbd.MAX_CODES} diagnoses and {cmbd.MAX_CODES} procedures"
_PURGED = "left out, as their text has been purged"


@dataclass(frozen=True, kw_only=True, slots=True)
class Export:
    settings: Settings
    ledger: Ledger
    since: date | None
    until: date | None
    # What was left out or cut, with the ledger's ids of the documents.
    notices: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def contacts(self) -> Iterator[tuple[str, ...]]:
        """One row for each episode. Of several signed reports, the latest to arrive speaks for it."""
        catalogue = Catalogue.load(self.settings.site)
        # Beyond the chosen days too, or two exports would each report the episode.
        latest = {self._contact(row): row.id for row in self._signed([documents.c.header]) if not _obstacle(row)}
        for row in self._chosen(documents.c.header):
            kept = _kept(row.verdicts)
            final = [verdict for verdict in kept if catalogue.is_final(verdict.code, verdict.kind)]
            if latest.get(self._contact(row), row.id) != row.id:
                self.notices[_SAME_CONTACT].append(row.id)
            elif not any(verdict.principal for verdict in final):
                self.notices[_PRINCIPAL_NOT_FINAL].append(row.id)
            else:
                contact = self._coded_contact(row.header, final)
                if final != kept:
                    self.notices[_NOT_FINAL].append(row.id)
                if contact.exceeds_limits:
                    self.notices[_TOO_MANY].append(row.id)
                yield cmbd.row(contact)

    def examples(self) -> Iterator[str]:
        """JSON Lines. The patient is a hash, which lets training keep one person's stays on one side of a split."""
        for row in self._chosen(documents.c.key, documents.c.header, documents.c.report):
            if row.report is None:
                self.notices[_PURGED].append(row.id)
                continue
            kept = _kept(row.verdicts)
            example = {
                "id": row.key,
                "patient": fingerprint(self._numbers(row.header)[0] or row.header.patient.key),
                "principal": next(verdict.code for verdict in kept if verdict.principal),
                "diagnoses": " ".join(verdict.code for verdict in kept if verdict.kind is Kind.DIAGNOSIS),
                "procedures": " ".join(verdict.code for verdict in kept if verdict.kind is Kind.PROCEDURE),
                "text": row.report.text,
            }
            yield json.dumps(example, ensure_ascii=False) + "\n"

    def audit_entries(self) -> Iterator[tuple[str, ...]]:
        entries = sa.select(tables.audit).where(*day_bounds(tables.audit.c.at, self.since, self.until))
        for row in self._in_chunks(entries, tables.audit.c.id):
            at = row.at.astimezone().isoformat(timespec="seconds")
            yield at, row.person, row.account, row.deed.value, str(row.document_id or ""), row.detail

    def record(self, what: str, count: int) -> None:
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            login = "unnamed"
        detail = f"{what}: {count} rows, from {self.since or 'the start'} to {self.until or 'today'}"
        with self.ledger.write() as connection:
            audit.record(connection, Person(name=login, account="command line"), Deed.EXPORT, None, detail)

    def _chosen(self, *columns: sa.Column[Any]) -> Iterator[sa.Row[Any]]:
        """The signed reports of the chosen days. The others of those days join the notices."""
        days = day_bounds(reviews.c.arrived_at, self.since, self.until)
        for row in self._signed(columns, *days):
            if obstacle := _obstacle(row):
                self.notices[obstacle].append(row.id)
            else:
                yield row
        unsigned = sa.select(documents.c.id).join_from(documents, reviews)
        unsigned = unsigned.where(reviews.c.progress != Progress.SIGNED, documents.c.life == Life.CURRENT, *days)
        for row in self._in_chunks(unsigned, documents.c.id):
            self.notices[_UNSIGNED].append(row.id)

    def _signed(self, columns: Sequence[sa.Column[Any]], *conditions: Any) -> Iterator[sa.Row[Any]]:
        unread = sa.exists().where(jobs.c.document_id == documents.c.id, jobs.c.stage == Stage.READING)
        changed = (unread | documents.c.coding.is_(None)).label("changed")
        query = sa.select(documents.c.id, reviews.c.verdicts, changed, *columns).join_from(documents, reviews)
        query = query.where(reviews.c.progress == Progress.SIGNED, documents.c.life == Life.CURRENT, *conditions)
        return self._in_chunks(query, documents.c.id)

    def _in_chunks(self, query: sa.Select[Any], key: sa.ColumnElement[int]) -> Iterator[sa.Row[Any]]:
        last = 0
        while True:
            with self.ledger.read() as connection:
                rows = connection.execute(query.where(key > last).order_by(key).limit(_CHUNK)).all()
            if not rows:
                return
            yield from rows
            last = rows[-1].id

    def _contact(self, row: sa.Row[Any]) -> object:
        patient, episode = self._numbers(row.header)
        return (patient or row.header.patient.key, episode) if episode else row.id

    def _coded_contact(self, header: Submission, verdicts: list[Verdict]) -> cmbd.Contact:
        patient, episode = self._numbers(header)
        diagnoses = [verdict for verdict in verdicts if verdict.kind is Kind.DIAGNOSIS]
        return cmbd.Contact(
            patient=patient,
            episode=episode,
            document=header.number,
            diagnoses=tuple((each.code, each.poa) for each in sorted(diagnoses, key=lambda each: not each.principal)),
            procedures=tuple(verdict.code for verdict in verdicts if verdict.kind is Kind.PROCEDURE),
        )

    def _numbers(self, header: Submission) -> tuple[str, str]:
        """The record number and the episode's, chosen as for delivery even where no system is set."""
        systems = options.identifier_systems(self.settings)
        systems = replace(systems, patient=systems.patient or _LOCAL, encounter=systems.encounter or _LOCAL)
        return (
            _number(header.patient, systems.patient_tokens(header.patient), systems.patient),
            _number(header.encounter, systems.encounter_tokens(header.encounter), systems.encounter),
        )


def _obstacle(signed: sa.Row[Any]) -> str | None:
    if signed.changed:
        return _CHANGED
    return None if _kept(signed.verdicts) else _NO_CODES


def _number(link: Link, tokens: list[Token], system: str | None) -> str:
    own = [value for each, value in tokens if each == system] or [value for _, value in tokens]
    return own[0] if own else link.reference or ""


def _kept(verdicts: tuple[Verdict, ...]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.accepted]
