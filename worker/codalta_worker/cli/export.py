"""`codalta export`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.ledger import PANEL, existing_ledger

if TYPE_CHECKING:
    from codalta_worker.review.export import Export

commands = typer.Typer()
_export = typer.Typer(help="Write signed episodes, or the audit trail, to a file.", no_args_is_help=True)
commands.add_typer(_export, name="export", rich_help_panel=PANEL)

_DAYS = ["%Y-%m-%d", "%d/%m/%Y"]
_MOST_NAMED = 50

_Table = Annotated[Path, typer.Argument(help="The .csv or .xlsx file to write.")]
_Since = Annotated[datetime | None, typer.Option(formats=_DAYS, help="From this day on.")]
_Until = Annotated[datetime | None, typer.Option(formats=_DAYS, help="Up to and including this day.")]


@_export.command()
def cmbd(file: _Table, since: _Since = None, until: _Until = None) -> None:
    """The clinical columns of the RAE-CMBD, a row for each signed episode. Days are those of the reports' arrival."""
    from codalta_integrations.cmbd import COLUMNS
    from codalta_worker.review.spreadsheets import write_table

    _run("cmbd", file, since, until, lambda export: write_table(file, COLUMNS, export.contacts()))


@_export.command()
def training(
    file: Annotated[Path, typer.Argument(help="The .jsonl file to write.")], since: _Since = None, until: _Until = None
) -> None:
    """Signed reports with their codes, for `codalta train`. Days are those of the reports' arrival."""
    from codalta_worker.review.spreadsheets import write_lines

    _run("training", file, since, until, lambda export: write_lines(file, export.examples()))


@_export.command()
def audit(file: _Table, since: _Since = None, until: _Until = None) -> None:
    """Who saw and changed what on the review page."""
    from codalta_worker.review.export import AUDIT_COLUMNS
    from codalta_worker.review.spreadsheets import write_table

    _run("audit", file, since, until, lambda export: write_table(file, AUDIT_COLUMNS, export.audit_entries()))


def _run(
    what: str, file: Path, since: datetime | None, until: datetime | None, write: Callable[["Export"], int]
) -> None:
    from codalta_worker.review.export import Export

    if since and until and since > until:
        raise InputError("--since is later than --until")
    with existing_ledger() as (settings, ledger):
        first, last = (day.date() if day else None for day in (since, until))
        export = Export(settings=settings, ledger=ledger, since=first, until=last)
        count = write(export)
        export.record(what, count)
    typer.echo(f"Rows written to {file}: {count}")
    if not count and (since or until) and what != "audit":
        typer.echo("--since and --until go by the day that a report arrived, not by the day of discharge.", err=True)
    for notice, ids in export.notices.items():
        named = ", ".join(map(str, ids[:_MOST_NAMED])) + (", …" if len(ids) > _MOST_NAMED else "")
        typer.echo(f"Documents {notice} ({len(ids)}): {named}", err=True)
