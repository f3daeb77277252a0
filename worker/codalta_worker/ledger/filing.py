"""Stores a submission, works out what it changes in its family of documents, and queues the work that follows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from codalta_integrations.submission import Action, Fault, RefusalError, Submission, fingerprint
from codalta_worker.ledger import jobs, tables
from codalta_worker.ledger.database import Exclusive, Ledger, now, upsert
from codalta_worker.ledger.tables import documents, messages, names, reviews
from codalta_worker.lifecycle import Event, Life, Standing, only_adds_identifiers, same_patient, standings
from codalta_worker.states import Reason, Stage

# Each message is weighed against all the others of its family.
MAX_FAMILY_MESSAGES = 1000


@dataclass(frozen=True, kw_only=True, slots=True)
class Filed:
    document: int
    duplicate: bool


def file(ledger: Ledger, submission: Submission, *, backfill: bool = False) -> Filed:
    """Durable when it returns. A resend changes nothing."""
    # One at a time, or a parent and its addendum could each miss the other.
    with ledger.write(Exclusive.FILING) as connection:
        meant = _meant(connection, submission) if submission.action is Action.RETRACT else None
        if meant and meant.document_id != submission.document_id:
            _file(connection, meant, backfill)
        return _file(connection, submission, backfill)


def retract_if_known(ledger: Ledger, retraction: Submission) -> None:
    with ledger.write(Exclusive.FILING) as connection:
        if meant := _meant(connection, retraction):
            _file(connection, meant, backfill=False)


def _meant(connection: sa.Connection, retraction: Submission) -> Submission | None:
    """The retraction under the id of the patient's document that it names. Sharing an alias alone is not naming."""
    own, *aliases = (fingerprint(retraction.sender, name) for name in (retraction.document_id, *retraction.aliases))
    headers = sa.select(documents.c.header).order_by(documents.c.id)
    named = connection.scalar(headers.join_from(names, documents).where(names.c.key == own))
    known = named or connection.scalar(headers.where(documents.c.key.in_(aliases)).limit(1))
    if known is None or (retraction.patient and not same_patient(retraction.patient, known.patient)):
        return None
    return replace(retraction, document_id=known.document_id, aliases=())


def _file(connection: sa.Connection, submission: Submission, backfill: bool) -> Filed:
    header = replace(submission, content=())
    key = fingerprint(submission.sender, submission.control_id, submission.digest)
    moment = now(connection)
    document = _document(connection, header, moment)
    insert = upsert(connection, messages).values(
        key=key,
        document_id=document,
        parent_key=header.parent_id and fingerprint(header.sender, header.parent_id),
        received_at=moment,
        header=header,
        body=submission if submission.content else None,
    )
    if connection.scalar(insert.on_conflict_do_nothing().returning(messages.c.id)) is None:
        _restore_if_missed(connection, key, document, submission)
        return Filed(document=document, duplicate=True)
    _name(connection, document, header)
    family = _family(connection, document)
    if len(family) > MAX_FAMILY_MESSAGES and header.action is not Action.RETRACT:
        reason = f"this document and its relatives have {MAX_FAMILY_MESSAGES:,} messages; is its id unique?"
        raise RefusalError(Fault.TOO_LARGE, reason)
    _settle(connection, standings(family), moment, backfill)
    # The new content has a full retention period, whether or not it is the one in force.
    connection.execute(documents.update().where(documents.c.id == document).values(changed_at=moment, purged_at=None))
    return Filed(document=document, duplicate=False)


def _document(connection: sa.Connection, header: Submission, moment: datetime) -> int:
    key = fingerprint(header.sender, header.document_id)
    insert = documents.insert().values(
        key=key, received_at=moment, changed_at=moment, life=Life.ANNOUNCED, header=header, parts=()
    )
    found: int | None = connection.scalar(sa.select(documents.c.id).where(documents.c.key == key))
    return found or connection.execute(insert.returning(documents.c.id)).scalar_one()


