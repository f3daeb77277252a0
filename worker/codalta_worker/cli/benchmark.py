"""`codalta benchmark`: how many reports this machine codes."""

import platform
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codalta.codes import Method, Report
from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder

if TYPE_CHECKING:
    from codalta.evaluation.speed import Pace, Speed
    from codalta_worker.settings import Settings

commands = typer.Typer()

# So many of a GPU's reports are coded on the CPU too.
_COMPARED = 100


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
    without_vnni: Annotated[
        bool, typer.Option("--without-vnni", help="Multiply as an x86 CPU without VNNI would, though this one has it.")
    ] = False,
) -> None:
    """Measure the coder's speed and memory on this machine, with your own reports. A GPU's codes are checked too."""
    from codalta.coder import Coder
    from codalta.evaluation import speed
    from codalta.mentions.neural import integers
    from codalta_worker.settings import Settings

    if paper and not (find_spec("torch") and find_spec("transformers")):
        raise InputError("--paper needs torch and transformers; install the `gpu` extra")
    if without_vnni and processes is not None:
        raise InputError("--without-vnni times one process; leave out --processes")
    settings = Settings.load()
    method = method or settings.method
    reports = _read(paths, settings)
    with integers.without_vnni() if without_vnni else nullcontext():
        coder = Coder.load(pack or settings.pack, settings.site, settings.device, method)
    if without_vnni and not (coder.mentions.stages and coder.device == "cpu" and platform.machine() == "x86_64"):
        raise InputError("--without-vnni needs a network on an x86 CPU")
    threads = coder.mentions.threads.count
    _show("Reports", f"{len(reports):,}, of {speed.count_words(reports) / len(reports):,.0f} words on average")
    _show("Coder", f"pack {coder.pack_id}, {method}, on {coder.device}; threads: {threads}")
    if coder.mentions.stages:
        _show("Arithmetic", coder.mentions.stages.runner.arithmetic + (", forced" if without_vnni else ""))
    own = speed.measure(coder, reports, settings.batch_size)
    _show("Throughput", _rates(own.pace))
    _show_use(own)
    if coder.device == "cuda":
        proposed, sample = speed.evenly_spaced(own.proposed, _COMPARED), speed.evenly_spaced(reports, _COMPARED)
        share = speed.agreement(proposed, Coder(coder.pack, settings.site, "cpu", method), sample, settings.batch_size)
        _show("Agreement", f"{share:.1%} of the proposed codes are the same on the CPU, in {len(sample)} reports")
    if paper:
        baseline = speed.measure_paper(speed.evenly_spaced(reports, paper), coder.device, threads)
        arithmetic = speed.paper_arithmetic(coder.device)
        _show("The paper's", f"{_rates(baseline)}, on {baseline.documents} of them, in {arithmetic}")
        _show("Ratio", f"{own.pace.words_per_second / baseline.words_per_second:.1f} times as many words a second")
    if processes is not None:
        from codalta_worker.runtime.throughput import measure_processes

        chosen = {"pack": pack or settings.pack, "coder_processes": processes or settings.coder_processes}
        count, together = measure_processes(settings.model_copy(update=chosen), reports, method)
        times = together.pace.words_per_second / own.pace.words_per_second
        _show(f"{count} processes", f"{_rates(together.pace)}, {times:.1f} times one")
        _show_use(together, " of each", " in all")


def _show_use(speed: "Speed", whose: str = "", summed: str = "") -> None:
    if speed.network_seconds:
        _show("In the network", f"{speed.network_seconds / speed.pace.seconds:.0%} of the time{whose}")
    _show("Peak memory", f"{speed.peak_bytes / 1e6:,.0f} MB{summed}")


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
