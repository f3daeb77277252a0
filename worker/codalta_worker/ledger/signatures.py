"""Records each stay's latest signature, for the head of coding's figures."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from codalta.codes import Kind
from codalta_worker.domain.corrections import Corrections
from codalta_worker.domain.decisions import CodeKey
from codalta_worker.domain.stays import BY_HAND
from codalta_worker.domain.worksheet import Worksheet
from codalta_worker.ledger.tables import signatures, stays


def record(connection: sa.Connection, stay: int, sheet: Worksheet, at: datetime) -> None:
    made = Corrections.of(sheet)
    measures = {
        "corrections": made.count,
        "confidence": made.confidence,
        "added": _spelt(made.added),
        "rejected": _spelt(made.rejected),
    }
    forget(connection, stay)
    connection.execute(
        signatures.insert().values(
            stay_id=stay,
            day=at.astimezone().date(),
            service=sa.select(stays.c.service).where(stays.c.id == stay).scalar_subquery(),
            # The codes of a note that the model never read correct nothing.
            **({} if BY_HAND in sheet.texts.values() else measures),
        )
    )


def forget(connection: sa.Connection, stay: int) -> None:
    connection.execute(signatures.delete().where(signatures.c.stay_id == stay))


def commonest(
    connection: sa.Connection, column: sa.Column[str], conditions: Iterable[sa.ColumnElement[bool]], limit: int
) -> list[tuple[CodeKey, int]]:
    """The codes that most signatures have in that column, `added` or `rejected`."""
    joined = connection.scalar(sa.select(sa.func.aggregate_strings(column, " ")).where(column != "", *conditions))
    counts = sorted(Counter((joined or "").split()).items(), key=lambda each: (-each[1], each[0]))
    named = ((name.partition(":"), count) for name, count in counts[:limit])
    return [((Kind(kind), code), count) for (kind, _, code), count in named]


def _spelt(codes: Iterable[CodeKey]) -> str:
    return " ".join(f"{kind}:{code}" for kind, code in codes)