def _restore_if_missed(connection: sa.Connection, key: str, document: int, submission: Submission) -> None:
    """A resend brings purged text back only where a document is held for lack of it."""
    job = tables.jobs.c
    report = sa.select(documents.c.successor_id).where(documents.c.id == document).scalar_subquery()
    held = sa.select(job.document_id).where(job.document_id.in_([document, report]), job.reason == Reason.PURGED)
    if submission.content and (waiting := connection.scalar(held)):
        connection.execute(messages.update().where(messages.c.key == key).values(body=submission))
        connection.execute(documents.update().where(documents.c.id.in_([document, waiting])).values(purged_at=None))
        jobs.enqueue(connection, Stage.READING, waiting)


def _name(connection: sa.Connection, document: int, header: Submission) -> None:
    """A document's own id outranks another's alias. Between aliases, the first keeps the name."""
    own = upsert(connection, names).values(key=fingerprint(header.sender, header.document_id), document_id=document)
    connection.execute(own.on_conflict_do_update(index_elements=[names.c.key], set_={"document_id": document}))
    for alias in set(header.aliases) - {header.parent_id}:
        insert = upsert(connection, names).values(key=fingerprint(header.sender, alias), document_id=document)
        connection.execute(insert.on_conflict_do_nothing())


def _family(connection: sa.Connection, document: int) -> list[Event]:
    """The events of every document that is tied to this one, however distantly."""
    with_parents = messages.outerjoin(names, names.c.key == messages.c.parent_key)
    events: list[Event] = []
    seen: set[int] = set()
    frontier = {document}
    while frontier:
        seen |= frontier
        own = (
            sa.select(messages.c.id, messages.c.document_id, messages.c.header, names.c.document_id.label("parent"))
            .select_from(with_parents)
            .where(messages.c.document_id.in_(frontier))
        )
        found = [
            Event(id=row.id, document=row.document_id, header=row.header, parent=row.parent)
            for row in connection.execute(own)
        ]
        children = sa.select(messages.c.document_id).select_from(with_parents).where(names.c.document_id.in_(frontier))
        events += found
        frontier = {*connection.scalars(children), *(event.parent for event in found if event.parent)} - seen
    return events


def _settle(connection: sa.Connection, family: Mapping[int, Standing], moment: datetime, backfill: bool) -> None:
    stored = sa.select(*documents.c["id", "life", "header", "parts", "successor_id"]).where(documents.c.id.in_(family))
    for row in connection.execute(stored.order_by(documents.c.id)).all():
        before = Standing(life=row.life, header=row.header, parts=row.parts, successor=row.successor_id)
        after = family[row.id]
        if after == before:
            continue
        connection.execute(
            documents.update()
            .where(documents.c.id == row.id)
            .values(
                life=after.life, header=after.header, parts=after.parts, successor_id=after.successor, changed_at=moment
            )
        )
        _follow_patient(connection, row.id, before.header, after.header)
        if _substance(after) != _substance(before):
            _queue_work(connection, row.id, before, after, backfill)


def _follow_patient(connection: sa.Connection, document: int, before: Submission, after: Submission) -> None:
    """What was written and decided for a patient holds when the sender names them more fully."""
    if before.patient == after.patient or not only_adds_identifiers(before.patient, after.patient):
        return
    written = documents.update().where(documents.c.id == document, documents.c.written_for == addressee(before))
    connection.execute(written.values(written_for=addressee(replace(before, patient=after.patient))))
    decided = reviews.update().where(reviews.c.document_id == document, reviews.c.patient_key == before.patient.key)
    connection.execute(decided.values(patient_key=after.patient.key))


def _substance(standing: Standing) -> object:
    header = standing.header
    return standing.life, standing.parts, addressee(header), header.sex


def addressee(header: Submission) -> str:
    """Changes when a sender corrects the patient or the encounter."""
    return fingerprint(header.patient.key, header.encounter.key)


def _queue_work(connection: sa.Connection, document: int, before: Standing, after: Standing, backfill: bool) -> None:
    if after.life in (Life.CURRENT, Life.ORPHAN):
        jobs.enqueue(connection, Stage.READING, document, backfill=backfill)
    else:
        jobs.withdraw(connection, document, Stage.READING, Stage.CODING)
    # Codes that no longer belong on a record do not wait for anything to be read or coded.
    ended = after.life is not Life.CURRENT or addressee(after.header) != addressee(before.header)
    if before.life is Life.CURRENT and ended:
        jobs.enqueue(connection, Stage.DELIVERY, document)
