"""The commands that bring documents in: from a file of HL7 messages, or from the FHIR server."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import DAY, PANEL
from codalta_worker.cli.ledger import existing_ledger

if TYPE_CHECKING:
    from codalta_integrations.fhir.client.rest import FhirClient
    from codalta_worker.settings import Settings

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def send(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="One or more HL7 v2 messages.")],
) -> None:
    """Send a file's messages over MLLP to the service at CODALTA_HOST, and show the acknowledgements."""
    from codalta_integrations.hl7v2 import mllp
    from codalta_integrations.hl7v2.ack import answers, is_positive
    from codalta_integrations.hl7v2.encoding import split_messages
    from codalta_worker.coding_files.reading import without_utf16
    from codalta_worker.coding_files.table import printable
    from codalta_worker.settings import Settings

    settings = Settings.load()
    if settings.mllp_tls_certificate:
        raise InputError("the listener uses TLS, and this command does not; send with your interface engine")
    data = without_utf16(file.read_bytes())
    if not data.strip():
        raise InputError(f"{file} is empty")
    messages, refused = split_messages(data), False
    for number, message in enumerate(messages, 1):
        stopped = f"stopped at message {number} of {len(messages)}"
        try:
            (ack,) = mllp.send([message], settings.host, settings.mllp_port)
        except TimeoutError:
            raise InputError(f"{stopped}: no acknowledgement came; do MSH-15 and MSH-16 ask for one?") from None
        except OSError as error:
            address = f"{settings.host}:{settings.mllp_port}"
            raise InputError(f"{stopped}: {address}: {error.strerror or error}; is the service running?") from None
        for segment in ack.splitlines()[1:]:
            typer.echo(printable(segment.decode(errors="replace")))
        if is_positive(ack) and not answers(ack, message):
            raise InputError(f"{stopped}: the acknowledgement is for another control id")
        refused |= not is_positive(ack)
    if refused:
        raise typer.Exit(1)


@contextmanager
def connected(settings: "Settings") -> Iterator["FhirClient"]:
    """The FHIR server's client. Its errors end the command with a plain message."""
    from codalta_integrations.fhir.errors import FhirError
    from codalta_worker import options
    from codalta_worker.monitoring import logs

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
    from codalta_integrations.fhir.inbound.subscriptions import register
    from codalta_worker import options
    from codalta_worker.stages import periodic
    from codalta_worker.web.service import api_token

    if not (endpoint.startswith(("http://", "https://")) and endpoint.rstrip("/").endswith("/fhir")):
        raise InputError("the endpoint is an address that ends in /fhir, such as https://codalta.example.org/fhir")
    with existing_ledger() as (settings, ledger), connected(settings) as client:
        if not (settings.api_token or (settings.data_dir / "api-token").exists()):
            raise InputError("set CODALTA_API_TOKEN to the listener's token")
        subscription = register(client, endpoint, api_token(settings), options.intake(settings))
        with ledger.write() as connection:
            periodic.request_poll(connection)
    typer.echo(f"Registered {subscription}")


@commands.command(rich_help_panel=PANEL)
def backfill(
    first: Annotated[datetime, typer.Argument(formats=DAY, help="The first day, as 2026-03-01.")],
    last: Annotated[datetime, typer.Argument(formats=DAY, help="The last day, included.")],
) -> None:
    """Queue the FHIR server's discharge reports of a range of days, behind live traffic."""
    from codalta_integrations.fhir.inbound.subscriptions import dated_between
    from codalta_worker import options
    from codalta_worker.stages import intake

    if first > last:
        raise InputError("the first day is after the last")
    with existing_ledger() as (settings, ledger), connected(settings) as client:
        outcomes = dated_between(client, first.date(), last.date(), options.intake(settings))
        systems = options.identifier_systems(settings)
        results = Counter(intake.receive_fetched(ledger, intake.Channel.BACKFILL, each, systems) for each in outcomes)
    typer.echo(", ".join(f"{results[result]} {result}" for result in intake.Disposition))
