"""Writes an export's file: readable only by its owner, whole or not at all, and with no text taken for a formula."""

import codecs
import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from codalta.errors import InputError
from codalta_worker import private_files

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

_Record = TypeVar("_Record")
_Cell = str | int
_Writer = Callable[[IO[bytes], Sequence[str], Iterable[Sequence[_Cell]]], int]


def write_table(
    path: Path,
    columns: Mapping[str, Callable[[_Record], _Cell]],
    records: Iterable[_Record],
    widths: Sequence[int] = (),
) -> int:
    """Write a row for each record, and return their number. `columns` maps each heading to the maker of its cell."""
    writers: dict[str, _Writer] = {".csv": write_csv, ".xlsx": partial(_write_workbook, widths=widths)}
    if not (write := writers.get(path.suffix.lower())):
        raise InputError(f"{path}: the name must end in .csv or .xlsx")
    with _replacing(path) as file:
        return write(file, list(columns), ([cell(record) for cell in columns.values()] for record in records))


def write_lines(path: Path, lines: Iterable[str]) -> int:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: the name must end in .jsonl")
    with _replacing(path) as file:
        return sum(bool(file.write(line.encode())) for line in lines)


def write_csv(file: IO[bytes], columns: Sequence[str], rows: Iterable[Sequence[_Cell]]) -> int:
    """Write CSV as a Spanish spreadsheet expects it: semicolons, and UTF-8 with a byte order mark."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=";")
    writer.writerow(columns)
    count = 0
    for row in rows:
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in map(str, row))
        count += 1
    return count


def _write_workbook(
    file: IO[bytes], columns: Sequence[str], rows: Iterable[Sequence[_Cell]], widths: Sequence[int]
) -> int:
    # Slow to import, and only a workbook needs it.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    def as_text(value: str) -> object:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    for place, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(place)].width = width
    sheet.append(list(columns))
    count = 0
    for row in rows:
        sheet.append([value if isinstance(value, int) else as_text(value) if value else None for value in row])
        count += 1
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{count + 1}"
    workbook.save(file)
    return count


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    try:
        with private_files.replacing(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
