"""The reports in files and folders of any supported format."""

import codecs
import mimetypes
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

from codalta.codes import NoteKind, Report
from codalta.errors import InputError
from codalta.files.tables import decode
from codalta.threads import map_ahead
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.attachments.formats import CONTROL_CHARACTERS, FileFormat, format_of
from codalta_integrations.hl7v2.encoding import split_messages
from codalta_integrations.intake import ANY_TYPE, IgnoreCause, Ignored, IntakeOutcome, Refused
from codalta_integrations.submission import Attachment, Reference, Submission
from codalta_worker.runtime import capacity
from codalta_worker.settings import Settings

MAX_FILE_BYTES = 100_000_000
STANDARD_INPUT = Path("-")

# Each has a parser process, and a second file waiting in memory.
_MOST_READERS = 8
_SUFFIXES = {
    *(".txt", ".hl7", ".json", ".pdf", ".docx", ".odt", ".rtf", ".htm", ".html", ".xhtml", ".xml", ".cda"),
    *(".tif", ".tiff"),
}
_FHIR_MARK = b'"resourceType"'
_NO_DOCUMENT = Ignored(cause=IgnoreCause.NO_REPORT, reason="the notification holds no document")
_HL7 = re.compile(rb"[\s\x0b\x1c]*(?:(?:MSH|FHS|BHS)[^\w\s]{3}|<[^\n]*urn:hl7-org:v2xml)")


@dataclass(frozen=True, kw_only=True, slots=True)
class FileReport:
    name: str
    path: Path
    report: Report
    patient: Reference = field(default_factory=Reference)
    encounter: Reference = field(default_factory=Reference)
    # A plain text file as it was saved. The report's text differs from it only if it had to be mended.
    saved: str | None = None
    # What a message's type makes it to its stay.
    kind: NoteKind | None = None
    # If it leads a stay of several notes: all of them.
    notes: tuple["FileReport", ...] = ()


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    failure: bool = False


# A notice, or the slow part of reading one report.
_Step = Notice | Callable[[], Iterator[FileReport | Notice]]


def read_paths(paths: Sequence[Path], settings: Settings, *, any_type: bool = False) -> Iterator[FileReport | Notice]:
    """With `any_type`, a message of a type that the service would ignore is read as a note of the stay.

    Every core reads, since a scan takes many times as long to read as to code. The order is kept.
    """
    readers = min(capacity.this_machine().cores, _MOST_READERS)
    return chain.from_iterable(map_ahead(_taken, _steps(paths, settings, any_type), readers))


def _taken(step: _Step) -> list[FileReport | Notice]:
    return [step] if isinstance(step, Notice) else list(step())


def _steps(paths: Sequence[Path], settings: Settings, any_type: bool) -> Iterator[_Step]:
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look.
            yield from _read_folder(path, settings, any_type)
        else:
            yield from _read_file(path, settings, any_type, named=True)


def _read_folder(folder: Path, settings: Settings, any_type: bool) -> Iterator[_Step]:
    closed: list[OSError] = []
    files = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    yield from (Notice(f"{error.filename}: {error.strerror}", failure=True) for error in closed)
    others = Counter(file.suffix.lower() or "no suffix" for file in files if file.suffix.lower() not in _SUFFIXES)
    if others:
        counts = ", ".join(f"{count} × {suffix}" for suffix, count in others.items())
        yield Notice(f"{folder}: passed over {counts}")
    if others.total() == len(files):
        yield Notice(f"{folder}: no file ends in {', '.join(sorted(_SUFFIXES))}", failure=True)
    for file in files:
        if file.suffix.lower() in _SUFFIXES:
            yield from _read_file(file, settings, any_type, named=False)


