"""A hospital's own copy of the code sets: read from the publisher's tables, kept in the site folder."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.files.tables import Row, column_key, read_table, read_text
from codalta.terminology import bundled
from codalta.terminology.entry import Marker
from codalta.terminology.notation import bare, is_well_formed, spell

FORMAT_VERSION = 1

# As the Ministry spells them.
_MARKER_HEADINGS = {
    "Mujer": Marker.FEMALE,
    "Hombre": Marker.MALE,
    "Perinatal": Marker.PERINATAL,
    "Pediátrico": Marker.PAEDIATRIC,
    "Obstétrico": Marker.OBSTETRIC,
    "Adulto": Marker.ADULT,
    "Manifestación": Marker.MANIFESTATION,
    "Dp_no principal": Marker.NOT_PRINCIPAL,
    "Poa_Exento": Marker.POA_EXEMPT,
}
_MARKER_COLUMNS = {column_key(heading): marker for heading, marker in _MARKER_HEADINGS.items()}
_EXPECTED_HEADINGS = {Kind.DIAGNOSIS: ("Nodo_Final", *_MARKER_HEADINGS), Kind.PROCEDURE: ("Mujer", "Hombre")}
_ALIASES = {
    **dict.fromkeys(("code", "cod", "codigocie10es", "codigocie10"), "codigo"),
    **dict.fromkeys(("description", "title", "titulo", "literal", "descripcionlarga"), "descripcion"),
    **dict.fromkeys(("final", "esfinal", "codigofinal"), "nodofinal"),
    **dict.fromkeys(("manifestacionnodp", "manifestacionnoprincipal"), "manifestacion"),
    **dict.fromkeys(("noprincipal", "dpno", "nodp", "dxnoprincipal"), "dpnoprincipal"),
    **dict.fromkeys(("exentopoa", "exento", "poaexenta"), "poaexento"),
}
_COLUMNS = ("codigo", "descripcion")
# CodiEsp's lists have no header: they start with a code and a tab.
_HEADLESS = re.compile(r" *(?:[A-Z]{1,2}\d[\w.]{1,6}|\d\w{3,6}|[A-Z]{3}\w\wZZ) *(?:\t|$)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_YES = frozenset({"1", "10", "s", "si", "x", "y", "yes", "true", "verdadero"})
_NO = frozenset({"", "0", "00", "n", "no", "false", "falso"})
# Chapters and blocks have rows of their own in the Ministry's tables.
_GROUP = re.compile(r"cap.*|\d{1,2}|\(?\w{3}\s*[-–]\s*\w{3}\)?", re.IGNORECASE)


class ImportedCode(NamedTuple):
    title: str
    final: bool
    markers: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class ImportedSet:
    kind: Kind
    edition: str
    # The markers that the table has a column for. The others keep their bundled values.
    markers: frozenset[Marker]
    codes: Mapping[str, ImportedCode]


def read_published(
    path: Path, edition: str | None = None, kind: Kind | None = None
) -> tuple[ImportedSet, tuple[str, ...]]:
    """The codes of a Ministry table or a CodiEsp list, and the expected columns that it lacks.

    Without `kind`, the codes tell whether they are diagnoses or procedures.
    """
    rows = [_with_zeros(row) for row in _rows(path) if row["codigo"] and not _GROUP.fullmatch(row["codigo"])]
    if not rows:
        raise InputError(f"{path}: no codes found")
    kind = _kind(rows, kind)
    columns = {column for row in rows for column in row.cells}
    ordered = sorted({bare(row["codigo"]) for row in rows})
    parents = {code for code, following in pairwise(ordered) if following.startswith(code)}
    codes = {}
    for row in rows:
        code = bare(row["codigo"])
        if not is_well_formed(code, kind):
            raise row.error(f"{row['codigo'][:20]} is not a {kind} code")
        if kind is Kind.PROCEDURE:
            final = len(code) == 7
        else:
            final = _flag(row, "nodofinal") if "nodofinal" in columns else code not in parents
        markers = tuple(marker for column, marker in _MARKER_COLUMNS.items() if _flag(row, column))
        codes[code] = ImportedCode(" ".join(_CONTROL.sub(" ", row["descripcion"]).split()), final, markers)
    year = re.search(r"(?<!\d)20\d\d(?!\d)", path.name)
    imported = ImportedSet(
        kind=kind,
        edition=edition or (f"CIE-10-ES {year[0]}" if year else f"CIE-10-ES ({path.stem})"),
        markers=frozenset(marker for column, marker in _MARKER_COLUMNS.items() if column in columns),
        codes=codes,
    )
    return imported, tuple(heading for heading in _EXPECTED_HEADINGS[kind] if column_key(heading) not in columns)


def _rows(path: Path) -> Iterator[Row]:
    lines = [] if path.suffix.lower() == ".xlsx" else re.split(r"\r\n?|\n", read_text(path))
    if not _HEADLESS.match(next(filter(str.strip, lines), "")):
        yield from read_table(path, _COLUMNS, _ALIASES)
        return
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split("\t")]
        yield Row(path=path, line=number, cells=dict(zip(_COLUMNS, cells, strict=False)))


def _with_zeros(row: Row) -> Row:
    """A spreadsheet takes the procedure 0016070 for a number, and saves 16070."""
    code = row["codigo"]
    if code.isdigit() and not _is_bundled(code, Kind.PROCEDURE) and _is_bundled(code.zfill(7), Kind.PROCEDURE):
        return replace(row, cells={**row.cells, "codigo": code.zfill(7)})
    return row


def _kind(rows: Sequence[Row], stated: Kind | None) -> Kind:
    """By the codes that can be of one kind only, else by the kind that has most of them in the bundled edition."""
    certain: dict[Kind, list[Row]] = {kind: [] for kind in Kind}
    for row in rows:
        if kind := _only_kind(row["codigo"]):
            certain[kind].append(row)
    most, other = sorted(Kind, key=lambda kind: (kind is stated, len(certain[kind])), reverse=True)
    if certain[other]:
        stray = certain[other][0]
        advice = "import each kind from a table of its own" if certain[most] else f"use --kind {other}"
        raise stray.error(f"{stray['codigo'][:20]} is a {other} code, in a table of {most} codes; {advice}")
    if stated or certain[most]:
        return most
    known = {kind: sum(_is_bundled(row["codigo"], kind) for row in rows) for kind in Kind}
    if min(known.values()) * 2 >= max(known.values()):
        raise InputError(
            f"{rows[0].path}: codes such as {rows[0]['codigo'][:20]} do not tell whether these are diagnoses or "
            "procedures; add --kind diagnosis or --kind procedure"
        )
    return max(known, key=known.__getitem__)


def _only_kind(code: str) -> Kind | None:
    """B01 and F020 have the form of both kinds. So has B020ZZZ, but no diagnosis is written so."""
    if not is_well_formed(code, Kind.PROCEDURE) or ("." in code and code[0].isalpha()):
        return Kind.DIAGNOSIS if is_well_formed(code, Kind.DIAGNOSIS) else None
    is_procedure = code[0].isdigit() or code[1:2].isalpha() or (len(code) == 7 and _is_bundled(code, Kind.PROCEDURE))
    return Kind.PROCEDURE if is_procedure and not _is_bundled(code, Kind.DIAGNOSIS) else None


def _is_bundled(code: str, kind: Kind) -> bool:
    """Whether a code of the bundled edition starts so."""
    finals, code = bundled.finals(kind), spell(code, kind)
    return "".join(finals[(at := bisect_left(finals, code)) : at + 1]).startswith(code)


def _flag(row: Row, column: str) -> bool:
    value = column_key(row[column])
    if value in _NO:
        return False
    # Some tables mark a column with its initial or its name: M under Mujer.
    if value in _YES or column.startswith(value):
        return True
    raise row.error(f"{column} must be 1, 0 or empty, not {row[column][:20]}")


def stored_path(site: Path, kind: Kind) -> Path:
    return site / "catalogue" / f"{kind}.json"


def store(imported: ImportedSet, site: Path) -> Path:
    path = stored_path(site, imported.kind)
    content = {
        "format": FORMAT_VERSION,
        "edition": imported.edition,
        "markers": sorted(imported.markers),
        "codes": imported.codes,
    }
    draft = path.with_suffix(".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return path


def load_stored(site: Path, kind: Kind) -> ImportedSet | None:
    path = stored_path(site, kind)
    if not path.exists():
        return None
    try:
        content = json.loads(read_text(path))
        if content["format"] != FORMAT_VERSION:
            raise InputError(f"{path}: format {content['format']} is not {FORMAT_VERSION}; import the table again")
        return ImportedSet(
            kind=kind,
            edition=content["edition"],
            markers=frozenset(map(Marker, content["markers"])),
            codes={code: ImportedCode(*fields) for code, fields in content["codes"].items()},
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: damaged; import the table again") from None
