"""Divides a text into sentences, and puts each in its section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from codalta.codes import Span
from codalta.text import WORDS
from codalta.text.headings import Heading, Headings
from codalta.text.layout import LINE_BREAK, Layout
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.sentences import Boundaries, Sentence, SentenceSplitter
from codalta.text.words import per_word

# Text with no punctuation is cut here, so that later stages can afford to look at a whole sentence.
MAX_SENTENCE_WORDS = 300

_DIGIT_AND_POINT = re.compile(r"\d[.)] ")
_NUMBERED_TITLE = re.compile(r"[IVX]{1,4}(?:\.-?|\)) +[A-ZÁÉÍÓÚ]|\d\.\d\.?-? +[A-ZÁÉÍÓÚ][^\W\d]{3}")

_OPENING = '¿¡(["“«'
_CLOSING = re.compile(r"(?:[ ]?[.!?…:;%)\]\"”»+]|[ ]{0,3}\([-+]+\)|[ ]{0,3}-(?![ ]{0,3}\w)){0,8}")
_TESTS = frozenset({Section.EXAMINATION, Section.LABORATORY, Section.STUDIES})
_NARRATIVE = _TESTS | {Section.UNKNOWN, Section.HEADER, Section.REASON, Section.PRESENT_ILLNESS}
_NOTHING_OF_NOTE = re.compile(rf"[: ]+{WORDS.any_of('nothing of note')}\.", re.I)
_AUSCULTATION = WORDS["auscultation"]
_ARRIVAL = re.compile(rf"\b{WORDS.any_of('arrives')}\b.{{0,60}}?\b{WORDS.any_of('why or where one arrives')}\b")
_INTRODUCTION = re.compile(rf"(?:el |la )?{WORDS.any_of('introducing the patient')}\b")
_EARLIER = re.compile(rf"\b{WORDS.any_of('an earlier visit')}\b")
_PART_OF_HISTORY = re.compile(rf"\b{WORDS.any_of('starts of history headings')}|\wicos$|\d")
_ADDENDUM = WORDS["opens an addendum"]
_LONGEST_HEADING = 6
_TAKE_SUBTITLES = frozenset({Section.COURSE, Section.TREATMENT})


@dataclass(frozen=True, kw_only=True)
class Document:
    text: str
    sentences: tuple[Sentence, ...]
    # Every word as the text spells it, and folded, those of headings too.
    written: Sequence[str]
    folded: Sequence[str]

    @cached_property
    def _sentence_starts(self) -> list[int]:
        return [sentence.span.start for sentence in self.sentences]

    def sentence_index(self, offset: int) -> int | None:
        """Which sentence holds a character. Headings and list numbers are in none."""
        index = bisect_right(self._sentence_starts, offset) - 1
        return index if index >= 0 and offset < self.sentences[index].span.end else None

    def sentence_at(self, offset: int) -> Sentence | None:
        index = self.sentence_index(offset)
        return None if index is None else self.sentences[index]


class Segmenter:
    """`site` is a hospital's folder, whose headings and abbreviations add to the shipped ones."""

    def __init__(self, site: Path | None = None) -> None:
        self._splitter = SentenceSplitter(site)
        self._headings = Headings(site)

    def segment(self, text: str) -> Document:
        layout = Layout(text)
        sentences = list(self._sentences(layout, self._splitter.split(layout)))
        sentences = list(_under_free_titles(text, sentences, self._headings))
        closed = _close_plans(_close_histories(text, sentences))
        return Document(text=text, sentences=tuple(closed), written=layout.written, folded=layout.folded)

    def _sentences(self, layout: Layout, boundaries: Boundaries) -> Iterator[Sentence]:
        outline = _Outline(layout)
        opening = boundaries.starts | {0}
        # Only at these words can a sentence or a heading begin, so the loop jumps from one to the next.
        stops = sorted(
            {*opening, *boundaries.item_numbers, *self._headings.openings(layout, opening), len(layout.words)}
        )
        start = index = 0
        while index < len(layout.words):
            opens = index == start or index in boundaries.starts
            heading = self._headings.at(layout, index, opens, outline.section)
            if heading and not outline.admits(heading):
                heading = None
            skipped = index in boundaries.item_numbers or (index == start and _is_section_number(layout, index))
            if index > start and (opens or heading or skipped or index - start == MAX_SENTENCE_WORDS):
                yield outline.sentence(start, index, item=start in boundaries.items)
                start = index
            if heading:
                outline.enter(heading, item=index in boundaries.items)
                index = heading.end
                start = start if heading.label else index
            elif skipped:
                start = index = index + 1
            else:
                index += 1
            if index > start:
                index = min(stops[bisect_left(stops, index)], start + MAX_SENTENCE_WORDS)
        if index > start:
            yield outline.sentence(start, index, item=start in boundaries.items)


