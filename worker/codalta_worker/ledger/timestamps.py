"""Named times that all processes share."""

from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.tables import marks


class Timestamp(StrEnum):
    POLLED_UNTIL = "polled_until"
    PAUSED_UNTIL = "paused_until"  # The FHIR server asked for no requests before this time.
    SENDING_PAUSED_UNTIL = "sending_paused_until"  # The HL7 receiver did not answer.


def get(connection: sa.Connection, mark: Timestamp) -> datetime | None:
    moment: datetime | None = connection.scalar(sa.select(marks.c.at).where(marks.c.name == mark.value))
    return moment


def put(connection: sa.Connection, mark: Timestamp, moment: datetime) -> None:
    insert = upsert(connection.dialect.name, marks).values(name=mark.value, at=moment)
    connection.execute(insert.on_conflict_do_update(index_elements=[marks.c.name], set_={"at": moment}))
