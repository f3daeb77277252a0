"""When each recent delivery is next compared with the server."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from codalta_worker.domain.states import Stage
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import now, upsert
from codalta_worker.ledger.tables import checks

# The wait before each comparison. The first outlasts a search's usual lag, and the last a server's worst.
_WAITS = (timedelta(minutes=2), timedelta(hours=1), timedelta(days=1))
_LONGEST_SLEEP = timedelta(hours=1)


def schedule(connection: sa.Connection, document: int) -> None:
    due_at = now(connection) + _WAITS[0]
    first = {"due_at": due_at, "done": 0}
    insert = upsert(connection.dialect.name, checks).values(document_id=document, **first)
    connection.execute(insert.on_conflict_do_update(index_elements=[checks.c.document_id], set_=first))
    jobs.bring_forward(connection, Stage.RECONCILING, due_at)


def due(connection: sa.Connection, limit: int) -> Sequence[int]:
    waiting = sa.select(checks.c.document_id).where(checks.c.due_at <= now(connection))
    return connection.scalars(waiting.order_by(checks.c.due_at).limit(limit)).all()


def until_next(connection: sa.Connection) -> timedelta:
    """How long the reconciler can sleep, so that idle workers can be scaled to zero."""
    due_at = connection.scalar(sa.select(sa.func.min(checks.c.due_at)))
    return min(due_at - now(connection), _LONGEST_SLEEP) if due_at else _LONGEST_SLEEP


def advance(connection: sa.Connection, check: sa.Row[Any]) -> None:
    """Count a comparison as done, unless a new delivery has started the series again."""
    same = (checks.c.document_id == check.document_id) & (checks.c.due_at == check.due_at)
    done = check.done + 1
    if done < len(_WAITS):
        connection.execute(checks.update().where(same).values(due_at=now(connection) + _WAITS[done], done=done))
    else:
        connection.execute(checks.delete().where(same))


def put_off(connection: sa.Connection, document: int) -> sa.Row[Any]:
    """Make the check due a little later, in case it cannot be made now. Returns it as it then is."""
    this = checks.update().where(checks.c.document_id == document).returning(checks)
    return connection.execute(this.values(due_at=now(connection) + _WAITS[0])).one()
