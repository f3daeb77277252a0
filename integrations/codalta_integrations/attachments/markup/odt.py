"""The text of an OpenDocument file, as it shows with its tracked changes accepted."""

import re
from collections.abc import Iterator

from lxml import etree

from codalta_integrations.attachments.boxes import box
from codalta_integrations.attachments.letterhead import unless_staff
from codalta_integrations.attachments.markup.text import BULLET, local_name, span, spread
from codalta_integrations.attachments.tables import table_text

_LEFT_OUT = {"tracked-changes", "annotation", "forms", "note-citation", "title", "desc", "binary-data", "script"}
_CHARACTERS = {"s": " ", "tab": " ", "line-break": "\n"}
_ROW_GROUPS = {"table-header-rows", "table-rows", "table-row-group"}
_SPACES = re.compile(r"\s+")


def odt_text(content: etree._Element, styles: etree._Element) -> str:
    return "".join(map(_Reader(content, styles).text, content.iterfind("{*}body")))


def _attributes(element: etree._Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}


class _Reader:
    def __init__(self, content: etree._Element, styles: etree._Element) -> None:
        listed = [*styles.iterfind("{*}styles/{*}style"), *content.iterfind("{*}automatic-styles/{*}style")]
        self._styles = {_attributes(style).get("name"): style for style in listed}
        self._controls = {_attributes(each).get("id"): each for each in content.iterfind(".//{*}form/*")}
        changes = content.iterfind(".//{*}changed-region")
        self._deletions = {_attributes(each).get("id") for each in changes if each.find("{*}deletion") is not None}
        # Some programs leave deleted text in place, between two marks.
        self._deleting: set[str | None] = set()
        # The frames that are anchored in the open paragraph.
        self._frames: list[str] | None = None

    def text(self, element: etree._Element, unseen: bool = False) -> str:
        name, attributes = local_name(element), _attributes(element)
        if name in _LEFT_OUT or attributes.get("display") == "none" or attributes.get("is-hidden") == "true":
            return ""
        unseen = self._is_unseen(attributes.get("style-name"), unseen)
        match name:
            case "p" | "h":
                return "\n" * (name == "h") + self._paragraph(element, unseen)
            case "table":
                return f"\n{table_text(list(self._rows(element)))}\n\n"
            case "list-item" if (text := self._contents(element, unseen)).strip():
                return text if text.startswith("\n") else BULLET + text
            case "note-body":
                return f" ({' '.join(self._contents(element, unseen).split())})"
            case "text-box" | "custom-shape" | "rect" if self._frames is not None:
                self._frames.append(unless_staff(self._contents(element, False)))
                return ""
            case "change-start" | "change-end":
                self._deleting ^= {attributes.get("change-id")} & self._deletions
        return _CHARACTERS.get(name) or self._control(element) or self._contents(element, unseen)

    def _contents(self, element: etree._Element, unseen: bool) -> str:
        pieces = [self._characters(element.text, unseen)]
        for child in element:
            pieces.append(self.text(child, unseen))
            pieces.append(self._characters(child.tail, unseen))
        return "".join(pieces)

    def _characters(self, text: str | None, unseen: bool) -> str:
        return "" if unseen or self._deleting else _SPACES.sub(" ", text or "")

    def _paragraph(self, element: etree._Element, unseen: bool) -> str:
        outer, self._frames = self._frames, []
        text = self._contents(element, unseen)
        frames, self._frames = "".join(self._frames), outer
        hiders = map(_attributes, element.iterfind(".//{*}hidden-paragraph"))
        return "" if any(each.get("is-hidden") == "true" for each in hiders) else f"{text}\n{frames}"

    def _rows(self, table: etree._Element) -> Iterator[list[str]]:
        for child in table:
            if local_name(child) in _ROW_GROUPS:
                yield from self._rows(child)
            elif local_name(child) == "table-row":
                cells = [
                    (self._contents(cell, False), 1)
                    for cell in child
                    for _ in range(span(_attributes(cell).get("number-columns-repeated")))
                ]
                spans_table = span(_attributes(child[0]).get("number-columns-spanned")) == len(cells)
                yield spread(cells[:1] if spans_table else cells)

    def _is_unseen(self, name: str | None, inherited: bool) -> bool:
        """Whether a style hides or strikes out its text. One that says neither leaves it as it was."""
        properties: dict[str, str] = {}
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            for own in self._styles[name].iterfind("{*}text-properties"):
                properties = _attributes(own) | properties
            name = _attributes(self._styles[name]).get("parent-style-name")
        display, line = properties.get("display"), properties.get("text-line-through-style")
        return display == "none" or line not in {None, "none"} or (inherited and not display and not line)

    def _control(self, element: etree._Element) -> str:
        """What a form's control or field shows without holding it as text."""
        attributes = _attributes(element)
        if local_name(element) == "fieldmark" and attributes.get("type", "").endswith("FORMCHECKBOX"):
            given = {each.get("name"): each.get("value") for each in map(_attributes, element)}
            return f" {box(given.get('Checkbox_Checked') == 'true')} "
        control = self._controls.get(attributes.get("control", ""))
        if control is None:
            return ""
        state = _attributes(control)
        if local_name(control) in {"checkbox", "radio"}:
            ticked = state.get("current-state") == "checked" or state.get("current-selected") == "true"
            return f" {box(ticked)} {state.get('label', '')} "
        return f" {state.get('current-value', '')} "
