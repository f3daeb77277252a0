"""Reads the teaching corpus: coded discharge reports, labelled mentions in others' texts, and ward wordings.

models/corpus/README.md describes its files.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from codalta.codes import Assertion, Kind, Span
from codalta.corpus import Label, LabelledDocument, LabelledMention, TeachingDocument, read_reports
from codalta.files.tables import Row, choice, read_table

# The share of the labelled cases that is held back from the network.
_HELD_PERCENT = 40
_WORDINGS = {Kind.DIAGNOSIS: "diagnoses.tsv", Kind.PROCEDURE: "procedures.tsv"}
_NAME_COLUMNS = {"entry": "name", "es": "name", "icd10who": "code"}


class _Link(StrEnum):
    RIGHT = "right"
    VAGUE = "vague"
    WRONG = "wrong"


@dataclass(frozen=True, slots=True)
class Pair:
    """A phrase and the code that it means."""

    text: str
    code: str
    kind: Kind


@dataclass(frozen=True, kw_only=True, slots=True)
class Teaching:
    documents: Sequence[TeachingDocument] = ()
    # Cases with every mention coded, as in CodiEsp.
    coded_cases: Sequence[LabelledDocument] = ()
    wordings: Sequence[Pair] = ()
    # Further names of diagnoses, such as the alphabetic index.
    names: Sequence[Pair] = ()


def read_teaching(folder: Path, texts: Mapping[str, str], name_tables: Sequence[Path] = ()) -> Teaching:
    """`texts` are the labelled cases by id. The reports' dev and test parts are never read here."""
    wordings = [
        Pair(text, row["code"], kind)
        for kind, name in _WORDINGS.items()
        for row in read_table(folder / "wordings" / name, ("code", "wordings"))
        for text in row["wordings"].split("|")
    ]
    rows = (row for path in name_tables for row in read_table(path, ("code", "name"), _NAME_COLUMNS))
    held = (replace(report, held=True) for report in read_reports(folder / "reports/decide"))
    return Teaching(
        documents=[*read_reports(folder / "reports/train"), *held, *_read_cases(folder / "mentions/labels.tsv", texts)],
        coded_cases=list(_read_coded_cases(folder / "mentions/codes.tsv", texts)),
        wordings=wordings,
        names=[Pair(row["name"], row["code"], Kind.DIAGNOSIS) for row in rows if "|" not in row["code"]],
    )


def _read_cases(path: Path, texts: Mapping[str, str]) -> Iterator[TeachingDocument]:
    for name, rows in _by_case(path, texts, "assertion").items():
        held = zlib.crc32(name.encode()) % 100 < _HELD_PERCENT
        yield TeachingDocument(id=name, text=texts[name], mentions=tuple(map(_mention, rows)), held=held)


def _read_coded_cases(path: Path, texts: Mapping[str, str]) -> Iterator[LabelledDocument]:
    for name, rows in _by_case(path, texts).items():
        labels = (Label(code=row["code"], kind=choice(row, "kind", Kind), spans=_spans(row)) for row in rows)
        yield LabelledDocument(id=name, text=texts[name], labels=tuple(labels))


def _by_case(path: Path, texts: Mapping[str, str], *columns: str) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in read_table(path, ("document", "spans", "code", "kind", *columns)):
        if row["document"] not in texts:
            raise row.error(f"no text has the id {row['document']}; name its file with --cases")
        rows[row["document"]].append(row)
    return rows


def _spans(row: Row) -> tuple[Span, ...]:
    return tuple(Span(*map(int, span.split())) for span in row["spans"].split(";"))


def _mention(row: Row) -> LabelledMention:
    link = choice(row, "link", _Link)
    overturned = row["assertion"] == "overturned"
    return LabelledMention(
        spans=_spans(row),
        code=row["code"] if link is _Link.RIGHT else row["better"] or None,
        kind=choice(row, "kind", Kind),
        assertion=Assertion.PRESENT if overturned else choice(row, "assertion", Assertion),
        arose=bool(row["arose"]),
        overturned=overturned,
        vague_code=row["code"] if link is _Link.VAGUE else None,
        wrong_code=row["code"] if link is _Link.WRONG else None,
    )
