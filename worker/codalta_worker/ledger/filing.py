"""Stores a submission, updates the documents that it affects, and queues their work."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from codalta.errors import InputError
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Action, Submission, fingerprint
from codalta_worker.domain.audit import SERVICE, AuditAction
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.events import Event, is_late, repeats
from codalta_worker.domain.identity import Resolution, index_keys, lookup_keys, misfiled, resolve, row_for
from codalta_worker.domain.lifecycle import DocumentStatus, Snapshot, last_successor
from codalta_worker.domain.patients import PatientVisit, keeps_number, only_adds_identifiers, same_patient
from codalta_worker.domain.states import JobReason, Queue, Stage
from codalta_worker.ledger import audit, jobs, mergers, placing, reviews, senders, settling, tables
from codalta_worker.ledger.database import Exclusive, Ledger, now, upsert
from codalta_worker.ledger.numbers import index_numbers
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents, messages, names, notes

# Each new message is compared with all the others of its set.
MAX_SET_MESSAGES = 1000

_HELD = (DocumentStatus.ORPHAN, DocumentStatus.UNCLEAR, DocumentStatus.PARTIAL)
_ENDED = (DocumentStatus.CANCELLED, DocumentStatus.REPLACED)
_ADD_DOCUMENT = documents.insert().returning(documents.c.id)
_NAMED = sa.select(names.c.document_id).where(names.c.key.in_(sa.bindparam("keys", expanding=True)))
_wanted: sa.BindParameter[int] = sa.bindparam("documents", expanding=True)
_ROWS = sa.select(*documents.c["id", "status", "header", "parts", "successor_id", "meant_id"]).where(
    documents.c.id.in_(_wanted)
)
_EVENTS = sa.select(*messages.c["id", "document_id", "received_at", "header"]).where(
    messages.c.document_id.in_(_wanted), ~messages.c.is_repeat
)
_FILED = sa.select(messages.c.document_id).where(messages.c.key == sa.bindparam("key"))
_ADD_MESSAGE = messages.insert().returning(messages.c.id)
# These two words are hashed into the stored keys.
_LOOKUP, _INDEX = "calls", "answers"
# Databases limit a statement's parameters.
_KEYS_AT_ONCE = 5000


@dataclass(kw_only=True, slots=True)
class DocumentSet:
    """Documents that are related by their ids: a report with its addenda, its replacements and its namesakes."""

    events: list[Event] = field(default_factory=list)
    # These two are by row.
    stored: dict[int, Snapshot] = field(default_factory=dict)
    assignments: dict[int, int] = field(default_factory=dict)

    def resolve(self) -> Resolution:
        return resolve(self.events, self.assignments)

    def lineage(self, row: int) -> list[int]:
        """The row, then each row that it is merged into or adds to, up to the report that is coded."""
        snapshot = self.stored.get(row)
        if snapshot and snapshot.successor and snapshot.status in (DocumentStatus.MERGED, DocumentStatus.ADDENDUM):
            return [row, *self.lineage(snapshot.successor)]
        return [row]


@dataclass(frozen=True, kw_only=True, slots=True)
class Filed:
    document: int
    duplicate: bool


def file(ledger: Ledger, submission: Submission, *, backfill: bool = False) -> Filed:
    """Store the submission, durably by the time this returns. A resend changes nothing."""
    # One at a time, or a parent and its addendum could each miss the other.
    with ledger.write(Exclusive.FILING) as connection:
        key, submission = _message_key(submission), replace(submission, sender=senders.meant(connection, submission))
        return _file(connection, key, submission, backfill)


def retract_if_known(ledger: Ledger, retraction: Submission) -> None:
    """File a retraction only if the ledger has a document of that patient with that id."""
    with ledger.write(Exclusive.FILING) as connection:
        header = _as_merged(connection, retraction)
        patients = (event.header.patient for event in load_set(connection, header).events)
        if any(not header.patient or same_patient(header.patient, patient) for patient in patients):
            _file(connection, _message_key(retraction), retraction, backfill=False)


def assign(ledger: Ledger, unclear: int, meant: int) -> None:
    """Record which document a person says an unclear one means. `meant` is `unclear` itself for none of the others."""
    with ledger.write(Exclusive.FILING) as connection:
        header = connection.scalar(sa.select(documents.c.header).where(documents.c.id == unclear))
        related = load_set(connection, header) if header else DocumentSet()
        doubts = related.resolve().doubts
        if unclear not in doubts:
            raise InputError(f"document {unclear} is not held as a {JobReason.NAMESAKE}")
        if meant not in (unclear, *doubts[unclear]):
            raise InputError(f"document {unclear} may mean only {', '.join(map(str, doubts[unclear]))} or itself")
        if first := [row for row in doubts[unclear] if row in doubts]:
            raise InputError(f"assign document {first[0]} first, which {unclear} adds to or replaces")
        related.assignments[unclear] = meant
        connection.execute(UPDATE_DOCUMENT, {"document": unclear, "meant_id": meant})
        _update_documents(connection, related, now(connection), backfill=False)


def follow_mergers(connection: sa.Connection, ids: Iterable[int]) -> set[int]:
    """Work these documents out again, now that their patient may be another. Returns the stays to settle."""
    done: set[int] = set()
    touched: set[int] = set()
    for document in (document for document in ids if document not in done):
        related = load_set(connection, stored_snapshot(connection, document).header)
        done |= related.stored.keys()
        for event in related.events:
            _index_message(connection, event)
        for row, after in sorted(related.resolve().snapshots.items()):
            before = related.stored[row]
            if before.header.patient != after.header.patient and _is_only_renamed(before, after):
                # Its text and the decisions on it hold as they are, even if the text has been purged.
                connection.execute(UPDATE_DOCUMENT, {"document": row, "header": after.header})
                index_numbers(connection, row, after.header)
                reviews.follow_patient(connection, row, before.header.patient.key, after.header.patient.key)
                touched |= placing.place(connection, row, after.status, after.header, now(connection))
                if after.status in (DocumentStatus.CURRENT, *_ENDED):
                    jobs.enqueue(connection, Stage.DELIVERY, row)
                related.stored[row] = after
        _update_documents(connection, related, now(connection), backfill=False)
    return touched


def _is_only_renamed(before: Snapshot, after: Snapshot) -> bool:
    renamed = replace(before, header=replace(before.header, patient=after.header.patient))
    return before.successor == after.successor and _what_affects_codes(renamed) == _what_affects_codes(after)


def _as_merged(connection: sa.Connection, header: Submission) -> Submission:
    return replace(header, patient=mergers.survivors(connection, [header.patient])(header.patient))


def _message_key(submission: Submission) -> str:
    return fingerprint(submission.sender, submission.control_id, submission.digest)


def _file(connection: sa.Connection, key: str, submission: Submission, backfill: bool) -> Filed:
    sent, moment = submission.header, now(connection)
    header = _as_merged(connection, sent)
    related = load_set(connection, header)
    document = connection.scalar(_FILED, {"key": key})
    if document and header.is_unversioned:
        # Only a repeat of the latest message is a resend. Any other is a return to an earlier state.
        latest = max((event for event in related.events if event.document == document), key=lambda event: event.id)
        if latest.header.digest != header.digest:
            key, document = fingerprint(key, str(latest.id)), None
    if document:
        _restore_if_missed(connection, key, related.lineage(document), submission)
        return Filed(document=document, duplicate=True)
    if len(related.events) >= MAX_SET_MESSAGES and header.action is not Action.RETRACT:
        reason = f"this document and its relatives have {MAX_SET_MESSAGES:,} messages; is its id unique?"
        raise RefusalError(Fault.TOO_LARGE, reason)
    document = _row_for(connection, related, header, moment)
    body = submission if submission.content or submission.observations else None
    row = {"key": key, "document_id": document, "received_at": moment, "header": sent, "body": body}
    message = connection.execute(_ADD_MESSAGE, row).scalar_one()
    event = Event(id=message, document=document, header=header, received_at=moment)
    _index_message(connection, event)
    related.events.append(event)
    if is_late(event, related.events):
        connection.execute(messages.update().where(messages.c.document_id.in_(related.stored)).values(is_repeat=False))
        related = load_set(connection, header)
    if document not in _update_documents(connection, related, moment, backfill):
        # The message changed no snapshot, but its content still gets a full retention period.
        connection.execute(UPDATE_DOCUMENT, {"document": document, "changed_at": moment, "purged_at": None})
    if spent := repeats(related.events):
        connection.execute(messages.update().where(messages.c.id.in_(spent)).values(is_repeat=True))
    return Filed(document=document, duplicate=False)


def _row_for(connection: sa.Connection, related: DocumentSet, header: Submission, moment: datetime) -> int:
    arrival = max((event.id for event in related.events), default=0) + 1
    strays = misfiled(Event(id=arrival, document=0, header=header, received_at=moment), related.events)
    if not strays:
        return row_for(header, related.events, related.assignments) or _add_document(
            connection, related, header, moment
        )
    document = _add_document(connection, related, header, moment)
    connection.execute(messages.update().where(messages.c.id.in_(strays)).values(document_id=document))
    related.events = [replace(each, document=document) if each.id in strays else each for each in related.events]
    return document


def _add_document(connection: sa.Connection, related: DocumentSet, header: Submission, moment: datetime) -> int:
    namesakes = {event.document for event in related.events if event.header.document_id == header.document_id}
    # The key names the document on the server, so it must come out the same when messages are replayed after a restore.
    key = fingerprint(header.sender, header.document_id, *(["namesake", str(len(namesakes))] if namesakes else []))
    row = {"key": key, "received_at": moment, "changed_at": moment}
    announced = {"status": DocumentStatus.ANNOUNCED, "header": header, "parts": ()}
    document: int = connection.execute(_ADD_DOCUMENT, row | announced).scalar_one()
    index_numbers(connection, document, header)
    related.stored[document] = Snapshot(status=DocumentStatus.ANNOUNCED, header=header)
    return document


@cache
def _adding_name(dialect: str) -> sa.Executable:
    return upsert(dialect, names).on_conflict_do_nothing()


def _restore_if_missed(connection: sa.Connection, key: str, lineage: list[int], submission: Submission) -> None:
    """Restore purged text from a resend, if a document is yet to be coded, or lost it before anyone signed."""
    job = tables.jobs.c
    unread = sa.select(job.document_id).where(job.document_id.in_(lineage), job.stage.in_(Queue.CODING.stages))
    lapsed = sa.select(documents.c.id).select_from(
        documents.join(notes).join(tables.reviews, tables.reviews.c.stay_id == notes.c.stay_id)
    )
    lapsed = lapsed.where(
        documents.c.id.in_(lineage),
        documents.c.status == DocumentStatus.CURRENT,
        tables.reviews.c.progress == ReviewStatus.LAPSED,
    )
    restore = messages.update().where(messages.c.key == key, messages.c.body.is_(None)).values(body=submission)
    waiting = connection.scalar(sa.union(unread, lapsed)) if submission.content else None
    if waiting and connection.execute(restore).rowcount:
        connection.execute(documents.update().where(documents.c.id.in_(lineage)).values(purged_at=None))
        jobs.enqueue(connection, Stage.READING, waiting)


def _update_documents(connection: sa.Connection, related: DocumentSet, moment: datetime, backfill: bool) -> list[int]:
    """Store the set's new snapshots, and return the rows that changed."""
    snapshots = related.resolve().snapshots
    changed = [document for document, before in sorted(related.stored.items()) if snapshots[document] != before]
    for document in changed:
        before, after = related.stored[document], snapshots[document]
        snapshot = {
            "status": after.status,
            "header": after.header,
            "parts": after.parts,
            "successor_id": after.successor,
        }
        connection.execute(UPDATE_DOCUMENT, {"document": document, "changed_at": moment, "purged_at": None, **snapshot})
        if PatientVisit.of(before.header) != PatientVisit.of(after.header):
            index_numbers(connection, document, after.header)
        if before.header.patient != after.header.patient:
            _follow_patient(connection, document, before.header, after.header)
        if before.status is not after.status and after.status in _ENDED:
            audit.record(connection, SERVICE, AuditAction(after.status), document)
        if _what_affects_codes(after) != _what_affects_codes(before):
            _queue_work(connection, document, before, after, backfill)
    for document in (row for row, each in sorted(related.stored.items()) if each.status is DocumentStatus.REPLACED):
        # Its confirmed codes are still on the record, and must go if its replacement turns out to be another patient's.
        patients = (last_successor(document, each.__getitem__).header.patient for each in (related.stored, snapshots))
        if not same_patient(*patients):
            jobs.enqueue_for(connection, Stage.DELIVERY, [document])
    # Only now, when each row says what it will, can a stay tell a note that has gone from one that is replaced.
    placed = (placing.place(connection, row, snapshots[row].status, snapshots[row].header, moment) for row in changed)
    settling.settle(connection, set[int]().union(*placed), backfill=backfill)
    return changed


