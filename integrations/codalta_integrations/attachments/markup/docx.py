"""The text of a Word document, as it shows with its tracked changes accepted."""

from collections.abc import Iterator

from lxml import etree

from codalta_integrations.attachments.boxes import TICKED, UNTICKED, box
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.letterhead import unless_staff
from codalta_integrations.attachments.markup.text import BULLET, local_name, span, spread
from codalta_integrations.attachments.tables import table_text

# `Fallback` repeats a text box for older programs.
_LEFT_OUT = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "instrText", "sectPr"}
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = ("vanish", "strike", "dstrike")
_WINGDINGS_2 = {0xA3: UNTICKED, 0x52: TICKED, 0x53: TICKED, 0x54: TICKED}
_PRIVATE_USE = 0xF000


def docx_text(document: etree._Element, styles: etree._Element, footnotes: etree._Element) -> str:
    return _Reader(styles, footnotes).contents(document)


def _attribute(element: etree._Element | None, name: str = "val") -> str | None:
    """By its local name, since strict documents use another namespace."""
    attributes = () if element is None else element.attrib.items()
    return next((str(value) for key, value in attributes if key.rpartition("}")[2] == name), None)


def _find(element: etree._Element | None, *path: str) -> etree._Element | None:
    return None if element is None else element.find("/".join(f"{{*}}{step}" for step in path))


def _is_on(switch: etree._Element) -> bool:
    return _attribute(switch) not in {"0", "false", "off"}


def _descendants(element: etree._Element, name: str) -> Iterator[etree._Element]:
    """A table's rows or a row's cells, which content controls may wrap."""
    for child in element:
        if local_name(child) == name:
            yield child
        elif local_name(child) not in _LEFT_OUT:
            yield from _descendants(child, name)


class _Reader:
    def __init__(self, styles: etree._Element, footnotes: etree._Element) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in styles.iterfind("{*}style")}
        self._footnotes = {_attribute(note, "id"): note for note in footnotes}
        # The text boxes that are anchored in the open paragraph.
        self._boxes: list[str] = []

    def contents(self, element: etree._Element) -> str:
        return "".join(map(self._text, element))

    def _text(self, element: etree._Element) -> str:
        name = local_name(element)
        if name in _LEFT_OUT or (name == "r" and self._is_unseen(element)):
            return ""
        match name:
            case "t":
                return element.text or ""
            case "p":
                return self._paragraph(element)
            case "tbl":
                return f"\n{table_text(list(self._rows(element)))}\n\n"
            case "txbxContent":
                self._boxes.append(unless_staff(self.contents(element)))
                return ""
            case "sdt" if _find(element, "sdtPr", "showingPlcHdr") is not None:
                return "\n" if _find(element, "sdtContent", "p") is not None else ""
            case "footnoteReference" if (note := self._footnotes.pop(_attribute(element, "id"), None)) is not None:
                return f" ({' '.join(self.contents(note).split())})"
            case "altChunk":
                raise UnreadableError(Unreadable.UNSUPPORTED, "the Word file embeds another; save it again in Word")
        return _CHARACTERS.get(name) or _sign(element) or self.contents(element)

    def _paragraph(self, element: etree._Element) -> str:
        outer, self._boxes = self._boxes, []
        text = self.contents(element)
        boxes, self._boxes = "".join(self._boxes), outer
        is_item = _attribute(_find(element, "pPr", "numPr", "numId")) not in {None, "0"} and text.strip()
        # With its mark deleted, a paragraph runs into the next.
        end = "" if _find(element, "pPr", "rPr", "del") is not None else "\n"
        styles = [element, *self._lineage(_attribute(_find(element, "pPr", "pStyle")))]
        is_title = any(_attribute(_find(each, "pPr", "outlineLvl")) not in {None, "9"} for each in styles)
        return ("\n" if is_title else BULLET if is_item else "") + text + end + boxes

    def _rows(self, table: etree._Element) -> Iterator[list[str]]:
        for row in _descendants(table, "tr"):
            if _find(row, "trPr", "del") is None:
                before = _attribute(_find(row, "trPr", "gridBefore"))
                cells = [("", span(before))] if before not in {None, "0"} else []
                for cell in _descendants(row, "tc"):
                    cells.append((self.contents(cell), span(_attribute(_find(cell, "tcPr", "gridSpan")))))
                yield spread(cells)

    def _is_unseen(self, run: etree._Element) -> bool:
        """Whether a run is hidden or struck out: by itself, else by its style, else by its paragraph's."""
        paragraph = next(run.iterancestors("{*}p"), None)
        names = _attribute(_find(run, "rPr", "rStyle")), _attribute(_find(paragraph, "pPr", "pStyle"))
        sources = [run, *(style for name in names for style in self._lineage(name))]
        for effect in _UNSEEN:
            switch = next((each for source in sources if (each := _find(source, "rPr", effect)) is not None), None)
            if switch is not None and _is_on(switch):
                return True
        return False

    def _lineage(self, name: str | None) -> Iterator[etree._Element]:
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = _attribute(_find(self._styles[name], "basedOn"))


def _sign(element: etree._Element) -> str:
    """A symbol, or what a form field shows without holding it as text."""
    match local_name(element):
        case "sym":
            code = int(_attribute(element, "char") or "20", 16) & 0xFF
            is_second = _attribute(element, "font") == "Wingdings 2"
            return _WINGDINGS_2.get(code, " ") if is_second else chr(_PRIVATE_USE + code)
        case "checkBox":
            states = (each for name in ("checked", "default") if (each := _find(element, name)) is not None)
            return f" {box(next(map(_is_on, states), False))} "
        case "ddList":
            chosen = int(_attribute(_find(element, "result")) or 0)
            return "".join(_attribute(entry) or "" for entry in element.findall("{*}listEntry")[chosen : chosen + 1])
    return ""
