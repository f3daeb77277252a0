"""`codalta assign`: a person says which document an unclear message is about."""

from typing import Annotated

import typer

from codalta_worker.cli.ledger import PANEL, existing_ledger

commands = typer.Typer()

_MAX_ID = 2**31 - 1


@commands.command(rich_help_panel=PANEL)
def assign(
    held: Annotated[int, typer.Argument(min=1, max=_MAX_ID, help="The held document, as `codalta status` shows it.")],
    meant: Annotated[int, typer.Argument(min=1, max=_MAX_ID, help="The one that it means, or its own id for none.")],
) -> None:
    """Say which report a message that is held as a namesake amends, cancels, adds to or replaces."""
    from codalta_worker.ledger import filing

    with existing_ledger() as (_, ledger):
        filing.assign(ledger, held, meant)
    typer.echo(f"Document {held} stands by itself" if held == meant else f"Document {held} is about document {meant}")
