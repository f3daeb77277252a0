"""Keep Python's cycle collector out of work that builds many objects and few cycles, and give back freed memory."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def release_free_memory() -> None:
    """The GNU C library keeps what was freed between blocks that are still in use, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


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
