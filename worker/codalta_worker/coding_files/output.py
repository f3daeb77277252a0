"""Codes the reports of `codalta code` in batches, and writes the results in the chosen format."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

from rich.console import Console

from codalta.coder import Coder
from codalta.codes import Coding
from codalta.errors import InputError
from codalta.mentions.mention import RankedCode
from codalta.stays import leading_first
from codalta_integrations.attachments.notes import Note, notes_of
from codalta_integrations.submission import fingerprint
from codalta_worker.coding_files.reading import FileReport, Notice
from codalta_worker.coding_files.stay import MAX_NOTES, as_notes
from codalta_worker.coding_files.table import print_coding, printable
from codalta_worker.exports.results import about_text, as_record, flagged
from codalta_worker.runtime.batches import Result, Work, in_order
from codalta_worker.settings import Settings

_NOTES = {
    Note.RECOGNISED: "its text was recognised in a scan",
    Note.UNREAD_ATTACHMENT: "an attachment beside the report could not be read",
}
# JSON allows these bare, but terminals act on some, readers split lines at others, and the last are not UTF-8.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def json_line(source: FileReport, coding: Coding) -> bytes:
    record = as_record(coding, source.report.text, source.saved)
    if source.notes:
        record.pop("text", None)
        record["notes"] = list(map(_note, source.notes))
        record["recognised"] = any(note["recognised"] for note in record["notes"])
    return _line({"document": source.name, "path": str(source.path), **record})


def _note(source: FileReport) -> dict[str, object]:
    described = about_text(source.report.text, source.saved)
    return {"name": source.name, "path": str(source.path), "kind": source.report.kind, **described}


def fhir_line(source: FileReport, coding: Coding, settings: Settings) -> bytes:
    # Slow to import, and the other formats need none of it.
    from codalta_integrations.delivery import Delivery
    from codalta_integrations.fhir.outbound.bundle import to_bundle
    from codalta_worker import options

    delivery = Delivery(key=fingerprint(source.patient.key, source.report.text), text=source.report.text, coding=coding)
    systems = options.identifier_systems(settings), options.code_systems(settings)
    return _line(to_bundle(delivery, source.patient, source.encounter, *systems))


def _line(record: object) -> bytes:
    text = json.dumps(record, ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"


def _coded(coder: Coder, batch: Sequence[FileReport]) -> list[Coding]:
    return list(map(flagged, coder.code_batch([each.report for each in batch])))


def _ranked(coder: Coder, batch: Sequence[FileReport]) -> list[tuple[RankedCode, ...]]:
    # CodiEsp's format has no room for a mended text, so its offsets point into the file.
    return coder.rank([each.saved or each.report.text for each in batch])


class Run:
    def __init__(self, settings: Settings, items: Iterable[FileReport | Notice], *, as_stay: bool = False) -> None:
        self._settings, self._as_stay = settings, as_stay
        self._coder = Coder.load(settings.pack, settings.site, settings.device, settings.method)
        self._reports = self._without_notices(items)
        self.failed = False

    def print_tables(self) -> None:
        # A terminal that lacks a character shows a question mark.
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        console = Console(highlight=False)
        for source, coding in self._codings():
            print_coding(console, source.name, coding)

    def write_lines(self, line: Callable[[FileReport, Coding], bytes], file: Path | None) -> None:
        with file.open("wb") if file else nullcontext(sys.stdout.buffer) as out:
            for source, coding in self._codings():
                out.write(line(source, coding))
                out.flush()

    def write_codiesp(self, folder: Path) -> None:
        from codalta.evaluation.codiesp import write_predictions  # The other formats need no scorer.

        predictions: dict[str, tuple[RankedCode, ...]] = {}
        for source, ranked in self._in_batches(_ranked):
            if source.name in predictions or not source.name.isprintable():
                self._tell(Notice(f"{source.path}: this format needs a unique, printable name", failure=True))
            else:
                predictions[source.name] = ranked
        write_predictions(folder, predictions)

    def _codings(self) -> Iterator[tuple[FileReport, Coding]]:
        return self._stay() if self._as_stay else self._in_batches(_coded)

    def _stay(self) -> Iterator[tuple[FileReport, Coding]]:
        sources = list(islice(self._reports, MAX_NOTES + 1))
        notes = as_notes(sources)
        if self.failed:
            raise InputError("the stay was not coded, since a note that is missing could change its codes")
        if len(notes) == 1:
            yield sources[0], flagged(self._coder.code(sources[0].report))
        elif notes:
            self._tell(Notice("one stay: " + ", ".join(f"{note.name} ({note.report.kind})" for note in notes)))
            lead = notes[leading_first([note.report.kind for note in notes])[0]]
            yield replace(lead, notes=tuple(notes)), flagged(self._coder.code_stay([note.report for note in notes]))

    def _in_batches(self, work: Work[FileReport, Result]) -> Iterator[tuple[FileReport, Result]]:
        return in_order(work, self._reports, lambda source: source.path, self._coder, self._settings)

    def _without_notices(self, items: Iterable[FileReport | Notice]) -> Iterator[FileReport]:
        for item in items:
            if isinstance(item, FileReport):
                for note in notes_of(item.report.text):
                    self._tell(Notice(f"{item.path}: {_NOTES[note]}"))
                yield item
            else:
                self._tell(item)

    def _tell(self, notice: Notice) -> None:
        self.failed |= notice.failure
        print(f"codalta: {printable(notice.text)}", file=sys.stderr)
