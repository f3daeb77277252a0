"""The ICD-10-CM tabular list. Parsing all its XML takes half a second and 40 MB, so each code is parsed alone."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from codalta.codes import Kind
from codalta.terminology.entry import Entry
from codalta.terminology.mapped_file import map_file
from codalta.terminology.notation import bare, spell

_CATEGORY_NAME = re.compile(rb"<name>(\w{3})</name>")
_CODE_NAME = re.compile(rb"<name>([A-Z][\w.]{2,})</name>")
# An element's own title and notes come before any of these.
_END_OF_HEAD = re.compile(rb"<(?:/?diag|/?section)[ >I]")


class _Level(NamedTuple):
    """What a chapter, section or code says, with what it inherits."""

    entry: Entry
    # What each seventh character adds to a title.
    extensions: Mapping[str, str]
    is_leaf: bool


_TOP = _Level(Entry(code="", kind=Kind.DIAGNOSIS, title=""), {}, is_leaf=False)


class TabularList:
    """`is_final` tells which of the seventh characters that a category defines each of its codes takes."""

    def __init__(self, path: Path, is_final: Callable[[str], bool]) -> None:
        self._xml = xml = map_file(path)
        self._is_final = is_final
        starts = {name[1].decode(): name.start() for name in _CATEGORY_NAME.finditer(xml)}
        self._categories = dict(zip(starts, pairwise([*starts.values(), len(xml)]), strict=True))
        self._chapters = [tag.end() for tag in re.finditer(rb"<chapter>", xml)]
        self._sections = [tag.end() for tag in re.finditer(rb"<section [^>]*>", xml)]
        self._level = lru_cache(4096)(self._read_level)
        self._section = lru_cache(len(self._sections))(self._read_section)

    def entry(self, code: str) -> Entry | None:
        """`code` has no dot."""
        if level := self._level(code):
            return level.entry
        # A seventh character follows a code that is padded to six with X.
        stem = code[:6]
        while not (level := self._level(stem)) and stem.endswith("X"):
            stem = stem[:-1]
        return self._extended(level, code[6:]) if level else None

    def entries(self) -> Iterator[Entry]:
        """Every code, each before its subdivisions."""
        for name in _CODE_NAME.finditer(self._xml):
            if level := self._level(bare(name[1].decode())):
                yield level.entry
                yield from filter(None, (self._extended(level, character) for character in level.extensions))

    def _extended(self, level: _Level, character: str) -> Entry | None:
        entry = level.entry
        code = spell(bare(entry.code).ljust(6, "X") + character, Kind.DIAGNOSIS)
        if not (level.is_leaf and character in level.extensions and self._is_final(code)):
            return None
        return Entry(
            code=code,
            kind=entry.kind,
            title=" ".join(f"{entry.title}, {level.extensions[character]}".split()),
            inclusion_terms=entry.inclusion_terms,
            excludes1=entry.excludes1,
            code_first=entry.code_first,
        )

    def _read_level(self, code: str) -> _Level | None:
        name = f"<name>{spell(code, Kind.DIAGNOSIS)}</name>".encode()
        start = self._xml.find(name, *self._categories.get(code[:3], (0, 0)))
        if start < 0:
            return None
        ancestors = (self._level(code[:length]) for length in range(len(code) - 1, 2, -1))
        return self._read(
            start, next(filter(None, ancestors), None) or self._section(_last_before(self._sections, start))
        )

    def _read_section(self, start: int) -> _Level:
        return self._read(start, self._read(_last_before(self._chapters, start), _TOP))

    def _read(self, start: int, parent: _Level) -> _Level:
        """The element whose content begins at an offset."""
        end = _END_OF_HEAD.search(self._xml, start)
        assert end, "every element is closed"
        head = ElementTree.fromstring(b"<head>%b</head>" % self._xml[start : end.start()])
        entry = Entry(
            code=head.findtext("name", ""),
            kind=Kind.DIAGNOSIS,
            title=head.findtext("desc", ""),
            inclusion_terms=_notes(head, "inclusionTerm") + _notes(head, "includes"),
            excludes1=parent.entry.excludes1 + _notes(head, "excludes1"),
            code_first=parent.entry.code_first + _notes(head, "codeFirst"),
        )
        extensions = {extension.attrib["char"]: extension.text or "" for extension in head.iter("extension")}
        return _Level(entry, extensions or parent.extensions, is_leaf=end[0].startswith(b"</"))


def _last_before(offsets: list[int], offset: int) -> int:
    return offsets[bisect_left(offsets, offset) - 1]


def _notes(element: Element, tag: str) -> tuple[str, ...]:
    return tuple([note.text for listed in element.findall(tag) for note in listed.findall("note") if note.text])
