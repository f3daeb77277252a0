"""`codalta code`: files and folders in, codes out."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from codalta.codes import Method
from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder, SiteFolder

commands = typer.Typer()


class CodeFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    FHIR = "fhir"
    CODIESP = "codiesp"


@commands.command()
def code(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Documents, scans, HL7 v2 or FHIR files, folders of them, or -.", readable=False),
    ],
    pack: PackFolder = None,
    site: SiteFolder = None,
    method: Annotated[
        Method | None,
        typer.Option(
            help="Use all the pack holds, all but its network, or its network alone. Default: CODALTA_METHOD."
        ),
    ] = None,
    form: Annotated[
        CodeFormat, typer.Option("--format", case_sensitive=False, help="How to give the codes.")
    ] = CodeFormat.TABLE,
    out: Annotated[Path | None, typer.Option(help="A folder for the results, in place of standard output.")] = None,
    stay: Annotated[
        bool, typer.Option("--stay", help="Code them together, as the notes of one stay. Give the oldest first.")
    ] = False,
) -> None:
    """Code reports in files. Nothing is sent anywhere."""
    from functools import partial

    from codalta_worker.coding_files.output import Run, fhir_line, json_line
    from codalta_worker.coding_files.reading import read_paths
    from codalta_worker.settings import Settings

    _check_out(form, out)
    if stay and form not in (CodeFormat.TABLE, CodeFormat.JSON):
        raise InputError("--stay needs --format table or json")
    settings = Settings.load().overridden(pack, site, method)
    run = Run(settings, read_paths(paths, settings, any_type=stay), as_stay=stay)
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
        if form is CodeFormat.TABLE:
            run.print_tables()
        elif form is CodeFormat.JSON:
            run.write_lines(json_line, out and out / "codes.jsonl")
        elif form is CodeFormat.FHIR:
            run.write_lines(partial(fhir_line, settings=settings), out and out / "bundles.ndjson")
        elif out:
            run.write_codiesp(out)
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if run.failed:
        raise typer.Exit(1)


def _check_out(form: CodeFormat, out: Path | None) -> None:
    if form is CodeFormat.CODIESP and out is None:
        raise InputError("--format codiesp writes five files, so it needs --out DIR")
    if form is CodeFormat.TABLE and out:
        raise InputError("--out needs --format json, fhir or codiesp")
