"""The commands with which an operator looks at the ledger and releases work."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import DAY, PANEL
from codalta_worker.domain.states import MAX_ID, JobReason, State

if TYPE_CHECKING:
    from codalta_worker.ledger.database import Ledger
    from codalta_worker.ledger.overview import StatusReport
    from codalta_worker.settings import Settings

commands = typer.Typer()

_Ids = Annotated[
    list[int] | None, typer.Argument(min=1, max=MAX_ID, help="Document ids, as `codalta status` shows them.")
]


@contextmanager
def existing_ledger() -> Iterator[tuple["Settings", "Ledger"]]:
    """Open the ledger and never create it: run in the wrong folder, a command would report on an empty one."""
    import sqlalchemy as sa

    from codalta_worker.ledger.database import Ledger
    from codalta_worker.ledger.schema import require_current
    from codalta_worker.settings import Settings

    settings = Settings.load()
    url = sa.make_url(settings.ledger_url)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").exists():
        raise InputError(
            f"no ledger at {url.database}; set CODALTA_DATA_DIR or CODALTA_DATABASE_URL as for the service"
        )
    with Ledger(settings.ledger_url) as ledger:
        require_current(ledger)
        yield settings, ledger


@commands.command(rich_help_panel=PANEL)
def status(
    ids: _Ids = None,
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="List documents in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="List at most this many, newest first.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count documents by state, and list those that need attention, with the reason."""
    from codalta_worker.ledger.overview import status_report

    with existing_ledger() as (_, ledger):
        report = status_report(ledger, ids, state, limit)
    _print_status(report, as_json=as_json)


@commands.command(rich_help_panel=PANEL)
def stays(
    visit: Annotated[str, typer.Argument(help="A visit number. Without it, the discharges that have no report.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="List at most this many, newest first.")] = 50,
) -> None:
    """List the discharges that still have no report, or the stay of one visit."""
    from codalta_worker import options
    from codalta_worker.coding_files.table import printable
    from codalta_worker.ledger.stays import StayFilters, listed

    with existing_ledger() as (settings, ledger), ledger.read() as connection:
        found = listed(connection, StayFilters(visit=visit, awaits_report=None if visit else True), limit + 1)
    numbers = options.identifier_systems(settings).numbers
    rows = [
        (
            *map(printable, (*numbers(stay.named.patient, stay.named.encounter), stay.visit.service)),
            stay.visit.discharged.date() if stay.visit.discharged else "",
            stay.state,
            " ".join(str(note.document) for note in stay.notes),
        )
        for stay in found[:limit]
    ]
    if not rows:
        typer.echo("No stay has that visit number." if visit else "Every discharge has its report.")
        return
    print_table(("Record", "Visit", "Service", "Discharged", "State", "Documents"), rows)
    if len(found) > limit:
        typer.echo("There are more: raise --limit.")


@commands.command(rich_help_panel=PANEL)
def retry(
    ids: _Ids = None,
    everything: Annotated[bool, typer.Option("--all", help="Every held, failed or backed-off document.")] = False,
    reason: Annotated[JobReason | None, typer.Option(case_sensitive=False, help="Those with this reason.")] = None,
) -> None:
    """Release held and failed documents, once their cause is mended."""
    from codalta_worker.ledger import requeue

    if not (ids or everything or reason):
        raise InputError("name the documents, or give --reason or --all")
    with existing_ledger() as (_, ledger):
        released = requeue.retry(ledger, ids or None, reason)
    typer.echo(f"Documents released: {released}")
    if ids and released < len(set(ids)):
        raise InputError("some of those documents are not held, failed or waiting to be tried again")


@commands.command(rich_help_panel=PANEL)
def recode(
    ids: _Ids = None,
    everything: Annotated[bool, typer.Option("--all", help="Every current document that has its text.")] = False,
    since: Annotated[
        datetime | None, typer.Option(formats=DAY, metavar="YYYY-MM-DD", help="Those received from this day on.")
    ] = None,
    lexicon: Annotated[bool, typer.Option("--lexicon-coded", help="Those that the lexicon alone coded.")] = False,
) -> None:
    """Code documents again, behind live traffic. First restart the workers with the new pack or site folder."""
    from codalta_worker.ledger import requeue

    if not (ids or everything or since or lexicon):
        raise InputError("name the documents, or give --since, --lexicon-coded or --all")
    with existing_ledger() as (_, ledger):
        queued = requeue.recode(
            ledger, ids or None, since.astimezone() if since else None, "lexicon" if lexicon else None
        )
    typer.echo(f"Documents queued for recoding: {queued}")
    if ids and queued < len(set(ids)):
        raise InputError("some of those documents are not current, or have no text")


@commands.command(rich_help_panel=PANEL)
def assign(
    held: Annotated[int, typer.Argument(min=1, max=MAX_ID, help="The held document, as `codalta status` shows it.")],
    meant: Annotated[int, typer.Argument(min=1, max=MAX_ID, help="The one that it means, or its own id for none.")],
) -> None:
    """Say which report a message that is held as a namesake amends, cancels, adds to or replaces."""
    from codalta_worker.ledger import filing

    with existing_ledger() as (_, ledger):
        filing.assign(ledger, held, meant)
    typer.echo(f"Document {held} stands by itself" if held == meant else f"Document {held} is about document {meant}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console().print(table)


def _print_status(report: "StatusReport", *, as_json: bool) -> None:
    from pydantic import TypeAdapter

    from codalta_worker.coding_files.table import printable

    if as_json:
        print(TypeAdapter(type(report)).dump_json(report).decode())
        return
    typer.echo(", ".join(f"{count} {state}" for state, count in report.counts.items() if count) or "No documents.")
    if report.discharges_without_report:
        typer.echo(f"Discharges with no report yet: {report.discharges_without_report}. `codalta stays` lists them.")
    for stage, detail in report.failing_chores.items():
        typer.echo(f"{stage.capitalize()} is failing: {detail}")
    if report.documents:
        flag = "it has no diagnosis, or a person's decision on the FHIR server differs"
        rows = [
            (each.id, printable(each.sender_id[:64]), each.state, each.reason or "", each.detail or flag * each.flagged)
            for each in report.documents
        ]
        typer.echo()
        print_table(("Id", "Sender's id", "State", "Reason", "Detail"), rows)
    if report.more:
        typer.echo("There are more: raise --limit.")
