"""The audit trail as a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from codalta_worker.exports.files import write_table
from codalta_worker.exports.period import Period
from codalta_worker.ledger.database import day_bounds
from codalta_worker.ledger.tables import audit

COLUMNS: dict[str, Callable[[sa.Row[Any]], str]] = {
    "time": lambda entry: entry.at.astimezone().isoformat(timespec="seconds"),
    "person": lambda entry: entry.person,
    "account": lambda entry: entry.account,
    "action": lambda entry: entry.action.value,
    "document": lambda entry: str(entry.document_id or ""),
    "detail": lambda entry: entry.detail,
}


def write(period: Period, file: Path) -> int:
    entries = sa.select(audit).where(*day_bounds(audit.c.at, period.since, period.until))
    return write_table(file, COLUMNS, period.in_chunks(entries, audit.c.id))
