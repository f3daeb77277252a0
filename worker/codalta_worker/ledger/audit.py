"""The audit trail: who saw and changed what. Entries are never changed or removed."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from codalta_worker.domain.audit import SERVICE, AuditAction, Person
from codalta_worker.ledger.database import now
from codalta_worker.ledger.tables import audit

# How long after their last action someone is assumed to have the document open.
_PRESENCE = timedelta(minutes=15)


def record(
    connection: sa.Connection, person: Person, action: AuditAction, document: int | None, detail: str = ""
) -> None:
    entry = {"person": person.name, "account": person.account, "action": action, "detail": detail}
    connection.execute(audit.insert().values(at=now(connection), document_id=document, **entry))


def trail(connection: sa.Connection, documents: Collection[int], limit: int | None = None) -> Sequence[sa.Row[Any]]:
    """Those documents' latest entries, newest first."""
    entries = sa.select(audit).where(audit.c.document_id.in_(documents)).order_by(audit.c.id.desc())
    return connection.execute(entries.limit(limit)).all()


def has_happened(connection: sa.Connection, documents: Collection[int], action: AuditAction) -> bool:
    return bool(
        connection.scalar(sa.select(sa.exists().where(audit.c.document_id.in_(documents), audit.c.action == action)))
    )


def others_at_work(connection: sa.Connection, person: Person) -> dict[int, str]:
    """The document that each other person last acted on recently, with that person's name."""
    steps = sa.select(*audit.c["account", "person", "document_id"]).where(
        audit.c.at > now(connection) - _PRESENCE,
        audit.c.account.not_in([person.account, SERVICE.account]),
        audit.c.action.not_in([AuditAction.FETCH, AuditAction.EXPORT]),
    )
    latest = {step.account: step for step in connection.execute(steps.order_by(audit.c.at))}
    return {step.document_id: step.person for step in latest.values() if step.document_id}
