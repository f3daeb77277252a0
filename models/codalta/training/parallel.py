"""Read Spanish texts with their English translations."""

import gzip
import json
from pathlib import Path

from codalta.errors import InputError


def read_parallel(path: Path) -> list[tuple[str, str]]:
    """JSON Lines, gzipped or not, each with a Spanish text in `es` and its English translation in `en`."""
    try:
        data = path.read_bytes()
        rows = [
            json.loads(line)
            for line in (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()
            if line.strip()
        ]
        return [(str(row["es"]), str(row["en"])) for row in rows]
    except (OSError, EOFError, ValueError, KeyError, TypeError):
        raise InputError(f"{path}: expected JSON Lines in UTF-8 with the fields es and en") from None
