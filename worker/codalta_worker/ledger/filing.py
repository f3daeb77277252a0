"""Stores a submission, works out what it changes in its family of documents, and queues the work that follows."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

import sqlalchemy as sa

from codalta.errors import InputError
from codalta_integrations.submission import Action, Fault, RefusalError, Submission, fingerprint
from codalta_worker.addressee import Addressee
from codalta_worker.ledger import families, jobs, tables
from codalta_worker.ledger.database import Exclusive, Ledger, dialect_insert, now
from codalta_worker.ledger.families import Family
from codalta_worker.ledger.tables import documents, messages, reviews
from codalta_worker.lifecycle import Event, Life, Standing, keeps_number, only_adds_identifiers, same_patient
from codalta_worker.states import Reason, Stage

# Each message is weighed against all the others of its family.
MAX_FAMILY_MESSAGES = 1000

_ADD_DOCUMENT = documents.insert().returning(documents.c.id)
_CHANGE_DOCUMENT = documents.update().where(documents.c.id == sa.bindparam("document"))


@dataclass(frozen=True, kw_only=True, slots=True)
class Filed:
    document: int
    duplicate: bool


def file(ledger: Ledger, submission: Submission, *, backfill: bool = False) -> Filed:
    """Durable when it returns. A resend changes nothing."""
    # One at a time, or a parent and its addendum could each miss the other.
    with ledger.write(Exclusive.FILING) as connection:
        return _file(connection, families.load(connection, submission.header), submission, backfill)


def retract_if_known(ledger: Ledger, retraction: Submission) -> None:
    """Leaves no trace unless the ledger has a document of that patient under such a name."""
    with ledger.write(Exclusive.FILING) as connection:
        family = families.load(connection, retraction)
        patients = (event.header.patient for event in family.events)
        if any(not retraction.patient or same_patient(retraction.patient, patient) for patient in patients):
            _file(connection, family, retraction, backfill=False)


def assign(ledger: Ledger, unclear: int, meant: int) -> None:
    """A person says which document an unclear one means: itself, if none of the others."""
    with ledger.write(Exclusive.FILING) as connection:
        header = connection.scalar(sa.select(documents.c.header).where(documents.c.id == unclear))
        family = families.load(connection, header) if header else Family()
        doubts = family.weigh().doubts
        if unclear not in doubts:
            raise InputError(f"document {unclear} is not held as a {Reason.NAMESAKE}")
        if meant not in (unclear, *doubts[unclear]):
            raise InputError(f"document {unclear} may mean only {', '.join(map(str, doubts[unclear]))} or itself")
        if first := [row for row in doubts[unclear] if row in doubts]:
            raise InputError(f"assign document {first[0]} first, which {unclear} adds to or replaces")
        family.rulings[unclear] = meant
        connection.execute(_CHANGE_DOCUMENT, {"document": unclear, "meant_id": meant})
        _settle(connection, family, now(connection), backfill=False)


def _file(connection: sa.Connection, family: Family, submission: Submission, backfill: bool) -> Filed:
    header, moment = submission.header, now(connection)
    key = fingerprint(submission.sender, submission.control_id, submission.digest)
    document = family.filed.get(key) or family.row_for(header) or _add_document(connection, family, header, moment)
    body = submission if submission.content else None
    row = {"key": key, "document_id": document, "received_at": moment, "header": header, "body": body}
    message = connection.scalar(_adding_message(connection.dialect.name), row)
    if message is None:
        _restore_if_missed(connection, key, family.lineage(document), submission)
        return Filed(document=document, duplicate=True)
    if len(family.events) >= MAX_FAMILY_MESSAGES and header.action is not Action.RETRACT:
        reason = f"this document and its relatives have {MAX_FAMILY_MESSAGES:,} messages; is its id unique?"
        raise RefusalError(Fault.TOO_LARGE, reason)
    families.add(connection, family, Event(id=message, document=document, header=header))
    if document not in _settle(connection, family, moment, backfill):
        # The new content has a full retention period, though it is not the one in force.
        connection.execute(_CHANGE_DOCUMENT, {"document": document, "changed_at": moment, "purged_at": None})
    return Filed(document=document, duplicate=False)


def _add_document(connection: sa.Connection, family: Family, header: Submission, moment: datetime) -> int:
    namesakes = {event.document for event in family.events if event.header.document_id == header.document_id}
    key = fingerprint(header.sender, header.document_id, *map(str, sorted(namesakes)))
    row = {"key": key, "received_at": moment, "changed_at": moment}
    announced = {"life": Life.ANNOUNCED, "header": header, "parts": ()}
    document: int = connection.execute(_ADD_DOCUMENT, row | announced).scalar_one()
    family.stored[document] = Standing(life=Life.ANNOUNCED, header=header)
    return document


@cache
def _adding_message(dialect: str) -> sa.Executable:
    return dialect_insert(dialect, messages).on_conflict_do_nothing().returning(messages.c.id)


def _restore_if_missed(connection: sa.Connection, key: str, lineage: list[int], submission: Submission) -> None:
    """A resend brings purged text back only where a document is still to be read."""
    job = tables.jobs.c
    unread = sa.select(job.document_id).where(job.document_id.in_(lineage), job.stage == Stage.READING)
    restore = messages.update().where(messages.c.key == key, messages.c.body.is_(None)).values(body=submission)
    if submission.content and (waiting := connection.scalar(unread)) and connection.execute(restore).rowcount:
        connection.execute(documents.update().where(documents.c.id.in_(lineage)).values(purged_at=None))
        jobs.enqueue(connection, Stage.READING, waiting)


def _settle(connection: sa.Connection, family: Family, moment: datetime, backfill: bool) -> list[int]:
    """Brings the family's rows up to date, and returns those that changed."""
    standings = family.weigh().standings
    changed = [document for document, before in sorted(family.stored.items()) if standings[document] != before]
    for document in changed:
        before, after = family.stored[document], standings[document]
        standing = {"life": after.life, "header": after.header, "parts": after.parts, "successor_id": after.successor}
        connection.execute(
            _CHANGE_DOCUMENT, {"document": document, "changed_at": moment, "purged_at": None, **standing}
        )
        if before.header.patient != after.header.patient:
            _follow_patient(connection, document, before.header, after.header)
        if _substance(after) != _substance(before):
            _queue_work(connection, document, before, after, backfill)
    return changed


def _follow_patient(connection: sa.Connection, document: int, before: Submission, after: Submission) -> None:
    """Coders' decisions hold while it is the same person."""
    if only_adds_identifiers(before.patient, after.patient) or keeps_number(before.patient, after.patient):
        decided = reviews.update().where(reviews.c.document_id == document, reviews.c.patient_key == before.patient.key)
        connection.execute(decided.values(patient_key=after.patient.key))


def _substance(standing: Standing) -> object:
    header = standing.header
    return standing.life, standing.parts, header.patient.key, header.encounter.key, header.sex


def _queue_work(connection: sa.Connection, document: int, before: Standing, after: Standing, backfill: bool) -> None:
    # Reading holds an orphan and an unclear document, with the reason.
    if after.life in (Life.CURRENT, Life.ORPHAN, Life.UNCLEAR):
        jobs.enqueue(connection, Stage.READING, document, backfill=backfill)
    else:
        jobs.withdraw(connection, document, Stage.READING, Stage.CODING)
    # Codes that no longer belong on a record do not wait for anything to be read or coded.
    renamed = Addressee.of(after.header).renames(Addressee.of(before.header))
    if before.life is Life.CURRENT and (after.life is not Life.CURRENT or renamed):
        jobs.enqueue(connection, Stage.DELIVERY, document)
