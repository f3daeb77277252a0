"""`codalta train`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.corpus import LabelledDocument
from codalta.errors import InputError
from codalta_worker.cli import scores
from codalta_worker.cli.arguments import Sources, Texts, WithoutSpans, read_discharges

if TYPE_CHECKING:
    from codalta.episode.case import Rulebook
    from codalta.pack import Pack
    from codalta.training.discharges.fit import HistoryOptions
    from codalta.training.options import NeuralOptions
    from codalta.training.teaching import Teaching
    from codalta_worker.settings import Settings

commands = typer.Typer()

_HISTORY = "Tables of coded reports"
_SPANS = "Corpora with evidence spans"
_NETWORK = "Their network (needs the train extra)"
_NETWORK_OPTIONS = ("layers", "teacher", "epochs", "trials", "parallel", "checkpoints", "teaching", "cases", "names")
_SPAN_OPTIONS = ("validation", "predictions", "encoder", *_NETWORK_OPTIONS)
_HISTORY_OPTIONS = ("texts", "hold_out", "rankers", "min_patients")


@commands.command()
def train(
    context: typer.Context,
    sources: Sources,
    out: Annotated[Path, typer.Option(help="The folder to write the pack to.", show_default=False)],
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not build on the shipped pack.")] = False,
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
    min_patients: Annotated[
        int, typer.Option(min=3, help="A phrase of fewer patients stays out of the pack.", rich_help_panel=_HISTORY)
    ] = 3,
    validation: Annotated[
        Path | None,
        typer.Option(help="A corpus to score on first and to learn from last.", exists=True, rich_help_panel=_SPANS),
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(help="A folder for the validation documents' codes, in CodiEsp's format.", rich_help_panel=_SPANS),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="Train a network from this Hugging Face encoder or folder. `pack` goes on with the pack's own.",
            rich_help_panel=_NETWORK,
        ),
    ] = None,
    layers: Annotated[
        int | None,
        typer.Option(min=1, help="Distil the network into so many of the encoder's layers.", rich_help_panel=_NETWORK),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="Distil it from this larger encoder, of the same vocabulary.", rich_help_panel=_NETWORK),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the corpus.", rich_help_panel=_NETWORK)] = 5,
    trials: Annotated[
        int, typer.Option(min=0, help="Search this many learning rates with Optuna first.", rich_help_panel=_NETWORK)
    ] = 0,
    parallel: Annotated[
        Path | None,
        typer.Option(help="JSON Lines of texts in `es` and `en`, to learn a word list from.", rich_help_panel=_NETWORK),
    ] = None,
    teaching: Annotated[
        Path | None,
        typer.Option(help="A teaching corpus, such as models/corpus.", exists=True, rich_help_panel=_NETWORK),
    ] = None,
    cases: Annotated[
        list[Path] | None,
        typer.Option(help="JSON Lines of the texts that its mentions are labelled in.", rich_help_panel=_NETWORK),
    ] = None,
    names: Annotated[
        list[Path] | None,
        typer.Option(help="A table of further names of diagnoses: `code` and `name`.", rich_help_panel=_NETWORK),
    ] = None,
    checkpoints: Annotated[
        Path | None,
        typer.Option(help="Where an interrupted run resumes from. Default: beside --out.", rich_help_panel=_NETWORK),
    ] = None,
) -> None:
    """Learn from coded reports, and write a pack to serve. Each run starts from the shipped pack."""
    from codalta.episode.case import Rulebook
    from codalta.pack import check_destination
    from codalta.training.discharges.sources import lacks_spans
    from codalta_worker.settings import Settings

    check_destination(out)
    _require_openmp()
    settings = Settings.load()
    rulebook = Rulebook(settings.site)
    base = _base_pack(rulebook.catalogue.edition, edition, credit or (), from_scratch=from_scratch)
    if settings.pack and not from_scratch:
        _tell("Training starts from the shipped pack, not CODALTA_PACK: name every table that it should learn.")
    if without_spans or any(map(lacks_spans, sources)):
        _refuse(context, _SPAN_OPTIONS, "needs evidence spans in every source")
        options = _history_options(rankers, min_patients)
        export = read_discharges(sources, rulebook.catalogue, texts)
        _train_on_history(base, export.documents, hold_out, options, settings, out)
        return
    _refuse(context, _HISTORY_OPTIONS, "is for reports without evidence spans; add --without-spans")
    if not encoder:
        _refuse(context, _NETWORK_OPTIONS, "is for training a network; add --encoder")
    if predictions and not (validation or encoder):
        raise InputError("--predictions needs validation documents; add --validation")
    for option, folder in (("--checkpoints", checkpoints), ("--predictions", predictions)):
        if folder and folder.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{option} must be outside --out, which holds the pack and nothing else")
    checkpoints = checkpoints or out.resolve().with_name(f"{out.resolve().name}-checkpoints")
    if encoder == "pack":
        _refuse(context, ("layers", "teacher"), "needs a new encoder; the pack's network keeps its size")
    neural = _neural_options(encoder, layers, teacher, checkpoints, epochs, trials, parallel) if encoder else None
    if neural and teaching:
        neural = replace(neural, teaching=_teaching(teaching, cases or (), names or ()))
    else:
        _refuse(context, ("cases", "names"), "goes with a teaching corpus; add --teaching")
    _train_on_spans(base, rulebook, sources, validation, neural, settings, out, predictions)


def _base_pack(edition_in_force: str, edition: str | None, credits: Sequence[str], *, from_scratch: bool) -> "Pack":
    from codalta.pack import Manifest, Pack

    base = Pack(manifest=Manifest(edition=edition_in_force, credits=(), fitted_on=())) if from_scratch else Pack.load()
    manifest = base.manifest
    manifest = replace(manifest, edition=edition or manifest.edition, credits=(*manifest.credits, *credits))
    return replace(base, manifest=manifest)


def _history_options(rankers: str, min_patients: int) -> "HistoryOptions":
    from codalta.ranking.documents import RANKERS
    from codalta.training.discharges.fit import HistoryOptions

    named = tuple(dict.fromkeys(rankers.lower().replace(",", " ").split()))
    shorthands: dict[tuple[str, ...], tuple[str, ...]] = {("all",): tuple(RANKERS), ("none",): ()}
    return HistoryOptions(rankers=shorthands.get(named, named), min_patients=min_patients)


def _train_on_history(
    base: "Pack",
    documents: Sequence[LabelledDocument],
    held_share: float,
    options: "HistoryOptions",
    settings: "Settings",
    out: Path,
) -> None:
    from codalta.training.discharges.fit import add_history
    from codalta.training.discharges.splits import hold_out

    if not any(document.patient for document in documents):
        _tell("No column names the patient: readmissions will flatter the scores, and local shorthand is not learnt.")
    fitted, held = hold_out(documents, held_share)
    pack, validation = add_history(base, fitted, options, site=settings.site, device=settings.device, progress=_tell)
    pack = pack.save(out)
    assert pack.history
    scores.print_validation(pack.history, validation)
    typer.echo(f"Wrote pack {pack.id} to {out}")
    reports = f"the same sources, of which {len(held):,} reports were held out" if held else "other reports"
    typer.echo(f"For fair figures, run `codalta evaluate --pack {out} --against shipped` on {reports}.")


def _neural_options(
    encoder: str,
    layers: int | None,
    teacher: str | None,
    checkpoints: Path,
    epochs: int,
    trials: int,
    parallel: Path | None,
) -> "NeuralOptions":
    from codalta.training.codiesp import read_parallel
    from codalta.training.options import NeuralOptions, Schedule

    return NeuralOptions(
        encoder=None if encoder == "pack" else encoder,
        layers=layers,
        teacher=teacher,
        checkpoints=checkpoints,
        schedule=Schedule(epochs=epochs),
        parallel=read_parallel(parallel) if parallel else (),
        trials=trials,
    )


def _teaching(folder: Path, cases: Sequence[Path], names: Sequence[Path]) -> "Teaching":
    from codalta.training.codiesp import read_texts
    from codalta.training.teaching import read_teaching

    return read_teaching(folder, {name: text for path in cases for name, text in read_texts(path).items()}, names)


def _train_on_spans(
    base: "Pack",
    rulebook: "Rulebook",
    sources: Sequence[Path],
    validation: Path | None,
    neural: "NeuralOptions | None",
    settings: "Settings",
    out: Path,
    predictions: Path | None,
) -> None:
    from codalta.evaluation.codiesp import write_predictions
    from codalta.text.document import Segmenter
    from codalta.training.codiesp import read_codiesp, read_corpora
    from codalta.training.spans import SpanTrainer

    corpus, held = read_corpora(sources), read_codiesp(validation) if validation else []
    with scores.shown_progress() as progress:
        trainer = SpanTrainer(
            base=base, segmenter=Segmenter(settings.site), rulebook=rulebook, progress=progress, device=settings.device
        )
        if predictions:
            trainer = replace(trainer, on_predictions=partial(write_predictions, predictions))
        pack = trainer.fit(corpus, held, neural).save(out)
    scores.print_scores(pack.manifest.scores)
    typer.echo(f"Wrote pack {pack.id} to {out}")


def _require_openmp() -> None:
    try:
        import_module("lightgbm")
    except OSError:
        raise InputError("training needs an OpenMP runtime: apt-get install libgomp1, or brew install libomp") from None


def _tell(message: str) -> None:
    typer.echo(message, err=True)


def _refuse(context: typer.Context, options: tuple[str, ...], reason: str) -> None:
    """Refuse any of these options that was given, since ignoring one could waste a whole training run."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name) if parameter.name in options else None
        if source and source.name != "DEFAULT":
            raise InputError(f"{parameter.opts[0]} {reason}")
