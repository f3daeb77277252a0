"""The evaluation as one HTML page that needs no network. It holds codes and figures, and no words of any report."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from codalta.evaluation.discharges import CUTOFFS, Results

_TEMPLATE = Path(__file__).with_name("report.html")


def render_html(results: Results, against: Results | None, notices: Sequence[str]) -> str:
    """`against` is another pack's results on the same reports."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.0%}"
    environment.filters["figure"] = "{:.3f}".format
    environment.filters["count"] = "{:,}".format
    template = environment.from_string(_TEMPLATE.read_text("utf-8"))
    return template.render(results=results, against=against, notices=notices, cutoffs=CUTOFFS)
