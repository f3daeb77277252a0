"""The commands that run the service, and `codalta doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from codalta_worker.cli.arguments import PANEL
from codalta_worker.domain.states import Queue

if TYPE_CHECKING:
    from codalta_worker.settings import Settings

commands = typer.Typer()

_PANEL = "Run the service"
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def _settings() -> "Settings":
    from codalta_worker.monitoring import logs
    from codalta_worker.settings import Settings

    settings = Settings.load()
    logs.configure(settings.log_level)
    return settings


@commands.command(rich_help_panel=_PANEL)
def demo(
    keep_running: Annotated[bool, typer.Option("--keep-running", help="Leave the service up until Ctrl-C.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Start the last demo that was kept running again, as it was left.")
    ] = False,
) -> None:
    """Start the service in a scratch folder, send it sample reports over MLLP, and show their codes."""
    from codalta_worker.demo import run

    if resume:
        run.resume()
    else:
        run.run(keep_running=keep_running)


@commands.command(rich_help_panel=_PANEL)
def serve() -> None:
    """Listen, code and write back, all in this process. Needs no other server."""
    from codalta_worker.runtime import listeners
    from codalta_worker.runtime.local_workers import LocalWorkers

    settings = _settings()
    listeners.run(settings, lambda ledger: LocalWorkers(settings, ledger))


@commands.command(rich_help_panel=_PANEL)
def listen() -> None:
    """Take documents over MLLP and HTTP, and wake workers through the broker."""
    from codalta_worker.runtime import broker, listeners
    from codalta_worker.runtime.sweeper import Sweeper

    settings = _settings()
    app = broker.celery_app(settings)
    listeners.run(settings, lambda ledger: Sweeper(app, ledger))


@commands.command(rich_help_panel=_PANEL)
def worker(
    queue: Annotated[list[Queue] | None, typer.Option(help="Take only this queue's work.", show_default="both")] = None,
) -> None:
    """Code documents and write them back, when woken through the broker."""
    from codalta_worker.runtime import celery_worker

    raise typer.Exit(celery_worker.run(_settings(), queue or list(Queue)))


@commands.command(rich_help_panel=_PANEL)
def migrate() -> None:
    """Create or upgrade the ledger's tables. The other service commands also do this when they start."""
    from codalta_worker.ledger import schema
    from codalta_worker.ledger.database import Ledger

    with Ledger(_settings().ledger_url) as ledger:
        typer.echo("Migrated the ledger." if schema.migrate(ledger) else "The ledger is up to date.")


@commands.command(rich_help_panel=PANEL)
def doctor() -> None:
    """Check the settings, database, broker, FHIR server, pack and device, and say how to mend what fails."""
    from codalta_worker.doctor import Severity, examine
    from codalta_worker.monitoring import logs

    logs.configure("error")
    failed = False
    for subject, result in examine():
        severity = typer.style(f"{result.severity:8}", fg=_COLOURS[result.severity])
        typer.echo(f"{severity}{subject:10}{result.fact}")
        if result.remedy:
            typer.echo(f"{'':18}{result.remedy}")
        failed |= result.severity is Severity.FAILED
    raise typer.Exit(int(failed))
