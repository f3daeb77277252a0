"""Codes a command's reports in batches: in this process at first, and in several once the job has proved long."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, cycle, islice
from typing import TypeVar

from codalta.coder import Coder
from codalta.codes import Method
from codalta.errors import InputError
from codalta_worker.runtime import capacity
from codalta_worker.settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")
# A module's function, so that it can be sent to another process.
Work = Callable[[Coder, Sequence[Item]], Sequence[Result]]

_BATCH_SIZE = 16
# Processes take a few seconds to start, which a shorter job would not win back.
_SECONDS_ALONE = 5.0
# One process keeps this many cores busy with a network. With more, its threads wait for the interpreter.
_USEFUL_THREADS = 2


def in_order(
    work: Work[Item, Result], items: Iterator[Item], name: Callable[[Item], object], coder: Coder, settings: Settings
) -> Iterator[tuple[Item, Result]]:
    """`settings` are those that the coder was loaded by. `name` tells the user where a failure came."""
    processes = capacity.layout(settings, capacity.this_machine()).processes
    would_gain = processes > min(coder.mentions.threads.count, _USEFUL_THREADS)
    batches, seconds = iter(lambda: list(islice(items, _BATCH_SIZE)), []), 0.0
    for batch in batches:
        if would_gain and seconds >= _SECONDS_ALONE:
            yield from _in_processes(work, chain([batch], batches), name, settings)
            return
        started = time.monotonic()
        results = work(coder, batch)
        seconds += time.monotonic() - started
        yield from zip(batch, results, strict=True)


def _in_processes(
    work: Work[Item, Result], batches: Iterable[Sequence[Item]], name: Callable[[Item], object], settings: Settings
) -> Iterator[tuple[Item, Result]]:
    # Slow to import, and a short job needs none of it.
    from codalta_worker.runtime.coder_process import PATIENCE_SECONDS, running_coders
    from codalta_worker.stages.failures import CoderError

    running: deque[tuple[Sequence[Item], Future[Sequence[Result]]]] = deque()

    def oldest() -> Iterator[tuple[Item, Result]]:
        batch, future = running.popleft()
        try:
            return zip(batch, future.result(), strict=True)
        except CoderError as error:
            raise InputError(f"coding stopped at {name(batch[0])}: {error}") from None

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


def _apply(
    work: Work[Item, Result], method: Method, batch: Sequence[Item], coders: Mapping[Method, Coder]
) -> Sequence[Result]:
    return work(coders[method], batch)
