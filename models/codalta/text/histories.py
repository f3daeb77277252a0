"""Where a history ends when no known heading ends it. Left open, it would put the whole stay in the past."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Span
from codalta.text.layout import LINE_BREAK
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

_ARRIVAL = re.compile(
    r"\b(?:acude(?! a (?:centro|consulta|rev|hemod|dial))|ingresa|consulta(?= por)"
    r"|es (?:trai|remiti|deriva|traslada)d[oa])\b"
    r".{0,60}?\b(?:por|para|tras|con|urgencias)\b"
)
_INTRODUCTION = re.compile(r"(?:el |la )?(?:paciente|varon|mujer|hombre|nin[oa]|lactante|gestante|acude|ingresa)\b")
_EARLIER = re.compile(r"\b(?:(?:19|20)\d\d|hace \w+ (?:anos?|meses)|en consulta|revisiones)\b")
_PART_OF_HISTORY = re.compile(
    r"\b(?:anteced|histori|habit|previ|basal|social|alerg|vacun|famil|[mp]adre|herman|abuel|[mp]atern)|\wicos$|\d"
)
_LONGEST_HEADING = 6


def close_histories(text: str, sentences: Sequence[Sentence]) -> Iterator[Sentence]:
    illness = (index for index, sentence in enumerate(sentences) if sentence.section is Section.PRESENT_ILLNESS)
    titled_illness = max(illness, default=-1)
    closed: tuple[Span, Section] | None = None
    for index, sentence in enumerate(sentences):
        if index < titled_illness or sentence.section not in HISTORY_SECTIONS or sentence.heading is None:
            yield sentence
            continue
        section = None
        if _tells_arrival(sentence):
            section = Section.PRESENT_ILLNESS
        elif _looks_like_heading(text, sentences, index, sentence.heading):
            section = Section.UNKNOWN
        # As the first sentence of a history, an arrival only introduces the patient.
        if section and index and sentences[index - 1].section in HISTORY_SECTIONS:
            closed = (sentence.heading, section)
        elif closed and sentence.heading <= closed[0]:
            section = closed[1]
        yield replace(sentence, section=section, heading=None) if section else sentence


def _tells_arrival(sentence: Sentence) -> bool:
    folded = " ".join(sentence.folded)
    if sentence.section is Section.FAMILY_HISTORY:
        return _INTRODUCTION.match(folded) is not None
    return _ARRIVAL.search(folded) is not None and not _EARLIER.search(folded)


def _looks_like_heading(text: str, sentences: Sequence[Sentence], index: int, known: Span) -> bool:
    """Whether a sentence is a short line that opens a paragraph, set like the known heading above it."""
    if index in (0, len(sentences) - 1):
        return False
    above, sentence, below = sentences[index - 1 : index + 2]
    line = text[sentence.span.start : sentence.span.end]
    if sentence.item or len(sentence.words) > _LONGEST_HEADING or line.endswith(".") or above.span.end < known.end:
        return False
    stands_alone = len(LINE_BREAK.findall(text, above.span.end, sentence.span.start)) > 1 and LINE_BREAK.search(
        text, sentence.span.end, below.span.start
    )
    heads_text = below.item or (len(below.words) > 3 and text[below.span.end - 1] == ".")
    same_style = line.isupper() == text[known.start : known.end].isupper() and ":" not in line[:-1] and len(line) > 6
    return bool(stands_alone and heads_text and same_style) and not _PART_OF_HISTORY.search(" ".join(sentence.folded))