def _read_file(path: Path, settings: Settings, any_type: bool, *, named: bool) -> Iterator[_Step]:
    try:
        data = _bytes(path)
        standard = _standard(path, data)
        if standard is None:
            yield partial(_document, path, data, settings.parse_seconds)
        elif standard == "fhir" and not named and _FHIR_MARK not in without_utf16(data):
            yield Notice(f"{path}: ignored: not a FHIR resource")
        else:
            outcomes = _outcomes(standard, without_utf16(data), settings, any_type)
            yield from _reports(path, outcomes, settings.parse_seconds)
    except InputError as error:
        yield Notice(f"{path}: {error}", failure=True)


def _document(path: Path, data: bytes, seconds: float) -> Iterator[FileReport | Notice]:
    attachment = Attachment(media_type=mimetypes.guess_type(path.name)[0] or "", data=data)
    try:
        report = Report(text=extract_text((attachment,), seconds))
    except InputError as error:
        yield Notice(f"{path}: {error}", failure=True)
        return
    saved = CONTROL_CHARACTERS.sub(" ", decode(data)) if format_of(attachment) is FileFormat.PLAIN else None
    yield FileReport(name=path.stem, path=path, report=report, saved=saved)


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
    """The standard of a file of messages, or None for a file that is itself the report."""
    suffix, data = path.suffix.lower(), without_utf16(data)
    beginning = data[:1024].removeprefix(codecs.BOM_UTF8)
    if suffix == ".hl7" or _HL7.match(beginning):
        return "hl7"
    if suffix == ".json" or (beginning.lstrip().startswith(b"{") and _FHIR_MARK in data):
        return "fhir"
    return None


def without_utf16(data: bytes) -> bytes:
    """The data in UTF-8 if a text editor saved it as UTF-16, and otherwise unchanged."""
    return decode(data).encode() if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else data


def _outcomes(
    standard: Literal["hl7", "fhir"], data: bytes, settings: Settings, any_type: bool
) -> Sequence[IntakeOutcome]:
    # Slow to import, and most files are not messages.
    from codalta_integrations.fhir.inbound.notifications import read_request
    from codalta_integrations.hl7v2.inbound.events import read_message
    from codalta_worker import options

    intake = replace(options.intake(settings), needs_patient=False, accepts_tests=True)
    if any_type:
        intake = replace(intake, note_types=intake.note_types | {ANY_TYPE})
    if standard == "hl7":
        return [read_message(message, intake) for message in split_messages(data)]
    return read_request(decode(data).encode(), intake).outcomes or [_NO_DOCUMENT]


def _reports(path: Path, outcomes: Sequence[IntakeOutcome], seconds: float) -> Iterator[_Step]:
    several = len(outcomes) > 1
    ignored: Counter[str] = Counter()
    for number, outcome in enumerate(outcomes, 1):
        mark = f"#{number}" if several else ""
        if isinstance(outcome, Refused):
            yield Notice(f"{path}{mark}: {outcome.reason}", failure=True)
        elif isinstance(outcome, Ignored):
            hint = "; CODALTA_DOCUMENT_TYPES='*' takes any" if outcome.cause is IgnoreCause.DOCUMENT_TYPE else ""
            ignored[outcome.reason + hint] += 1
        elif not isinstance(outcome, Submission):
            ignored["an ADT message has no report to code"] += 1
        elif outcome.content:
            yield partial(_report, path, mark, outcome, seconds)
        else:
            ignored["a cancellation or a status has no report to code"] += 1
    for reason, count in ignored.items():
        share = f"{count} of {len(outcomes)} " if several else ""
        yield Notice(f"{path}: {share}ignored: {reason}")


def _report(path: Path, mark: str, submission: Submission, seconds: float) -> Iterator[FileReport | Notice]:
    try:
        report = submission.report(extract_text(submission.content, seconds))
    except InputError as error:
        yield Notice(f"{path}{mark}: {error}", failure=True)
        return
    if submission.signed is False:
        yield Notice(f"{path}{mark}: a draft, which the service would hold until it is signed")
    yield FileReport(
        name=path.stem + mark,
        path=path,
        report=report,
        patient=submission.patient,
        encounter=submission.encounter,
        kind=submission.kind,
    )
