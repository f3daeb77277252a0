"""The parts of the service benchmark that send reports: throughput, latency and memory."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.corpus import recombined
from benchmarks.service_site import WARM_UP, Usage, running_site, usage
from codalta.coder import Coder
from codalta.codes import Method, Report
from codalta_worker.settings import Settings

_MB = 1_000_000
_MEMORY_READINGS = 20


def throughput(texts: Sequence[str], method: Method) -> float:
    """Sends a burst, timed from the first message to the last write-back. Returns the documents a second."""
    # A shared machine's speed drifts by more than the service's overhead, so the bare coder runs on both sides of it.
    seconds_before, bare_before = _time_bare_coder(texts, method)
    with running_site(method) as site:
        messages = site.admit(texts)
        before, started = site.usages(), time.time()
        site.send(messages)
        seconds = max(site.await_write_back(len(texts))) - started
        used = {name: _since(before[name], after) for name, after in site.usages().items()}
    seconds_after, bare_after = _time_bare_coder(texts, method)
    bare_seconds = (seconds_before + seconds_after) / 2
    print(f"\nThroughput: {len(texts)} documents, coded on one thread")
    print(f"  bare coder  {len(texts) / bare_seconds:7.2f} a second", end="")
    print(f" ({len(texts) / seconds_before:.2f} before the service, {len(texts) / seconds_after:.2f} after)")
    print(f"  service     {len(texts) / seconds:7.2f} a second")
    print(f"  ratio       {bare_seconds / seconds:7.1%}   target: at least 85%")
    _print_usages({"bare coder, before": bare_before, "bare coder, after": bare_after} | used, len(texts))
    return len(texts) / seconds


def latency(texts: Sequence[str], method: Method, rate: float) -> None:
    """A wait counts from when its message was due, so a slow answer also counts against those that it delays."""
    due: list[float] = []
    acknowledged: list[float] = []

    def paced(messages: Sequence[bytes]) -> Iterator[bytes]:
        started = time.time()
        for number, message in enumerate(messages):
            due.append(started + number / rate)
            time.sleep(max(0, due[-1] - time.time()))
            yield message
            acknowledged.append(time.time())

    with running_site(method) as site:
        messages = site.admit(texts)
        before = site.usages()
        site.send(paced(messages))
        written = site.await_write_back(len(texts))
        used = {name: _since(before[name], after) for name, after in site.usages().items()}
    print(f"\nLatency: {len(texts)} documents, {rate:.2f} a second")
    print(f"  {'ms from arrival to':20}{'median':>8}{'p95':>8}{'p99':>8}{'slowest':>9}")
    for name, times, target in (("ACK", acknowledged, "p99 under 50"), ("write-back", written, "p95 under 3000")):
        median, p95, p99, slowest = np.percentile(1000 * np.subtract(times, due), [50, 95, 99, 100])
        print(f"  {name:20}{median:8.1f}{p95:8.1f}{p99:8.1f}{slowest:9.1f}   target: {target}")
    _print_usages(used, len(texts))


def memory(texts: Sequence[str], method: Method, documents: int) -> None:
    """The slope is fitted to the second half, by when the caches should be full."""
    watched = "coding worker", "delivery worker", "listener"
    counts = sorted({max(1, documents * step // _MEMORY_READINGS) for step in range(1, _MEMORY_READINGS + 1)})
    reports, readings = recombined(texts), []
    print(f"\nResident MB over {documents} recombined documents")
    print(f"  {'documents':24}" + "".join(f"{name:>17}" for name in watched))
    with running_site(method) as site:
        for sent, count in zip([0, *counts], counts, strict=False):
            site.send(site.admit(islice(reports, count - sent)))
            site.await_write_back(count - sent)
            used = site.usages()
            readings.append([used[name].memory_bytes / _MB for name in watched])
            _print_row(str(count), readings[-1])
    half = (len(counts) - 1) // 2
    slopes, _ = np.polyfit(counts[half:], readings[half:], 1)
    _print_row("peak", np.max([*readings, [used[name].peak_bytes / _MB for name in watched]], axis=0))
    _print_row("last / halfway", np.divide(readings[-1], readings[half]))
    _print_row("slope per 1,000", 1000 * slopes)


def _time_bare_coder(texts: Sequence[str], method: Method) -> tuple[float, Usage]:
    """In a new process, so that the coder's caches are as empty as a new worker's."""
    # Set before the process starts: NumPy counts its threads when it is imported.
    one_thread = patch.dict(os.environ, OMP_NUM_THREADS="1")
    with one_thread, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        return fresh_process.submit(_code_bare, texts, method).result()


def _code_bare(texts: Sequence[str], method: Method) -> tuple[float, Usage]:
    coder, size = Coder.load(device="cpu", method=method), Settings.model_fields["batch_size"].default
    coder.code(WARM_UP)
    before, started = usage([psutil.Process()]), time.perf_counter()
    for first in range(0, len(texts), size):
        coder.code_batch([Report(text=text) for text in texts[first : first + size]])
    return time.perf_counter() - started, _since(before, usage([psutil.Process()]))


def _since(before: Usage, after: Usage) -> Usage:
    cpu_seconds = after.cpu_seconds - before.cpu_seconds
    return Usage(cpu_seconds=cpu_seconds, memory_bytes=after.memory_bytes, peak_bytes=after.peak_bytes)


def _print_usages(usages: Mapping[str, Usage], documents: int) -> None:
    print(f"  {'':26}{'CPU s a document':>17}{'peak MB':>9}")
    for name, used in usages.items():
        print(f"  {name:26}{used.cpu_seconds / documents:17.4f}{used.peak_bytes / _MB:9.0f}")


def _print_row(name: str, values: Sequence[float]) -> None:
    print(f"  {name:24}" + "".join(f"{value:17.2f}" for value in values), flush=True)
