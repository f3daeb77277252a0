"""Codes the batches of `codalta code`: in this process at first, and in several once the job has proved long."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, cycle
from typing import TypeVar

from codalta.coder import Coder
from codalta.codes import Method
from codalta.errors import InputError
from codalta_worker.coding_files.reading import FileReport
from codalta_worker.runtime import capacity
from codalta_worker.settings import Settings

Result = TypeVar("Result")
Batch = Sequence[FileReport]
# A module's function, so that it can be sent to another process.
Work = Callable[[Coder, Batch], Sequence[Result]]

# Processes take a few seconds to start, which a shorter job would not win back.
_SECONDS_ALONE = 5.0
# One process keeps this many cores busy with a network. With more, its threads wait for the interpreter.
_USEFUL_THREADS = 2


def in_order(
    work: Work[Result], batches: Iterator[Batch], coder: Coder, settings: Settings
) -> Iterator[tuple[FileReport, Result]]:
    """`settings` are those that the coder was loaded by."""
    processes = capacity.layout(settings, capacity.this_machine()).processes
    would_gain = processes > min(coder.mentions.threads.count, _USEFUL_THREADS)
    seconds = 0.0
    for batch in batches:
        if would_gain and seconds >= _SECONDS_ALONE:
            yield from _in_processes(work, chain([batch], batches), settings)
            return
        started = time.monotonic()
        results = work(coder, batch)
        seconds += time.monotonic() - started
        yield from zip(batch, results, strict=True)


def _in_processes(
    work: Work[Result], batches: Iterable[Batch], settings: Settings
) -> Iterator[tuple[FileReport, Result]]:
    # Slow to import, and a short job needs none of it.
    from codalta_worker.runtime.coder_process import PATIENCE_SECONDS, running_coders
    from codalta_worker.stages.failures import CoderError

    running: deque[tuple[Batch, Future[Sequence[Result]]]] = deque()

    def oldest() -> Iterator[tuple[FileReport, Result]]:
        batch, future = running.popleft()
        try:
            return zip(batch, future.result(), strict=True)
        except CoderError as error:
            raise InputError(f"coding stopped at {batch[0].path}: {error}") from None

    # The processes stop first, which ends any thread that still waits for one.
    with ExitStack() as threads, running_coders(settings, settings.method) as processes:
        turns = [(threads.enter_context(ThreadPoolExecutor(1)), process) for process in processes]
        try:
            for batch, (thread, process) in zip(batches, cycle(turns)):
                task = partial(_apply, work, settings.method, batch)
                running.append((batch, thread.submit(process.run, task, PATIENCE_SECONDS)))
                # Each process has its next batch waiting.
                if len(running) == 2 * len(processes):
                    yield from oldest()
            while running:
                yield from oldest()
        finally:
            for _, future in running:
                future.cancel()


def _apply(work: Work[Result], method: Method, batch: Batch, coders: Mapping[Method, Coder]) -> Sequence[Result]:
    return work(coders[method], batch)
