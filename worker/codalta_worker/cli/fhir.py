"""The commands that ask the FHIR server for documents."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.ledger import DAY, PANEL, existing_ledger

if TYPE_CHECKING:
    from codalta_integrations.fhir.client import FhirClient
    from codalta_worker.settings import Settings

commands = typer.Typer()


@contextmanager
def _client(settings: "Settings") -> Iterator["FhirClient"]:
    from codalta_integrations.fhir.errors import FhirError
    from codalta_worker import logs, options

    logs.configure("warning")
    try:
        with options.fhir_client(settings) as client:
            yield client
    except FhirError as error:
        raise InputError(f"{error}. It is safe to run this command again") from None


@commands.command(rich_help_panel=PANEL)
def subscribe(
    endpoint: Annotated[str, typer.Argument(help="The listener's /fhir address, as the FHIR server reaches it.")],
) -> None:
    """Have the FHIR server announce discharge reports, and start the poll that catches missed ones."""
    from codalta_integrations.fhir.subscriptions import register
    from codalta_worker import options
    from codalta_worker.stages import chores
    from codalta_worker.web.access import api_token

    if not (endpoint.startswith(("http://", "https://")) and endpoint.rstrip("/").endswith("/fhir")):
        raise InputError("the endpoint is an address that ends in /fhir, such as https://codalta.example.org/fhir")
    with existing_ledger() as (settings, ledger), _client(settings) as client:
        if not (settings.api_token or (settings.data_dir / "api-token").exists()):
            raise InputError("set CODALTA_API_TOKEN to the listener's token")
        subscription = register(client, endpoint, api_token(settings), options.intake(settings))
        with ledger.write() as connection:
            chores.request_poll(connection)
    typer.echo(f"Registered {subscription}")


@commands.command(rich_help_panel=PANEL)
def backfill(
    first: Annotated[datetime, typer.Argument(formats=DAY, help="The first day, as 2026-03-01.")],
    last: Annotated[datetime, typer.Argument(formats=DAY, help="The last day, included.")],
) -> None:
    """Queue the FHIR server's discharge reports of a range of days, behind live traffic."""
    from codalta_integrations.fhir.subscriptions import dated_between
    from codalta_worker import intake, options

    if first > last:
        raise InputError("the first day is after the last")
    with existing_ledger() as (settings, ledger), _client(settings) as client:
        outcomes = dated_between(client, first.date(), last.date(), options.intake(settings))
        results = Counter(intake.collect(ledger, intake.Channel.BACKFILL, outcome) for outcome in outcomes)
    typer.echo(", ".join(f"{results[result]} {result}" for result in intake.Result))
