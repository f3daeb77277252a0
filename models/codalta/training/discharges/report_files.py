"""Reports that lie in a folder, one to a file, beside the table that names them."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath

from codalta.errors import InputError
from codalta.files.tables import Row, read_text

_FORMATTED_NUMBER = re.compile(r"(\d+(?:[.,\s]\d{3})*)(?:[.,]00?)?")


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
