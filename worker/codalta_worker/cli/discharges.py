"""What `train` and `evaluate` do with reports that have codes and no evidence spans."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.corpus import LabelledDocument
from codalta.errors import InputError

if TYPE_CHECKING:
    from codalta.coder import Coder
    from codalta.evaluation.discharges import Results
    from codalta.pack import Pack
    from codalta.terminology.catalogue import Catalogue
    from codalta.training.history.exports import Export
    from codalta.training.history.fit import HistoryOptions
    from codalta_worker.settings import Settings

Texts = Annotated[
    Path | None,
    typer.Option(help="The folder of ID.txt files, for a table without its texts.", exists=True, file_okay=False),
]
WithoutSpans = Annotated[
    bool, typer.Option("--without-spans", help="Read only the codes of a CodiEsp folder, as if it were a table.")
]


def _tell(message: str) -> None:
    typer.echo(message, err=True)


def history_options(rankers: str, fusions: str, min_patients: int) -> "HistoryOptions":
    from codalta.ranking.documents import RANKERS
    from codalta.training.history.fit import HistoryOptions

    named, fused = (tuple(dict.fromkeys(listed.lower().replace(",", " ").split())) for listed in (rankers, fusions))
    shorthands: dict[tuple[str, ...], tuple[str, ...]] = {("all",): tuple(RANKERS), ("none",): ()}
    return HistoryOptions(rankers=shorthands.get(named, named), fusions=fused, min_patients=min_patients)


def read_for_training(
    sources: Sequence[Path], catalogue: "Catalogue", texts: Path | None, held_share: float
) -> list[LabelledDocument]:
    from codalta.training.history.sources import read_sources
    from codalta.training.history.splits import hold_out

    export = read_sources(sources, catalogue, texts)
    for notice in export.notices:
        _tell(notice)
    if not any(document.patient for document in export.documents):
        _tell("No column names the patient, so each report counts as another patient's.")
    documents, held = hold_out(export.documents, held_share)
    if held:
        _tell(f"Holding out {len(held):,} reports; `codalta evaluate` on the same sources scores those.")
    return documents


def learn(
    base: "Pack", documents: Sequence[LabelledDocument], options: "HistoryOptions", settings: "Settings", out: Path
) -> None:
    from codalta.training.history.packs import add_history

    pack, validation = add_history(base, documents, options, site=settings.site, device=settings.device, progress=_tell)
    pack = pack.save(out)
    assert pack.history
    chosen = (*pack.history.panel.members, pack.history.fusion_name)
    rows = [
        (name, *(f"{figure:.3f}" for figure in figures), "chosen" if name in chosen else "")
        for name, figures in validation.quality.items()
    ]
    print_table((f"MAP on {validation.reports:,} validation reports", "Diagnoses", "Procedures", ""), rows)
    typer.echo(
        "These reports chose the members, so the figures run high; `codalta evaluate` on others gives fair ones."
    )
    for kind, sections in validation.sections.items():
        typer.echo(f"Sections for {kind} keyphrases: {'; '.join(sections)}")
    typer.echo(f"Wrote pack {pack.id} to {out}")


def score(coder: "Coder", export: "Export", html: Path | None) -> tuple["Results", list[str]]:
    """Leaves out the reports that the pack was fitted on, and says so among the notices."""
    from codalta.evaluation.discharges import Frequencies, evaluate
    from codalta.evaluation.outcomes import code_all
    from codalta.evaluation.report import render_html
    from codalta.pack import fingerprint
    from codalta_worker.cli.scores import shown_progress

    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InputError(f"--html needs a file in a folder that exists, and {html} is not one")
    documents, notices = export.documents, list(export.notices)
    known = set(coder.pack.manifest.fitted_on)
    # A patient's other reports repeat much of the one that was learnt.
    learnt = [fingerprint(document.text) in known for document in documents]
    patients = {document.patient for document, seen in zip(documents, learnt, strict=True) if seen} - {None}
    unseen = [d for d, seen in zip(documents, learnt, strict=True) if not seen and d.patient not in patients]
    if not unseen:
        raise InputError("the pack was fitted on all these reports; score others, or train with --hold-out 0.2")
    if left_out := len(documents) - len(unseen):
        notices.append(f"{left_out:,} reports were left out, as the pack was fitted on them or on their patients")
    for notice in notices:
        _tell(notice)
    history = coder.pack.history
    training = Frequencies(reports=history.reports, with_code=history.frequencies) if history else None
    outcomes = []
    with shown_progress() as progress:
        for outcome in code_all(coder, unseen):
            outcomes.append(outcome)
            progress("Coding", len(outcomes), len(unseen))
    results = evaluate(outcomes, training)
    if html:
        try:
            html.write_text(render_html(results, coder.pack_id, notices), "utf-8")
        except OSError as error:
            raise InputError(f"{html}: {error.strerror}") from None
    return results, notices


def print_results(results: "Results") -> None:
    kinds = results.kinds.values()
    rows = [
        (metric, *(f"{found.ranking[metric]:.3f}" for found in kinds))
        for metric in ("MAP", "P@1", "P@5", "P@10", "R@10", "F@10", "nDCG@10", "S@10")
    ]
    for measure in ("precision", "recall"):
        shares = (getattr(found.overall, measure) for found in kinds)
        rows.append((f"Proposed: {measure}", *("-" if share is None else f"{share:.3f}" for share in shares)))
    print_table((f"{results.reports:,} reports", *(kind.capitalize() for kind in results.kinds)), rows)
    if principal := results.principal:
        typer.echo(
            f"Principal diagnosis: named in {principal.named:,} of {principal.reports:,} reports; "
            f"the coders' code in {principal.same_code:,}, their category in {principal.same_category:,}"
        )


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(highlight=False, markup=False).print(table)
