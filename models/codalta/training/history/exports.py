"""Reading a hospital's export of coded discharges: CSV, xlsx or JSON Lines."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

from codalta.codes import MAX_TEXT_LENGTH, Kind
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.tables import Row, column_key, read_table, read_text
from codalta.terminology.catalogue import Catalogue
from codalta.training.history.code_cells import Verdict, read_codes

# Column keys, in order of preference.
_ID = ("id", "idinforme", "episodio", "idepisodio", "nepisodio", "numepisodio", "icu", "nicu", "contacto", "documento")
_PATIENT = ("patient", "patientid", "idpaciente", "nhc", "historia", "numhistoria", "nhistoria", "cip", "paciente")
_TEXT = ("text", "texto", "textoinforme", "informe", "informealta", "informedealta", "report")
_FILE = ("file", "fichero", "archivo", "ruta")
_PRINCIPAL = ("d1", "d01", "c1", "dp", "diag1", "diagnostico1", "diagnosticoprincipal", "principaldiagnosis")
_ALIASES = dict.fromkeys(_PRINCIPAL, "principal") | dict.fromkeys(("diagnosticos", "diagnostico"), "diagnoses")
_CODE_COLUMNS = {
    Kind.DIAGNOSIS: re.compile(
        r"principal|diagnoses|diagnosticossecundarios|otrosdiagnosticos|(d|c|ds|diag|diagnostico(secundario)?)\d\d?"
    ),
    Kind.PROCEDURE: re.compile(r"procedures|procedimientos?|(p|proc|procext|procedimiento)\d\d?"),
}
_FORMATTED_NUMBER = re.compile(r"(\d+(?:[.,\s]\d{3})*)(?:[.,]00?)?")
_EXCEL_CELL_LIMIT = 32_767
_LISTED = 20

_DAMAGED = "a procedure code that a spreadsheet has turned into a number was left out; export the column as text"
_NOT_A_CODE = "something that is not a CIE-10-ES code was left out"
_NO_CODES = "the row was left out, as it has no code"
_NO_TEXT = "the row was left out, as its text is empty or its file is missing"
_CUT = f"the text was probably cut at Excel's limit of {_EXCEL_CELL_LIMIT:,} characters"


@dataclass(frozen=True, kw_only=True, slots=True)
class Export:
    """`notices` tell what was left out or looks wrong. They give line numbers, and never a cell's words."""

    documents: tuple[LabelledDocument, ...]
    notices: tuple[str, ...]


def read_export(path: Path, catalogue: Catalogue, texts: Path | None = None) -> Export:
    """`texts` is the folder of reports, if they are not in the table. It defaults to the table's own."""
    reader = _Reader(catalogue, texts or path.parent)
    for row in _rows(path):
        reader.add(row)
    return reader.finish(path)


def _rows(path: Path) -> Iterator[Row]:
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _json_rows(path)
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError(f"{path}: save the table as .xlsx or CSV")
    try:
        return read_table(path, ["principal"], _ALIASES, comments=False)
    except InputError as error:
        if "no header row" not in str(error):
            raise
    return read_table(path, ["diagnoses"], _ALIASES, comments=False)


