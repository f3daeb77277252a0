"""What the readers of markup share: tidy lines, merged cells and XML without entities."""

import re
from collections.abc import Iterable

from lxml import etree

from codalta_integrations.attachments.errors import Unreadable, UnreadableError

BULLET = "* "

_MOST_SPANNED = 64


def tidy(text: str) -> str:
    """Single spaces, and no more than one blank line."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.split("\n"))).strip()


def span(value: str | None) -> int:
    """How many columns or rows an attribute says that a cell covers."""
    return min(max(int(value), 1), _MOST_SPANNED) if value and value.isdecimal() and len(value) < 9 else 1


def spread(cells: Iterable[tuple[str, int]]) -> list[str]:
    """A row from each cell's text and span. A cell that is alone in its row stays so, since it spans the table."""
    listed = list(cells)
    return [each for text, width in listed for each in (tidy(text), *[""] * (width - 1) * (len(listed) > 1))]


def parse_xml(source: bytes | str) -> etree._Element:
    # An embedded file may be one very long text node. Memory has its own limit.
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, load_dtd=False, remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(source, parser)
    if root.getroottree().docinfo.doctype:
        raise UnreadableError(Unreadable.UNSUPPORTED, "XML with a document type declaration is not read")
    return root


def local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]
