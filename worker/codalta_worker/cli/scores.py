"""How training and evaluation show their progress and their scores."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from codalta.codes import Kind

if TYPE_CHECKING:
    from codalta.evaluation.discharges import KindResults, Results
    from codalta.evaluation.stays import StayScores
    from codalta.ranking.documents import DischargeModel
    from codalta.training.discharges.fit import Validation

_COLUMNS = (("D", "P"), ("D", "R"), ("D", "F1"), ("D", "MAP"), ("P", "F1"), ("P", "MAP"), ("X", "F1"))
_KINDS = {Kind.DIAGNOSIS: "Diagnoses", Kind.PROCEDURE: "Procedures"}
_FIGURES: Mapping[str, Callable[["KindResults"], float | None]] = {
    "Proposed codes that are right (precision)": lambda found: found.overall.precision,
    "Coders' codes proposed (recall)": lambda found: found.overall.recall,
    "F1 of those two": lambda found: found.overall.f1,
    "Coders' codes proposed or sent to review": lambda found: found.overall.shown,
    "Coders' codes in the first ten suggestions": lambda found: found.overall.in_top_10,
    "First suggestions that are right (P@1)": lambda found: found.ranking["P@1"],
    "Mean average precision (MAP)": lambda found: found.ranking["MAP"],
}


@contextmanager
def shown_progress(*, every_tenth: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each step on a terminal, and a line for each in a log. `every_tenth` adds counts to the log."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def show(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
                if not console.is_terminal:
                    console.print(step)
            before = int(bars.tasks[tasks[step]].completed)
            if every_tenth and not console.is_terminal and 10 * done // total > 10 * before // total:
                console.print(f"{done:,} of {total:,}")
            bars.update(tasks[step], completed=done, total=total)

        yield show


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    Console(highlight=False, markup=False).print(table)


def print_scores(systems: Mapping[str, Mapping[str, Mapping[str, float]]]) -> None:
    """Print scores that were computed by the CodiEsp task's rules."""
    if not systems:
        return
    rows = [(name, *(_figure(scores[task][measure]) for task, measure in _COLUMNS)) for name, scores in systems.items()]
    print_table(("", *map(" ".join, _COLUMNS)), rows)
    typer.echo("D: diagnoses. P: procedures. X: both, with the right evidence. D P and D R: precision and recall.")
    for scores in systems.values():
        for task, figures in scores.items():
            if "ECE" in figures:
                recalls = f"{figures['R@P90']:.3f} at 90% precision, {figures['R@P95']:.3f} at 95%"
                typer.echo(f"{task}: calibration error {figures['ECE']:.3f}; recall {recalls}")


def print_results(results: "Results", against: "Results | None") -> None:
    """Print the results on coded discharges, with the other pack's figures in brackets."""

    def beside(own: str, other: str) -> str:
        return f"{own} ({other})" if against else own

    other = against or results
    pairs = [(found, other.kinds[kind]) for kind, found in results.kinds.items()]
    rows = [
        (name, *(beside(_figure(read(own)), _figure(read(others))) for own, others in pairs))
        for name, read in _FIGURES.items()
    ]
    typer.echo(f"Pack {results.pack}" + (f", and in brackets {against.pack}" if against else ""))
    print_table((f"{results.reports:,} reports", *(_KINDS[kind] for kind in results.kinds)), rows)
    if (ours := results.principal) and (theirs := other.principal):
        typer.echo(
            f"Principal diagnosis, of {ours.reports:,} reports: "
            f"named in {beside(f'{ours.named:,}', f'{theirs.named:,}')}, "
            f"the coders' code in {beside(f'{ours.same_code:,}', f'{theirs.same_code:,}')}, "
            f"their category in {beside(f'{ours.same_category:,}', f'{theirs.same_category:,}')}"
        )
    for kind, found in results.kinds.items():
        if found.most_errors:
            typer.echo(f"{_KINDS[kind]} most often missed or wrongly proposed: {', '.join(found.most_errors)}")


def print_validation(history: "DischargeModel", validation: "Validation") -> None:
    from codalta.ranking.documents import FUSIONS

    chosen = (*history.ensemble.members, history.fusion_name)
    rows = [
        (f"{name} fusion" if name in FUSIONS else name, *map(_figure, figures), "chosen" if name in chosen else "")
        for name, figures in validation.quality.items()
    ]
    print_table((f"MAP on {validation.reports:,} validation reports", *_KINDS.values(), ""), rows)
    typer.echo("`base` is what Codalta knew before. These figures run high, as the same reports made the choices.")
    for kind, sections in validation.sections.items():
        typer.echo(f"Sections for {kind} keyphrases: {'; '.join(sections)}")


def _figure(share: float | None) -> str:
    return "-" if share is None else f"{share:.3f}"


def print_stays(scores: "StayScores") -> None:
    rows = [
        *(
            (f"{kind.title()} precision, recall, F1", ", ".join(f"{one:.3f}" for one in own))
            for kind, own in scores.codes.items()
        ),
        ("Principal diagnosis right", f"{scores.principal:.1%}"),
        ("POA right", f"{scores.poa:.1%}"),
        ("Complications found and marked N", f"{scores.complications:.1%}"),
        ("Forbidden codes proposed", f"{scores.forbidden:.1%}"),
        ("Corrections a report", f"{scores.corrections:.1f}"),
        ("Review items a report", f"{scores.review_items:.1f}"),
        ("Review items that are needed", f"{scores.review_needed:.1%}"),
        ("Calibration error of proposed codes", f"{scores.calibration_error:.3f}"),
    ]
    print_table((f"{scores.stays:,} reports", ""), rows)
