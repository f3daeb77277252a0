"""`codalta catalog`: the code sets in force."""

from pathlib import Path
from typing import Annotated

import typer

from codalta.codes import Kind
from codalta_worker.cli.arguments import SiteFolder

commands = typer.Typer()
_catalog = typer.Typer(help="Manage the code sets in force.", no_args_is_help=True)
commands.add_typer(_catalog, name="catalog")


@_catalog.command("import")
def import_table(
    file: Annotated[Path, typer.Argument(help="A Ministry reference table, or one of CodiEsp's code lists.")],
    site: SiteFolder = None,
    edition: Annotated[str | None, typer.Option(help="The edition's name. Default: the year in the file name.")] = None,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="What the table holds. Default: what its codes show.")
    ] = None,
) -> None:
    """Take Spanish titles, validity and markers from a table of diagnoses or of procedures."""
    from codalta.terminology.catalogue import Catalogue
    from codalta.terminology.imported import read_published, store
    from codalta_worker.settings import Settings

    imported, lacking = read_published(file, edition, kind)
    path = store(imported, site or Settings.load().site_dir).absolute()
    finals = sum(code.final for code in imported.codes.values())
    typer.echo(f"{imported.edition}: {len(imported.codes)} {imported.kind} codes, {finals} of them final, in {path}")
    if lacking:
        typer.echo(f"The table has no column {', '.join(lacking)}: Codalta's own values stay in force for those.")
    if 2 * finals < (built_in := len(Catalogue.load().finals("", imported.kind))):
        typer.echo(
            f"Warning: this looks like part of a table, as the built-in set has {built_in:,} final codes. A code that "
            "it lacks now goes to review, and cannot be signed. Import the whole table, or delete that file.",
            err=True,
        )
    typer.echo("Restart the service to use them.")
