"""Tables that ship inside the package and that a hospital extends from a folder of its own."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TypeVar

from codalta.errors import InputError
from codalta.tables import Row, column_key, read_table

_Choice = TypeVar("_Choice", bound=StrEnum)


def read_data(shipped: Path, required: Sequence[str], site: Path | None) -> Iterator[Row]:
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


def choice(row: Row, column: str, choices: type[_Choice]) -> _Choice:
    """The member that a cell names, whatever its case, spaces or underscores."""
    if member := _members(choices).get(column_key(row[column])):
        return choices(member)
    raise row.error(f"{column} is {row[column]!r}, but must be one of {', '.join(choices)}")


@cache
def _members(choices: type[StrEnum]) -> dict[str, str]:
    return {column_key(member): member for member in choices}
