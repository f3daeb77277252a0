"""Who is signed in to the review page. A cookie holds a session's secret, and the ledger only its hash."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from codalta_integrations.submission import fingerprint
from codalta_worker.domain.audit import Person
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.tables import sessions

LIFETIME = timedelta(hours=10)


def begin(ledger: Ledger, person: Person) -> str:
    """Returns the new session's secret."""
    secret = secrets.token_urlsafe()
    with ledger.write() as connection:
        moment = now(connection)
        connection.execute(sessions.delete().where(sessions.c.expires_at <= moment))
        row = {"person": person.name, "account": person.account, "expires_at": moment + LIFETIME}
        connection.execute(sessions.insert().values(key=fingerprint(secret), **row))
    return secret


def person_of(ledger: Ledger, secret: str) -> Person | None:
    with ledger.read() as connection:
        live = sa.select(sessions).where(sessions.c.key == fingerprint(secret), sessions.c.expires_at > now(connection))
        row = connection.execute(live).one_or_none()
    return Person(name=row.person, account=row.account) if row else None


def end(ledger: Ledger, secret: str) -> None:
    with ledger.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.key == fingerprint(secret)))
