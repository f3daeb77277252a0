"""The reports in files and folders of any supported format."""

import codecs
import mimetypes
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from codalta.codes import Report
from codalta.errors import InputError
from codalta.files.tables import decode
from codalta_integrations.attachments import extract_text
from codalta_integrations.attachments.forms import Form, form_of
from codalta_integrations.submission import Attachment
from codalta_worker.coding_files.sources import Remark, Source
from codalta_worker.settings import Settings

MAX_FILE_BYTES = 100_000_000
STANDARD_INPUT = Path("-")

_SUFFIXES = {".txt", ".hl7", ".json", ".pdf", ".rtf", ".htm", ".html", ".xhtml", ".xml", ".cda"}
_FHIR_MARK = b'"resourceType"'
_HL7 = re.compile(rb"[\s\x0b\x1c]*(?:(?:MSH|FHS|BHS)[^\w\s]{3}|<[^\n]*urn:hl7-org:v2xml)")


def read_paths(paths: Sequence[Path], settings: Settings) -> Iterator[Source | Remark]:
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look.
            yield from _read_folder(path, settings)
        else:
            yield from _read_file(path, settings, named=True)


def _read_folder(folder: Path, settings: Settings) -> Iterator[Source | Remark]:
    closed: list[OSError] = []
    files = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    yield from (Remark(f"{error.filename}: {error.strerror}", failure=True) for error in closed)
    others = Counter(file.suffix.lower() or "no suffix" for file in files if file.suffix.lower() not in _SUFFIXES)
    if others:
        counts = ", ".join(f"{count} × {suffix}" for suffix, count in others.items())
        yield Remark(f"{folder}: passed over {counts}")
    if others.total() == len(files):
        yield Remark(f"{folder}: no file ends in {', '.join(sorted(_SUFFIXES))}", failure=True)
    for file in files:
        if file.suffix.lower() in _SUFFIXES:
            yield from _read_file(file, settings, named=False)


def _read_file(path: Path, settings: Settings, *, named: bool) -> Iterator[Source | Remark]:
    try:
        data = _bytes(path)
        standard = _standard(path, data)
        if standard is None:
            yield _document(path, data, settings.parse_seconds)
        elif standard == "fhir" and not named and _FHIR_MARK not in without_utf16(data):
            yield Remark(f"{path}: ignored: not a FHIR resource")
        else:
            # Slow to import, and most files are no messages.
            from codalta_worker.coding_files import messages

            read = messages.read_hl7 if standard == "hl7" else messages.read_fhir
            yield from read(path, without_utf16(data), settings)
    except InputError as error:
        yield Remark(f"{path}: {error}", failure=True)


def _document(path: Path, data: bytes, seconds: float) -> Source:
    attachment = Attachment(media_type=mimetypes.guess_type(path.name)[0] or "", data=data)
    report = Report(text=extract_text((attachment,), seconds))
    return Source(name=path.stem, path=path, report=report, as_saved=form_of(attachment) is Form.PLAIN)


def _bytes(path: Path) -> bytes:
    try:
        with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if not data.strip():
        raise InputError("the file is empty")
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than {MAX_FILE_BYTES:,} bytes")
    return data


def _standard(path: Path, data: bytes) -> Literal["hl7", "fhir"] | None:
    """None for a file that is itself the document, and not a message about one."""
    suffix, data = path.suffix.lower(), without_utf16(data)
    beginning = data[:1024].removeprefix(codecs.BOM_UTF8)
    if suffix == ".hl7" or _HL7.match(beginning):
        return "hl7"
    if suffix == ".json" or (beginning.lstrip().startswith(b"{") and _FHIR_MARK in data):
        return "fhir"
    return None


def without_utf16(data: bytes) -> bytes:
    """An editor may have saved a message as UTF-16, which no sender uses. Other bytes stay as they are."""
    return decode(data).encode() if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else data
