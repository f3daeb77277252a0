"""Recognises an HL7 sender that goes by a new name, as after MSH-3 or MSH-4 is changed."""

from collections import defaultdict

import sqlalchemy as sa

from codalta_integrations.submission import Naming, Submission, number_in
from codalta_worker.domain.identity import is_renamed_sender
from codalta_worker.ledger.numbers import number_key
from codalta_worker.ledger.tables import documents, messages, numbers

_patients = numbers.alias("patients")
_NUMBERED = sa.select(*documents.c["id", "header"]).where(
    documents.c.id.in_(
        sa.select(numbers.c.document_id).where(numbers.c.key.in_(sa.bindparam("numbers", expanding=True)))
    )
)
_NAMESAKES = sa.select(*documents.c["id", "header"]).where(
    documents.c.id.in_(
        sa.select(numbers.c.document_id)
        .join(_patients, _patients.c.document_id == numbers.c.document_id)
        .where(
            numbers.c.key.in_(sa.bindparam("numbers", expanding=True)),
            _patients.c.key.in_(sa.bindparam("patients", expanding=True)),
        )
    )
)
_HEADERS = sa.select(*messages.c["document_id", "header"]).where(
    messages.c.document_id.in_(sa.bindparam("documents", expanding=True))
)


def meant(connection: sa.Connection, message: Submission) -> str:
    """The sender to file a message under: its own, unless only one other has the document that it continues."""
    if message.naming is not Naming.LOCAL or not message.patient.identifiers:
        return message.sender
    ids = set(filter(None, (message.document_id, message.parent_id)))
    keys = {
        "numbers": [number_key(number_in(each)) for each in ids],
        "patients": [number_key(each.value) for each in message.patient.identifiers],
    }
    rows = [row for row in connection.execute(_NAMESAKES, keys) if row.header.document_id in ids]
    if not rows and (message.amends or message.parent_id):
        rows = [row for row in connection.execute(_NUMBERED, keys) if row.header.document_id in ids]
    if not rows or any(row.header.sender == message.sender for row in rows):
        return message.sender
    headers = defaultdict(list)
    for row in connection.execute(_HEADERS.order_by(messages.c.id), {"documents": [row.id for row in rows]}):
        headers[row.document_id].append(row.header)
    found: set[str] = {row.header.sender for row in rows if is_renamed_sender(message.header, headers[row.id])}
    return found.pop() if len(found) == 1 else message.sender
