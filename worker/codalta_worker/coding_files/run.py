"""One run of `codalta code`: sources in batches through the coder, into one of the formats."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

from rich.console import Console

from codalta.coder import Coder
from codalta.codes import Coding
from codalta.mentions.mention import RankedCode
from codalta_worker.coding_files.sources import Remark, Source
from codalta_worker.coding_files.table import print_coding, printable

_BATCH_SIZE = 16


class Run:
    def __init__(self, coder: Coder, items: Iterable[Source | Remark]) -> None:
        self._coder = coder
        self._items = items
        self.failed = False

    def print_tables(self) -> None:
        # A terminal that lacks a character shows a question mark.
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        console = Console(highlight=False)
        for source, coding in self._codings():
            print_coding(console, source.name, coding)

    def write_lines(self, line: Callable[[Source, Coding], bytes], file: Path | None) -> None:
        with file.open("wb") if file else nullcontext(sys.stdout.buffer) as out:
            for source, coding in self._codings():
                out.write(line(source, coding))
                out.flush()

    def write_codiesp(self, folder: Path) -> None:
        from codalta.evaluation.codiesp import write_predictions  # The other formats need no scorer.

        predictions: dict[str, tuple[RankedCode, ...]] = {}
        for batch in self._batches():
            for source, ranked in zip(batch, self._coder.rank([each.report.text for each in batch]), strict=True):
                if source.name in predictions or not source.name.isprintable():
                    self._tell(Remark(f"{source.path}: this format needs a unique, printable name", failure=True))
                else:
                    predictions[source.name] = ranked
        write_predictions(folder, predictions)

    def _codings(self) -> Iterator[tuple[Source, Coding]]:
        for batch in self._batches():
            yield from zip(batch, self._coder.code_batch([source.report for source in batch]), strict=True)

    def _batches(self) -> Iterator[list[Source]]:
        sources = self._sources()
        while batch := list(islice(sources, _BATCH_SIZE)):
            yield batch

    def _sources(self) -> Iterator[Source]:
        for item in self._items:
            if isinstance(item, Source):
                yield item
            else:
                self._tell(item)

    def _tell(self, remark: Remark) -> None:
        self.failed |= remark.failure
        print(f"codalta: {printable(remark.text)}", file=sys.stderr)
