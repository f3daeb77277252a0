"""Reads text files and tables as people save them, and the shipped tables that a hospital's site folder extends."""

import codecs
import csv
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from codalta.errors import InputError

# Shipped files are in UTF-8, so their encoding need not be detected.
_PACKAGE = Path(__file__).parents[1]
_SEPARATORS = "\t;,|"
# Another separator opens a quoted cell that goes on below, where a report's heading could pass for the header.
_OPEN_QUOTE = re.compile(rf'[{"".join(_SEPARATORS)}] *"(?:[^"]|"")*+$')
_HEADER_SEARCH_ROWS = 20
# A cell may hold a whole report.
_LONGEST_CELL = 500_000
# A larger file is read a line at a time.
_LARGEST_WHOLE = 4_000_000

_Line = tuple[int, Sequence[str]]
_Choice = TypeVar("_Choice", bound=StrEnum)


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    """Stripped cells by column key. A column that the file lacks reads as empty."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")


def decode(data: bytes, charset: str = "") -> str:
    """By its byte order mark, else by the declared character set, else as Unicode, else as Windows-1252.

    The first that fits every byte is taken. The order is fixed, as statistical guesses misread.
    """
    # Slow to import, and the shipped tables do without them.
    import ftfy.bad_codecs  # noqa: F401 - Registers the Windows-1252 that has a character for every byte.
    from bs4.dammit import UnicodeDammit

    encodings = [*filter(None, [charset]), json.detect_encoding(data), "sloppy-windows-1252"]
    return (UnicodeDammit(data, user_encodings=encodings).unicode_markup or "") if data else ""


def read_text(path: Path) -> str:
    """A file's text with its line ends untouched, so that offsets point into the file as saved."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        return data.decode() if path.is_relative_to(_PACKAGE) else decode(data)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: not a whole gzip file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_lines(path: Path) -> Iterator[str]:
    """The lines of `read_text`, with their ends. A large file is never in memory whole, unless it is compressed."""
    try:
        if path.stat().st_size <= _LARGEST_WHOLE or path.suffix.lower() == ".gz":
            yield from io.StringIO(read_text(path), newline="")
            return
        with path.open(encoding=_encoding_of(path), newline="") as file:
            yield from file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _encoding_of(path: Path) -> str:
    """The one that `decode` would take."""
    import ftfy.bad_codecs  # noqa: F401

    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        try:
            deque(codecs.iterdecode(iter(lambda: file.read(_LARGEST_WHOLE), b""), encoding), maxlen=0)
        except UnicodeDecodeError:
            return "sloppy-windows-1252"
    return encoding


def column_key(heading: str) -> str:
    """A heading without case, accents, spaces or punctuation: `Nodo_Final` becomes `nodofinal`."""
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", heading).lower())


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None, *, comments: bool = True
) -> Iterator[Row]:
    """Rows of a delimited file, or of the first .xlsx sheet that has the `required` column keys.

    `aliases` renames column keys. Rows above the header and empty rows are passed over, and with `comments`
    those that start with `#`.
    """

    def key(heading: str) -> str:
        found = column_key(heading)
        return (aliases or {}).get(found, found)

    lacking, is_workbook = list(required), path.suffix.lower() == ".xlsx"
    for lines in _sheets(path) if is_workbook else _splittings(path):
        filled = (line for line in lines if any(line[1]) and not (comments and line[1][0].startswith("#")))
        for _, cells in islice(filled, _HEADER_SEARCH_ROWS):
            absent = [column for column in required if column not in map(key, cells)]
            if not absent:
                return _rows(path, cells, key, filled)
            lacking = min(lacking, absent, key=len)
            if not is_workbook and any(map(_OPEN_QUOTE.search, cells)):
                break
    raise InputError(f"{path}: no header row has the column {', '.join(lacking)}")


def read_headless(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """Rows of a tab-separated file that has no header. A cell holds no tab or line break, even in quotes."""
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        cells = [cell.strip().strip('"') for cell in line.rstrip().split("\t")]
        row = Row(path=path, line=number, cells=dict(zip(columns, cells, strict=False)))
        if len(cells) == len(columns):
            yield row
        elif any(cells):
            raise row.error(f"expected {len(columns)} cells separated by tabs: {', '.join(columns)}")


def _rows(path: Path, headings: Sequence[str], key: Callable[[str], str], lines: Iterable[_Line]) -> Iterator[Row]:
    columns = [key(heading) for heading in headings]
    if repeated := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise InputError(f"{path}: more than one column means {', '.join(repeated)}")
    for number, cells in lines:
        row = Row(path=path, line=number, cells=dict(zip(columns, cells, strict=False)))
        if any(cells[len(columns) :]):
            raise row.error("more cells than the header has columns; quote a cell that holds the separator")
        if cells != headings:
            yield row


def _splittings(path: Path) -> Iterator[Iterator[_Line]]:
    """The file read with each separator in turn. The one that reveals the header is the right one."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    for separator in _SEPARATORS:
        yield _delimited(path, separator)


def _delimited(path: Path, separator: str) -> Iterator[_Line]:
    reader = csv.reader(read_lines(path), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, list(map(str.strip, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def _sheets(path: Path) -> Iterator[Iterator[_Line]]:
    # Slow to import, and the coder reads no workbook.
    from xml.etree.ElementTree import ParseError
    from zipfile import BadZipFile

    import openpyxl

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'not an Excel workbook'}") from None
    except (BadZipFile, KeyError, ParseError):
        raise InputError(f"{path}: not an Excel workbook, or an encrypted one") from None
    for sheet in workbook.worksheets:
        rows = enumerate(sheet.iter_rows(values_only=True), 1)
        yield ((number, ["" if cell is None else str(cell).strip() for cell in cells]) for number, cells in rows)


def read_with_site(shipped: Path, required: Sequence[str], site: Path | None) -> Iterator[Row]:
    """The shipped rows, then those of the site's file of the same name, so that a later row can overrule.

    The site's file may be in any letter case, and saved as .tsv, .csv, .txt or .xlsx.
    """
    for path in (shipped, *site_files(shipped.stem, site)):
        yield from read_table(path, required)


def site_files(stem: str, site: Path | None) -> list[Path]:
    if site is None:
        return []
    try:
        paths = sorted(site.iterdir())
    except OSError as error:
        raise InputError(f"the site folder {site}: {error.strerror}") from None
    names = {f"{stem}{suffix}" for suffix in (".tsv", ".csv", ".txt", ".xlsx")}
    return [path for path in paths if path.name.lower() in names]


def choice(row: Row, column: str, choices: type[_Choice], default: _Choice | None = None) -> _Choice:
    """The member that a cell names, whatever its case, spaces or underscores. An empty cell gives any default."""
    if default and not row[column]:
        return default
    if member := _members(choices).get(column_key(row[column])):
        return choices(member)
    raise row.error(f"{column} is {row[column]!r}, but must be one of {', '.join(choices)}")


@cache
def _members(choices: type[StrEnum]) -> dict[str, str]:
    return {column_key(member): member for member in choices}
