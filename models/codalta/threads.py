"""Shares work among threads, above all a batch's reports.

The network lets go of the interpreter, so one thread's Python runs beside the others' arithmetic.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# In characters. The upper limit bounds the memory for any batch, and a group below the lower one pads its rows more.
_SMALLEST_GROUP, _LARGEST_GROUP = 2_000, 100_000


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on threads, with only two items for each in memory at once."""
    pool = ThreadPoolExecutor(threads)
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) == 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._libraries = ThreadpoolController()
        self._own = threading.local()

    def map(
        self, work: Callable[..., Iterable[Result]], lengths: Sequence[int], *columns: Sequence[Any]
    ) -> list[Result]:
        """Like `work(*columns)`, which has a result for each report, but in groups. Within `work`, just that."""
        if getattr(self._own, "working", False):
            return list(work(*columns))
        waiting = deque(groups(lengths, self.count))
        results: dict[int, Result] = {}

        def take_groups() -> None:
            self._own.working = True
            try:
                for group in _drained(waiting):
                    own = work(*([column[place] for place in group] for column in columns))
                    results.update(zip(group, own, strict=True))
            finally:
                self._own.working = False
                # After an error, the other threads stop too.
                waiting.clear()

        # NumPy's own threads would only spin between its small products.
        with self._libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(self.count, "coder") as pool:
            others = [pool.submit(take_groups) for _ in range(min(self.count, len(waiting)) - 1)]
            take_groups()
            for other in others:
                other.result()
        return [results[place] for place in range(len(lengths))]


def groups(lengths: Sequence[int], threads: int) -> Iterator[list[int]]:
    """Positions of reports, the longest first.

    For several threads the groups shrink. That keeps the threads out of step, and lets them end together.
    """
    left, shares = sum(lengths), 2 * threads - 1
    group: list[int] = []
    size = 0
    for place in sorted(range(len(lengths)), key=lambda place: -lengths[place]):
        if group and size + lengths[place] // 2 > min(max(left // shares, _SMALLEST_GROUP), _LARGEST_GROUP):
            yield group
            group, size, left = [], 0, left - size
        group.append(place)
        size += lengths[place]
    if group:
        yield group


def _drained(waiting: deque[list[int]]) -> Iterator[list[int]]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()
