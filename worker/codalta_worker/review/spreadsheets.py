"""Files for export: private, whole or absent, and with every cell as text."""

import codecs
import csv
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from codalta.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> int:
    """Returns the number of rows."""
    writers = {".csv": _write_csv, ".xlsx": _write_workbook}
    if not (write := writers.get(path.suffix.lower())):
        raise InputError(f"{path}: the name must end in .csv or .xlsx")
    with _replacing(path) as file:
        return write(file, columns, rows)


def write_lines(path: Path, lines: Iterable[str]) -> int:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: the name must end in .jsonl")
    with _replacing(path) as file:
        return sum(bool(file.write(line.encode())) for line in lines)


def _write_csv(file: IO[bytes], columns: Sequence[str], rows: Iterable[Sequence[str]]) -> int:
    """As a Spanish spreadsheet opens it: semicolons, and UTF-8 with its mark."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=";")
    writer.writerow(columns)
    count = 0
    for row in rows:
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row)
        count += 1
    return count


def _write_workbook(file: IO[bytes], columns: Sequence[str], rows: Iterable[Sequence[str]]) -> int:
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(list(columns))
    count = 0
    for row in rows:
        cells = [WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value)) if value else None for value in row]
        for cell in filter(None, cells):
            cell.data_type, cell.number_format = "s", "@"
        sheet.append(cells)
        count += 1
    workbook.save(file)
    return count


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder) / path.name
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
