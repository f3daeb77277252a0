"""Named locks, each of which lasts as long as the lease of the job that took it."""

import sqlalchemy as sa

from codalta_integrations.submission import fingerprint
from codalta_worker.ledger.database import now, upsert
from codalta_worker.ledger.tables import jobs, locks


def take(connection: sa.Connection, token: str, name: str) -> bool:
    """For the job that has this token. False if another running job has the lock."""
    key = fingerprint(name)
    insert = upsert(connection, locks).values(name=key, token=token)
    # The update changes nothing. It makes rivals wait here, so that the next statement sees the winner's job.
    holder = connection.execute(
        insert.on_conflict_do_update(index_elements=[locks.c.name], set_={"name": key}).returning(locks.c.token)
    ).scalar_one()
    if holder == token:
        return True
    if connection.scalar(sa.select(sa.exists().where(jobs.c.token == holder, jobs.c.due_at > now(connection)))):
        return False
    connection.execute(locks.update().where(locks.c.name == key).values(token=token))
    return True


def release(connection: sa.Connection, token: str) -> None:
    connection.execute(locks.delete().where(locks.c.token == token))
