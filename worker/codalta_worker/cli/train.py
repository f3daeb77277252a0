"""`codalta train`."""

from pathlib import Path
from typing import Annotated

import typer

from codalta.errors import InputError
from codalta_worker.cli.discharges import Texts, WithoutSpans

commands = typer.Typer()

_NETWORK = "Network (needs the train extra)"
_HISTORY = "Reports with codes and no evidence spans"
_NETWORK_OPTIONS = ("epochs", "trials", "parallel", "checkpoints")
_SPAN_OPTIONS = ("validation", "predictions", "encoder", *_NETWORK_OPTIONS)
_HISTORY_OPTIONS = ("texts", "hold_out", "rankers", "fusion", "min_patients")


@commands.command()
def train(
    context: typer.Context,
    sources: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of coded reports, or folders in CodiEsp's layout.", exists=True, show_default=False
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the pack to.", show_default=False)],
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not build on the shipped pack.")] = False,
    validation: Annotated[
        Path | None, typer.Option(help="A corpus to score on first and to learn from last.", exists=True)
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="A folder for the validation documents' codes, in CodiEsp's format.")
    ] = None,
    edition: Annotated[str | None, typer.Option(help="The edition of the training codes, for the manifest.")] = None,
    credit: Annotated[list[str] | None, typer.Option(help="Whose data this is, for the manifest.")] = None,
    without_spans: WithoutSpans = False,
    texts: Texts = None,
    hold_out: Annotated[
        float,
        typer.Option(min=0, max=0.9, help="A share of the patients to keep for `evaluate`.", rich_help_panel=_HISTORY),
    ] = 0,
    rankers: Annotated[
        str, typer.Option(help="The document rankers on offer, or `all`, or `none`.", rich_help_panel=_HISTORY)
    ] = "svm,gboost",
    fusion: Annotated[
        str, typer.Option(help="The fusions on offer.", rich_help_panel=_HISTORY)
    ] = "borda,regression,boosted",
    min_patients: Annotated[
        int, typer.Option(min=2, help="A phrase of fewer patients stays out of the pack.", rich_help_panel=_HISTORY)
    ] = 3,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="Train a network from this Hugging Face encoder or folder. `pack` goes on with the pack's own.",
            rich_help_panel=_NETWORK,
        ),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, rich_help_panel=_NETWORK)] = 5,
    trials: Annotated[
        int, typer.Option(min=0, help="Search this many learning rates with Optuna first.", rich_help_panel=_NETWORK)
    ] = 0,
    parallel: Annotated[
        Path | None,
        typer.Option(help="JSON Lines of texts in `es` and `en`, to learn a word list from.", rich_help_panel=_NETWORK),
    ] = None,
    checkpoints: Annotated[
        Path | None,
        typer.Option(help="Where an interrupted run resumes from. Default: beside --out.", rich_help_panel=_NETWORK),
    ] = None,
) -> None:
    """Fit a pack on coded documents."""
    from dataclasses import replace

    from codalta.episode.episode import Episode
    from codalta.evaluation.codiesp import write_predictions
    from codalta.pack import Manifest, Pack, check_destination
    from codalta.text.document import Segmenter
    from codalta.training.codiesp import read_codiesp, read_corpora
    from codalta.training.history.sources import lacks_spans
    from codalta.training.options import NeuralOptions, Schedule
    from codalta.training.parallel import read_parallel
    from codalta.training.spans import SpanTrainer
    from codalta_worker.cli import discharges
    from codalta_worker.cli.scores import print_scores, shown_progress
    from codalta_worker.settings import Settings

    check_destination(out)
    settings = Settings.load()
    site = settings.site
    episode = Episode.load(site)
    base = Pack(manifest=Manifest(edition=episode.edition, credits=(), fitted_on=())) if from_scratch else Pack.load()
    credits = (*base.manifest.credits, *(credit or ()))
    base = replace(base, manifest=replace(base.manifest, edition=edition or base.manifest.edition, credits=credits))
    if without_spans or any(map(lacks_spans, sources)):
        _refuse(context, _SPAN_OPTIONS, "needs evidence spans in every source")
        options = discharges.history_options(rankers, fusion, min_patients)
        documents = discharges.read_for_training(sources, episode.catalogue, texts, hold_out)
        discharges.learn(base, documents, options, settings, out)
        return
    _refuse(context, _HISTORY_OPTIONS, "is for reports without evidence spans; add --without-spans")
    if not encoder:
        _refuse(context, _NETWORK_OPTIONS, "is for training a network; add --encoder")
    if predictions and not (validation or encoder):
        raise InputError("--predictions needs validation documents; add --validation")
    for option, folder in (("--checkpoints", checkpoints), ("--predictions", predictions)):
        if folder and folder.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{option} must be outside --out, which holds the pack and nothing else")
    corpus = read_corpora(sources)
    held = read_codiesp(validation) if validation else []
    neural = None
    if encoder:
        neural = NeuralOptions(
            encoder=None if encoder == "pack" else encoder,
            checkpoints=checkpoints or out.resolve().with_name(f"{out.resolve().name}-checkpoints"),
            schedule=Schedule(epochs=epochs),
            parallel=read_parallel(parallel) if parallel else (),
            trials=trials,
        )
    with shown_progress() as progress:
        trainer = SpanTrainer(
            base=base, segmenter=Segmenter(site), episode=episode, progress=progress, device=settings.device
        )
        fitted = trainer.fit(corpus, held, neural)
    pack = fitted.pack.save(out)
    if predictions:
        write_predictions(predictions, fitted.predictions)
    print_scores(pack.manifest.scores)
    typer.echo(f"Wrote pack {pack.id} to {out}")


def _refuse(context: typer.Context, options: tuple[str, ...], reason: str) -> None:
    """An option that would have no effect is a mistake that costs a whole training run."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name) if parameter.name in options else None
        if source and source.name != "DEFAULT":
            raise InputError(f"{parameter.opts[0]} {reason}")
