"""The reports of `codalta code --stay` as the notes of one stay."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from codalta.codes import NoteKind
from codalta.errors import InputError
from codalta_integrations.names import plain
from codalta_worker.coding_files.reading import FileReport

MAX_NOTES = 200

# Words of a file's name or title. The first kind that fits is taken, so "alta de UCI" is a transfer.
_WORDS = {
    NoteKind.OTHER: "other|adenda|addendum|interconsulta|evolutivo|nota de ingreso",
    NoteKind.TRANSFER: "transfer|traslado|uci|ucip|intensiv[ao]s?|reanimacion",
    NoteKind.PATHOLOGY: "pathology|ap|patologi(a|ca)|anatomopatologico|biopsia",
    NoteKind.DISCHARGE: "discharge|alta|epicrisis",
    NoteKind.OPERATION: "operation|quirurgic[ao]|quirofano|operatorio|intervencion|hemodinamica|endoscopia",
}
_TITLE_LENGTH = 60


def as_notes(sources: Sequence[FileReport]) -> list[FileReport]:
    """Each with its kind and a name of its own. With no discharge report in sight, the last untitled note is one."""
    if len(sources) > MAX_NOTES:
        raise InputError(f"a stay may have {MAX_NOTES} notes at most")
    for one, other in combinations(sources, 2):
        for what, ours, theirs in (("patient", one.patient, other.patient), ("visit", one.encounter, other.encounter)):
            if ours.is_comparable(theirs) and ours.values.isdisjoint(theirs.values):
                raise InputError(f"{one.name} and {other.name} do not name the same {what}, so they are not one stay")
    kinds = [source.kind or _kind_in(source.name) or _kind_in(_title(source.report.text)) for source in sources]
    if NoteKind.DISCHARGE not in kinds and None in kinds:
        kinds[max(place for place, kind in enumerate(kinds) if kind is None)] = NoteKind.DISCHARGE
    counts = Counter(source.name for source in sources)
    notes = []
    for place, (source, kind) in enumerate(zip(sources, kinds, strict=True), 1):
        name = source.name if counts[source.name] == 1 else f"{source.name} ({place})"
        notes.append(replace(source, name=name, report=replace(source.report, kind=kind or NoteKind.OTHER, name=name)))
    return notes


def _title(text: str) -> str:
    """The first line, if it is short and has no colon. `AP: HTA` opens a history, not a pathology report."""
    line = text.lstrip().partition("\n")[0]
    return "" if len(line) > _TITLE_LENGTH or ":" in line else line


def _kind_in(name: str) -> NoteKind | None:
    words = " ".join(re.findall("[a-z]+", plain(name)))
    return next((kind for kind, pattern in _WORDS.items() if re.search(rf"\b(?:{pattern})\b", words)), None)
