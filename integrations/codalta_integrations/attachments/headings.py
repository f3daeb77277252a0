"""Which words are a section's heading, by the coder's own table, and the heading that a section's code stands for."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from codalta.text.sections import Section
from codalta_integrations.names import shipped_table

if TYPE_CHECKING:
    from codalta.text.document import Segmenter

_ADMINISTRATIVE = {Section.UNKNOWN, Section.HEADER, Section.REQUEST, Section.PATIENT_STATUS}
_LONGEST_HEADING = 70
# "Familiares" and "Principal" are headings only under these.
_CONTEXTS = ("Diagnósticos\n\n", "Antecedentes\n\n")
_TITLES = {row["code"]: row["heading"] for row in shipped_table("section_codes.tsv")}


@cache
def _segmenter() -> "Segmenter":
    from codalta.text.document import Segmenter  # Slow to import.

    return Segmenter()


def section_of(words: str) -> Section | None:
    """The clinical section of which these words are the whole heading."""
    words = " ".join(words.split()).rstrip(":. ")
    return _section_of(words) if 1 < len(words) <= _LONGEST_HEADING and not words[0].islower() else None


@lru_cache(maxsize=4096)
def _section_of(words: str) -> Section | None:
    for context in _CONTEXTS:
        last = _segmenter().segment(f"{context}{words}: texto.").sentences[-1]
        if last.heading and last.heading.end >= len(context) + len(words.rstrip(")")):
            is_whole = not any(map(str.islower, words[: last.heading.start - len(context)])) and ":" not in words
            return last.section if is_whole and last.section not in _ADMINISTRATIVE else None
    return None


def is_heading(words: str) -> bool:
    return section_of(words) is not None


def starts_with_heading(text: str) -> bool:
    """Whether a heading is the first line, or comes before its colon."""
    return is_heading(text.partition("\n")[0].partition(":")[0])


def has_clinical_section(text: str) -> bool:
    return any(sentence.section not in _ADMINISTRATIVE for sentence in _segmenter().segment(text).sentences)


def coded_heading(code: str) -> str:
    """The heading for a LOINC section code, or empty."""
    return _TITLES.get(code, "")


def section_title(title: str, code: str, display: str) -> str:
    """A structured section's heading. Its code stands in for a title that is missing, or joins one that is unknown."""
    if is_heading(title):
        return title
    coded = display if is_heading(display) else coded_heading(code)
    return "\n".join(filter(None, (coded, title))) or display
