"""Files that only their owner can read, since they hold reports or secrets."""

import os
import tempfile
from pathlib import Path


def make_folder(folder: Path) -> None:
    """Create what is missing of the path. A folder that exists keeps the mode that its owner chose."""
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)


def write(path: Path, text: str) -> None:
    """Replace the file at once and durably: a reader sees the old text or the new."""
    make_folder(path.parent)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".", delete=False) as file:
        try:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
