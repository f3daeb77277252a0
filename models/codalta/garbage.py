"""Keep Python's cycle collector out of work that builds many objects and few cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