def _json_rows(path: Path) -> Iterator[Row]:
    def cell(value: object) -> str:
        return " ".join(map(cell, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line).items()
            cells = {_ALIASES.get(column_key(name), column_key(name)): cell(value) for name, value in fields}
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{path}, line {number}: JSON Lines has one whole JSON object on each line") from None
        yield Row(path=path, line=number, cells=cells)


def _first(row: Row, columns: Sequence[str]) -> str:
    return next(filter(None, (row[column] for column in columns)), "")


def _plain(identifier: str) -> str:
    """A spreadsheet drops leading zeros and writes 1001 as 1.001 or 1001.0, and Windows ignores case."""
    if number := _FORMATTED_NUMBER.fullmatch(identifier):
        identifier = re.sub(r"\D", "", number[1])
    return identifier.casefold().lstrip("0") or identifier


def _listing(items: Sequence[object]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more


class _Reader:
    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        self._catalogue, self._folder = catalogue, folder
        self._documents: dict[str, LabelledDocument] = {}
        self._first_line: dict[str, int] = {}
        self._lines: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._unknown: Counter[str] = Counter()
        self._verdicts: Counter[Verdict] = Counter()

    def add(self, row: Row) -> None:
        name = _first(row, _ID) or f"{row.path.stem}:{row.line}"
        principal = self._labels(row, "principal", Kind.DIAGNOSIS)
        others = [
            label
            for column in row.cells
            for kind, pattern in _CODE_COLUMNS.items()
            if column != "principal" and pattern.fullmatch(column)
            for label in self._labels(row, column, kind)
        ]
        found = LabelledDocument(
            id=name,
            text=self._text(row, name),
            labels=tuple(dict.fromkeys(principal + others)),
            principal=principal[0].code if principal else None,
            patient=_plain(_first(row, _PATIENT)) or None,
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

    def _labels(self, row: Row, column: str, kind: Kind) -> list[Label]:
        labels = []
        for code, verdict in read_codes(row[column], kind, self._catalogue):
            self._verdicts[verdict] += 1
            if verdict in (Verdict.DAMAGED, Verdict.NOT_A_CODE):
                self._lines[_DAMAGED if verdict is Verdict.DAMAGED else _NOT_A_CODE][row.line] = None
                continue
            labels.append(Label(code=code, kind=kind))
            if verdict is Verdict.UNKNOWN:
                self._unknown[code] += 1
        return labels

    def _text(self, row: Row, name: str) -> str:
        text = _first(row, _TEXT)
        if len(text) == _EXCEL_CELL_LIMIT:
            self._lines[_CUT][row.line] = None
        names_file = text.lower().endswith(".txt") and "\n" not in text and len(text) < 260
        if names_file or not text:
            text = self._file_text(row, text or _first(row, _FILE) or name)
        if len(text) > MAX_TEXT_LENGTH:
            raise row.error(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        # A workbook spells a carriage return so.
        return text.replace("_x000D_", "\r")

    def _file_text(self, row: Row, name: str) -> str:
        paths = self._files.get(_plain(re.sub(r"(?i)\.txt$", "", PureWindowsPath(name).name)), [])
        exact = [path for path in paths if PureWindowsPath(name).name in (path.name, path.stem)]
        if len(exact or paths) > 1:
            raise row.error(f"more than one file in {self._folder} could be this row's text")
        return read_text((exact or paths)[0]).strip() if paths else ""

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        if not self._folder.is_dir():
            raise InputError(f"{self._folder} is not a folder")
        files = defaultdict(list)
        for path in [*self._folder.glob("*"), *self._folder.glob("*/*")]:
            if path.suffix.lower() == ".txt":
                files[_plain(path.stem)].append(path)
        return files

    def finish(self, path: Path) -> Export:
        kept = []
        for name, document in self._documents.items():
            if document.text and document.labels:
                kept.append(document)
            else:
                self._lines[_NO_CODES if document.text else _NO_TEXT][self._first_line[name]] = None
        if self._documents and not any(document.text for document in self._documents.values()):
            raise InputError(f"{path}: no row has a text; add a column text, or give --texts a folder of ID.txt files")
        if not kept or self._verdicts[Verdict.UNKNOWN] > self._verdicts[Verdict.KNOWN]:
            raise InputError(f"{path}: found no CIE-10-ES codes, or mostly others, in diagnoses or D1, D2 and so on")
        notices = []
        for problem, lines in self._lines.items():
            # Every damaged row is named: each needs mending.
            named = ", ".join(map(str, lines)) if problem == _DAMAGED else _listing(list(lines))
            notices.append(f"{path}, line{'s' * (len(lines) > 1)} {named}: {problem}")
        if self._unknown:
            counts = [f"{code} ({count})" for code, count in self._unknown.most_common()]
            notices.append(
                f"{path}: codes kept although the catalogue lacks them ({len(counts):,}): {_listing(counts)}"
            )
        return Export(documents=tuple(kept), notices=tuple(notices))
