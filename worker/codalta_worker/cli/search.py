"""`codalta search`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from codalta.codes import Kind
from codalta_worker.cli.arguments import SiteFolder

commands = typer.Typer()


class SearchFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


@commands.command()
def search(
    words: Annotated[
        list[str],
        typer.Argument(help="Words, abbreviations or the start of a code: fx cadera dcha.", show_default=False),
    ],
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="What to look for.")] = Kind.DIAGNOSIS,
    form: Annotated[
        SearchFormat, typer.Option("--format", case_sensitive=False, help="JSON gives one object a line.")
    ] = SearchFormat.TABLE,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most codes to give.")] = 20,
    site: SiteFolder = None,
) -> None:
    """Find codes as the review page does, best first."""
    from codalta.mentions.vocabulary import Vocabulary
    from codalta.search import Search
    from codalta.terminology.catalogue import Catalogue
    from codalta_worker.settings import Settings

    site = site or Settings.load().site
    catalogue = Catalogue.load(site)
    hits = Search(catalogue, Vocabulary.load(site, catalogue)).find(" ".join(words), kind, limit)
    for hit in hits:
        if form is SearchFormat.JSON:
            typer.echo(json.dumps({"code": hit.code, "title": hit.title}, ensure_ascii=False).encode())
        else:
            typer.echo(f"{hit.code:<8}  {hit.title}")
    if not hits:
        hint = " For a procedure, add --kind procedure." if kind is Kind.DIAGNOSIS else ""
        typer.echo(f"No {kind} matches.{hint}", err=True)