def _follow_patient(connection: sa.Connection, document: int, before: Submission, after: Submission) -> None:
    """Keep the coders' decisions valid when the same patient is named differently."""
    if only_adds_identifiers(before.patient, after.patient) or keeps_number(before.patient, after.patient):
        reviews.follow_patient(connection, document, before.patient.key, after.patient.key)


def _what_affects_codes(snapshot: Snapshot) -> object:
    header = snapshot.header
    return snapshot.status, snapshot.parts, header.patient.key, header.encounter.key, header.sex, header.kind


def _queue_work(connection: sa.Connection, document: int, before: Snapshot, after: Snapshot, backfill: bool) -> None:
    # Reading holds those that it cannot read, and records why.
    if after.status in (DocumentStatus.CURRENT, *_HELD):
        jobs.enqueue(connection, Stage.READING, document, backfill=backfill)
    else:
        jobs.cancel(connection, document, Stage.READING, Stage.CODING)
    # Codes that no longer belong on a record are retracted at once, without waiting for reading or coding.
    renamed = PatientVisit.of(after.header).renames(PatientVisit.of(before.header))
    if before.status is DocumentStatus.CURRENT and (after.status is not DocumentStatus.CURRENT or renamed):
        jobs.enqueue(connection, Stage.DELIVERY, document)
    elif after.status in _ENDED:
        # It may be on the record although the ledger never saw it written, as after a restore.
        jobs.enqueue(connection, Stage.DELIVERY, document)


