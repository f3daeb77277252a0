"""The command that compares the ledger with the FHIR server."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import DAY, PANEL
from codalta_worker.cli.feeds import connected
from codalta_worker.cli.ledger import existing_ledger

if TYPE_CHECKING:
    from codalta_worker.stages.reconciling import Reconciliation

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def reconcile(
    since: Annotated[
        datetime | None, typer.Option(formats=DAY, metavar="YYYY-MM-DD", help="The first day. Default: the earliest.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=DAY, metavar="YYYY-MM-DD", help="The last day, included.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what differs; exit 1 if anything does.")] = False,
    retract_unknown: Annotated[
        bool, typer.Option("--retract-unknown", help="Retract the codes of documents that the ledger does not know.")
    ] = False,
) -> None:
    """Compare the documents of a period with the FHIR server, and have the workers mend what differs."""
    from codalta_worker.stages.reconciling import Reconciler

    if since and until and since > until:
        raise InputError("the first day is after the last")
    with existing_ledger() as (settings, ledger), connected(settings) as client:
        reconciler = Reconciler(settings, ledger, client, mend=not dry_run)
        reconciler.compare_period(since and since.date(), until and until.date(), retract_unknown=retract_unknown)
    found, retracted = reconciler.found, retract_unknown and not dry_run
    _print(found, dry_run=dry_run, retracted=retracted)
    if found.failed or found.kept or (found.unknown and not retracted) or (dry_run and found.differing):
        raise typer.Exit(1)


def _print(found: "Reconciliation", *, dry_run: bool, retracted: bool) -> None:
    typer.echo(f"Documents compared: {found.compared}. Differing: {len(found.differing)}.")
    for document, count in found.differing.items():
        typer.echo(f"Document {document}: {count} resources differ{'' if dry_run else '; queued for delivery'}")
    if found.busy:
        typer.echo(f"Not compared, since their delivery is still to come: {len(found.busy)}")
    for document in found.failed:
        typer.echo(f"Document {document} was not compared: its delivery has failed, or the server refuses to show it")
    for text in found.unknown:
        typer.echo(f"{text}: the ledger does not know its document{'; retracted' if retracted else ''}")
    for reference in found.kept:
        typer.echo(f"{reference}: left in force, since a person decided it")
    if found.unknown and not retracted:
        typer.echo("Have their senders send those documents again, or retract their codes with --retract-unknown.")
