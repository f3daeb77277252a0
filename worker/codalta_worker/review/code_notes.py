"""A diagnosis's notes in Spanish. The catalogue has them in English, so each is shown by the codes that it cites."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codalta.codes import Kind
from codalta.files.tables import read_table
from codalta.terminology.catalogue import Catalogue, cited_codes

# A code or a range within a note's own words, as in "code from category Z3A".
_MENTIONED = re.compile(r"\b[A-Z]\d[\dA-Z](?:\.\w+)?(?:-[A-Z]\d[\dA-Z](?:\.\w+)?)?")
# The titles of a wider range's ends say nothing of what lies between.
_MOST_DECADES = 2


@dataclass(frozen=True, kw_only=True, slots=True)
class Instruction:
    heading: str
    # What the notes that list no codes ask for.
    subjects: list[str]
    # Codes and ranges, with their titles. A wide range has none.
    cited: dict[str, str]


def instructions(code: str, catalogue: Catalogue) -> list[Instruction]:
    found = []
    for entry in catalogue.lineage(code)[-1:]:
        for heading, notes, asks in (
            ("Codifique primero", entry.code_first, True),
            ("Utilice código adicional", entry.use_additional, True),
            ("Excluye 1", entry.excludes1, False),
            ("Excluye 2", entry.excludes2, False),
        ):
            # One that ends in a colon only introduces those that follow.
            worded = [note for note in notes if asks and not (cited_codes([note]) or note.endswith(":"))]
            codes = [*cited_codes(notes), *(each for note in worded for each in _MENTIONED.findall(note))]
            subjects = list(dict.fromkeys(map(_subject, worded)))
            cited = {each: _title(each, catalogue) for each in codes}
            found.append(Instruction(heading=heading, subjects=subjects, cited=cited))
    return [each for each in found if each.subjects or each.cited]


def _title(cited: str, catalogue: Catalogue) -> str:
    ends = cited.split("-")
    titles = [catalogue.spanish_title(each, Kind.DIAGNOSIS) or "" for each in ends]
    if len(ends) == 1:
        return titles[0]
    is_narrow = ends[0][0] == ends[-1][0] and ord(ends[-1][1]) - ord(ends[0][1]) <= _MOST_DECADES
    return f"De «{titles[0]}» a «{titles[1]}»" if is_narrow and all(titles) else ""


def _subject(note: str) -> str:
    return next(subject for pattern, subject in _subjects() if re.search(pattern, note))


@cache
def _subjects() -> list[tuple[str, str]]:
    rows = read_table(Path(__file__).with_name("note_subjects.tsv"), ("pattern", "subject"))
    return [(row["pattern"], row["subject"]) for row in rows]
