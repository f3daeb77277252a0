"""Runs the demo and prints a line for each code, with no confidences, since those vary between CPUs."""

import signal
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import typer

from codalta.codes import Code, Coding, Kind, Status
from codalta_worker.demo import samples, service

_EVIDENCE_WIDTH = 38
_REMARK_WIDTH = 39
_COLOURS = {Status.PROPOSED: "green", Status.REVIEW: "yellow", Status.EXCLUDED: "bright_black"}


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
            typer.echo("\n".join(_summary(coding)))
        typer.echo("\n* is the principal diagnosis. Only proposed codes are written back, for a coder to sign.")
        typer.echo(f"Reports:      {folder / 'reports'}\nFHIR Bundles: {folder / 'outbox'}")
        if keep_running:
            _stay(running)
        else:
            typer.echo("To open the review page, add --keep-running (with make, ARGS=--keep-running).")


def _stay(running: service.RunningService) -> None:
    with suppress(KeyboardInterrupt):
        typer.echo(f"MLLP:         {service.HOST}:{running.mllp_port}")
        typer.echo(f"Review page:  {running.url}/review\nToken:        {running.token}")
        typer.echo("Sign in with the token. Press Ctrl-C to stop.")
        running.process.wait()


def _summary(coding: Coding) -> Iterator[str]:
    """A line of at most 100 columns for each code."""
    for status, colour in _COLOURS.items():
        codes = sorted((code for code in coding.codes if code.status is status), key=_place)
        for number, code in enumerate(codes):
            label = f"{status if number == 0 else '':10}{code.code + ('*' if code.principal else ''):9}"
            evidence = textwrap.shorten(_quotes(code), _EVIDENCE_WIDTH, placeholder="…")
            remark = textwrap.shorten(code.reason or code.title or "", _REMARK_WIDTH, placeholder="…")
            yield f"  {typer.style(label, fg=colour)}{evidence:{_EVIDENCE_WIDTH}}  {remark}"


def _place(code: Code) -> tuple[bool, bool, int, str]:
    """Sorts the principal diagnosis first, then other diagnoses, then procedures, each in the report's order."""
    start = min((evidence.spans[0].start for evidence in code.evidence), default=0)
    return not code.principal, code.kind is Kind.PROCEDURE, start, code.code


def _quotes(code: Code) -> str:
    """As many whole quotes as fit, and the number left out."""
    quotes = list({evidence.text.casefold(): f"«{evidence.text}»" for evidence in code.evidence}.values())
    text = " ".join(quotes)
    for left_out in range(1, len(quotes)):
        if len(text) > _EVIDENCE_WIDTH:
            text = f"{' '.join(quotes[:-left_out])} +{left_out}"
    return text
