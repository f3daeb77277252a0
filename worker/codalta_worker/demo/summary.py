"""A coding in one line for each code. It shows nothing that depends on a confidence, which varies between CPUs."""

import textwrap
from collections.abc import Iterator

import typer

from codalta.codes import Code, Coding, Kind, Status

_EVIDENCE_WIDTH = 38
_REMARK_WIDTH = 39
_COLOURS = {Status.PROPOSED: "green", Status.REVIEW: "yellow", Status.EXCLUDED: "bright_black"}


def lines(coding: Coding) -> Iterator[str]:
    """At most 100 columns each."""
    for status, colour in _COLOURS.items():
        codes = sorted((code for code in coding.codes if code.status is status), key=_place)
        for number, code in enumerate(codes):
            label = f"{status if number == 0 else '':10}{code.code + ('*' if code.principal else ''):9}"
            evidence = _shorten(_quotes(code), _EVIDENCE_WIDTH)
            remark = _shorten(code.reason or code.title or "", _REMARK_WIDTH)
            yield f"  {typer.style(label, fg=colour)}{evidence:{_EVIDENCE_WIDTH}}  {remark}"


def _place(code: Code) -> tuple[bool, bool, int, str]:
    """The principal diagnosis, the other diagnoses and the procedures, each in the report's order."""
    start = min((evidence.spans[0].start for evidence in code.evidence), default=0)
    return not code.principal, code.kind is Kind.PROCEDURE, start, code.code


def _quotes(code: Code) -> str:
    """As many whole quotes as fit, and the number left out."""
    quotes = list({evidence.text.casefold(): f"«{evidence.text}»" for evidence in code.evidence}.values())
    text = " ".join(quotes)
    for left_out in range(1, len(quotes)):
        if len(text) > _EVIDENCE_WIDTH:
            text = f"{' '.join(quotes[:-left_out])} +{left_out}"
    return text


def _shorten(text: str, width: int) -> str:
    return textwrap.shorten(text, width, placeholder="…")