def _is_section_number(layout: Layout, index: int) -> bool:
    """Whether a sentence's first word only numbers it, as in "IV. Evolución" or "2.1 Antecedentes"."""
    if index + 1 == len(layout.words) or layout.starts_line(index + 1):
        return False
    ahead = layout.text[layout.words[index].start : layout.words[index].start + 12]
    if _DIGIT_AND_POINT.match(ahead):
        return True
    if layout.starts_line(index):
        return _NUMBERED_TITLE.match(ahead) is not None
    return layout.gaps[index] == "." and layout.starts_line(index - 1) and _is_section_number(layout, index - 1)


class _Outline:
    """Which section is open, while the text is read from the top."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.section = Section.UNKNOWN
        self._heading: Span | None = None
        self._label: tuple[Section, Span] | None = None
        # What to return to at the end of the line, after an inline subheading such as "IQ:".
        self._parent: tuple[Section, Span | None] | None = None
        self._ends_with_sentence = False
        self._seen: set[Section] = set()

    def admits(self, heading: Heading) -> bool:
        """Whether to accept a heading. After the history, "AP" is a lung auscultation or a pathology report."""
        if not heading.acronym or heading.section is not Section.PERSONAL_HISTORY:
            return True
        nearby = self._layout.folded[max(heading.start - 20, 0) : heading.end + 2]
        if not _AUSCULTATION.isdisjoint(nearby):
            return False
        return heading.section not in self._seen or self.section in HISTORY_SECTIONS

    def enter(self, heading: Heading, item: bool) -> None:
        words = self._layout.words
        span = Span(words[heading.start].start, words[heading.end - 1].end)
        if heading.label:
            if heading.section not in _TESTS or self.section in _NARRATIVE:
                self._label = (heading.section, span)
            return
        outer = self._parent or (self.section, self._heading)
        inline = not self._layout.starts_line(heading.end)
        # A family history ends early only as an item of a list: a relative's disease must not become the patient's.
        nested = outer[0] is Section.PERSONAL_HISTORY and heading.section in HISTORY_SECTIONS
        self._parent = outer if inline and nested and (item or heading.section is not Section.FAMILY_HISTORY) else None
        if nested and _NOTHING_OF_NOTE.match(self._layout.text, span.end):
            self._parent, self._ends_with_sentence = outer, True
        self.section, self._heading = heading.section, span
        self._seen.add(heading.section)

    def sentence(self, start: int, end: int, item: bool) -> Sentence:
        layout = self._layout
        section, heading = self._label or (self.section, self._heading)
        self._label = None
        if self._parent and (self._ends_with_sentence or layout.starts_line(end)):
            (self.section, self._heading), self._parent = self._parent, None
        self._ends_with_sentence = False
        opening, closing = _own_signs(layout, start, end)
        return Sentence(
            span=Span(layout.words[start].start - len(opening), layout.words[end - 1].end + len(closing)),
            words=layout.words[start:end],
            written=layout.written[start:end],
            folded=layout.folded[start:end],
            gaps=[opening, *layout.gaps[start + 1 : end], closing],
            section=section,
            heading=heading,
            item=item,
        )


def _own_signs(layout: Layout, start: int, end: int) -> tuple[str, str]:
    """The signs that open a sentence, and those that close it."""
    before, after = layout.gaps[start], layout.gaps[end]
    opening, closing = _opening_signs(before), _closing_signs(after)
    if start and opening == before:
        opening = ""
    if not layout.starts_line(end):
        closing = closing.rstrip("- ")
    if end < len(layout.words):
        closing = closing[: len(after) - len(_opening_signs(after))]
    return opening, closing


@per_word
def _opening_signs(gap: str) -> str:
    return gap[len(gap.rstrip(_OPENING)) :][-4:]


@per_word
def _closing_signs(gap: str) -> str:
    return found.group() if (found := _CLOSING.match(gap)) else ""


def _under_free_titles(text: str, sentences: Sequence[Sentence], headings: Headings) -> Iterator[Sentence]:
    """A title in the writer's own words, such as "Cómo ha ido", opens the section that its keyword suggests.

    It stays a sentence, as it may name a disease. Beside a list of diagnoses, a "Conclusión" is only a test's.
    """
    concludes = any(sentence.section in DIAGNOSIS_SECTIONS for sentence in sentences)
    opened: tuple[Section, Span] | None = None
    for index, sentence in enumerate(sentences):
        if opened and sentence.heading and sentence.heading.start > opened[1].start and not _is_labelled(sentence):
            opened = None
        follows_heading = sentence.heading and index and sentences[index - 1].span.end < sentence.heading.end
        if not follows_heading and sentence.section is not Section.PLAN and _stands_alone(text, sentences, index):
            section = headings.suggested_by(sentence.folded)
            if section and not (concludes and section in DIAGNOSIS_SECTIONS):
                opened = section, sentence.span
            elif opened and opened[0] not in _TAKE_SUBTITLES:
                opened = Section.UNKNOWN, sentence.span
        is_moved = opened and not (
            _is_labelled(sentence) and (sentence.section not in _TESTS or opened[0] in _NARRATIVE)
        )
        yield replace(sentence, section=opened[0], heading=opened[1]) if opened and is_moved else sentence


def _is_labelled(sentence: Sentence) -> bool:
    return sentence.heading is not None and sentence.heading.start >= sentence.span.start


def _close_histories(text: str, sentences: Sequence[Sentence]) -> Iterator[Sentence]:
    """Ends a history where no known heading does, as at "Acude a Urgencias por…". Otherwise the stay would be past."""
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


def _close_plans(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """An addendum below the plan tells of what was found, so it is no more of the plan, where all is yet to happen."""
    closed: Span | None = None
    for sentence in sentences:
        if sentence.section is Section.PLAN and sentence.folded[0] in _ADDENDUM:
            closed = sentence.heading
        is_added = sentence.section is Section.PLAN and closed is not None and sentence.heading == closed
        yield replace(sentence, section=Section.TREATMENT) if is_added else sentence


def _tells_arrival(sentence: Sentence) -> bool:
    folded = " ".join(sentence.folded)
    if sentence.section is Section.FAMILY_HISTORY:
        return _INTRODUCTION.match(folded) is not None
    return _ARRIVAL.search(folded) is not None and not _EARLIER.search(folded)


def _stands_alone(text: str, sentences: Sequence[Sentence], index: int) -> bool:
    """Whether a sentence is a short line by itself that opens a paragraph, as a heading does."""
    sentence = sentences[index]
    if len(sentence.words) > _LONGEST_HEADING or index in (0, len(sentences) - 1):
        return False
    above, below, line = sentences[index - 1], sentences[index + 1], text[sentence.span.start : sentence.span.end]
    return (
        not line.endswith(".")
        and ":" not in line[:-1]
        and len(LINE_BREAK.findall(text, above.span.end, sentence.span.start)) > 1
        and LINE_BREAK.search(text, sentence.span.end, below.span.start) is not None
    )


def _looks_like_heading(text: str, sentences: Sequence[Sentence], index: int, known: Span) -> bool:
    """Whether a sentence stands alone above some text, set like the known heading above it."""
    if not _stands_alone(text, sentences, index):
        return False
    above, sentence, below = sentences[index - 1 : index + 2]
    if sentence.item or above.span.end < known.end:
        return False
    line = text[sentence.span.start : sentence.span.end]
    heads_text = below.item or (len(below.words) > 3 and text[below.span.end - 1] == ".")
    same_style = line.isupper() == text[known.start : known.end].isupper() and len(line) > 6
    return heads_text and same_style and not _PART_OF_HISTORY.search(" ".join(sentence.folded))
