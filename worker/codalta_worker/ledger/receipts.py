"""Where each document's resources are on the FHIR server."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from codalta_worker.ledger.database import Ledger, upsert
from codalta_worker.ledger.jobs import NO_DOCUMENT
from codalta_worker.ledger.tables import documents, receipts

_documents: sa.BindParameter[int] = sa.bindparam("documents", expanding=True)
_OWN = sa.select(*receipts.c["document_id", "reference"]).where(receipts.c.document_id.in_(_documents))
_LAST = sa.select(*documents.c["id", "receipt"]).where(documents.c.id.in_(_documents), documents.c.receipt.is_not(None))
_NAMED = sa.select(*receipts.c["name", "reference"]).where(receipts.c.name.in_(sa.bindparam("names", expanding=True)))


class LedgerReceipts:
    """A writer's receipts. They are kept even if the job's lease is lost, since they are facts."""

    def __init__(self, ledger: Ledger, by_tag: Mapping[str, int]) -> None:
        """`by_tag` gives the documents' ids. One that the ledger does not know has no receipts, and gets none."""
        self._ledger = ledger
        self._by_tag = by_tag

    def own(self) -> set[tuple[str, str]]:
        tags = {document: tag for tag, document in self._by_tag.items()}
        these = {"documents": list(tags)}
        with self._ledger.read() as connection:
            # What version 0.1.0 wrote is only in the document's last receipt.
            lasts = connection.execute(_LAST, these).all()
            old = {(tags[document], each) for document, last in lasts if last for each in last.written + last.kept}
            return old | {(tags[document], reference) for document, reference in connection.execute(_OWN, these)}

    def named(self, names: Collection[str]) -> set[tuple[str, str]]:
        if not names:
            return set()
        with self._ledger.read() as connection:
            return {(row.name, row.reference) for row in connection.execute(_NAMED, {"names": list(names)})}

    def add(self, entries: Collection[tuple[str, str, str]]) -> None:
        # Each delivery finds its Device again, which is no reason to write.
        devices = self.named([name for _, name, reference in entries if reference.startswith("Device/")])
        rows = [
            {"document_id": NO_DOCUMENT if at.startswith("Device/") else document, "name": name, "reference": at}
            for tag, name, at in entries
            if (document := self._by_tag.get(tag)) and (name, at) not in devices
        ]
        if rows:
            with self._ledger.write() as connection:
                connection.execute(upsert(connection.dialect.name, receipts).on_conflict_do_nothing(), rows)
