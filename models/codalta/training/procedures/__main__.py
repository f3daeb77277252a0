"""Rebuild the file of `codalta.episode.procedures` from the teaching corpus.

python -m codalta.training.procedures models/corpus
"""

import sys
from dataclasses import replace
from pathlib import Path

from codalta.coder import Coder
from codalta.codes import Kind
from codalta.corpus import TeachingDocument, read_reports
from codalta.episode.procedures.model import FILE
from codalta.training.procedures.fit import code_reports, fit_model


def teaching_reports(corpus: Path) -> list[TeachingDocument]:
    """Those of `train` and `decide`, but for the short ones that name no procedure."""
    held = (replace(report, held=True) for report in read_reports(corpus / "reports/decide"))
    return [
        report
        for report in (*read_reports(corpus / "reports/train"), *held)
        if report.id.startswith("r") or any(mention.kind is Kind.PROCEDURE for mention in report.mentions)
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    coders = [Coder.load(), Coder.load(method="lexicon")]
    coded = list(code_reports(teaching_reports(folder), coders))
    model = fit_model(folder, coded, coders[0].decision.assertion)
    FILE.write_bytes(model.to_bytes())
