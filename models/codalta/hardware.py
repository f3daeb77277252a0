"""The cores and the GPU that this process may use, found without a slow import."""

import os
from pathlib import Path

from codalta.codes import Device

# A driver: native, or Windows's through WSL.
_GPU_FILES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))


def thread_count(most: int) -> int:
    """OMP_NUM_THREADS, or else one for each core, up to `most`."""
    threads = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(threads) if threads.isdigit() and int(threads) else min(cores, most)


def may_use_gpu(device: Device) -> bool:
    """Whether a GPU was asked for, or is allowed and has a driver. It may still prove unusable."""
    return device == "cuda" or (device == "auto" and any(map(Path.exists, _GPU_FILES)))
