"""`codalta export`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import PANEL
from codalta_worker.cli.ledger import existing_ledger

commands = typer.Typer()
_export = typer.Typer(help="Write signed stays, or the audit trail, to a file.", no_args_is_help=True)
commands.add_typer(_export, name="export", rich_help_panel=PANEL)

_DAYS = ["%Y-%m-%d", "%d/%m/%Y"]

_Table = Annotated[Path, typer.Argument(help="The .csv or .xlsx file to write.")]
_Since = Annotated[datetime | None, typer.Option(formats=_DAYS, help="From this day on.")]
_Until = Annotated[datetime | None, typer.Option(formats=_DAYS, help="Up to and including this day.")]


@_export.command()
def cmbd(file: _Table, since: _Since = None, until: _Until = None) -> None:
    """The clinical columns of the RAE-CMBD, a row for each signed stay. Days are those of discharge."""
    _run("cmbd", file, since, until)


@_export.command()
def training(
    file: Annotated[Path, typer.Argument(help="The .jsonl file to write.")], since: _Since = None, until: _Until = None
) -> None:
    """Signed stays with their texts and codes, for `codalta train`. Days are those of discharge."""
    _run("training", file, since, until)


@_export.command()
def audit(file: _Table, since: _Since = None, until: _Until = None) -> None:
    """Who saw and changed what on the review page."""
    _run("audit", file, since, until)


def _run(what: str, file: Path, since: datetime | None, until: datetime | None) -> None:
    from codalta_worker.coding_files.table import printable
    from codalta_worker.exports import audit, cmbd, training
    from codalta_worker.exports.period import Period

    if since and until and since > until:
        raise InputError("--since is later than --until")
    with existing_ledger() as (settings, ledger):
        first, last = (day.date() if day else None for day in (since, until))
        period = Period(settings=settings, ledger=ledger, since=first, until=last)
        count = {"cmbd": cmbd.write, "training": training.write, "audit": audit.write}[what](period, file)
        period.audit_export(what, count)
    typer.echo(f"Rows written to {file}: {count}")
    for notice, names in period.notices.items():
        typer.echo(f"Stays {notice} ({len(names)}): {', '.join(map(printable, names))}", err=True)
