"""Signed reports with their codes, as the JSON Lines that `codalta train` reads."""

import json
from collections.abc import Iterator
from pathlib import Path

from codalta.codes import Kind
from codalta_integrations.submission import fingerprint
from codalta_worker.exports.files import write_lines
from codalta_worker.exports.period import Period, accepted
from codalta_worker.ledger.tables import documents


def write(period: Period, file: Path) -> int:
    return write_lines(file, _lines(period))


def _lines(period: Period) -> Iterator[str]:
    for row in period.signed_reports(documents.c.report):
        if row.report is None:
            period.notices["left out, as their text has been purged"].append(row.id)
            continue
        codes = accepted(row)
        example = {
            "id": row.key,
            # A hash is enough for training to keep one person's stays on one side of a split.
            "patient": fingerprint(period.numbers(row.header)[0] or row.header.patient.key),
            "principal": next(each.code for each in codes if each.principal),
            "diagnoses": " ".join(each.code for each in codes if each.kind is Kind.DIAGNOSIS),
            "procedures": " ".join(each.code for each in codes if each.kind is Kind.PROCEDURE),
            "text": row.report.text,
        }
        yield json.dumps(example, ensure_ascii=False) + "\n"
