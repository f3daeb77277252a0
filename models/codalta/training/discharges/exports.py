"""Reading a hospital's export of coded discharges: CSV, xlsx or JSON Lines."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

from codalta.codes import MAX_TEXT_LENGTH, Kind
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.files.tables import Row, column_key, read_table, read_text
from codalta.terminology.catalogue import Catalogue
from codalta.training.discharges.columns import ALIASES, DIAGNOSES, PRINCIPAL, CodeValidity, Columns, read_codes

_FORMATTED_NUMBER = re.compile(r"(\d+(?:[.,\s]\d{3})*)(?:[.,]00?)?")
_EXCEL_CELL_LIMIT = 32_767
_LONGEST_PATH = 260
_LISTED = 20
_SAMPLED_CELLS = 20

_DAMAGED = "a procedure code that a spreadsheet has turned into a number was left out; export the column as text"
_NOT_A_CODE = "something that is not a CIE-10-ES code was left out"
_NO_CODES = "the row was left out, as it has no code"
_NO_TEXT = "the row was left out, as its text is empty or its file is missing"
_UNREAD = "holds codes, and was not read; if they belong to the discharge, head it like D2 or PROC2"
_CUT = f"the text was probably cut at Excel's limit of {_EXCEL_CELL_LIMIT:,} characters"


def plain_identifier(identifier: str) -> str:
    """A spreadsheet drops leading zeros and writes 1001 as 1.001 or 1001.0, and Windows ignores case."""
    if number := _FORMATTED_NUMBER.fullmatch(identifier):
        identifier = re.sub(r"\D", "", number[1])
    return identifier.casefold().lstrip("0") or identifier


class ReportFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def text(self, row: Row, name: str) -> str:
        """Of the file with that name, whatever folder the row puts it in. Empty if there is none."""
        file_name = PureWindowsPath(name).name
        alike = self._by_identifier.get(plain_identifier(re.sub(r"(?i)\.txt$", "", file_name)), [])
        paths = [path for path in alike if file_name in (path.name, path.stem)] or alike
        if len(paths) > 1:
            raise row.error(f"more than one file in {self._folder} could be this row's text")
        return read_text(paths[0]).strip() if paths else ""

    @cached_property
    def _by_identifier(self) -> dict[str, list[Path]]:
        if not self._folder.is_dir():
            raise InputError(f"{self._folder} is not a folder")
        files = defaultdict(list)
        for path in [*self._folder.glob("*"), *self._folder.glob("*/*")]:
            if path.suffix.lower() == ".txt":
                files[plain_identifier(path.stem)].append(path)
        return files


@dataclass(frozen=True, kw_only=True, slots=True)
class Export:
    documents: tuple[LabelledDocument, ...]
    # What was left out or looks wrong. They give line numbers, and never a cell's words.
    notices: tuple[str, ...] = ()
    # How each table's columns were understood.
    layouts: tuple[str, ...] = ()


def read_export(path: Path, catalogue: Catalogue, texts: Path | None = None) -> Export:
    """`texts` is the folder of reports, if they are not in the table. It defaults to the table's own."""
    rows = list(_rows(path))
    columns = Columns.of(dict.fromkeys(key for row in rows for key in row.cells))
    reader = _Reader(path, columns, catalogue, ReportFiles(texts or path.parent))
    for row in rows:
        reader.add(row)
    documents = reader.documents()
    overlooked = (f"{path}: column {key} {_UNREAD}" for key in columns.unread if _holds_codes(key, rows, catalogue))
    return Export(
        documents=documents, notices=(*overlooked, *reader.notices()), layouts=(f"{path}: {columns.describe()}",)
    )


def _holds_codes(column: str, rows: Sequence[Row], catalogue: Catalogue) -> bool:
    cells = list(islice(filter(None, (row[column] for row in rows)), _SAMPLED_CELLS))
    return 2 * sum(any(catalogue.is_final(cell, kind) for kind in Kind) for cell in cells) > len(cells)


def _rows(path: Path) -> Iterator[Row]:
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _json_rows(path)
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError(f"{path}: save the table as .xlsx or CSV")
    for column in (PRINCIPAL, DIAGNOSES):
        try:
            return read_table(path, [column], ALIASES, comments=False)
        except InputError as error:
            if "no header row" not in str(error):
                raise
    raise InputError(
        f"{path}: no header row has a column of diagnoses, such as D1, Diagnóstico principal or Diagnósticos"
    )


