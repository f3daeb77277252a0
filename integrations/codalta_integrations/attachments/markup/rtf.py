"""The text of an RTF document, with its tables, text boxes and form fields, and without what is hidden or deleted."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from codalta.files.tables import decode
from codalta_integrations.attachments.boxes import box
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.letterhead import unless_staff
from codalta_integrations.attachments.markup.text import BULLET, tidy
from codalta_integrations.attachments.tables import table_text

_TOKEN = re.compile(
    r"(?P<brace>[{}])|\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?P<bytes>(?:\\'[0-9a-fA-F]{2})++)"
    r"|\\(?P<symbol>.)|(?P<text>[^\\{}]+)",
    re.DOTALL,
)
_LEFT_OUT = {
    *("fonttbl", "colortbl", "stylesheet", "info", "pict", "objdata", "sp", "fldinst", "annotation", "nonshppict"),
    *("header", "headerl", "headerr", "headerf", "footer", "footerl", "footerr", "footerf", "xe", "tc", "template"),
    # These two repeat a text box and a nested table for older programs.
    *("shprslt", "nonesttables"),
}
# Groups that a reader may pass over, but that hold something of the page.
_ENTERED = {"shpinst", "do", "nesttableprops", "footnote"}
_CHARACTERS = {
    **dict.fromkeys(["par", "line", "sect", "page", "column", "\n", "\r"], "\n"),
    **dict.fromkeys(["tab", "~", "emspace", "enspace", "qmspace"], " "),
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "_": "-",
    "\\": "\\",
    "{": "{",
    "}": "}",
}
_UNSEEN = {"v", "strike", "striked", "deleted"}
_CODE_PAGES = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_SYMBOL_FONT = re.compile(r"\\f(\d{1,6})\\[^;]{0,200}?Wingdings ?[;{]")
_SYMBOL_FIELD = re.compile(r"SYMBOL (\d{2,3}) ")
_PRIVATE_USE = 0xF000
_CHECKBOX, _DROP_DOWN = 1, 2
# Word's value for a form field that still has its default.
_UNSET = 25


def rtf_text(data: bytes) -> str:
    source = decode(data)
    reader = _Reader({int(number) for number in _SYMBOL_FONT.findall(source)})
    position = 0
    while token := _TOKEN.search(source, position):
        position = token.end() + (max(int(token["number"] or 0), 0) if token["word"] == "bin" else 0)
        reader.take(token)
    # Some writers leave a group open, but a file that was cut does not end at a brace either.
    if reader.is_open and not source.rstrip("\x00\r\n ").endswith("}"):
        raise UnreadableError(Unreadable.CORRUPT, "the RTF is cut short")
    # A character beyond 16 bits comes as two halves.
    return tidy(reader.text().encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


@dataclass(slots=True)
class _Table:
    rows: list[list[str]] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)


class _Story:
    """The body, a text box or a footnote. Level 0 is its own text, and each further level is a nested table."""

    def __init__(self) -> None:
        self._levels = [_Table()]
        self._paragraph: list[str] = []
        self.anchored: list[str] = []

    def write(self, text: str) -> None:
        self._paragraph.append(text)

    def end_paragraph(self, level: int) -> None:
        while len(self._levels) > level + 1:
            table = self._levels.pop()
            rows = [*table.rows, [*table.cells, tidy("".join(table.pieces))]]
            self._levels[-1].pieces.append(f"\n{table_text(rows)}\n\n")
        self._levels += [_Table() for _ in range(level + 1 - len(self._levels))]
        self._levels[level].pieces += [*self._paragraph, "\n", *self.anchored]
        self._paragraph, self.anchored = [], []

    def end_cell(self, level: int) -> None:
        self.end_paragraph(level)
        table = self._levels[level]
        table.cells.append(tidy("".join(table.pieces)))
        table.pieces = []

    def end_row(self) -> None:
        table = self._levels[-1]
        table.rows.append(table.cells)
        table.cells = []

    def text(self) -> str:
        self.end_paragraph(0)
        return "".join(self._levels[0].pieces)


@dataclass(slots=True)
class _Group:
    """What holds inside a pair of braces."""

    story: _Story
    destination: str = ""
    unseen: frozenset[str] = frozenset()
    level: int = 0
    font: int = -1
    # How many characters follow a Unicode one, for programs that do not know it.
    substitutes: int = 1


class _Reader:
    def __init__(self, symbol_fonts: set[int]) -> None:
        self._symbol_fonts = symbol_fonts
        self._groups = [_Group(_Story())]
        self._code_page = "cp1252"
        self._optional = False
        self._to_skip = 0
        self._form: dict[str, int] = {}
        self._choices: list[str] = []
        # The open field has shown itself, so its stored result would repeat it.
        self._field_shown = False
        # How deep the open field is, and whether it is a tick box that has not yet given its state.
        self._field_depth = 0
        self._awaits_state = False

    @property
    def is_open(self) -> bool:
        return len(self._groups) > 1

    def text(self) -> str:
        return self._groups[0].story.text()

    def take(self, token: re.Match[str]) -> None:
        optional, self._optional = self._optional, token["symbol"] == "*"
        if token["brace"]:
            self._to_skip = 0
            self._groups.append(replace(self._groups[-1])) if token["brace"] == "{" else self._close()
        elif token["bytes"]:
            self._characters(bytes.fromhex(token["bytes"].replace("\\'", "")).decode(self._code_page, "replace"))
        elif token["text"]:
            self._characters(token["text"].replace("\r", "").replace("\n", "") if self.is_open else token["text"])
        elif not self._enter(word := token["word"] or token["symbol"], optional):
            self._control(word, int(token["number"] or 1))

    def _enter(self, word: str, optional: bool) -> bool:
        """Open a destination, if the word names one."""
        group = self._groups[-1]
        if group.destination == "fldinst" and word == "formfield":
            group.destination, self._form, self._choices = word, {}, []
        elif group.destination == "formfield" and word == "ffl":
            group.destination = word
            self._choices.append("")
        elif group.destination:
            return False
        elif word in {"shptxt", "dptxbxtext", "footnote"}:
            group.story, group.level = _Story(), 0
        elif word in {"listtext", "pntext"}:
            self._write(BULLET)
            group.destination = word
        elif word in _LEFT_OUT or (optional and word not in _ENTERED) or (word == "fldrslt" and self._field_shown):
            group.destination = word
        else:
            return False
        return True

    def _close(self) -> None:
        if not self.is_open:
            return
        closed, group = self._groups.pop(), self._groups[-1]
        if self._awaits_state and len(self._groups) < self._field_depth:
            self._show_field(f" {box(False)} ")
        if closed.story is not group.story:
            group.story.anchored.append(unless_staff(closed.story.text()))
        elif closed.destination == "formfield" != group.destination:
            chosen = self._form.get("ffres", _UNSET)
            chosen = self._form.get("ffdefres", 0) if chosen == _UNSET else chosen
            if self._form.get("fftype") == _CHECKBOX:
                self._show_field(f" {box(chosen == 1)} ")
            elif self._form.get("fftype") == _DROP_DOWN:
                self._show_field("".join(self._choices[chosen : chosen + 1]))
        elif not self.is_open:
            group.story.end_paragraph(0)

    def _show_field(self, text: str) -> None:
        self._field_shown, self._awaits_state = True, False
        if not self._groups[-1].unseen:
            self._groups[-1].story.write(text)

    def _control(self, word: str, number: int) -> None:
        group = self._groups[-1]
        if word == "u":
            self._to_skip = 0
            self._characters(chr(number % 0x10000))
            self._to_skip = group.substitutes
        elif group.destination == "formfield":
            self._form[word] = number
        elif not group.destination:
            self._format(group, word, number)
            self._lay_out(group, word, number)

    def _format(self, group: _Group, word: str, number: int) -> None:
        if word in _UNSEEN:
            group.unseen = group.unseen | {word} if number else group.unseen - {word}
        elif word == "plain":
            group.unseen, group.font = frozenset(), -1
        elif word == "f":
            group.font = number
        elif word == "uc":
            group.substitutes = number
        elif word == "field":
            self._field_shown, self._field_depth = False, len(self._groups)
        elif word == "ansicpg" or word in _CODE_PAGES:
            with suppress(LookupError):
                self._code_page = codecs.lookup(_CODE_PAGES.get(word, f"cp{number}")).name

    def _lay_out(self, group: _Group, word: str, number: int) -> None:
        if word in {"pard", "intbl", "itap"}:
            group.level = {"pard": 0, "intbl": max(group.level, 1), "itap": min(max(number, 0), 20)}[word]
        elif word in {"cell", "nestcell"}:
            group.story.end_cell(1 if word == "cell" else max(group.level, 2))
        elif word in {"row", "nestrow"}:
            group.story.end_row()
        elif word == "par":
            group.story.end_paragraph(group.level)
        elif word in _CHARACTERS:
            self._write(_CHARACTERS[word])

    def _characters(self, text: str) -> None:
        text, self._to_skip = text[self._to_skip :], max(self._to_skip - len(text), 0)
        group = self._groups[-1]
        if group.destination == "ffl":
            self._choices[-1] += text
        elif group.destination == "fldinst" and "FORMCHECKBOX" in text:
            self._awaits_state = not self._field_shown
        elif group.destination == "fldinst" and (symbol := _SYMBOL_FIELD.search(text)):
            self._show_field(chr(_PRIVATE_USE + int(symbol[1])))
        elif group.font in self._symbol_fonts and len(text.strip()) == 1:
            self._write("".join(chr(_PRIVATE_USE + ord(each)) if " " < each <= "\xff" else each for each in text))
        else:
            self._write(text)

    def _write(self, text: str) -> None:
        group = self._groups[-1]
        if not group.destination and not group.unseen:
            self._awaits_state &= not text.strip()
            group.story.write(text)
