"""The text that a browser shows of an HTML page."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from lxml import etree, html

from codalta_integrations.attachments.boxes import box
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.letterhead import unless_staff
from codalta_integrations.attachments.markup.css import Style, styles_of
from codalta_integrations.attachments.markup.text import BULLET, span, spread, tidy
from codalta_integrations.attachments.tables import table_text

# Not the head as a whole, where this parser leaves any HTML5 element that comes before an explicit body.
_UNSEEN = {"xml", "title", "script", "style", "template", "noscript", "datalist", "button", "svg", "nav"}
_STRUCK = {"del", "s", "strike"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "hr", "fieldset", "section"}
_BLOCKS = {
    *("div", "ul", "ol", "li", "dl", "dt", "dd", "caption", "legend", "article", "aside", "header", "footer"),
    *("main", "form", "address", "center", "details", "summary", "figure", "figcaption", "tr", "td", "th"),
}
_TABLE_PARTS = {"thead", "tbody", "tfoot", "tr"}
_NOT_TYPED = {"hidden", "submit", "button", "reset", "image", "password", "file"}
_ZERO = re.compile(r"0(?:\.0+)?[a-z%]{0,3}")
_OFF_SCREEN = re.compile(r"-(?:\d{4,9}(?:px|pt)|\d{3,9}r?em)")
_REPEAT = re.compile(r"repeat\( ?(\d{1,2})")
# A block's edges. Unlike a line break, several of these together end only one line or one paragraph.
_LINE_EDGE, _PARAGRAPH_EDGE = "\x01", "\x02"
_EDGES = re.compile(r"[\x01\x02][\x01\x02 ]*")
_SPACES = re.compile(r"[\s\x01\x02]+")


def html_text(source: str) -> str:
    parser = html.HTMLParser(remove_comments=True, remove_pis=True)
    # Anything after the end of the body shows in a browser, but this parser would drop it.
    root = html.document_fromstring(re.sub(r"(?i)</(?:body|html)>|\x00", "", source) + "<p>", parser=parser)
    # Past its limit of nesting the parser drops the rest of the text.
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise UnreadableError(Unreadable.TOO_LARGE, "the HTML is nested too deeply")
    return _lines(_Renderer(root).text(root, False))


def _lines(text: str) -> str:
    return tidy(_EDGES.sub(lambda edges: "\n\n" if _PARAGRAPH_EDGE in edges[0] else "\n", text))


class _Renderer:
    def __init__(self, root: etree._Element) -> None:
        self._styles = styles_of(root)

    def text(self, element: etree._Element, keeps_lines: bool) -> str:
        style, tag = self._style(element), element.tag
        if _is_hidden(element, style):
            return ""
        if tag == "br":
            return "\n"
        if tag in {"input", "select", "textarea"}:
            return _control(element)
        keeps_lines = keeps_lines or tag == "pre" or style.get("white-space", "").startswith("pre")
        if tag == "table":
            captions = "".join(self.text(each, keeps_lines) for each in element if each.tag not in _TABLE_PARTS)
            return captions + self._table([self._shown(row) for row in self._rows(element)], keeps_lines)
        if (columns := _grid_columns(style)) > 1 and _holds_only_elements(element):
            cells = self._shown(element)
            return self._table([cells[at : at + columns] for at in range(0, len(cells), columns)], keeps_lines)
        inner = self._contents(element, keeps_lines)
        if tag == "aside":
            inner = unless_staff(_lines(inner))
        if tag == "li" and inner.strip():
            inner = BULLET + inner.lstrip(f" {_LINE_EDGE}{_PARAGRAPH_EDGE}")
        edge = _edge(tag, style.get("display", ""))
        return edge + inner + edge

    def _style(self, element: etree._Element) -> Style:
        return self._styles.get(element, {})

    def _shown(self, element: etree._Element) -> list[etree._Element]:
        return [child for child in element if not _takes_no_room(child, self._style(child))]

    def _contents(self, element: etree._Element, keeps_lines: bool) -> str:
        pieces = [_characters(element.text, keeps_lines)]
        for are_rows, children in groupby(element, self._is_row):
            if are_rows:
                pieces.append(self._table([self._shown(row) for row in children], keeps_lines))
                continue
            for child in children:
                pieces += self.text(child, keeps_lines), _characters(child.tail, keeps_lines)
        return "".join(pieces)

    def _is_row(self, element: etree._Element) -> bool:
        """Whether CSS sets an element's children side by side."""
        style = self._style(element)
        across = style.get("display") in {"flex", "table-row"} or "row" in element.get("class", "").split()
        if not across or "column" in style.get("flex-direction", "") or _is_hidden(element, style):
            return False
        return _holds_only_elements(element) and not (element.tail or "").strip()

    def _rows(self, element: etree._Element) -> Iterator[etree._Element]:
        for child in element:
            if child.tag in _TABLE_PARTS and not _is_hidden(child, self._style(child)):
                yield from [child] if child.tag == "tr" else self._rows(child)

    def _table(self, rows: Sequence[Sequence[etree._Element]], keeps_lines: bool) -> str:
        grid = []
        # The row in which each column is free again, after a cell that spans rows.
        taken: dict[int, int] = {}
        for number, row in enumerate(rows):
            cells: list[tuple[str, int]] = []
            column = 0
            for cell in row:
                while taken.get(column, 0) > number:
                    cells.append(("", 1))
                    column += 1
                width = span(cell.get("colspan"))
                cells.append((_lines(self.text(cell, keeps_lines)), width))
                taken |= dict.fromkeys(range(column, column + width), number + span(cell.get("rowspan")))
                column += width
            grid.append(spread(cells))
        return _PARAGRAPH_EDGE + table_text(grid) + _PARAGRAPH_EDGE


