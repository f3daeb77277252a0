"""`codalta doctor`."""

import typer

from codalta_worker.cli.ledger import PANEL

commands = typer.Typer()

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@commands.command(rich_help_panel=PANEL)
def doctor() -> None:
    """Check the settings, database, broker, FHIR server, pack and device, and say how to mend what fails."""
    from codalta_worker import logs
    from codalta_worker.doctor.examination import examine
    from codalta_worker.doctor.finding import Verdict

    logs.configure("error")
    failed = False
    for subject, finding in examine():
        verdict = typer.style(f"{finding.verdict:8}", fg=_COLOURS[finding.verdict])
        typer.echo(f"{verdict}{subject:10}{finding.fact}")
        if finding.remedy:
            typer.echo(f"{'':18}{finding.remedy}")
        failed |= finding.verdict is Verdict.FAILED
    raise typer.Exit(int(failed))
