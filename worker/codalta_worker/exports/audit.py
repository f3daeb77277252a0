"""The audit trail as a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from codalta_worker import options
from codalta_worker.exports.files import write_table
from codalta_worker.exports.period import Period
from codalta_worker.ledger.database import day_bounds
from codalta_worker.ledger.tables import audit, documents, notes, stays

COLUMNS: dict[str, Callable[[sa.Row[Any]], str]] = {
    "time": lambda entry: entry.at.astimezone().isoformat(timespec="seconds"),
    "person": lambda entry: entry.person,
    "account": lambda entry: entry.account,
    "action": lambda entry: entry.action.value,
    "document": lambda entry: str(entry.document_id or ""),
    "detail": lambda entry: entry.detail,
}


def write(period: Period, file: Path) -> int:
    systems = options.identifier_systems(period.settings)

    def numbers(entry: sa.Row[Any]) -> tuple[str, str]:
        named = entry.named or entry.header
        return systems.numbers(named.patient, named.encounter) if named else ("", "")

    # As they are now, which after a correction or a merger may not be as they were.
    names: dict[str, Callable[[sa.Row[Any]], str]] = {
        "sender_id": lambda entry: entry.header.number if entry.header else "",
        "patient": lambda entry: numbers(entry)[0],
        "visit": lambda entry: numbers(entry)[1],
    }
    joined = audit.outerjoin(documents).outerjoin(notes, notes.c.document_id == documents.c.id).outerjoin(stays)
    entries = sa.select(audit, documents.c.header, stays.c.named).select_from(joined)
    entries = entries.where(*day_bounds(audit.c.at, period.since, period.until))
    return write_table(file, COLUMNS | names, period.in_chunks(entries, audit.c.id))
