"""The arguments, options and help panels that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from codalta.terminology.catalogue import Catalogue
    from codalta.training.discharges.exports import Export

PANEL = "Operate the service"
DAY = ["%Y-%m-%d"]

PackFolder = Annotated[Path | None, typer.Option(help="A trained pack. Default: CODALTA_PACK, or the shipped one.")]
SiteFolder = Annotated[Path | None, typer.Option(help="The site folder. Default: CODALTA_SITE_DIR.")]
Sources = Annotated[
    list[Path],
    typer.Argument(
        help="Tables of coded reports (.xlsx, CSV or JSON Lines), or folders in CodiEsp's layout.",
        exists=True,
        show_default=False,
    ),
]
Texts = Annotated[
    Path | None,
    typer.Option(help="The folder of ID.txt files, for a table without its texts.", exists=True, file_okay=False),
]
WithoutSpans = Annotated[
    bool, typer.Option("--without-spans", help="Read only the codes of a CodiEsp folder, as if it were a table.")
]


def read_discharges(sources: Sequence[Path], catalogue: "Catalogue", texts: Path | None) -> "Export":
    """Read reports that have codes but no evidence spans, and print how their columns were understood."""
    from codalta.training.discharges.sources import read_sources

    export = read_sources(sources, catalogue, texts)
    for line in (*export.layouts, *export.notices):
        typer.echo(line, err=True)
    return export
