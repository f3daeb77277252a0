"""What `codalta status` prints."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import TypeAdapter
from rich.console import Console
from rich.table import Table
from rich.text import Text

from codalta.errors import InputError
from codalta_worker.coding_files.table import printable
from codalta_worker.ledger import overview
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.overview import Summary
from codalta_worker.ledger.tables import documents
from codalta_worker.states import Stage, State


@dataclass(frozen=True, kw_only=True, slots=True)
class StatusReport:
    counts: dict[State, int]
    documents: list[Summary]
    more: bool
    failing_chores: dict[Stage, str]


def gather(ledger: Ledger, ids: Sequence[int] | None, state: State | None, limit: int) -> StatusReport:
    chosen = (
        documents.c.id.in_(ids) if ids else sa.true(),
        overview.in_state(state) if state else sa.true(),
        sa.true() if ids or state else overview.in_trouble(),
    )
    with ledger.read() as connection:
        listed = overview.summaries(connection, *chosen, limit=limit + 1)
        if ids and not listed:
            raise InputError("no such document")
        return StatusReport(
            counts=overview.counts(connection),
            documents=listed[:limit],
            more=len(listed) > limit,
            failing_chores=overview.chore_trouble(connection),
        )


def show(report: StatusReport, *, as_json: bool) -> None:
    if as_json:
        print(TypeAdapter(StatusReport).dump_json(report).decode())
        return
    console = Console(markup=False, highlight=False)
    console.print(", ".join(f"{count} {state}" for state, count in report.counts.items() if count) or "No documents.")
    for chore, detail in report.failing_chores.items():
        console.print(f"{chore.capitalize()} is failing: {detail}")
    if report.documents:
        table = Table("Id", "Sender's id", "State", "Reason", "Detail", box=None, pad_edge=False)
        for column in table.columns:
            column.overflow = "fold"
        for each in report.documents:
            name = printable(each.sender_id[:64])
            flag = "a person's decision on the FHIR server differs from the document" if each.flagged else ""
            table.add_row(*map(Text, (str(each.id), name, each.state, each.reason or "", each.detail or flag)))
        console.print()
        console.print(table)
    if report.more:
        console.print("There are more: raise --limit.")
