"""Puts each document in its stay, moves it when it is corrected, and joins stays that turn out to be one.

Call these in a transaction that holds `Exclusive.FILING`, and then settle the stays that they return.
"""

from datetime import datetime
from itertools import chain

import sqlalchemy as sa

from codalta_integrations.submission import Reference, Submission
from codalta_worker.domain.admissions import Admission
from codalta_worker.domain.events import believed_time
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import Stage
from codalta_worker.domain.stays import Note, Stay, completed, index_keys, same_person, same_stay, stay_keys
from codalta_worker.ledger import deliveries, jobs, mergers, reviews, settling, stays, tables
from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, notes

# These have no codes of their own, unless they once had.
_NO_NOTES = (DocumentStatus.ANNOUNCED, DocumentStatus.ADDENDUM, DocumentStatus.MERGED)
_CHUNK = 500
_ADD_STAY = tables.stays.insert().returning(tables.stays.c.id)
_keys = tables.stay_keys


def place(
    connection: sa.Connection, document: int, status: DocumentStatus, header: Submission, at: datetime
) -> set[int]:
    """Put a document whose row has just been stored in the stay that it names."""
    if old := stays.of_document(connection, document):
        return _place_again(connection, document, old)
    if status in _NO_NOTES:
        return set()
    named = PatientVisit.of(header)
    stay = find(connection, named) or add(connection, named)
    dated_at = believed_time(header.changed_at, header.sent_at, received_at=at)
    connection.execute(notes.insert(), {"document_id": document, "stay_id": stay, "dated_at": dated_at})
    return {stay}


def find(connection: sa.Connection, named: PatientVisit, own: int | None = None) -> int | None:
    """The stay of that patient and visit, which gains these names. Several that they show to be one are joined."""
    if not (named.patient and named.encounter):
        return None
    found = {stay: known for stay, known in stays.sharing_a_key(connection, named).items() if same_stay(known, named)}
    if not found:
        return None
    target = own if own in found else next(iter(found))
    whole = completed(before := found.pop(target), named)
    for stay, known in found.items():
        if same_stay(whole, known):
            _join(connection, stay, target)
            whole = completed(whole, known)
    if whole != before or not index_keys(named) <= index_keys(before):
        _name(connection, target, whole, index_keys(whole) | index_keys(named))
    return target


def add(connection: sa.Connection, named: PatientVisit) -> int:
    stay: int = connection.execute(_ADD_STAY, {"named": named}).scalar_one()
    connection.execute(_keys.insert(), [{"key": key, "stay_id": stay} for key in index_keys(named)])
    return stay


def rename(connection: sa.Connection, stay: int, named: PatientVisit) -> int:
    """Give a merged patient's stay to the survivor, with all that it has."""
    connection.execute(_keys.delete().where(_keys.c.stay_id == stay))
    _name(connection, stay, named, index_keys(named))
    return find(connection, named, stay) or stay


def admit(connection: sa.Connection, stay: int, admission: Admission) -> bool:
    """Add the admissions system's news. False if it changes nothing."""
    own = tables.stays.c.id == stay
    known = connection.scalar(sa.select(tables.stays.c.admission).where(own))
    if (updated := (known or Admission()).updated(admission)) == known:
        return False
    connection.execute(tables.stays.update().where(own).values(admission=updated))
    return True


def gather(connection: sa.Connection) -> None:
    """Index the stays that a migration has made, one for each document, and join those of one visit."""
    ids, seen, repeated, last = tables.stays.c.id, set[str](), [], 0
    bare = sa.select(ids).where(~sa.exists().where(_keys.c.stay_id == ids)).order_by(ids).limit(_CHUNK)
    while chunk := stays.load_all(connection, connection.scalars(bare.where(ids > last))):
        keys = [{"key": key, "stay_id": stay.id} for stay in chunk for key in index_keys(stay.named)]
        connection.execute(_keys.insert(), keys)
        settling.relist(connection, chunk)
        for stay in chunk:
            reviews.relist(connection, stay)
        for stay in (stay for stay in chunk if stay.named.encounter):
            repeated += [stay.named] if seen & stay_keys(stay.named) else []
            seen |= stay_keys(stay.named)
        last = chunk[-1].id
    for named in dict.fromkeys(repeated):
        settling.settle(connection, filter(None, [find(connection, named)]), backfill=True)


