"""Signed stays with their codes, as the JSON Lines that `codalta train` reads."""

import json
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from codalta.codes import Kind
from codalta_integrations.submission import fingerprint
from codalta_worker.domain.stays import BY_HAND
from codalta_worker.exports.files import write_lines
from codalta_worker.exports.period import Period
from codalta_worker.ledger.tables import documents

_TEXTS = sa.select(*documents.c["id", "key", "report"]).where(documents.c.id.in_(sa.bindparam("ids", expanding=True)))


def write(period: Period, file: Path) -> int:
    return write_lines(file, _lines(period))


def _lines(period: Period) -> Iterator[str]:
    for stay, codes in period.signed_stays():
        with period.ledger.read() as connection:
            rows = {row.id: row for row in connection.execute(_TEXTS, {"ids": list(stay.basis)})}
        if not all(row.report for row in rows.values()):
            period.notice("left out, as their text has been purged", stay)
            continue
        if any(row.report.text == BY_HAND for row in rows.values()):
            period.notice("left out, as a note was coded by hand and has no text", stay)
            continue
        example = {
            "id": rows[stay.counted[0].document].key,
            # A hash is enough for training to keep one person's stays on one side of a split.
            "patient": fingerprint(period.numbers(stay)[0] or stay.named.patient.key),
            "principal": next(each.code for each in codes if each.principal),
            "diagnoses": " ".join(each.code for each in codes if each.kind is Kind.DIAGNOSIS),
            "poa_diagnoses": " ".join(each.poa or "-" for each in codes if each.kind is Kind.DIAGNOSIS),
            "procedures": " ".join(each.code for each in codes if each.kind is Kind.PROCEDURE),
            "text": "\n\n".join(rows[note.document].report.text for note in stay.counted),
        }
        yield json.dumps(example, ensure_ascii=False) + "\n"