def _takes_no_room(element: etree._Element, style: Style) -> bool:
    return element.tag in _UNSEEN or style.get("display", "" if element.get("hidden") is None else "none") == "none"


def _is_hidden(element: etree._Element, style: Style) -> bool:
    decoration = style.get("text-decoration", "") + style.get("text-decoration-line", "")
    sizes = [style.get("opacity", "")]
    if style.get("overflow") == "hidden":
        sizes += style.get("height", ""), style.get("max-height", "")
    # A container's font size of 0 only closes the gaps between children, which set their own.
    if not len(element):
        sizes.append(style.get("font-size", ""))
    offsets = ("text-indent", "left", "top") if style.get("position", "static") != "static" else ("text-indent",)
    return (
        _takes_no_room(element, style)
        or element.tag in _STRUCK
        # A word processor's running footer.
        or element.get("title") == "footer"
        or "line-through" in decoration
        or style.get("visibility") in {"hidden", "collapse"}
        or style.get("mso-hide") == "all"
        or any(map(_ZERO.fullmatch, sizes))
        or any(_OFF_SCREEN.fullmatch(style.get(name, "")) for name in offsets)
    )


def _holds_only_elements(element: etree._Element) -> bool:
    return not "".join(element.xpath("text()")).strip()


def _grid_columns(style: Style) -> int:
    tracks = style.get("grid-template-columns", "") if style.get("display") == "grid" else ""
    repeated = _REPEAT.match(tracks)
    return int(repeated[1]) if repeated else len(tracks.replace(", ", ",").split())


def _edge(tag: str, display: str) -> str:
    if display.startswith("inline"):
        return "" if display == "inline" else " "
    if tag in _PARAGRAPHS:
        return _PARAGRAPH_EDGE
    return _LINE_EDGE if tag in _BLOCKS or display in {"block", "flex", "grid", "list-item"} else ""


def _characters(text: str | None, keeps_lines: bool) -> str:
    lines = (text or "").split("\n") if keeps_lines else [text or ""]
    return "\n".join(_SPACES.sub(" ", line) for line in lines)


def _control(element: etree._Element) -> str:
    """What a form's control shows."""
    kind = element.get("type", "").lower()
    if element.tag == "textarea":
        return _LINE_EDGE + _characters(element.text_content(), True) + _LINE_EDGE
    if element.tag == "select":
        # A list with nothing chosen shows its first option, which nobody has asserted.
        return f" {', '.join(option.text_content() for option in element.xpath('.//option[@selected]'))} "
    if kind in {"checkbox", "radio"}:
        return f" {box(element.get('checked') is not None)} "
    return "" if kind in _NOT_TYPED else f" {element.get('value', '')} "
