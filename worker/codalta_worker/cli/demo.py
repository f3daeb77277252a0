"""`codalta demo`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command(rich_help_panel="Run the service")
def demo(
    keep_running: Annotated[bool, typer.Option("--keep-running", help="Leave the service up until Ctrl-C.")] = False,
) -> None:
    """Start the service in a scratch folder, send it sample reports over MLLP, and show their codes."""
    from codalta_worker.demo.run import run

    run(keep_running=keep_running)
