"""The ICD-10-CM tabular list. Parsing all its XML takes half a second and 40 MB, so only what is asked for is read."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from html import unescape
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.terminology.entry import Entry
from codalta.terminology.mapped_file import map_file
from codalta.terminology.notation import spell

_CATEGORY_NAME = re.compile(rb"<name>(\w{3})</name>")
_TITLE_OR_EXTENSION = re.compile(rb'<(?:name>([A-Z][^<]+)</name>\s*<desc>|extension char="(.)">)([^<]*)')
_NAME_OR_INCLUSIONS = re.compile(
    rb"<(?:name>([A-Z][^<]+)<|section |chapter>|(inclusionTerm|includes)>(.*?)</\2>)", re.DOTALL
)
_LISTED_NOTES = re.compile(rb"<(inclusionTerm|includes|excludes[12]|codeFirst|useAdditionalCode)>(.*?)</\1>", re.DOTALL)
_NOTE = re.compile(rb"<note>([^<]+)")
# An element's own notes come before any of these.
_END_OF_HEAD = re.compile(rb"</?(?:diag|section|sectionIndex)[ >]")


class _Notes(NamedTuple):
    inclusion_terms: tuple[str, ...]
    excludes1: tuple[str, ...]
    code_first: tuple[str, ...]
    excludes2: tuple[str, ...]
    use_additional: tuple[str, ...]


class _Category(NamedTuple):
    """By code, without its dot. Most codes of seven characters are not listed, but made from a shorter one."""

    titles: dict[str, str]
    offsets: dict[str, int]
    # What each seventh character adds to the titles under a code.
    extensions: dict[str, dict[str, str]]

    def listed(self, code: str) -> str:
        """The code itself, or the one that it extends."""
        while code and code not in self.titles:
            code = code[:-1]
        return code

    def extensions_of(self, code: str) -> dict[str, str]:
        while code and code not in self.extensions:
            code = code[:-1]
        return self.extensions.get(code, {})


class TabularList:
    """Takes codes without their dot. `is_final` tells which codes with a seventh character exist."""

    def __init__(self, path: Path, is_final: Callable[[str], bool]) -> None:
        self._xml = xml = map_file(path)
        self._is_final = is_final
        starts = {name[1].decode(): name.start() for name in _CATEGORY_NAME.finditer(xml)}
        self._extents = dict(zip(starts, pairwise([*starts.values(), len(xml)]), strict=True))
        self._chapters = [tag.end() for tag in re.finditer(rb"<chapter>", xml)]
        self._sections = [tag.end() for tag in re.finditer(rb"<section [^>]*>", xml)]
        self._category = lru_cache(1024)(self._read_category)
        self._notes_at = lru_cache(4096)(self._read_notes)

    def title(self, code: str) -> str | None:
        category = self._category(code[:3])
        if code in category.titles or len(code) != 7:
            return category.titles.get(code)
        listed = category.listed(code)
        extension = category.extensions_of(listed).get(code[6])
        if extension is None or not self._is_final(f"{code[:3]}.{code[3:]}"):
            return None
        return " ".join(f"{category.titles[listed]}, {extension}".split())

    def entry(self, code: str) -> Entry | None:
        title = self.title(code)
        if title is None:
            return None
        levels = [self._notes_at(offset) for offset in self._offsets_down_to(code)]
        return Entry(
            code=spell(code, Kind.DIAGNOSIS),
            kind=Kind.DIAGNOSIS,
            title=title,
            inclusion_terms=levels[-1].inclusion_terms,
            excludes1=tuple(note for level in levels for note in level.excludes1),
            code_first=tuple(note for level in levels for note in level.code_first),
            excludes2=tuple(note for level in levels for note in level.excludes2),
            use_additional=tuple(note for level in levels for note in level.use_additional),
        )

    def entries(self) -> Iterator[Entry]:
        """Every code, each before its subdivisions."""
        for category in map(self._category, self._extents):
            for code in category.titles:
                extended = (code.ljust(6, "X") + character for character in category.extensions_of(code))
                own = (longer for longer in extended if len(code) < 7 and category.listed(longer) == code)
                yield from filter(None, map(self.entry, (code, *own)))

    def listed_titles(self) -> Iterator[tuple[str, str]]:
        """Each code that the list spells out, with its title."""
        for name in self._extents:
            yield from self._read_category(name).titles.items()

    def inclusion_terms(self) -> Iterator[tuple[str, str]]:
        """Each listed code with each of its inclusion terms."""
        code = ""
        for found in _NAME_OR_INCLUSIONS.finditer(self._xml):
            if found[3] is None:
                code = (found[1] or b"").decode().replace(".", "")
            elif code:
                yield from ((code, unescape(note.decode())) for note in _NOTE.findall(found[3]))

    def _read_category(self, name: str) -> _Category:
        category = _Category({}, {}, {})
        start, end = self._extents.get(name, (0, 0))
        code = ""
        for found in _TITLE_OR_EXTENSION.finditer(self._xml, start, end):
            text = unescape(found[3].decode())
            if found[1]:
                code = found[1].decode().replace(".", "")
                category.titles[code], category.offsets[code] = text, found.start()
            else:
                category.extensions.setdefault(code, {})[found[2].decode()] = text
        return category

    def _offsets_down_to(self, code: str) -> list[int]:
        """Where the notes of a code's chapter, its section and each of its listed levels begin."""
        listed = self._category(code[:3]).offsets
        levels = [listed[code[:length]] for length in range(3, len(code) + 1) if code[:length] in listed]
        return [_last_before(self._chapters, levels[0]), _last_before(self._sections, levels[0]), *levels]

    def _read_notes(self, start: int) -> _Notes:
        end = _END_OF_HEAD.search(self._xml, start)
        notes: dict[bytes, tuple[str, ...]] = defaultdict(tuple)
        for tag, listed in _LISTED_NOTES.findall(self._xml, start, end.start() if end else len(self._xml)):
            notes[tag] += tuple(map(_text, _NOTE.findall(listed)))
        return _Notes(
            inclusion_terms=notes[b"inclusionTerm"] + notes[b"includes"],
            excludes1=notes[b"excludes1"],
            code_first=notes[b"codeFirst"],
            excludes2=notes[b"excludes2"],
            use_additional=notes[b"useAdditionalCode"],
        )


def _last_before(offsets: list[int], offset: int) -> int:
    return offsets[bisect_left(offsets, offset) - 1]


def _text(xml: bytes) -> str:
    return unescape(xml.decode()).replace("\r\n", "\n")
