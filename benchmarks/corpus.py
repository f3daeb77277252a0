"""The reports that the benchmarks time."""

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from codalta.errors import InputError
from codalta.files.tables import decode

# MLLP frames its messages with some of these.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_SENTENCE_END = re.compile(r"(?<=\.)\s+")


def read_corpus(path: Path) -> list[str]:
    """The distinct texts of a folder of .txt files, or of a .jsonl.gz whose records have a `text`."""
    if path.is_file() and path.name.endswith(".jsonl.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            texts = [json.loads(line)["text"] for line in lines]
    else:
        texts = [decode(file.read_bytes()) for file in sorted(path.glob("*.txt"))]
    if not texts:
        raise InputError(f"{path} is neither a folder of .txt reports nor a .jsonl.gz")
    return list(dict.fromkeys(_CONTROL.sub(" ", text).strip() for text in texts))


def recombined(texts: Sequence[str]) -> Iterator[str]:
    """New reports without end. A sentence joins the halves of two, so that a cache without a bound keeps growing."""
    random = Random(0)
    reports = [[sentence.split() for sentence in _SENTENCE_END.split(text)] for text in texts]
    sentences = [sentence for report in reports for sentence in report]

    def spliced() -> str:
        first, second = random.choices(sentences, k=2)
        return " ".join(first[: len(first) // 2] + second[len(second) // 2 :])

    while True:
        yield "\n".join(spliced() for _ in random.choice(reports))
