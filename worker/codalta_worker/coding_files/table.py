"""A coding as a table for people."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from codalta.codes import Code, Coding, Evidence, Kind, Status

_WIDE = 110
_QUOTES = 2
_QUOTE_LENGTH = 90
_GROUPS = (
    ("Diagnoses", "green", lambda code: code.status is Status.PROPOSED and code.kind is Kind.DIAGNOSIS),
    ("Procedures", "green", lambda code: code.status is Status.PROPOSED and code.kind is Kind.PROCEDURE),
    ("To review", "yellow", lambda code: code.status is Status.REVIEW),
    ("Excluded", "dim", lambda code: code.status is Status.EXCLUDED),
)


def printable(text: str) -> str:
    """One line, without anything that a terminal would act on."""
    return re.sub(r"\s+", " ", "".join(each if each.isprintable() else " " for each in text)).strip()


def print_coding(console: Console, name: str, coding: Coding) -> None:
    """Print the codes as a table. Every cell is a `Text`, since Rich would read a plain string as markup."""
    console.print(Text(printable(name), "bold"))
    if coding.review_reason:
        console.print(Text(f"Needs review: {printable(coding.review_reason)}", "yellow"))
    if not coding.codes:
        console.print(Text("No codes found.\n"))
        return
    wide = console.width >= _WIDE
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, expand=True, padding=(0, 0), border_style="dim")
    table.add_column("Code", width=11)
    table.add_column("Conf.", justify="right", width=5)
    table.add_column("POA", justify="center", width=5)
    table.add_column("Title" if wide else "Title and evidence", ratio=1, overflow="fold")
    if wide:
        table.add_column(width=2)
        table.add_column("Evidence", ratio=1, overflow="fold")
    for heading, style, belongs in _GROUPS:
        if codes := sorted(filter(belongs, coding.codes), key=lambda code: not code.principal):
            table.add_row(Text(heading, f"bold {style}"))
            for code in codes:
                table.add_row(*_cells(code, style, wide))
            table.add_section()
    console.print(table)
    legend = {"* principal diagnosis": any(code.principal for code in coding.codes)}
    legend["… incomplete code"] = not all(code.complete for code in coding.codes)
    if marks := [mark for mark, used in legend.items() if used]:
        console.print(Text("   ".join(marks), "dim"))
    console.print()


def _cells(code: Code, style: str, wide: bool) -> list[Text]:
    label = Text(f"{'*' if code.principal else ' '} {code.code}{'' if code.complete else '…'}", style)
    quotes = list(dict.fromkeys(map(_quoted, code.evidence)))
    more = f" +{len(quotes) - _QUOTES}" if len(quotes) > _QUOTES else ""
    evidence = Text(" ".join(quotes[:_QUOTES]) + more, "cyan")
    title = Text(printable(code.title or ""))
    reason = Text(f"→ {printable(code.reason)}" if code.reason else "", "italic")
    grounds = Text(" ").join(filter(None, (evidence, reason)))
    described = [title, Text(), grounds] if wide else [Text("\n").join(filter(None, (title, grounds)))]
    return [label, Text(f"{code.confidence:.0%}"), Text(code.poa or ""), *described]


def _quoted(evidence: Evidence) -> str:
    quote = f"«{_shortened(printable(evidence.text))}»"
    return f"{quote} ({printable(evidence.note)})" if evidence.note else quote


def _shortened(quote: str) -> str:
    return quote if len(quote) <= _QUOTE_LENGTH else f"{quote[: _QUOTE_LENGTH - 1]}…"
