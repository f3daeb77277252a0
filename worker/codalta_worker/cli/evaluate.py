"""`codalta evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from codalta.codes import Method

commands = typer.Typer()


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


@commands.command()
def evaluate(
    sources: Annotated[
        list[Path], typer.Argument(help="Folders in CodiEsp's layout.", exists=True, show_default=False)
    ],
    pack: Annotated[Path | None, typer.Option(help="The pack to score. Default: the one in use.")] = None,
    method: Annotated[Method, typer.Option(help="How to find mentions.")] = "fused",
    output: Annotated[Format, typer.Option("--format")] = Format.TABLE,
) -> None:
    """Score a pack on coded documents that it was not fitted on."""
    import json

    from codalta.coder import Coder
    from codalta.evaluation.mentions import evaluate_mentions
    from codalta.pack import fingerprint
    from codalta.training.codiesp import read_corpora
    from codalta_worker.cli.scores import print_scores
    from codalta_worker.settings import Settings

    settings = Settings.load()
    corpus = read_corpora(sources)
    coder = Coder.load(pack or settings.pack, settings.site, settings.device, method)
    known = set(coder.pack.manifest.fitted_on)
    if learned := sum(fingerprint(document.text) in known for document in corpus):
        typer.echo(
            f"Warning: the pack was fitted on {learned} of these {len(corpus)} documents, which inflates every score.",
            err=True,
        )
    scores = evaluate_mentions(coder, corpus)
    if output is Format.JSON:
        typer.echo(json.dumps(scores))
    else:
        print_scores(scores)
