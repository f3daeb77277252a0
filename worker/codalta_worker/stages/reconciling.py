"""The reconciler: compares documents with the FHIR server, and has those that differ delivered again.

It writes no document's codes itself, so each still has one writer. The periodic job covers recent deliveries, and
`codalta reconcile` any period.
"""

import logging
from dataclasses import dataclass, field
from datetime import date

import sqlalchemy as sa

from codalta_integrations.fhir.client.rest import FhirClient
from codalta_integrations.fhir.errors import RejectedError
from codalta_integrations.fhir.inbound.documents import SENDER, deletion
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.resources import document_tag
from codalta_integrations.fhir.outbound.writer import Writer, texts_changed
from codalta_worker.domain.aim import Aim
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import Stage
from codalta_worker.ledger import checks, filing, jobs
from codalta_worker.ledger.database import Ledger, day_bounds, period
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.receipts import LedgerReceipts
from codalta_worker.ledger.tables import documents
from codalta_worker.monitoring import metrics
from codalta_worker.settings import Settings
from codalta_worker.stages import wanted
from codalta_worker.stages.context import JobContext
from codalta_worker.stages.targets.fhir import FhirTarget
from codalta_worker.stages.targets.target import SubjectError

logger = logging.getLogger(__name__)

# Signed stays and the poll wait while a chunk is compared.
_CHUNK = 10
_TIMES = ("changed_at", "delivered_at")


@dataclass(kw_only=True, slots=True)
class Reconciliation:
    compared: int = 0
    # Documents that differ from the server, with the number of resources.
    differing: dict[int, int] = field(default_factory=dict)
    # Documents with work under way, which ends in a delivery.
    busy: list[int] = field(default_factory=list)
    # Documents whose delivery has failed, or whose resources the server refused to show.
    failed: list[int] = field(default_factory=list)
    # A text of each document that has resources in force on the server, and that the ledger does not know.
    unknown: list[str] = field(default_factory=list)
    # Those documents' resources that a person decided, and that a retraction therefore left.
    kept: list[str] = field(default_factory=list)


class Reconciler:
    def __init__(self, settings: Settings, ledger: Ledger, client: FhirClient, *, mend: bool) -> None:
        self._settings = settings
        self._ledger = ledger
        self._client = client
        self._mend = mend
        self._target = FhirTarget(client, settings, ledger)
        self.found = Reconciliation()

    def compare_period(self, since: date | None, until: date | None, *, retract_unknown: bool) -> None:
        """Compare every document that changed in those days, by the ledger's account or by the server's."""
        # The server first, or a document that arrives meanwhile would seem unknown.
        texts = texts_changed(self._client, *period(since, until))
        changed, delivered = (sa.and_(sa.true(), *day_bounds(documents.c[at], since, until)) for at in _TIMES)
        with self._ledger.read() as connection:
            rows = connection.execute(sa.select(*documents.c["id", "key"], (changed | delivered).label("within")))
            chosen = [row.id for row in rows if texts.pop(document_tag(row.key), None) or row.within]
        for document in sorted(chosen):
            self.compare(document)
        for tag, text in texts.items():
            writer, intent = Writer(self._client, LedgerReceipts(self._ledger, {})), Intent(tag=tag)
            writer.observe([intent])
            if writer.differences(intent):
                self.found.unknown.append(text)
                self.found.kept += writer.settle([intent])[0].kept if self._mend and retract_unknown else ()

    def compare(self, document: int) -> bool:
        """Compare one document, and mend it if so asked. False if it is to be delivered, and compared after that."""
        want, found = wanted.load(self._settings, self._ledger, document), self.found
        if want.row.busy or want.row.failed:
            (found.busy if want.row.busy else found.failed).append(document)
            return not want.row.busy
        try:
            deleted = _is_deleted(self._client, want)
            count = 1 if deleted else _differences(self._target, want, learns=self._mend)
        except RejectedError:
            found.failed.append(document)
            return True
        found.compared += 1
        if count:
            found.differing[document] = count
            if self._mend:
                self._queue(want, deleted=deleted)
        return document not in found.differing

    def _queue(self, want: wanted.Wanted, *, deleted: bool) -> None:
        document = want.request.document
        metrics.DRIFT.inc()
        logger.warning("document differs from the FHIR server", extra={"document": document})
        if deleted:
            filing.retract_if_known(self._ledger, deletion(want.row.header.document_id))
            return
        with self._ledger.write() as connection:
            jobs.lock_document(connection, document)
            jobs.enqueue(connection, Stage.DELIVERY, document)


def check_recent(context: JobContext, claim: Claim) -> None:
    ledger = context.ledger
    if not context.client:
        with ledger.write() as connection:
            jobs.finish(connection, claim)
        return
    reconciler = Reconciler(context.settings, ledger, context.client, mend=True)
    with ledger.read() as connection:
        due = checks.due(connection, _CHUNK)
    for document in due:
        # First, so that a document on which the server fails does not keep the others from being compared.
        with ledger.write() as connection:
            check = checks.put_off(connection, document)
        if reconciler.compare(document):
            with ledger.write() as connection:
                checks.advance(connection, check)
    with ledger.write() as connection:
        jobs.recur(connection, claim, checks.until_next(connection))


def _differences(target: FhirTarget, want: wanted.Wanted, *, learns: bool) -> int:
    if want.request.aim is Aim.LEAVE:
        return 0
    flagged = bool(want.row.receipt and want.row.receipt.kept)
    try:
        return target.differences(want.request, flagged=flagged, learns=learns)
    except SubjectError:
        return target.differences(want.fallback, flagged=flagged, learns=False) if want.fallback else 0


def _is_deleted(client: FhirClient, want: wanted.Wanted) -> bool:
    """Whether the server has deleted the sender's own DocumentReference, which no poll would show."""
    header = want.row.header
    from_a_server = header.sender == SENDER and header.changed_at and want.row.status is DocumentStatus.CURRENT
    source = client.local(header.document_id, "DocumentReference") if from_a_server else None
    return source is not None and client.is_deleted(source)
