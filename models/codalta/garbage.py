"""Keep Python's cycle collector out of work that builds many objects, and keep or give back freed memory."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The GNU C library's numbers for two settings of its allocator, with their defaults.
_TRIM_THRESHOLD, _MOST_MAPPINGS = -1, -4
_USUAL = {_TRIM_THRESHOLD: 128 << 10, _MOST_MAPPINGS: 65_536}
_KEEPING = {_TRIM_THRESHOLD: -1, _MOST_MAPPINGS: 0}


def release_free_memory() -> None:
    """The GNU C library keeps what was freed between blocks that are still in use, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def memory_kept() -> Iterator[None]:
    """Freed arrays stay with the process. The system would otherwise clear their pages anew for each training step."""
    _set_allocator(_KEEPING)
    try:
        yield
    finally:
        _set_allocator(_USUAL)
        release_free_memory()


def _set_allocator(settings: dict[int, int]) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting in settings.items():
            mallopt(*setting)


@contextmanager
def collection_paused() -> Iterator[None]:
    """The collector walks a long report's words again and again, which took a third of its time. It runs afterwards."""
    if not gc.isenabled():
        # Whoever disabled it, perhaps on another thread, enables it again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
