"""Reads a hospital's export of coded discharges: CSV, xlsx or JSON Lines.

Codes that a spreadsheet has turned into numbers are left out, and reported.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path, PureWindowsPath

from codalta.codes import MAX_TEXT_LENGTH, Kind, Sex
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.files.tables import Row, column_key, read_lines, read_table, read_text
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, is_well_formed, spell
from codalta.training.discharges.columns import ALIASES, DIAGNOSES, POA, PRINCIPAL, Columns

Store = MutableMapping[str, LabelledDocument]

# 1 and 2 are the CMBD's.
_SEXES = {
    **dict.fromkeys(("1", "v", "hombre", "varon", "masculino", "male"), Sex.MALE),
    **dict.fromkeys(("2", "f", "mujer", "femenino", "female"), Sex.FEMALE),
}
# A man's letter and a woman's. H may be `hombre` or `hembra`, and M `mujer` or `masculino`, so it takes both to tell.
_SEX_LETTERS = (("h", "m"), ("v", "m"), ("v", "h"), ("m", "f"))
_OLDEST = 120

# What a spreadsheet makes of 3E00305: 3E+305, or 3,00E+305.
_EXPONENT = r"\d(?:[.,]\d+)?E[+-]\d+"
_GROUPED_THOUSANDS = r"[1-9]\d{0,2}(?:[.,]\d{3})+(?!\w)"
_ITEMS = {
    # The comma of "E11,9" is a mistyped dot: no diagnosis starts with a digit.
    Kind.DIAGNOSIS: re.compile(r"[A-Z]\d\w,\d\w*|[\w.]+"),
    Kind.PROCEDURE: re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+,0+(?!\w)|[\w.]+"),
}
# 0016070 loses its zeros. Seven digits, or a leading zero, show that a code came through whole.
_NUMBER = re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+[.,]0+|[1-9]\d{{0,5}}|[1-9]\d{{7,}}|INF")
_SHORTEST_PROCEDURE = 4
_NO_CODE = frozenset({"", "NULL", "NA", "NAN", "NONE"})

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


class CodeValidity(Enum):
    KNOWN = auto()
    # Shaped like a code, but not in the catalogue. Editions differ, so it is kept.
    UNKNOWN = auto()
    DAMAGED = auto()
    NOT_A_CODE = auto()


def read_codes(cell: str, kind: Kind, catalogue: Catalogue) -> Iterator[tuple[str, CodeValidity]]:
    for item in _ITEMS[kind].findall(cell.upper().replace("N/A", "")):
        code = bare(item.replace(",", ""))
        if code in _NO_CODE:
            continue
        whole_prefix = len(item) >= _SHORTEST_PROCEDURE and item.isdecimal() and catalogue.knows(item, kind)
        if kind is Kind.PROCEDURE and _NUMBER.fullmatch(item) and not whole_prefix:
            yield item, CodeValidity.DAMAGED
        elif not is_well_formed(code, kind):
            yield item, CodeValidity.NOT_A_CODE
        elif catalogue.knows(code, kind):
            yield spell(code, kind), CodeValidity.KNOWN
        elif _could_be_code(code, kind):
            yield spell(code, kind), CodeValidity.UNKNOWN
        else:
            yield item, CodeValidity.NOT_A_CODE


def _could_be_code(code: str, kind: Kind) -> bool:
    """Words such as AGUDA and BAZA have a code's shape too."""
    return code[1].isdigit() if kind is Kind.DIAGNOSIS else len(code) >= _SHORTEST_PROCEDURE and not code.isalpha()


def plain_identifier(identifier: str) -> str:
    """A spreadsheet drops leading zeros and writes 1001 as 1.001 or 1001.0, and Windows ignores case."""
    if number := _FORMATTED_NUMBER.fullmatch(identifier):
        identifier = re.sub(r"\D", "", number[1])
    return identifier.casefold().lstrip("0") or identifier


class _ReportFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def text(self, row: Row, name: str) -> str:
        """The text of the file with that name, whatever folder the row gives. Empty if there is no such file."""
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
    # False for a table with no column for them.
    has_procedures: bool = True


def read_export(path: Path, catalogue: Catalogue, texts: Path | None = None) -> Export:
    """`texts` is the folder of reports, if they are not in the table. It defaults to the table's own."""
    rows = list(_rows(path))
    documents: dict[str, LabelledDocument] = {}
    export = _read(path, lambda: rows, catalogue, texts, documents)
    return replace(export, documents=tuple(documents.values()))


def spool_export(path: Path, catalogue: Catalogue, texts: Path | None, store: Store) -> Export:
    """As `read_export`, but the documents go to `store` by their ids, so that they need not fit in memory."""
    return _read(path, lambda: _rows(path), catalogue, texts, store)


def _read(
    path: Path, rows: Callable[[], Iterable[Row]], catalogue: Catalogue, texts: Path | None, store: Store
) -> Export:
    samples: dict[str, list[str]] = {}
    for key, cell in (item for row in rows() for item in row.cells.items()):
        if len(own := samples.setdefault(key, [])) < _SAMPLED_CELLS and cell:
            own.append(cell)
    columns = Columns.of(samples)
    sexes = _sexes(cell for key in columns.sex for cell in samples[key])
    reader = _Reader(path, columns, sexes, catalogue, _ReportFiles(texts or path.parent), store)
    for row in rows():
        reader.add(row)
    reader.finish()
    overlooked = (f"{path}: column {key} {_UNREAD}" for key in columns.unread if _holds_codes(samples[key], catalogue))
    return Export(
        documents=(),
        notices=(*overlooked, *reader.notices()),
        layouts=(f"{path}: {columns.describe()}",),
        has_procedures=bool(columns.procedures),
    )


