"""The ICD-10-CM tabular list. Parsing all its XML takes half a second and 60 MB, so a category is parsed alone."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from codalta.codes import Kind
from codalta.terminology.entry import Entry
from codalta.terminology.mapped_file import map_file
from codalta.terminology.notation import bare, spell

_CATEGORY_NAME = re.compile(rb"<name>(\w{3})</name>")


class _Place(NamedTuple):
    """Byte offsets."""

    start: int
    # The next category begins here, unless the section ends first.
    limit: int


class TabularList:
    """`is_final` tells which of the seventh characters that a category defines each of its codes takes."""

    def __init__(self, path: Path, is_final: Callable[[str], bool]) -> None:
        self._xml = xml = map_file(path)
        self._is_final = is_final
        starts = {name[1].decode(): xml.rfind(b"<diag>", 0, name.start()) for name in _CATEGORY_NAME.finditer(xml)}
        limits = [*starts.values(), len(xml)][1:]
        self._places = dict(zip(starts, map(_Place, starts.values(), limits), strict=True))
        self._chapters = self._offsets(b"<chapter>")
        self._sections = self._offsets(b"<section ")

    def categories(self) -> Iterator[str]:
        return iter(self._places)

    def entries(self, category: str) -> Iterator[Entry]:
        """The category's own entry and all those under it, each before its subdivisions."""
        if category not in self._places:
            return
        start, limit = self._places[category]
        section_end = self._xml.find(b"</section>", start, limit)
        element = ElementTree.fromstring(self._xml[start : limit if section_end < 0 else section_end])
        above = (
            self._head(self._chapters, start, b"<sectionIndex>", b"</chapter>"),
            self._head(self._sections, start, b"<diag>", b"</section>"),
        )
        inherited = Entry(
            code="",
            kind=Kind.DIAGNOSIS,
            title="",
            excludes1=_notes("excludes1", *above),
            code_first=_notes("codeFirst", *above),
        )
        yield from self._walk(element, inherited, ())

    def _offsets(self, tag: bytes) -> list[int]:
        return [found.start() for found in re.finditer(tag, self._xml)]

    def _head(self, openings: Sequence[int], inside: int, body: bytes, closing: bytes) -> Element:
        """The chapter or section around an offset, with its own notes but without its body."""
        start = openings[bisect_left(openings, inside) - 1]
        return ElementTree.fromstring(self._xml[start : self._xml.find(body, start)] + closing)

    def _walk(self, element: Element, parent: Entry, extensions: Sequence[Element]) -> Iterator[Entry]:
        entry = Entry(
            code=element.findtext("name", ""),
            kind=Kind.DIAGNOSIS,
            title=element.findtext("desc", ""),
            inclusion_terms=_notes("inclusionTerm", element) + _notes("includes", element),
            excludes1=parent.excludes1 + _notes("excludes1", element),
            code_first=parent.code_first + _notes("codeFirst", element),
        )
        yield entry
        own = [extension for listed in element.findall("sevenChrDef") for extension in listed.findall("extension")]
        children = element.findall("diag")
        for child in children:
            yield from self._walk(child, entry, own or extensions)
        if not children:
            yield from self._with_seventh_characters(entry, own or extensions)

    def _with_seventh_characters(self, entry: Entry, extensions: Sequence[Element]) -> Iterator[Entry]:
        for extension in extensions:
            code = spell(bare(entry.code).ljust(6, "X") + extension.attrib["char"], Kind.DIAGNOSIS)
            if self._is_final(code):
                yield replace(entry, code=code, title=" ".join(f"{entry.title}, {extension.text}".split()))


def _notes(tag: str, *elements: Element) -> tuple[str, ...]:
    lists = (listed for element in elements for listed in element.findall(tag))
    return tuple(note.text for listed in lists for note in listed.findall("note") if note.text)
