"""`codalta evaluate`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from codalta.codes import Method
from codalta_worker.cli.discharges import Texts, WithoutSpans

commands = typer.Typer()


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


@commands.command()
def evaluate(
    sources: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of coded reports, or folders in CodiEsp's layout.", exists=True, show_default=False
        ),
    ],
    pack: Annotated[Path | None, typer.Option(help="The pack to score. Default: the one in use.")] = None,
    method: Annotated[Method, typer.Option(help="How to find mentions.")] = "fused",
    output: Annotated[Format, typer.Option("--format")] = Format.TABLE,
    html: Annotated[Path | None, typer.Option(help="A file for a report with plots. Implies --without-spans.")] = None,
    without_spans: WithoutSpans = False,
    texts: Texts = None,
) -> None:
    """Score a pack on coded documents that it was not fitted on."""
    import json

    from codalta.coder import Coder
    from codalta.evaluation.mentions import evaluate_mentions
    from codalta.pack import fingerprint
    from codalta.training.codiesp import read_corpora
    from codalta.training.history.sources import lacks_spans, read_sources
    from codalta_worker.cli import discharges
    from codalta_worker.cli.scores import print_scores
    from codalta_worker.settings import Settings

    settings = Settings.load()
    coder = Coder.load(pack or settings.pack, settings.site, settings.device, method)
    if html or without_spans or any(map(lacks_spans, sources)):
        results, notices = discharges.score(coder, read_sources(sources, coder.episode.catalogue, texts), html)
        if output is Format.JSON:
            typer.echo(json.dumps({"pack": coder.pack_id, "notices": notices, **asdict(results)}))
        else:
            discharges.print_results(results)
        return
    corpus = read_corpora(sources)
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