def load_set(connection: sa.Connection, header: Submission) -> DocumentSet:
    """The documents that a message shares keys with, directly or through others. The message need not be stored.

    Their messages name each patient as mergers have left them.
    """
    related = DocumentSet()
    asked: set[str] = set()
    headers = [header]
    while True:
        keys = {key for each in headers for key in _keys(each, _INDEX, _LOOKUP)} - asked
        asked |= keys
        found = list(_named(connection, list(keys)) - related.stored.keys())
        if not found:
            return related
        for row in connection.execute(_ROWS, {"documents": found}):
            related.stored[row.id] = _snapshot(row)
            if row.meant_id:
                related.assignments[row.id] = row.meant_id
        rows = connection.execute(_EVENTS, {"documents": found}).all()
        survivor = mergers.survivors(connection, {row.header.patient for row in rows})
        headers = [row.header for row in rows]
        for row in rows:
            header = row.header
            if (patient := survivor(header.patient)) != header.patient:
                headers.append(header := replace(header, patient=patient))
            related.events.append(
                Event(id=row.id, document=row.document_id, header=header, received_at=row.received_at)
            )


def stored_snapshot(connection: sa.Connection, document: int) -> Snapshot:
    return _snapshot(connection.execute(_ROWS, {"documents": [document]}).one())


def _snapshot(row: sa.Row[Any]) -> Snapshot:
    return Snapshot(status=row.status, header=row.header, parts=row.parts, successor=row.successor_id)


def _index_message(connection: sa.Connection, event: Event) -> None:
    """Store the keys by which later messages will find this one."""
    rows = [{"key": key, "document_id": event.document} for key in _keys(event.header, _LOOKUP, _INDEX)]
    connection.execute(_adding_name(connection.dialect.name), rows)


def _named(connection: sa.Connection, keys: list[str]) -> set[int]:
    batches = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
    return {document for batch in batches for document in connection.scalars(_NAMED, {"keys": batch})}


def _keys(header: Submission, lookup_role: str, index_role: str) -> set[str]:
    """The message's hashed keys. Searching swaps the two roles, so that a lookup key meets an index key."""
    looked_up = {*lookup_keys(header), *filter(None, [header.parent_id])}
    indexed = {*index_keys(header), *header.parent_aliases}
    roles = ((lookup_role, looked_up), (index_role, indexed))
    return {fingerprint(header.sender, role, name) for role, given in roles for name in given}