def _place_again(connection: sa.Connection, document: int, old: Stay) -> set[int]:
    note = old.note(document)
    assert note
    named = note.named
    if not (named.encounter or old.named.encounter) and same_person(named.patient, old.named.patient):
        if (whole := completed(old.named, named)) != old.named:
            _name(connection, old.id, whole, index_keys(whole))
        return {old.id}
    target = old.id if named == old.named else find(connection, named, old.id) or add(connection, named)
    if target != old.id:
        _move(connection, note, old, target)
    return {old.id, target}


def _move(connection: sa.Connection, note: Note, source: Stay, target: int) -> None:
    """Move a corrected note. Its stay's review goes with it, unless that is also about a note that remains."""
    document, reviewed = note.document, source.reviewed or {}
    review = reviews.row_of(connection, source.id)
    version = max(note.left_at_version, review.version if review else 0)
    connection.execute(
        notes.update().where(notes.c.document_id == document).values(stay_id=target, left_at_version=version)
    )
    joined = _loaded(connection, target)
    others = [each for stay in (source, joined) for each in stay.notes if each.is_current and each.document != document]
    if note.has_text and (others or reviewed.keys() - {document}):
        # Its codes may rest on the notes that it leaves, and its old text must not be coded with those that it joins.
        connection.execute(UPDATE_DOCUMENT, {"document": document, "coding": None})
        if note.is_current and not note.reading:
            jobs.enqueue(connection, Stage.CODING, document)
    if document in reviewed and not any(each.document in reviewed for each in others):
        if _is_another_patient(connection, source.named.patient, note.named.patient):
            reviews.reopen_for_another_patient(connection, source.id, note)
        reviews.hand_over(connection, source.id, _loaded(connection, target), same_stay=False)
        deliveries.hand_over(connection, source.id, target, same_stay=False)


def _is_another_patient(connection: sa.Connection, before: Reference, after: Reference) -> bool:
    survivor = mergers.survivors(connection, [before, after])
    return not (same_person(before, after) or same_person(survivor(before), survivor(after)))


def _join(connection: sa.Connection, source: int, target: int) -> None:
    absorbed, before = _loaded(connection, source), _loaded(connection, target)
    connection.execute(notes.update().where(notes.c.stay_id == source).values(stay_id=target))
    if absorbed.admission:
        admit(connection, target, absorbed.admission)
    reviews.hand_over(connection, source, _loaded(connection, target), same_stay=True)
    deliveries.hand_over(connection, source, target, same_stay=True)
    on_record = [[note.document for note in each.notes if note.counts or note.flagged] for each in (absorbed, before)]
    if all(on_record):
        # Only one of them has the principal diagnosis now.
        jobs.enqueue_for(connection, Stage.DELIVERY, chain(*on_record), backfill=True)
    keys = connection.scalars(_keys.delete().where(_keys.c.stay_id == source).returning(_keys.c.key)).all()
    _index(connection, target, set(keys))
    connection.execute(tables.stays.delete().where(tables.stays.c.id == source))


def _name(connection: sa.Connection, stay: int, named: PatientVisit, keys: set[str]) -> None:
    connection.execute(tables.stays.update().where(tables.stays.c.id == stay).values(named=named))
    _index(connection, stay, keys)


def _index(connection: sa.Connection, stay: int, keys: set[str]) -> None:
    insert = upsert(connection.dialect.name, _keys).on_conflict_do_nothing()
    connection.execute(insert, [{"key": key, "stay_id": stay} for key in keys])


def _loaded(connection: sa.Connection, stay: int) -> Stay:
    (loaded,) = stays.load_all(connection, [stay])
    return loaded
