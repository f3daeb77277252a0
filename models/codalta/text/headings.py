"""Recognises headings. "Antecedentes: asma" has one, and "Antecedentes de asma" is a sentence."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from codalta.files.tables import Row, choice, read_with_site
from codalta.text.layout import LINE_BREAK, Layout
from codalta.text.phrases import PhraseTree
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.words import folded_words

_WITHIN_HEADING = re.compile(r"[ \t]*+[,/-]?[ \t]*")
_WITHIN_PHRASE = re.compile(r"[.)]?\s*+[/(-]?\s*")
_COLON = re.compile(r"[.)*_]*[ \t]*(?::|\.-|=|-+>|→)")
_DASH = re.compile(r"[ \t]+[-–—][ \t]")
# A date or a remark between a heading and its colon.
_ASIDE = re.compile(r"[ \t]*(?:\([^()\r\n]{1,40}\)|\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4})(?=[ \t]*(?::|[\r\n]))")
_LONGEST_HEADING = 12
_LONGEST_ACRONYM = 4
# A line with more words than this has probably lost its line breaks.
_LONGEST_LINE = 40


class _RowKind(StrEnum):
    HEADING = "heading"
    LABEL = "label"
    FILLER = "filler"
    KEYWORD = "keyword"


@dataclass(frozen=True, kw_only=True, slots=True)
class _HeadingRow:
    section: Section
    label: bool
    inside: frozenset[Section]


@dataclass(frozen=True, kw_only=True, slots=True)
class Heading:
    """Words `start` to `end`. A label stays in its sentence and gives its section to that sentence alone."""

    start: int
    end: int
    section: Section
    label: bool
    acronym: bool


class Headings:
    def __init__(self, site: Path | None) -> None:
        self._phrases: PhraseTree[_HeadingRow] = PhraseTree()
        self._fillers: set[str] = set()
        self._keywords: PhraseTree[Section] = PhraseTree()
        for row in read_with_site(Path(__file__).with_name("headings.tsv"), ["heading", "section"], site):
            phrase = folded_words(row["heading"])
            if not phrase:
                raise row.error("the heading is empty")
            kind = choice(row, "kind", _RowKind, _RowKind.HEADING)
            if kind is _RowKind.FILLER:
                self._fillers.update(phrase)
            elif kind is _RowKind.KEYWORD:
                self._keywords.values(phrase).insert(0, choice(row, "section", Section))
            else:
                section = choice(row, "section", Section)
                meaning = _HeadingRow(section=section, label=kind is _RowKind.LABEL, inside=_inside(row))
                self._phrases.values(phrase).insert(0, meaning)

    def suggested_by(self, title: Sequence[str]) -> Section | None:
        """The section of a title that no row lists, by its first keyword: "Los días en planta" is the course."""
        for start in range(len(title)):
            if matches := list(self._keywords.matches(title, start)):
                return matches[-1][1][0]
        return None

    def openings(self, layout: Layout, sentence_starts: Container[int]) -> list[int]:
        """The words at which a heading could begin, if they follow another sentence or interrupt one."""
        return [
            index
            for index in self._phrases.starts(layout.folded)
            if index in sentence_starts or _may_interrupt(layout, index)
        ]

    def at(self, layout: Layout, start: int, opens_sentence: bool, current: Section) -> Heading | None:
        """The heading that begins at a word, given the section that is open."""
        if not self._phrases.may_start(layout.folded[start]) or not (opens_sentence or _may_interrupt(layout, start)):
            return None
        phrases = list(self._phrases_at(layout, start))
        for phrase_end, meanings in reversed(phrases):
            # "ANTECEDENTES FAMILIARES DE ASMA" is a sentence, not the heading "ANTECEDENTES" and some text.
            if phrase_end < phrases[-1][0] and _runs_on(layout, phrase_end):
                continue
            for end, others in reversed(list(self._lengthened(layout, phrase_end))):
                end = _after_aside(layout, end)
                inline = _COLON.match(layout.gaps[end]) is not None and not layout.starts_line(end)
                meaning = _choose(meanings, current, inline)
                if meaning is None:
                    continue
                letters = "".join(layout.written[start:phrase_end]).lower()
                acronym = len(letters) <= _LONGEST_ACRONYM and letters != "plan"
                section = _combined(meaning.section, others)
                heading = Heading(start=start, end=end, section=section, label=meaning.label, acronym=acronym)
                if _is_set_apart(layout, heading, opens_sentence, needs_mark=bool(meaning.inside)):
                    return heading
        return None

    def _phrases_at(self, layout: Layout, start: int) -> Iterator[tuple[int, list[_HeadingRow]]]:
        window = layout.folded[start : start + _LONGEST_HEADING]
        for length, meanings in self._phrases.matches(window, 0):
            inner = range(start + 1, start + length)
            # A point inside a heading shortens a word; after a whole word it ends a sentence.
            if all(
                _WITHIN_PHRASE.fullmatch(layout.gaps[index][:20])
                and ("." not in layout.gaps[index] or len(layout.written[index - 1]) <= _LONGEST_ACRONYM)
                for index in inner
            ):
                yield start + length, meanings

    def _lengthened(self, layout: Layout, end: int) -> Iterator[tuple[int, frozenset[Section]]]:
        """Each place where the heading could end, with the sections of the headings that it has joined."""
        others: frozenset[Section] = frozenset()
        yield end, others
        limit = min(end + _LONGEST_HEADING, len(layout.words))
        while end < limit and _WITHIN_HEADING.fullmatch(layout.gaps[end][:20]):
            conjoined = layout.folded[end - 1] in ("y", "e") or layout.gaps[end].strip() in (",", "/")
            if conjoined and (joined := list(self._phrases_at(layout, end))):
                end, meanings = joined[-1]
                others |= {meanings[-1].section}
            elif layout.folded[end] in self._fillers:
                end += 1
            else:
                return
            if not layout.links(end - 1) and len(layout.written[end - 1]) > 1:
                yield end, others


def _inside(row: Row) -> frozenset[Section]:
    sections: set[Section] = set()
    for name in row["inside"].lower().replace(",", " ").split():
        if name not in ("history", *Section):
            raise row.error(f"inside has {name!r}, but must list history or some of {', '.join(Section)}")
        sections |= HISTORY_SECTIONS if name == "history" else {Section(name)}
    return frozenset(sections)


def _choose(meanings: Sequence[_HeadingRow], current: Section, inline: bool) -> _HeadingRow | None:
    """The latest row that applies. A label needs a colon and text after it."""
    for meaning in meanings:
        if (not meaning.inside or current in meaning.inside) and (inline or not meaning.label):
            return meaning
    return None


def _combined(first: Section, others: frozenset[Section]) -> Section:
    if first not in HISTORY_SECTIONS or others <= {first}:
        return first
    return Section.PERSONAL_HISTORY if others <= HISTORY_SECTIONS else Section.PRESENT_ILLNESS


def _after_aside(layout: Layout, end: int) -> int:
    """Pass over "(12/03/2026)". An aside with no digit may name a disease, so it is not swallowed."""
    aside = _ASIDE.match(layout.text, layout.words[end - 1].end)
    if aside and any(character.isdigit() for character in aside.group()):
        while end < len(layout.words) and layout.words[end].start < aside.end():
            end += 1
    return end


def _follows_number(layout: Layout, index: int) -> bool:
    before = layout.written[index - 1]
    return before.isdecimal() or not before.strip("IVXivx")


def _runs_on(layout: Layout, index: int) -> bool:
    same_case = layout.written[index].isupper() == layout.written[index - 1].isupper()
    return same_case and not layout.starts_line(index)


def _may_interrupt(layout: Layout, start: int) -> bool:
    """Whether a heading could begin here although no sentence has ended, as when line breaks are lost."""
    stands_out = layout.written[start][0].isupper() or (
        layout.starts_line(start) and _COLON.match(layout.gaps[start + 1]) is not None
    )
    return (
        stands_out
        and layout.gaps[start][-1].isspace()
        and "(" not in layout.gaps[start]
        and not layout.links(start - 1)
        and layout.folded[start - 1] != "no"
    )


def _is_set_apart(layout: Layout, heading: Heading, opens_sentence: bool, needs_mark: bool) -> bool:
    """Whether the words are laid out as a heading: before a colon or a dash, alone on a line, or in capitals."""
    start, end = heading.start, heading.end
    after = layout.gaps[end]
    if _COLON.match(after):
        if layout.in_capitals and not opens_sentence and layout.words_on_line(start) <= _LONGEST_LINE:
            return False
        return opens_sentence or not heading.label
    first_on_line = layout.starts_line(start) or (opens_sentence and _follows_number(layout, start))
    if first_on_line and layout.starts_line(end) and (opens_sentence or not layout.in_capitals):
        # Alone on a line of a list, "EA" is a disease.
        return (not heading.acronym or layout.starts_paragraph(start)) and not after.startswith(",")
    if needs_mark or not layout.written[start][0].isupper() or end == len(layout.words):
        return False
    if first_on_line and _DASH.match(after) and opens_sentence:
        return not heading.acronym or layout.starts_paragraph(start)
    return not heading.acronym and _runs_in(layout, heading, opens_sentence)


def _runs_in(layout: Layout, heading: Heading, opens_sentence: bool) -> bool:
    """Whether letter case alone separates a heading from the text after it."""
    written, following = layout.written[heading.start : heading.end], layout.written[heading.end]
    after = LINE_BREAK.split(layout.gaps[heading.end])[0]
    capitals = all(word.isupper() for word in written)
    stands_out = capitals and not layout.in_capitals
    distinctive = len(written) > 1 or heading.section in HISTORY_SECTIONS
    run_together = layout.words_on_line(heading.start) > _LONGEST_LINE
    if not opens_sentence and (layout.in_capitals or (capitals and layout.written[heading.start - 1].isupper())):
        return len(written) > 1 and run_together and not layout.links(heading.end) and not after.strip()
    if after.startswith("."):
        return opens_sentence and (stands_out or layout.starts_line(heading.start) or len(written) > 1)
    if any(mark in after for mark in ",;()/"):
        return False
    if following[0].islower():
        return stands_out and not layout.links(heading.end) and distinctive
    if following.isupper() and len(following) > 1:
        continues = layout.links(heading.end) and (following != "SIN" or heading.section is Section.FAMILY_HISTORY)
        return not continues and (distinctive or (capitals and run_together))
    if following[0].isdigit():
        return capitals or distinctive or layout.gaps[heading.end + 1].startswith((".", ")"))
    return not (layout.in_capitals and following.isupper()) or distinctive
