"""What each signed stay has been sent as, to a destination that takes stays whole."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from codalta_worker.domain.sending import Sent, wanted
from codalta_worker.domain.states import Stage
from codalta_worker.domain.stays import Stay
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import now, upsert
from codalta_worker.ledger.tables import deliveries

_OF_STAY = sa.select(deliveries).where(deliveries.c.stay_id == sa.bindparam("stay"))


def open_for(connection: sa.Connection, stay: int, destination: Stage, document: int) -> None:
    """Have the stay sent there from now on. The row's job is always on that document, so that it has one sender."""
    row = {"stay_id": stay, "destination": destination, "document_id": document, "number": 0}
    connection.execute(upsert(connection.dialect.name, deliveries).values(row).on_conflict_do_nothing())


def of_stay(connection: sa.Connection, stay: int) -> Sequence[sa.Row[Any]]:
    return connection.execute(_OF_STAY, {"stay": stay}).all()


def standing(connection: sa.Connection, stay: Stay) -> Sent | None:
    """The set that a destination has, or may have, and that nothing is about to replace or withdraw."""
    return next((row.sent for row in of_stay(connection, stay.id) if row.sent and not wanted(stay, row.sent)), None)


def of_job(connection: sa.Connection, destination: Stage, document: int) -> Sequence[sa.Row[Any]]:
    own = deliveries.c.document_id == document, deliveries.c.destination == destination
    return connection.execute(sa.select(deliveries).where(*own).order_by(deliveries.c.stay_id)).all()


def due(stay: Stay, row: sa.Row[Any]) -> Sent | None:
    """The message to send, unless the destination has acknowledged it."""
    message = wanted(stay, row.sent)
    return None if message == row.sent and row.acknowledged_at else message


def queue_changes(connection: sa.Connection, stay: Stay) -> None:
    for row in of_stay(connection, stay.id):
        message = wanted(stay, row.sent)
        # A message that is still being tried must stop if it is no longer wanted.
        if message != row.sent and (message or not row.acknowledged_at):
            jobs.enqueue_for(connection, row.destination, [row.document_id])


def number_of(connection: sa.Connection, row: sa.Row[Any], message: Sent) -> int:
    """The message's number among those of its job's document. A retry keeps it."""
    rows = [row] if message == row.sent else of_job(connection, row.destination, row.document_id)
    number: int = max(each.number for each in rows) + (message != row.sent)
    return number


def begin(connection: sa.Connection, row: sa.Row[Any], message: Sent, number: int, *, has_procedures: bool) -> None:
    """Record a message before it goes, since it may arrive though no answer does."""
    sent = {"sent": message, "number": number, "had_procedures": row.had_procedures or has_procedures}
    connection.execute(_update(row).values(**sent, acknowledged_at=None))


def acknowledge(connection: sa.Connection, row: sa.Row[Any], number: int) -> None:
    connection.execute(_update(row).where(deliveries.c.number == number).values(acknowledged_at=now(connection)))


def hand_over(connection: sa.Connection, source: int, target: int, *, same_stay: bool) -> None:
    """Have a signature that moves to another stay sent for that one. The old stay's rows remain, to be withdrawn."""
    taken = {row.destination: row for row in of_stay(connection, target)}
    for row in of_stay(connection, source):
        if not same_stay:
            open_for(connection, target, row.destination, row.document_id)
        elif kept := taken.get(row.destination):
            connection.execute(deliveries.delete().where(*_key(row)))
            # The receiver now has whichever of the two was sent last, so the one that counts goes again.
            again = {"number": max(row.number, kept.number) + 1, "acknowledged_at": None}
            connection.execute(_update(kept).values(**again, had_procedures=kept.had_procedures or row.had_procedures))
            jobs.enqueue_for(connection, row.destination, {row.document_id, kept.document_id})
        else:
            connection.execute(_update(row).values(stay_id=target))


def _key(row: sa.Row[Any]) -> tuple[sa.ColumnElement[bool], ...]:
    return deliveries.c.stay_id == row.stay_id, deliveries.c.destination == row.destination


def _update(row: sa.Row[Any]) -> sa.Update:
    return deliveries.update().where(*_key(row))
