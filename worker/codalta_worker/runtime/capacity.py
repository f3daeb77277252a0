"""How many coder processes a worker starts, from the cores and the memory that it is given."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codalta.hardware import may_use_gpu, thread_count
from codalta_worker.settings import Settings

_GB = 2**30
# What is allowed for one coder process, and for the worker's own process with its parsers.
_ON_CPU, _ON_GPU, _WORKER = 1 * _GB, 2.5 * _GB, 1 * _GB
# A pack that has learnt a hospital's discharges is stored compressed.
_PACK_GROWTH = 4
# Past these, the worker's own process, or a coder's Python, sets the pace.
_MOST_PROCESSES, _MOST_THREADS = 8, 4


@dataclass(frozen=True, slots=True)
class Machine:
    cores: int
    # Bytes that the worker may fill.
    memory: float


@dataclass(frozen=True, slots=True)
class Layout:
    processes: int
    # In each.
    threads: int


def this_machine(root: Path = Path("/")) -> Machine:
    """A container sees all of its host, so its control group's limits count. Without one, half the memory is left."""
    quotas = [*_limits(root, "cpu.max"), *_limits(root, "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    cores = thread_count(min(map(math.ceil, quotas), default=sys.maxsize))
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits(root, "memory.max"), *_limits(root, "memory.limit_in_bytes")]
    return Machine(cores, min((limit for limit in limits if limit < installed), default=installed / 2))


def layout(settings: Settings, machine: Machine) -> Layout:
    each = _ON_GPU if may_use_gpu(settings.device) else _ON_CPU
    pack = sum(file.stat().st_size for file in settings.pack.rglob("*") if file.is_file()) if settings.pack else 0
    each += _PACK_GROWTH * pack + (_ON_CPU if settings.backfill_method != settings.method else 0)
    fitting = int((machine.memory - _WORKER) // each)
    processes = settings.coder_processes or max(min(machine.cores, fitting, _MOST_PROCESSES), 1)
    return Layout(processes, min(max(machine.cores // processes, 1), _MOST_THREADS))


def _limits(root: Path, *names: str) -> Iterator[float]:
    """A limit in this process's control group and in those above it: one number, or a quota divided by its period."""
    for folder in _groups(root, names[0].partition(".")[0]):
        with suppress(OSError, ValueError):
            limit, *period = (int(word) for name in names for word in (folder / name).read_text().split())
            if limit > 0:
                yield limit / math.prod(period)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of both versions of control groups. The second names no controller."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / group for group in (own, *own.parents))
