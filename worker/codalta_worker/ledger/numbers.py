"""The hashed numbers by which a coder finds a document."""

import sqlalchemy as sa

from codalta_integrations.submission import Reference, Submission, fingerprint
from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.tables import numbers


def index_numbers(connection: sa.Connection, document: int, header: Submission) -> None:
    """Let the document be found by its own, its patient's and its episode's numbers."""
    keys = {number_key(header.number), *keys_of(header.patient), *keys_of(header.encounter)}
    rows = [{"key": key, "document_id": document} for key in keys]
    connection.execute(upsert(connection.dialect.name, numbers).values(rows).on_conflict_do_nothing())


def documents_naming(connection: sa.Connection, named: Reference) -> list[int]:
    """The documents that have, or had, one of those numbers for anything."""
    found = sa.select(numbers.c.document_id).where(numbers.c.key.in_(keys_of(named)))
    return sorted(set(connection.scalars(found)))


def keys_of(named: Reference) -> set[str]:
    on_server = [named.reference.rpartition("/")[2]] if named.reference else []
    return set(map(number_key, (*on_server, *(each.value for each in named.identifiers))))


def number_key(number: str) -> str:
    """A hash of the number without case or leading zeros, which people leave out."""
    return fingerprint(number.strip().casefold().lstrip("0"))
