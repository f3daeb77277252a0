"""Lays a report out as hospitals do: as an OpenDocument for LibreOffice to convert, and as a page for Chromium."""

from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from codalta_integrations.attachments.headings import is_heading

TEMPLATES = ("letter", "labels", "side-by-side", "columns", "margin")

_HEADER = ("HOSPITAL UNIVERSITARIO DE PRUEBA", "Paciente: PRUEBA, UNO. NHC: 1001")
_FOOTER = "Unidad de Ictus y Epilepsia. Teléfono: 900 000 000. Página "
_STAFF = ("Jefe de Servicio", "Dra. Prueba", "Unidad de Cirrosis", "Dr. Prueba", "Trasplante Renal", "Dra. Ejemplo")
_ODF = "urn:oasis:names:tc:opendocument:xmlns:"
_NAMESPACES = " ".join(
    [f'xmlns:{name}="{_ODF}{name}:1.0"' for name in ("office", "style", "text", "table")]
    + [f'xmlns:draw="{_ODF}drawing:1.0" xmlns:fo="{_ODF}xsl-fo-compatible:1.0" xmlns:svg="{_ODF}svg-compatible:1.0"']
)


class Part(NamedTuple):
    heading: list[str]
    lines: list[str]


def parts_of(report: str) -> list[Part]:
    parts = [Part([], [])]
    for line in map(str.strip, report.splitlines()):
        if is_heading(line):
            # A heading has its own space above it. Any other blank line stays, as an empty paragraph.
            parts[-1].lines[-1:] = filter(None, parts[-1].lines[-1:])
            parts.append(Part([line], []))
        else:
            parts[-1].lines.append(line)
    return parts


def _body(
    report: str, template: str, write: Callable[[Sequence[str], str], str], table: Callable[[list[list[str]]], str]
) -> tuple[str, str]:
    """What comes before the first heading, and the rest."""
    first, *parts = parts_of(report)
    cells = [[write(part.heading, "head"), write(part.lines, "body")] for part in parts]

    def side_by_side() -> Iterator[str]:
        # Two sections abreast, then one across the page.
        for start in range(0, len(cells), 3):
            pair = cells[start : start + 2]
            yield table([list(row) for row in zip(*pair, strict=True)]) if len(pair) == 2 else "".join(pair[0])
            yield from (cell for alone in cells[start + 2 : start + 3] for cell in alone)

    if template == "labels" and cells:
        return write(first.lines, "body"), table(cells)
    pieces = side_by_side() if template == "side-by-side" else (cell for row in cells for cell in row)
    return write(first.lines, "body"), "".join(pieces)


def open_document(report: str, template: str) -> str:
    def write(lines: Sequence[str], style: str) -> str:
        return "".join(f'<text:p text:style-name="{style}">{escape(line)}</text:p>' for line in lines)

    def table(rows: list[list[str]]) -> str:
        widths = ("narrow", "wide") if template == "labels" else ("half", "half")
        columns = "".join(f'<table:table-column table:style-name="{width}"/>' for width in widths)
        cell = '<table:table-cell table:style-name="cell">{}</table:table-cell>'.format
        body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f"<table:table>{columns}{body}</table:table>"

    first, rest = _body(report, template, write, table)
    if template == "columns":
        rest = f'<text:section text:name="cuerpo" text:style-name="columns">{rest}</text:section>'
    margin = (
        '<draw:frame draw:style-name="frame" text:anchor-type="paragraph" svg:x="0.8cm" svg:y="4cm" svg:width="3.5cm">'
        f"<draw:text-box>{write(_STAFF, 'small')}</draw:text-box></draw:frame>"
    ) * (template == "margin")
    border = "0.5pt solid #000000" if template == "labels" else "none"
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {_NAMESPACES} office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.text">
<office:styles>
<style:style style:name="body" style:family="paragraph">
<style:paragraph-properties fo:text-align="justify" fo:margin-bottom="0.1cm"/>
<style:text-properties fo:font-family="Liberation Serif" fo:font-size="11pt"/></style:style>
<style:style style:name="head" style:family="paragraph"><style:paragraph-properties fo:margin-top="0.3cm"/>
<style:text-properties fo:font-family="Liberation Sans" fo:font-size="11pt" fo:font-weight="bold"/></style:style>
<style:style style:name="small" style:family="paragraph"><style:text-properties fo:font-size="8pt"/></style:style>
</office:styles>
<office:automatic-styles>
<style:style style:name="narrow" style:family="table-column">
<style:table-column-properties style:column-width="4.5cm"/></style:style>
<style:style style:name="wide" style:family="table-column">
<style:table-column-properties style:column-width="12.5cm"/></style:style>
<style:style style:name="half" style:family="table-column">
<style:table-column-properties style:column-width="8.5cm"/></style:style>
<style:style style:name="cell" style:family="table-cell">
<style:table-cell-properties fo:padding="0.2cm" fo:border="{border}"/></style:style>
<style:style style:name="columns" style:family="section"><style:section-properties>
<style:columns fo:column-count="2" fo:column-gap="0.8cm"/></style:section-properties></style:style>
<style:style style:name="frame" style:family="graphic"><style:graphic-properties style:horizontal-pos="from-left"
style:horizontal-rel="page" style:vertical-pos="from-top" style:vertical-rel="page" fo:border="none"
style:wrap="run-through"/></style:style>
<style:page-layout style:name="page"><style:page-layout-properties fo:page-width="21cm" fo:page-height="29.7cm"
fo:margin-top="1.5cm" fo:margin-bottom="1.5cm" fo:margin-right="2cm" fo:margin-left="{5 if margin else 2}cm"/>
</style:page-layout>
</office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="page">
<style:header>{write(_HEADER, "head")}<text:p>{margin}</text:p></style:header>
<style:footer><text:p text:style-name="body">{_FOOTER}<text:page-number/></text:p></style:footer>
</style:master-page></office:master-styles>
<office:body><office:text>{first}{rest}</office:text></office:body></office:document>"""


def web_page(report: str, template: str) -> str:
    def write(lines: Sequence[str], style: str) -> str:
        return "".join(f'<p class="{style}">{escape(line) or "&nbsp;"}</p>' for line in lines)

    def table(rows: list[list[str]]) -> str:
        return "<table>{}</table>".format("".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows))

    first, rest = _body(report, template, write, table)
    style = {
        "labels": "td { border-bottom: 1px solid #888 } td:first-child { width: 25%; background: #eee }",
        "side-by-side": "td { vertical-align: top }",
        "columns": "main { columns: 2 }",
        "margin": "@media print { aside { display: block; position: fixed; top: 2cm; font-size: 8pt } "
        "article { margin-left: 4cm } }",
    }.get(template, "")
    return f"""<!DOCTYPE html><html lang="es"><meta charset="utf-8"><style>
@page {{ size: A4; margin: 2.5cm 1.8cm; font: 9pt sans-serif; @top-left {{ content: "{". ".join(_HEADER)}" }}
@bottom-center {{ content: "{_FOOTER}" counter(page) }} }}
body {{ font: 11pt/1.35 "Liberation Sans", sans-serif }} p {{ margin: 0 0 3pt }} aside {{ display: none }}
.head {{ font-weight: bold; margin-top: 8pt }} td {{ padding: 4pt 6pt }}
table {{ width: 100%; table-layout: fixed; border-collapse: collapse }} {style}
</style><aside>{write(_STAFF, "staff")}</aside><article>{first}<main>{rest}</main></article></html>"""
