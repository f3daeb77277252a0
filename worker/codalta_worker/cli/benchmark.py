"""`codalta benchmark`: how many reports this machine codes."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.codes import Method, Report
from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder

if TYPE_CHECKING:
    from codalta.evaluation.speed import Pace
    from codalta_worker.settings import Settings

commands = typer.Typer()


@commands.command()
def benchmark(
    paths: Annotated[list[Path], typer.Argument(help="Reports, as for `codalta code`. A hundred or more.")],
    pack: PackFolder = None,
    method: Annotated[Method | None, typer.Option(help="As for `codalta code`. Default: CODALTA_METHOD.")] = None,
    paper: Annotated[
        int, typer.Option(min=0, help="Also time the three-stage paper's encoder on this many of the reports.")
    ] = 0,
    processes: Annotated[
        int | None, typer.Option(min=0, help="Also time this many coder processes together; 0 for as many as a worker.")
    ] = None,
) -> None:
    """Measure the coder's speed and memory on this machine, with your own reports. A GPU's codes are checked too."""
    from codalta.coder import Coder
    from codalta.evaluation.speed import agreement, count_words, measure, measure_paper
    from codalta_worker.settings import Settings

    if paper and not (find_spec("torch") and find_spec("transformers")):
        raise InputError("--paper needs torch and transformers; install the `gpu` extra")
    settings = Settings.load()
    method = method or settings.method
    reports = _read(paths, settings)
    coder = Coder.load(pack or settings.pack, settings.site, settings.device, method)
    threads = coder.mentions.stages.runner.threads if coder.mentions.stages else 1
    _show("Reports", f"{len(reports):,}, of {count_words(reports) / len(reports):,.0f} words on average")
    _show("Coder", f"pack {coder.pack_id}, {method}, on {coder.device}; threads: {threads}")
    speed = measure(coder, reports, settings.batch_size)
    _show("Throughput", _rates(speed.pace))
    if speed.network_seconds:
        _show("In the network", f"{speed.network_seconds / speed.pace.seconds:.0%} of the time")
    _show("Peak memory", f"{speed.peak_bytes / 1e6:,.0f} MB")
    if coder.device == "cuda":
        batches = [
            reports[start : start + settings.batch_size] for start in range(0, len(reports), settings.batch_size)
        ]
        on_cpu = Coder(coder.pack, settings.site, "cpu", method)
        share = agreement(
            *([coding for batch in batches for coding in one.code_batch(batch)] for one in (coder, on_cpu))
        )
        _show("Agreement", f"{share:.1%} of the proposed codes are the same on the CPU")
    if paper:
        count = min(paper, len(reports))
        sample = [reports[number * len(reports) // count] for number in range(count)]
        baseline = measure_paper(sample, coder.device, threads)
        _show("The paper's", f"{_rates(baseline)}, on {count} of them")
        _show("Ratio", f"{speed.pace.words_per_second / baseline.words_per_second:.1f} times as many words a second")
    if processes is not None:
        from codalta_worker.runtime.throughput import measure_processes

        chosen = {"pack": pack or settings.pack, "coder_processes": processes or settings.coder_processes}
        count, pace = measure_processes(settings.model_copy(update=chosen), reports, method)
        _show(
            f"{count} processes", f"{_rates(pace)}, {pace.words_per_second / speed.pace.words_per_second:.1f} times one"
        )


def _read(paths: list[Path], settings: "Settings") -> list[Report]:
    """The distinct reports. The coder caches phrases, so a repeated report would inflate the speed."""
    from codalta_worker.coding_files.reading import FileReport, read_paths
    from codalta_worker.coding_files.table import printable

    reports: dict[str, Report] = {}
    for item in read_paths(paths, settings):
        if isinstance(item, FileReport):
            reports[item.report.text] = item.report
        else:
            typer.echo(f"codalta: {printable(item.text)}", err=True)
    if not reports:
        raise InputError("there is no report to time")
    return list(reports.values())


def _rates(pace: "Pace") -> str:
    return f"{pace.documents / pace.seconds:,.2f} reports and {pace.words_per_second:,.0f} words a second"


def _show(name: str, value: str) -> None:
    typer.echo(f"{name:<16}{value}")
