"""Putting each sentence in its section."""

import re

from codalta.codes import Span
from codalta.text.headings import Heading
from codalta.text.layout import Layout
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

_OPENING = '¿¡(["“«'
_CLOSING = re.compile(r"(?:[ ]?[.!?…:;%)\]\"”»+]|[ ]{0,3}\([-+]+\)|[ ]{0,3}-(?![ ]{0,3}\w)){0,8}")
_TESTS = frozenset({Section.EXAMINATION, Section.LABORATORY, Section.STUDIES})
_NARRATIVE = _TESTS | {Section.UNKNOWN, Section.HEADER, Section.REASON, Section.PRESENT_ILLNESS}
_NOTHING_OF_NOTE = re.compile(r"[: ]+(?:sin (?:inter[eé]s|relevancia)|no (?:constan|refiere|relevantes))\.", re.I)
_AUSCULTATION = frozenset(
    {"auscultacion", "crepitantes", "murmullo", "mv", "mvc", "ritmica", "ritmico", "ritmicos", "soplos"}
)


class Outline:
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
        """Once the history is over, "AP" is a lung auscultation or a pathology report."""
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
    opening = _opening_signs(before)
    if start and opening == before:
        opening = ""
    closing = found.group() if (found := _CLOSING.match(after)) else ""
    if not layout.starts_line(end):
        closing = closing.rstrip("- ")
    if end < len(layout.words):
        closing = closing[: len(after) - len(_opening_signs(after))]
    return opening, closing


def _opening_signs(gap: str) -> str:
    return gap[len(gap.rstrip(_OPENING)) :][-4:]
