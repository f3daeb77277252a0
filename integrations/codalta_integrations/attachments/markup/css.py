"""The few CSS properties that decide whether and where text shows, after the page's own style sheets."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cssselect
import tinycss2
from lxml import etree

Style = dict[str, str]

_PROPERTIES = {
    *("display", "visibility", "opacity", "font-size", "mso-hide", "text-decoration", "text-decoration-line"),
    *("white-space", "flex-direction", "grid-template-columns", "overflow", "height", "max-height"),
    *("position", "left", "top", "text-indent"),
}
_INLINE = (1_000, 0, 0)


def styles_of(root: etree._Element) -> dict[etree._Element, Style]:
    """Each element's own properties, by importance, specificity and order. Nothing is inherited here."""
    declared = []
    for sheet in root.iter("style"):
        if _is_for_screen(sheet.get("media", "")):
            for rule in _rules(tinycss2.parse_stylesheet(sheet.text or "", skip_comments=True, skip_whitespace=True)):
                if declarations := _declarations(rule.content):
                    for specificity, elements in _selected(root, tinycss2.serialize(rule.prelude)):
                        declared += [(important, specificity, elements, pair) for important, pair in declarations]
    for element in root.xpath("//*[@style]"):
        declared += [(important, _INLINE, [element], pair) for important, pair in _declarations(element.get("style"))]
    styles: dict[etree._Element, Style] = defaultdict(dict)
    for _, _, elements, (name, value) in sorted(declared, key=lambda each: each[:2]):
        for element in elements:
            styles[element][name] = value
    return styles


def _is_for_screen(media: str) -> bool:
    return "(" not in media and (not media.strip() or "screen" in media.lower() or "all" in media.lower())


def _rules(nodes: list[Any]) -> Iterator[Any]:
    for node in nodes:
        if node.type == "qualified-rule":
            yield node
        is_media = node.type == "at-rule" and node.lower_at_keyword == "media" and node.content
        if is_media and _is_for_screen(tinycss2.serialize(node.prelude)):
            yield from _rules(tinycss2.parse_rule_list(node.content))


def _declarations(source: Any) -> list[tuple[bool, tuple[str, str]]]:
    return [
        (each.important, (each.lower_name, tinycss2.serialize(each.value).strip().lower()))
        for each in tinycss2.parse_blocks_contents(source)
        if each.type == "declaration" and each.lower_name in _PROPERTIES
    ]


def _selected(root: etree._Element, selectors: str) -> Iterator[tuple[tuple[int, int, int], list[etree._Element]]]:
    # A browser, too, passes over a selector that it does not know.
    with suppress(cssselect.SelectorError, etree.XPathError):
        for selector in cssselect.parse(selectors):
            if not selector.pseudo_element:
                yield selector.specificity(), root.xpath(cssselect.HTMLTranslator().selector_to_xpath(selector))
