"""Who saw and changed what. Entries are only ever added."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from codalta_worker.ledger.database import now
from codalta_worker.ledger.tables import audit
from codalta_worker.review.verdicts import Deed, Person

TOKEN_HOLDER = Person(name="Token de la API", account="api-token")

# How long after their last step someone is taken to be still at a document.
_PRESENCE = timedelta(minutes=15)


def record(connection: sa.Connection, person: Person, deed: Deed, document: int | None, detail: str = "") -> None:
    entry = {"person": person.name, "account": person.account, "deed": deed, "detail": detail}
    connection.execute(audit.insert().values(at=now(connection), document_id=document, **entry))


def trail(connection: sa.Connection, document: int, limit: int) -> Sequence[sa.Row[Any]]:
    """Newest first."""
    entries = sa.select(audit).where(audit.c.document_id == document).order_by(audit.c.id.desc())
    return connection.execute(entries.limit(limit)).all()


def has_happened(connection: sa.Connection, document: int, deed: Deed) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(audit.c.document_id == document, audit.c.deed == deed))))


def others_at_work(connection: sa.Connection, person: Person) -> dict[int, str]:
    """The documents that other people have open, as far as can be told, with who it is."""
    steps = sa.select(*audit.c["account", "person", "document_id"]).where(
        audit.c.at > now(connection) - _PRESENCE,
        audit.c.account != person.account,
        audit.c.deed.not_in([Deed.FETCH, Deed.NEW_TEXT, Deed.EXPORT]),
    )
    latest = {step.account: step for step in connection.execute(steps.order_by(audit.c.at))}
    return {step.document_id: step.person for step in latest.values() if step.document_id}
