"""A coder's requests to retract confirmed codes that a document no longer supports, and their undoing."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import sqlalchemy as sa

from codalta_integrations.delivery import Receipt, Restoration
from codalta_worker.domain.withdrawals import Withdrawn
from codalta_worker.ledger.database import now
from codalta_worker.ledger.tables import documents, notes

_UPDATE = notes.update().where(notes.c.document_id == sa.bindparam("document"))
_FHIR_CODES = ("Condition/", "Procedure/")


def standing(connection: sa.Connection, concerned: Collection[int]) -> dict[int, Withdrawn]:
    """By document, the requests that can be undone. One lapses when its document changes again."""
    in_force = notes.c.document_id.in_(concerned), notes.c.withdrawn_at >= documents.c.changed_at
    rows = connection.execute(sa.select(*notes.c["document_id", "withdrawn"]).join(documents).where(*in_force))
    return {document: withdrawn for document, withdrawn in rows if withdrawn and withdrawn.references}


def request(connection: sa.Connection, receipts: Mapping[int, Receipt], person: str) -> None:
    """Ask to retract what each document's receipt has kept. A second request adds to the first."""
    earlier, asked = standing(connection, receipts), {"withdrawn_by": person, "withdrawn_at": now(connection)}
    for document, receipt in receipts.items():
        known = earlier.get(document, Withdrawn(person=person))
        # Without a FHIR server, a receipt names a file.
        references = (each for each in receipt.kept if each.startswith(_FHIR_CODES))
        withdrawn = Withdrawn(
            person=person,
            references=tuple(dict.fromkeys((*known.references, *references))),
            codes=tuple(dict.fromkeys((*known.codes, *receipt.kept_codes))),
        )
        connection.execute(_UPDATE, {"document": document, "withdrawn": withdrawn, **asked})


def undo(connection: sa.Connection, requests: Mapping[int, Withdrawn], person: str) -> None:
    for document, withdrawn in requests.items():
        restoration = Restoration(references=withdrawn.references, person=person, at=now(connection))
        undone = replace(withdrawn, restoration=restoration)
        connection.execute(_UPDATE, {"document": document, "withdrawn": undone, "withdrawn_at": None})


def forget(connection: sa.Connection, concerned: Collection[int]) -> None:
    connection.execute(
        notes.update().where(notes.c.document_id.in_(concerned)).values(withdrawn_at=None, withdrawn=None)
    )
