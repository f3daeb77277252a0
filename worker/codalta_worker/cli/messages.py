"""The commands about single messages: sending one by hand, and saying which document an unclear one is about."""

from pathlib import Path
from typing import Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.ledger import MAX_ID, PANEL, existing_ledger

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def send(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="One or more HL7 v2 messages.")],
) -> None:
    """Send a file's messages over MLLP to the service at CODALTA_HOST, and show the acknowledgements."""
    from codalta_integrations.hl7v2 import mllp
    from codalta_integrations.hl7v2.ack import is_positive
    from codalta_integrations.hl7v2.message import split_messages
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
        refused |= not is_positive(ack)
    if refused:
        raise typer.Exit(1)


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