def _sexes(cells: Iterable[str]) -> dict[str, Sex]:
    """What each value of a table's column means. A column with a 0 is coded in some other way, so it is not read."""
    seen = {column_key(plain_identifier(cell)) for cell in cells}
    pairs = [{man: Sex.MALE, woman: Sex.FEMALE} for man, woman in _SEX_LETTERS if {man, woman} <= seen]
    return {} if "0" in seen else _SEXES | (pairs[0] if len(pairs) == 1 else {})


def _age(cell: str) -> float | None:
    """An age of 0 years does not say whether a baby is newborn, which its report does."""
    years = re.fullmatch(r"(\d{1,3})(?:[.,]\d+)?(?: ?años?)?", cell.lower())
    return int(years[1]) if years and 0 < int(years[1]) <= _OLDEST else None


def _holds_codes(cells: Sequence[str], catalogue: Catalogue) -> bool:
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

    for number, line in enumerate(read_lines(path), 1):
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
    def __init__(
        self,
        path: Path,
        columns: Columns,
        sexes: dict[str, Sex],
        catalogue: Catalogue,
        files: _ReportFiles,
        store: Store,
    ) -> None:
        self._path, self._columns, self._catalogue, self._files = path, columns, catalogue, files
        self._sexes, self._documents = sexes, store
        self._first_line: dict[str, int] = {}
        # By problem, its lines in order and once each.
        self._lines: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._unknown: Counter[str] = Counter()
        self._validities: Counter[CodeValidity] = Counter()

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
            sex=self._sexes.get(column_key(plain_identifier(_first(row, columns.sex)))),
            age_years=_age(_first(row, columns.age)),
        )
        self._first_line.setdefault(name, row.line)
        self._documents[name] = self._merge(row, self._documents[name], found) if name in self._documents else found

    def _merge(self, row: Row, earlier: LabelledDocument, later: LabelledDocument) -> LabelledDocument:
        """Joins two rows of one discharge, as some exports give a row to each code."""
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
        markers = {code: poa for column in columns for code, poa in self._markers(row, column)}
        for code, validity in read_codes(" ".join(row[column] for column in columns), kind, self._catalogue):
            self._validities[validity] += 1
            if validity in (CodeValidity.DAMAGED, CodeValidity.NOT_A_CODE):
                self._lines[_DAMAGED if validity is CodeValidity.DAMAGED else _NOT_A_CODE][row.line] = None
                continue
            labels.append(Label(code=code, kind=kind, poa=markers.get(code, "")))
            if validity is CodeValidity.UNKNOWN:
                self._unknown[code] += 1
        return labels

    def _markers(self, row: Row, column: str) -> Iterable[tuple[str, str]]:
        """POAD2 marks D2. A cell of several codes needs as many markers, in their order."""
        if not (markers := [word[0] for word in re.findall(r"[\w-]+", row[POA + column].upper())]):
            return ()
        codes = [code for code, _ in read_codes(row[column], Kind.DIAGNOSIS, self._catalogue)]
        return zip(codes, markers, strict=True) if len(codes) == len(markers) else ()

    def _text(self, row: Row, name: str) -> str:
        text = _first(row, self._columns.text)
        if len(text) == _EXCEL_CELL_LIMIT:
            self._lines[_CUT][row.line] = None
        names_file = text.lower().endswith(".txt") and "\n" not in text and len(text) < _LONGEST_PATH
        if names_file or not text:
            text = self._files.text(row, text or _first(row, self._columns.file) or name)
        if len(text) > MAX_TEXT_LENGTH:
            raise row.error(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
        # This is how a workbook stores a carriage return.
        return text.replace("_x000D_", "\r")

    def finish(self) -> None:
        """Keeps the documents that have a text and a code. The others are reported in the notices."""
        has_text = False
        for name, line in self._first_line.items():
            document = self._documents[name]
            has_text |= bool(document.text)
            if not (document.text and document.labels):
                self._lines[_NO_CODES if document.text else _NO_TEXT][line] = None
                del self._documents[name]
        if self._first_line and not has_text:
            raise self._error("no row has a text; add a column Texto, or give --texts a folder of ID.txt files")
        if not self._documents or self._validities[CodeValidity.UNKNOWN] > self._validities[CodeValidity.KNOWN]:
            raise self._error(f"found no codes of the edition in force ({self._catalogue.edition}), or mostly others")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._path}: {problem}. Its columns were read as {self._columns.describe()}")

    def notices(self) -> Iterator[str]:
        for problem, lines in self._lines.items():
            # Every damaged row is named: each needs mending.
            named = ", ".join(map(str, lines)) if problem == _DAMAGED else _listing(list(lines))
            yield f"{self._path}, line{'s' * (len(lines) > 1)} {named}: {problem}"
        if counts := [f"{code} ({count})" for code, count in self._unknown.most_common()]:
            yield f"{self._path}: codes kept although the catalogue lacks them ({len(counts):,}): {_listing(counts)}"
