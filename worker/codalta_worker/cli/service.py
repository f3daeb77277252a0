"""The commands that run the service."""

from typing import TYPE_CHECKING, Annotated

import typer

from codalta_worker.states import Queue

if TYPE_CHECKING:
    from codalta_worker.settings import Settings

commands = typer.Typer()

_PANEL = "Run the service"


def _settings() -> "Settings":
    from codalta_worker import logs
    from codalta_worker.settings import Settings

    settings = Settings.load()
    logs.configure(settings.log_level)
    return settings


@commands.command(rich_help_panel=_PANEL)
def serve() -> None:
    """Listen, code and write back, all in this process. Needs no other server."""
    from codalta_worker import listeners
    from codalta_worker.local_workers import LocalWorkers

    settings = _settings()
    listeners.run(settings, lambda ledger: LocalWorkers(settings, ledger))


@commands.command(rich_help_panel=_PANEL)
def listen() -> None:
    """Take documents over MLLP and HTTP, and wake workers through the broker."""
    from codalta_worker import broker, listeners
    from codalta_worker.sweeper import Sweeper

    settings = _settings()
    app = broker.celery_app(settings)
    listeners.run(settings, lambda ledger: Sweeper(app, settings, ledger))


@commands.command(rich_help_panel=_PANEL)
def worker(
    queue: Annotated[list[Queue] | None, typer.Option(help="Take only this queue's work.", show_default="both")] = None,
) -> None:
    """Code documents and write them back, when woken through the broker."""
    from codalta_worker import celery_worker

    raise typer.Exit(celery_worker.run(_settings(), queue or list(Queue)))


@commands.command(rich_help_panel=_PANEL)
def migrate() -> None:
    """Create or upgrade the ledger's tables. The other service commands also do this when they start."""
    from codalta_worker.ledger import schema
    from codalta_worker.ledger.database import Ledger

    with Ledger(_settings().ledger_url) as ledger:
        typer.echo("Migrated the ledger." if schema.migrate(ledger) else "The ledger is up to date.")
