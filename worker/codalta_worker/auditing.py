"""The work of `codalta audit`. Reports and findings wait on disk, so that memory does not grow with the table."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Container, Iterator, MutableMapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from codalta.audit import AuditFinding, Auditor, categories_in_use
from codalta.coder import Coder
from codalta.codes import Kind, Report, Sex
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.garbage import collection_paused
from codalta.pack import fingerprint
from codalta_worker.exports.files import write_lines, write_table
from codalta_worker.runtime.batches import in_order
from codalta_worker.settings import Settings

# With their widths in a sheet, in characters.
COLUMNS = {"id": 14, "finding": 13, "code": 10, "title": 50, "likelihood": 12, "reason": 45, "evidence": 100}
_SUFFIXES = (".csv", ".xlsx", ".jsonl")
# What a sheet holds below its header.
_SHEET_ROWS = 1_048_575
# Each process builds its own once.
_auditor_of = lru_cache(1)(Auditor)


def temporary_database() -> sqlite3.Connection:
    """SQLite unlinks its file at once, so no report outlives the process, however that ends."""
    database = sqlite3.connect("", isolation_level=None)
    database.execute("PRAGMA journal_mode = OFF")
    return database


def check_destination(out: Path, source: Path) -> None:
    """Before the work, which may take hours."""
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out}: the name must end in .csv, .xlsx or .jsonl")
    if out.is_dir() or not os.access(out.parent, os.W_OK | os.X_OK) or not out.parent.is_dir():
        raise InputError(f"--out needs a file in a folder that exists and can be written, and {out} is not one")
    if out.exists() and out.samefile(source):
        raise InputError("--out names the source, which would be lost")


def _cell(value: str | int) -> str | int:
    """JSON Lines may hold half a character, which no table can."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


class Records(MutableMapping[str, LabelledDocument]):
    """Coded discharges by id, in the order of their first rows."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE records (id TEXT UNIQUE, fields TEXT)")

    def __getitem__(self, name: str) -> LabelledDocument:
        row = self._database.execute("SELECT fields FROM records WHERE id = ?", [json.dumps(name)]).fetchone()
        if row is None:
            raise KeyError(name)
        text, codes, principal, sex, age = json.loads(row[0])
        labels = tuple(Label(code=code, kind=Kind(kind)) for code, kind in codes)
        return LabelledDocument(
            id=name, text=text, labels=labels, principal=principal, sex=sex and Sex(sex), age_years=age
        )

    def __setitem__(self, name: str, record: LabelledDocument) -> None:
        codes = [(label.code, label.kind) for label in record.labels]
        fields = json.dumps([record.text, codes, record.principal, record.sex, record.age_years])
        self._database.execute(
            "INSERT INTO records VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET fields = excluded.fields",
            [json.dumps(name), fields],
        )

    def __delitem__(self, name: str) -> None:
        self._database.execute("DELETE FROM records WHERE id = ?", [json.dumps(name)])

    def __iter__(self) -> Iterator[str]:
        return (json.loads(name) for (name,) in self._database.execute("SELECT id FROM records ORDER BY rowid"))

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM records").fetchone()[0])


class _Audited(NamedTuple):
    findings: list[AuditFinding]
    is_read: bool


@collection_paused()
def _audit_batch(in_use: Container[str], coder: Coder, batch: Sequence[LabelledDocument]) -> list[_Audited]:
    auditor = _auditor_of(coder)

    def audit(records: Sequence[LabelledDocument]) -> Iterator[_Audited]:
        readings = auditor.read([Report(text=one.text, sex=one.sex, age_years=one.age_years) for one in records])
        for record, reading in zip(records, readings, strict=True):
            yield _Audited(auditor.audit(record, reading, in_use), reading.coding.why is None)

    return coder.mentions.threads.map(audit, [len(record.text) for record in batch], batch)


class Audit:
    def __init__(self, coder: Coder, settings: Settings, database: sqlite3.Connection) -> None:
        """`settings` are those that the coder was loaded by."""
        self._coder, self._settings, self._database = coder, settings, database
        self._learned = set(coder.pack.manifest.fitted_on)
        database.execute("CREATE TABLE findings (likelihood REAL, cells TEXT)")
        self.counts: Counter[str] = Counter()
        self.notices: list[str] = []

    def run(self, records: Records, progress: Callable[[int, int], None], *, has_procedures: bool = True) -> None:
        in_use = categories_in_use((label for one in records.values() for label in one.labels), self._coder.rulebook)
        work, total, unread, learned = partial(_audit_batch, in_use), len(records), 0, 0
        progress(0, total)
        results = in_order(work, iter(records.values()), lambda record: record.id, self._coder, self._settings)
        for done, (record, (findings, is_read)) in enumerate(results, 1):
            unread += not is_read
            learned += fingerprint(record.text) in self._learned
            for finding in findings:
                if has_procedures or finding.kind is Kind.DIAGNOSIS:
                    self._keep(finding)
            progress(done, total)
        if not has_procedures:
            self.notices.append("the table has no column of procedures, so only diagnoses were audited")
        if unread:
            self.notices.append(f"{unread:,} reports are not in Spanish, so only their edits were checked")
        if learned:
            self.notices.append(f"the pack learned {learned:,} of these reports, so it tends to agree with their codes")

    def write(self, out: Path) -> None:
        found = self._database.execute("SELECT cells FROM findings ORDER BY likelihood DESC, rowid")
        rows: Iterator[dict[str, Any]] = (dict(zip(COLUMNS, json.loads(cells), strict=True)) for (cells,) in found)
        if out.suffix.lower() == ".jsonl":
            write_lines(out, (json.dumps(row) + "\n" for row in rows))
            return
        if out.suffix.lower() == ".xlsx" and self.counts.total() > _SHEET_ROWS:
            self.notices.append(f"a sheet holds only the likeliest {_SHEET_ROWS:,} findings; a .csv holds them all")
            rows = islice(rows, _SHEET_ROWS)
        cells = ({name: _cell(value) for name, value in row.items()} for row in rows)
        write_table(out, {name: itemgetter(name) for name in COLUMNS}, cells, list(COLUMNS.values()))

    def _keep(self, one: AuditFinding) -> None:
        percent = round(100 * one.likelihood)
        cells = [one.id, one.fault, one.code, one.title, percent, one.why.words("spanish"), one.evidence]
        self._database.execute("INSERT INTO findings VALUES (?, ?)", [one.likelihood, json.dumps(cells)])
        self.counts[one.fault] += 1
