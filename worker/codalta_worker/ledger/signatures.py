"""Records each stay's latest signature, for the head of coding's figures."""

from datetime import datetime

import sqlalchemy as sa

from codalta_worker.domain.corrections import Corrections
from codalta_worker.domain.worksheet import Worksheet
from codalta_worker.ledger.tables import signatures, stays


def record(connection: sa.Connection, stay: int, sheet: Worksheet, at: datetime) -> None:
    made = Corrections.of(sheet)
    connection.execute(signatures.delete().where(signatures.c.stay_id == stay))
    connection.execute(
        signatures.insert().values(
            stay_id=stay,
            day=at.astimezone().date(),
            service=sa.select(stays.c.service).where(stays.c.id == stay).scalar_subquery(),
            corrections=made.count,
            confidence=made.confidence,
            added=" ".join(made.added),
            rejected=" ".join(made.rejected),
        )
    )
