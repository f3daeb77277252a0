"""`codalta evaluate`: scores a pack on coded discharges, or on a corpus with evidence spans."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.codes import Method
from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder, SiteFolder, Sources, Texts, WithoutSpans, read_discharges
from codalta_worker.cli.scores import print_results, print_scores, shown_progress

if TYPE_CHECKING:
    from codalta.coder import Coder
    from codalta.evaluation.discharges import Results
    from codalta.training.discharges.exports import Export

commands = typer.Typer()

_SHIPPED = "shipped"


class ScoreFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


@commands.command()
def evaluate(
    sources: Sources,
    pack: PackFolder = None,
    against: Annotated[
        str | None, typer.Option(help=f"Another pack, or `{_SHIPPED}`, to score on the same reports.")
    ] = None,
    site: SiteFolder = None,
    method: Annotated[
        Method, typer.Option(help="Find mentions by all the pack holds, without its network, or by its network alone.")
    ] = "fused",
    output: Annotated[ScoreFormat, typer.Option("--format", help="How to give the scores.")] = ScoreFormat.TABLE,
    html: Annotated[Path | None, typer.Option(help="A file for a report with plots.")] = None,
    without_spans: WithoutSpans = False,
    texts: Texts = None,
) -> None:
    """Score a pack against your coders' codes, on reports that it has not learnt."""
    from codalta.coder import Coder
    from codalta.evaluation.discharges import render_html
    from codalta.training.discharges.sources import lacks_spans
    from codalta_worker.settings import Settings

    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InputError(f"--html needs a file in a folder that exists, and {html} is not one")
    settings = Settings.load()
    folders = [pack or settings.pack]
    if against:
        folders.append(None if against == _SHIPPED else Path(against))
    coders = [Coder.load(folder, site or settings.site, settings.device, method) for folder in folders]
    if not (against or html or without_spans or any(map(lacks_spans, sources))):
        _score_mentions(coders[0], sources, output)
        return
    scored, notices = _score_discharges(coders, read_discharges(sources, coders[0].catalogue, texts))
    results, other = scored[0], scored[1] if against else None
    if output is ScoreFormat.JSON:
        typer.echo(json.dumps({**asdict(results), "notices": notices, "against": other and asdict(other)}))
    else:
        print_results(results, other)
    if html:
        try:
            html.write_text(render_html(results, other, notices), "utf-8")
        except OSError as error:
            raise InputError(f"{html}: {error.strerror}") from None
        typer.echo(f"Wrote {html}", err=True)


def _score_discharges(coders: Sequence["Coder"], export: "Export") -> tuple[list["Results"], list[str]]:
    """Each coder's results on the reports that no pack was trained on, and notices of what was left out."""
    from codalta.evaluation.outcomes import evaluate_discharges, unseen_by

    unseen, notices = unseen_by([coder.pack for coder in coders], export.documents), list(export.notices)
    whose = "the pack" if len(coders) == 1 else "one of the packs"
    if not unseen:
        raise InputError(f"{whose} was fitted on all these reports; score others, or train with --hold-out 0.2")
    if left_out := len(export.documents) - len(unseen):
        notices.append(f"{left_out:,} reports were left out, as {whose} was fitted on them or on their patients")
        typer.echo(notices[-1], err=True)
    with shown_progress() as progress:

        def score(coder: "Coder") -> "Results":
            step = f"Coding with pack {coder.pack_id}"
            return evaluate_discharges(coder, unseen, lambda done: progress(step, done, len(unseen)))

        return list(map(score, coders)), notices


def _score_mentions(coder: "Coder", folders: Sequence[Path], output: ScoreFormat) -> None:
    from codalta.evaluation.mentions import evaluate_mentions
    from codalta.pack import fingerprint
    from codalta.training.codiesp import read_corpora

    corpus = read_corpora(folders)
    with shown_progress() as progress:
        scores = evaluate_mentions(coder, corpus, lambda done: progress("Coding", done, len(corpus)))
    if output is ScoreFormat.JSON:
        typer.echo(json.dumps(scores))
    else:
        print_scores(scores)
    known = set(coder.pack.manifest.fitted_on)
    # Last, so that it is on the screen beside the figures.
    if learnt := sum(fingerprint(document.text) in known for document in corpus):
        typer.echo(
            f"Warning: the pack was fitted on {learnt} of these {len(corpus)} documents, which inflates every score. "
            "The shipped pack has learnt CodiEsp's train and dev splits.",
            err=True,
        )
