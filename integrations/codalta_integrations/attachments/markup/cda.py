"""A CDA document's sections, whose narrative is read as HTML, or the file that it wraps."""

from html import escape

from lxml import etree

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import from_base64
from codalta_integrations.attachments.headings import section_title
from codalta_integrations.attachments.markup.html import html_text
from codalta_integrations.attachments.markup.text import local_name, parse_xml
from codalta_integrations.submission import Attachment

_V3 = "{urn:hl7-org:v3}"
_HTML_TAGS = {"paragraph": "p", "list": "ul", "item": "li", "content": "span", "caption": "div", "text": "div"}


def cda_body(source: str) -> str | Attachment:
    root = parse_xml(source)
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
    if body.get("representation") == "B64":
        return Attachment(media_type=body.get("mediaType", ""), data=from_base64([content]))
    return Attachment(media_type=body.get("mediaType", "").partition(";")[0] + "; charset=utf-8", data=content)


def _section_html(section: etree._Element) -> str:
    """A section's title and narrative. Its coded entries are left out, as they only repeat the narrative."""
    code = next((dict(each.attrib) for each in section.iterfind(f"{_V3}code")), {})
    given = section.findtext(f"{_V3}title", "").strip()
    title = f"<pre>{escape(section_title(given, code.get('code', ''), code.get('displayName', '')))}</pre>"
    narrative = section.find(f"{_V3}text")
    if narrative is None:
        return title
    if not len(narrative):
        # Plain text, whose line ends are all the layout that it has.
        return f"{title}<pre>{escape(narrative.text or '')}</pre>"
    for element in narrative.iter(etree.Element):
        name = local_name(element)
        element.tag = "del" if element.get("revised") == "delete" else _HTML_TAGS.get(name, name)
    return title + str(etree.tostring(narrative, method="html", encoding="unicode", with_tail=False))
