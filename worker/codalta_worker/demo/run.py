"""What the demo does and says."""

import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import typer

from codalta_worker.demo import samples, service, summary


def run(*, keep_running: bool) -> None:
    # So that the service is stopped however the demo is.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="codalta-demo-"))
    samples.save(folder / "reports")
    messages = samples.messages()
    typer.echo(f"Starting the service, and sending it {len(messages)} model-written discharge reports over HL7 v2.")
    with service.start(folder) as running:
        for name, coding in running.code(messages).items():
            typer.secho(f"\n{name}", bold=True)
            typer.echo("\n".join(summary.lines(coding)))
        typer.echo("\n* is the principal diagnosis. Only proposed codes are written back, for a coder to sign.")
        typer.echo(f"Reports:      {folder / 'reports'}\nFHIR Bundles: {folder / 'outbox'}")
        if keep_running:
            _stay(running)
        else:
            typer.echo("To open the review page, add --keep-running (with make, ARGS=--keep-running).")


def _stay(running: service.Service) -> None:
    with suppress(KeyboardInterrupt):
        typer.echo(f"MLLP:         {service.HOST}:{running.mllp_port}")
        typer.echo(f"Review page:  {running.url}/review\nToken:        {running.token}")
        typer.echo("Sign in with the token. Press Ctrl-C to stop.")
        running.process.wait()
