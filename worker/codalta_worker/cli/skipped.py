"""The commands for messages that were ignored or refused."""

from typing import Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import PANEL
from codalta_worker.cli.ledger import existing_ledger, print_table

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def skipped(
    cause: Annotated[str | None, typer.Option(help="Only those with this cause, such as document_type.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="List at most this many, newest first.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the messages that were ignored or refused, with their sender, control id, type and cause."""
    from pydantic_core import to_json

    from codalta_integrations.intake import Fault, IgnoreCause
    from codalta_worker.ledger.skipped import latest

    if cause and cause not in (causes := [*IgnoreCause, *Fault]):
        raise InputError(f"the causes are {', '.join(causes)}")
    with existing_ledger() as (_, ledger), ledger.read() as connection:
        found = latest(connection, cause, limit)
    if as_json:
        print(to_json(found).decode())
    elif found:
        rows = [
            (
                f"{each.at.astimezone():%Y-%m-%d %H:%M}",
                each.sender,
                each.control_id,
                each.type,
                each.times,
                each.cause,
                each.reason + ("; kept for `codalta replay`" if each.replayable else ""),
            )
            for each in found
        ]
        print_table(("Last seen", "Sender", "Control id", "Type", "Times", "Cause", "Detail"), rows)
    else:
        typer.echo("No message was ignored or refused.")


@commands.command(rich_help_panel=PANEL)
def replay() -> None:
    """Take in the messages that were ignored for their document type, once CODALTA_DOCUMENT_TYPES has it."""
    from codalta_worker import options
    from codalta_worker.monitoring import logs
    from codalta_worker.stages import intake

    logs.configure("warning")
    with existing_ledger() as (settings, ledger):
        results = intake.replay(ledger, options.intake(settings), options.identifier_systems(settings))
    typer.echo(", ".join(f"{results[result]} {result}" for result in intake.Disposition))
