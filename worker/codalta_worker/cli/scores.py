"""How training and evaluation show their progress and their scores."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress, TaskID
from rich.table import Table

_COLUMNS = (("D", "P"), ("D", "R"), ("D", "F1"), ("D", "MAP"), ("P", "F1"), ("P", "MAP"), ("X", "F1"))


@contextmanager
def shown_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each step on a terminal, and a line for each in a log."""
    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def show(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
                if not console.is_terminal:
                    console.print(step)
            bars.update(tasks[step], completed=done, total=total)

        yield show


def print_scores(systems: Mapping[str, Mapping[str, Mapping[str, float]]]) -> None:
    if not systems:
        return
    table = Table("", *(" ".join(column) for column in _COLUMNS), box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    table.caption = "D: diagnoses. P: procedures. X: both, with the right evidence."
    for system, scores in systems.items():
        table.add_row(system, *(f"{scores[task][measure]:.3f} " for task, measure in _COLUMNS))
    console = Console(highlight=False)
    console.print(table)
    for scores in systems.values():
        for task, figures in scores.items():
            if "ECE" in figures:
                recalls = f"{figures['R@P90']:.3f} at 90% precision, {figures['R@P95']:.3f} at 95%"
                console.print(f"{task}: calibration error {figures['ECE']:.3f}; recall {recalls}")