def _json_rows(path: Path) -> Iterator[Row]:
    def cell(value: object) -> str:
        return " ".join(map(cell, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line).items()
            cells = {ALIASES.get(column_key(name), column_key(name)): cell(value) for name, value in fields}
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{path}, line {number}: JSON Lines has one whole JSON object on each line") from None
        yield Row(path=path, line=number, cells=cells)


def _first(row: Row, columns: Sequence[str]) -> str:
    return next(filter(None, (row[column] for column in columns)), "")


def _listing(items: Sequence[object]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more


class _Reader:
    def __init__(self, path: Path, columns: Columns, catalogue: Catalogue, files: ReportFiles) -> None:
        self._path, self._columns, self._catalogue, self._files = path, columns, catalogue, files
        self._documents: dict[str, LabelledDocument] = {}
        self._first_line: dict[str, int] = {}
        # By problem, its lines in order and once each.
        self._lines: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._unknown: Counter[str] = Counter()
        self._verdicts: Counter[CodeValidity] = Counter()

    def add(self, row: Row) -> None:
        columns = self._columns
        name = _first(row, columns.id) or f"{row.path.stem}:{row.line}"
        principal = self._labels(row, columns.principal, Kind.DIAGNOSIS)
        diagnoses = self._labels(row, columns.diagnoses, Kind.DIAGNOSIS)
        procedures = self._labels(row, columns.procedures, Kind.PROCEDURE)
        found = LabelledDocument(
            id=name,
            text=self._text(row, name),
            labels=tuple(dict.fromkeys(principal + diagnoses + procedures)),
            principal=principal[0].code if principal else None,
            patient=plain_identifier(_first(row, columns.patient)) or None,
        )
        self._first_line.setdefault(name, row.line)
        self._documents[name] = self._merge(row, self._documents[name], found) if name in self._documents else found

    def _merge(self, row: Row, earlier: LabelledDocument, later: LabelledDocument) -> LabelledDocument:
        """Some exports give a row to each code."""
        if earlier.text and later.text and earlier.text != later.text:
            raise row.error(f"line {self._first_line[later.id]} has the same id and another text")
        return replace(
            earlier,
            text=earlier.text or later.text,
            labels=tuple(dict.fromkeys(earlier.labels + later.labels)),
            principal=earlier.principal or later.principal,
        )

    def _labels(self, row: Row, columns: Sequence[str], kind: Kind) -> list[Label]:
        labels = []
        for code, verdict in read_codes(" ".join(row[column] for column in columns), kind, self._catalogue):
            self._verdicts[verdict] += 1
            if verdict in (CodeValidity.DAMAGED, CodeValidity.NOT_A_CODE):
                self._lines[_DAMAGED if verdict is CodeValidity.DAMAGED else _NOT_A_CODE][row.line] = None
                continue
            labels.append(Label(code=code, kind=kind))
            if verdict is CodeValidity.UNKNOWN:
                self._unknown[code] += 1
        return labels

    def _text(self, row: Row, name: str) -> str:
        text = _first(row, self._columns.text)
        if len(text) == _EXCEL_CELL_LIMIT:
            self._lines[_CUT][row.line] = None
        names_file = text.lower().endswith(".txt") and "\n" not in text and len(text) < _LONGEST_PATH
        if names_file or not text:
            text = self._files.text(row, text or _first(row, self._columns.file) or name)
        if len(text) > MAX_TEXT_LENGTH:
            raise row.error(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        # A workbook spells a carriage return so.
        return text.replace("_x000D_", "\r")

    def documents(self) -> tuple[LabelledDocument, ...]:
        """Those with a text and a code. The others join the notices."""
        kept = []
        for name, document in self._documents.items():
            if document.text and document.labels:
                kept.append(document)
            else:
                self._lines[_NO_CODES if document.text else _NO_TEXT][self._first_line[name]] = None
        if self._documents and not any(document.text for document in self._documents.values()):
            raise self._error("no row has a text; add a column Texto, or give --texts a folder of ID.txt files")
        if not kept or self._verdicts[CodeValidity.UNKNOWN] > self._verdicts[CodeValidity.KNOWN]:
            raise self._error(f"found no codes of the edition in force ({self._catalogue.edition}), or mostly others")
        return tuple(kept)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._path}: {problem}. Its columns were read as {self._columns.describe()}")

    def notices(self) -> Iterator[str]:
        for problem, lines in self._lines.items():
            # Every damaged row is named: each needs mending.
            named = ", ".join(map(str, lines)) if problem == _DAMAGED else _listing(list(lines))
            yield f"{self._path}, line{'s' * (len(lines) > 1)} {named}: {problem}"
        if counts := [f"{code} ({count})" for code, count in self._unknown.most_common()]:
            yield f"{self._path}: codes kept although the catalogue lacks them ({len(counts):,}): {_listing(counts)}"
