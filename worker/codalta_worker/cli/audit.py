"""`codalta audit`: checks discharges that a hospital has already coded against their reports."""

from pathlib import Path
from typing import Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder, SiteFolder, Texts
from codalta_worker.cli.scores import shown_progress

commands = typer.Typer()


@commands.command()
def audit(
    source: Annotated[
        Path,
        typer.Argument(
            help="A table of coded reports (.xlsx, CSV or JSON Lines), or a folder in CodiEsp's layout.", exists=True
        ),
    ],
    out: Annotated[Path, typer.Option(help="The file for the findings: .csv, .xlsx or .jsonl.", show_default=False)],
    texts: Texts = None,
    pack: PackFolder = None,
    site: SiteFolder = None,
) -> None:
    """List the codes that coded discharges omit, those that their reports do not support, and failed edits."""
    import sqlite3
    from contextlib import closing

    from codalta.audit import Fault
    from codalta.coder import Coder
    from codalta.training.discharges.exports import spool_export
    from codalta.training.discharges.sources import read_codiesp_codes
    from codalta_worker.auditing import Audit, Records, check_destination, temporary_database
    from codalta_worker.settings import Settings

    check_destination(out, source)
    settings = Settings.load().overridden(pack, site)
    coder = Coder.load(settings.pack, settings.site, settings.device, settings.method)
    try:
        with closing(temporary_database()) as database:
            records = Records(database)
            is_table = source.is_file()
            export = spool_export(source, coder.catalogue, texts, records) if is_table else read_codiesp_codes(source)
            records.update((document.id, document) for document in export.documents)
            for line in (*export.layouts, *export.notices):
                typer.echo(line, err=True)
            work, total = Audit(coder, settings, database), len(records)
            with shown_progress(every_tenth=True) as progress:
                work.run(
                    records, lambda done, total: progress("Auditing", done, total), has_procedures=export.has_procedures
                )
            work.write(out)
    except sqlite3.OperationalError as error:
        raise InputError(f"no room to work in the temporary folder ({error}); set TMPDIR to a larger one") from None
    for notice in work.notices:
        typer.echo(f"codalta: {notice}", err=True)
    counts = ", ".join(f"{work.counts[fault]:,} {fault}" for fault in Fault)
    typer.echo(f"Wrote {out}. Discharges: {total:,}. Findings: {counts}.")
