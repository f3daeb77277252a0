"""The reports in files and folders of any supported format."""

import mimetypes
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codalta.codes import Report
from codalta.errors import InputError
from codalta.tables import decode
from codalta_integrations.attachments import extract_text
from codalta_integrations.attachments.extraction import form_of
from codalta_integrations.fhir.intake import read_request
from codalta_integrations.hl7v2.intake import read_message
from codalta_integrations.hl7v2.message import split_messages
from codalta_integrations.submission import Attachment, Ignored, IntakeOptions, Irrelevance, Link, Outcome, Refused

MAX_FILE_BYTES = 100_000_000
STANDARD_INPUT = Path("-")

_SUFFIXES = {".txt", ".hl7", ".json", ".pdf", ".rtf", ".htm", ".html", ".xhtml", ".xml", ".cda"}
_HL7 = re.compile(rb"[\s\x0b\x1c]*(?:(?:MSH|FHS|BHS)[^\w\s]{3}|<[^\n]*urn:hl7-org:v2xml)")


@dataclass(frozen=True, kw_only=True, slots=True)
class Source:
    name: str
    path: Path
    report: Report
    patient: Link = field(default_factory=Link)
    encounter: Link = field(default_factory=Link)
    # False when the text was taken out of a message or an attachment, so that offsets do not point into the file.
    as_saved: bool = False


@dataclass(frozen=True, slots=True)
class Remark:
    text: str
    failure: bool = False


def read_paths(paths: Sequence[Path], options: IntakeOptions, seconds: float) -> Iterator[Source | Remark]:
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look.
            yield from _read_folder(path, options, seconds)
        else:
            yield from _read_file(path, options, seconds, named=True)


def _read_folder(folder: Path, options: IntakeOptions, seconds: float) -> Iterator[Source | Remark]:
    closed: list[OSError] = []
    files = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    yield from (Remark(f"{error.filename}: {error.strerror}", failure=True) for error in closed)
    others = Counter(file.suffix.lower() or "no suffix" for file in files if file.suffix.lower() not in _SUFFIXES)
    if others:
        yield Remark(f"{folder}: passed over {', '.join(f'{count} × {suffix}' for suffix, count in others.items())}")
    if others.total() == len(files):
        yield Remark(f"{folder}: no file ends in {', '.join(sorted(_SUFFIXES))}", failure=True)
    for file in files:
        if file.suffix.lower() in _SUFFIXES:
            yield from _read_file(file, options, seconds, named=False)


def _read_file(path: Path, options: IntakeOptions, seconds: float, named: bool) -> Iterator[Source | Remark]:
    try:
        data = _bytes(path)
        outcomes = _outcomes(path, data, options, named)
        if outcomes is None:
            attachment = Attachment(media_type=mimetypes.guess_type(path.name)[0] or "", data=data)
            report = Report(text=extract_text((attachment,), seconds))
            yield Source(name=path.stem, path=path, report=report, as_saved=form_of(attachment) == "plain")
            return
    except InputError as error:
        yield Remark(f"{path}: {error}", failure=True)
        return
    ignored: Counter[str] = Counter()
    for number, outcome in enumerate(outcomes, 1):
        mark = f"#{number}" if len(outcomes) > 1 else ""
        if isinstance(outcome, Refused):
            yield Remark(f"{path}{mark}: {outcome.reason}", failure=True)
        elif isinstance(outcome, Ignored):
            hint = "; CODALTA_DOCUMENT_TYPES='*' takes any" if outcome.cause is Irrelevance.DOCUMENT_TYPE else ""
            ignored[outcome.reason + hint] += 1
        elif not outcome.content:
            ignored["a cancellation or a status has no report to code"] += 1
        else:
            try:
                report = outcome.report(extract_text(outcome.content, seconds))
            except InputError as error:
                yield Remark(f"{path}{mark}: {error}", failure=True)
                continue
            if outcome.signed is False:
                yield Remark(f"{path}{mark}: a draft, which the service would hold until it is signed")
            name = path.stem + mark
            yield Source(name=name, path=path, report=report, patient=outcome.patient, encounter=outcome.encounter)
    for reason, count in ignored.items():
        yield Remark(f"{path}: {f'{count} of {len(outcomes)} ' if len(outcomes) > 1 else ''}ignored: {reason}")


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


def _outcomes(path: Path, data: bytes, options: IntakeOptions, named: bool) -> Sequence[Outcome] | None:
    """None for a file that is itself the document, and not a message about one."""
    suffix = path.suffix.lower()
    # An editor may have saved a message as UTF-16, which no sender uses.
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decode(data).encode()
    beginning = data[:1024].removeprefix(b"\xef\xbb\xbf")
    if suffix == ".hl7" or _HL7.match(beginning):
        return [read_message(message, options) for message in split_messages(data)]
    if b'"resourceType"' not in data:
        if suffix != ".json":
            return None
        if not named:
            return [Ignored(cause=Irrelevance.NO_REPORT, reason="not a FHIR resource")]
    elif suffix != ".json" and not beginning.lstrip().startswith(b"{"):
        return None
    pointless = Ignored(cause=Irrelevance.NO_REPORT, reason="the notification holds no document")
    return read_request(decode(data).encode(), options).outcomes or [pointless]
