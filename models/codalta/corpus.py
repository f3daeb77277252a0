"""Documents that people have coded, for training and evaluation."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from codalta.codes import Assertion, Kind, NoteKind, Report, Sex, Span
from codalta.errors import InputError
from codalta.files.tables import read_text


@dataclass(frozen=True, kw_only=True, slots=True)
class Label:
    """A code in capitals, with its dot if a diagnosis. Without spans, it labels the whole document."""

    code: str
    kind: Kind
    spans: tuple[Span, ...] = ()
    # A diagnosis's POA marker, if the coders gave one.
    poa: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelledDocument:
    id: str
    text: str
    labels: tuple[Label, ...]
    principal: str | None = None
    patient: str | None = None
    sex: Sex | None = None
    age_years: float | None = None

    def codes(self, kind: Kind) -> frozenset[str]:
        return frozenset(label.code for label in self.labels if label.kind is kind)


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelledMention:
    spans: tuple[Span, ...]
    # None if the label says only that another code is wrong or vague.
    code: str | None
    kind: Kind
    assertion: Assertion
    arose: bool
    # Its sentence states it, and the text later shows that it was not so.
    overturned: bool = False
    vague_code: str | None = None
    wrong_code: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class CodedStay:
    """All the codes that a coder would sign for a report."""

    principal: str
    # Each with its POA marker.
    diagnoses: Mapping[str, str]
    procedures: tuple[str, ...]
    # Prefixes that count neither way, and prefixes that would be false.
    optional: tuple[str, ...]
    never: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class TeachingDocument:
    id: str
    text: str
    mentions: tuple[LabelledMention, ...]
    # With a stay, every mention is labelled. Without one, only the candidates that were shown to the labeller.
    stay: CodedStay | None = None
    # Kept from the network, so that the decision is fitted on its answers for text that it has not learned.
    held: bool = False


def read_reports(folder: Path) -> Iterator[TeachingDocument]:
    """Each `NAME.txt` with the labels in `NAME.json`."""
    for path in sorted(folder.glob("*.json")):
        try:
            labels = json.loads(read_text(path))
            mentions = tuple(
                LabelledMention(
                    spans=(Span(start, end),), code=code, kind=Kind(kind), assertion=Assertion(said), arose=arose
                )
                for start, end, code, kind, said, arose in labels.get("mentions", ())
            )
            stay = _coded_stay(labels)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path}: not a report's labels") from None
        yield TeachingDocument(id=path.stem, text=read_text(path.with_suffix(".txt")), mentions=mentions, stay=stay)


def read_stays(folder: Path) -> list[tuple[list[Report], CodedStay]]:
    """Each stay that `labels.json` names is a folder of notes, oldest first: `1-operation.txt`, `2-discharge.txt`."""
    path = folder / "labels.json"
    try:
        stays = {name: _coded_stay(labels) for name, labels in json.loads(read_text(path)).items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: not the labels of stays") from None
    return [(_notes(folder / name), stay) for name, stay in stays.items()]


def _notes(folder: Path) -> list[Report]:
    notes = {}
    for path in folder.glob("*.txt"):
        place, _, kind = path.stem.partition("-")
        if not place.isdecimal() or kind not in set(NoteKind):
            raise InputError(f"{path}: name a note by its place and one of {', '.join(NoteKind)}, as in 1-other.txt")
        notes[int(place), kind] = Report(text=read_text(path), kind=NoteKind(kind), name=path.stem)
    if not notes:
        raise InputError(f"{folder}: the stay has no notes")
    return [notes[key] for key in sorted(notes)]


def _coded_stay(labels: Mapping[str, Any]) -> CodedStay:
    return CodedStay(
        principal=labels["principal"],
        diagnoses=labels["diagnoses"],
        procedures=tuple(labels["procedures"]),
        optional=tuple(labels["optional"]),
        never=tuple(labels["never"]),
    )
