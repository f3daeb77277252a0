"""Where each document's resources are on the FHIR server."""

from collections.abc import Collection

import sqlalchemy as sa

from codalta_worker.ledger.database import Ledger, upsert
from codalta_worker.ledger.jobs import NO_DOCUMENT
from codalta_worker.ledger.tables import documents, receipts

_document: sa.BindParameter[int] = sa.bindparam("document")
_OWN = sa.select(receipts.c.reference).where(receipts.c.document_id == _document)
_LAST = sa.select(documents.c.receipt).where(documents.c.id == _document)
_NAMED = sa.select(*receipts.c["name", "reference"]).where(receipts.c.name.in_(sa.bindparam("names", expanding=True)))


class LedgerReceipts:
    """A writer's receipts for one document. They are kept even if the job's lease is lost, since they are facts."""

    def __init__(self, ledger: Ledger, document: int | None) -> None:
        """`document` is None for one that the ledger does not know, which has no receipts and gets none."""
        self._ledger = ledger
        self._document = document

    def own(self) -> set[str]:
        this = {"document": self._document}
        with self._ledger.read() as connection:
            # What version 0.1.0 wrote is only in the document's last receipt.
            last = connection.scalar(_LAST, this)
            return {*connection.scalars(_OWN, this), *(last.written + last.kept if last else ())}

    def named(self, names: Collection[str]) -> set[tuple[str, str]]:
        if not names:
            return set()
        with self._ledger.read() as connection:
            return {(row.name, row.reference) for row in connection.execute(_NAMED, {"names": list(names)})}

    def add(self, entries: Collection[tuple[str, str]]) -> None:
        # Each delivery finds its Device again, which is no reason to write.
        devices = self.named([name for name, reference in entries if reference.startswith("Device/")])
        rows = [
            {"document_id": NO_DOCUMENT if at.startswith("Device/") else self._document, "name": name, "reference": at}
            for name, at in entries
            if (name, at) not in devices
        ]
        if rows and self._document:
            with self._ledger.write() as connection:
                connection.execute(upsert(connection.dialect.name, receipts).on_conflict_do_nothing(), rows)
