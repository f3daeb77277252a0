"""HTML, and CDA's narrative, which is rendered as HTML."""

import re
from html import escape

from inscriptis import Inscriptis
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.model.config import ParserConfig
from lxml import etree, html

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import from_base64
from codalta_integrations.submission import Attachment

_V3 = "{urn:hl7-org:v3}"
_HTML_TAGS = {"paragraph": "p", "list": "ul", "item": "li", "content": "span", "caption": "div", "text": "div"}
_STRUCK_OUT = "//del | //s | //strike | //*[contains(@style, 'line-through')] | //*[@revised='delete']"


def html_text(source: str) -> str:
    parser = html.HTMLParser()
    tree = html.document_fromstring(source, parser=parser)
    # Past its limit of nesting the parser drops the rest of the text.
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise UnreadableError(Unreadable.TOO_LARGE, "the HTML is nested too deeply")
    for struck in tree.xpath(_STRUCK_OUT):
        struck.drop_tree()
    _flatten_tables(tree)
    text = Inscriptis(tree, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in text.splitlines())).strip()


def _flatten_tables(tree: html.HtmlElement) -> None:
    """Put each row's cells one after another. Side by side, the lines of two cells would read as one sentence."""
    for element in list(tree.iter("table", "tr", "td", "th")):
        is_cell = element.tag in {"td", "th"}
        element.tag = "span" if is_cell else "p"
        if is_cell:
            element.tail = " "


def cda_body(data: bytes) -> str | Attachment:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, remove_comments=True)
    root = etree.fromstring(data.lstrip(), parser)
    if root.getroottree().docinfo.doctype:
        raise UnreadableError(Unreadable.UNSUPPORTED, "XML with a document type declaration is not read")
    if root.tag != f"{_V3}ClinicalDocument":
        raise UnreadableError(Unreadable.UNSUPPORTED, "the XML is not a CDA document")
    body = root.find(f"{_V3}component/{_V3}nonXMLBody/{_V3}text")
    if body is None:
        sections = "".join(map(_section_html, root.iter(f"{_V3}section")))
        return html_text(f"<div>{sections}</div>")
    content = "".join(body.xpath("text()")).encode()
    if not content.strip():
        raise UnreadableError(Unreadable.ELSEWHERE, "the CDA's body is only a link")
    if body.get("compression"):
        raise UnreadableError(Unreadable.UNSUPPORTED, "the CDA's body is compressed")
    is_base64 = body.get("representation") == "B64"
    return Attachment(media_type=body.get("mediaType", ""), data=from_base64([content]) if is_base64 else content)


def _section_html(section: etree._Element) -> str:
    """A CDA section's title and narrative. Its coded entries are left out, as they only repeat the narrative."""
    title = f"<p>{escape(section.findtext(f'{_V3}title', ''))}</p>"
    narrative = section.find(f"{_V3}text")
    if narrative is None:
        return title
    for element in narrative.iter(etree.Element):
        name = etree.QName(element).localname
        element.tag = _HTML_TAGS.get(name, name)
    return title + str(etree.tostring(narrative, method="html", encoding="unicode", with_tail=False))
