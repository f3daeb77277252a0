"""Loads and saves a stay's review. Change one only in a transaction that holds `Exclusive.FILING`."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from codalta.codes import Coding, Kind, Report
from codalta_integrations.delivery import Receipt
from codalta_integrations.submission import Submission
from codalta_worker.domain.audit import SERVICE, AuditAction
from codalta_worker.domain.decisions import EarlierReview, ReviewStatus, carried_over, key_of, pooled
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.reopening import News, Seen, news
from codalta_worker.domain.states import Stage
from codalta_worker.domain.stays import Listing, Note, Stay
from codalta_worker.domain.withdrawals import Withdrawn
from codalta_worker.domain.worksheet import CodedNote, Worksheet
from codalta_worker.ledger import audit, jobs, signatures, stays, withdrawals
from codalta_worker.ledger.tables import documents, notes, reviews

_ROW = sa.select(reviews).where(reviews.c.stay_id == sa.bindparam("stay"))
_UPDATE = reviews.update().where(reviews.c.stay_id == sa.bindparam("stay")).values(version=reviews.c.version + 1)
_UNSIGNED = {"signed_by": None, "signed_at": None}


@dataclass(frozen=True, kw_only=True, slots=True)
class Review:
    """What a coder sees at a document's address: its stay, or the document alone if it does not count there."""

    document: int
    status: DocumentStatus
    header: Submission
    received_at: datetime
    is_purged: bool
    stay: Stay | None
    # The texts to show, by document. None for one that is purged or not read.
    reports: dict[int, Report | None]
    # None until the text in force has been coded.
    sheet: Worksheet | None
    # Whether the sheet is the stay's, is up to date and has a text to work on.
    is_open: bool
    version: int
    signed_by: str | None
    signed_at: datetime | None
    news: News | None
    # By document, the receipts that leave codes in force by a person's decision although it no longer supports them;
    # and the requests to retract such codes.
    kept: dict[int, Receipt]
    withdrawn: dict[int, Withdrawn]

    @property
    def disputed(self) -> list[str]:
        return list(dict.fromkeys(code for each in self.kept.values() for code in each.kept_codes))

    @property
    def withdrawn_codes(self) -> list[str]:
        return list(dict.fromkeys(code for each in self.withdrawn.values() for code in each.codes))


def load(connection: sa.Connection, document: int) -> Review | None:
    own = sa.select(*documents.c["status", "header", "received_at", "purged_at", "report", "coding"])
    if not (shown := connection.execute(own.where(documents.c.id == document)).one_or_none()):
        return None
    stay = stays.of_document(connection, document)
    row = row_of(connection, stay.id) if stay else None
    whole = sheet_of(connection, stay, row) if stay and row and document in stay.basis else None
    decided = row if row and whole else _decided_of(connection, document, shown.coding, row)
    sheet = whole
    if shown.coding and not whole:
        alone = {document: CodedNote(report=shown.report, coding=shown.coding)}
        sheet = Worksheet(notes=alone, decisions=decided.decisions, signed=decided.signed_at is not None)
    concerned = [note.document for note in stay.notes if note.flagged] if stay and whole else [document]
    receipts = connection.execute(sa.select(*documents.c["id", "receipt"]).where(documents.c.id.in_(concerned)))
    return Review(
        document=document,
        status=shown.status,
        header=shown.header,
        received_at=shown.received_at,
        is_purged=shown.purged_at is not None,
        stay=stay,
        reports={each: note.report for each, note in sheet.notes.items()} if sheet else {document: shown.report},
        sheet=sheet,
        is_open=bool(whole and whole.texts),
        version=row.version if row else 0,
        signed_by=decided.signed_by,
        signed_at=decided.signed_at,
        news=news(row.seen, row.basis, whole) if whole and row and row.seen else None,
        kept={each.id: each.receipt for each in receipts if each.receipt and each.receipt.kept},
        withdrawn=withdrawals.standing(
            connection, [each.document for each in stay.notes] if stay and whole else [document]
        ),
    )


def row_of(connection: sa.Connection, stay: int) -> sa.Row[Any] | None:
    return connection.execute(_ROW, {"stay": stay}).one_or_none()


def sheet_of(connection: sa.Connection, stay: Stay, row: sa.Row[Any] | None) -> Worksheet | None:
    """The stay's worksheet, unless its notes have changed since its review was brought up to date."""
    if not (row and stay.counted and stay.is_settled and row.basis == stay.basis):
        return None
    coded = stays.coded_notes(connection, stay.counted)
    sheet = Worksheet(notes=coded, decisions=row.decisions, signed=row.signed_at is not None, workings=row.workings)
    return sheet if coded.keys() == row.basis.keys() else None


def has_written_codes(connection: sa.Connection, stay: Stay) -> bool:
    receipts = connection.scalars(sa.select(documents.c.receipt).where(documents.c.id.in_(stay.basis)))
    return any(each and each.written for each in receipts)


def disputed_predecessors(connection: sa.Connection, document: int) -> list[int]:
    """The reports that this one replaced, whose confirmed codes are still in force on the record."""
    flagged = sa.select(documents.c.id).where(documents.c.flagged == sa.true(), documents.c.successor_id == document)
    return list(connection.scalars(flagged))


def save(connection: sa.Connection, stay: int, sheet: Worksheet, person: str, at: datetime) -> None:
    signature = {"signed_by": person, "signed_at": at, "seen": None} if sheet.signed else _UNSIGNED
    _update(connection, stay, **_columns(sheet), **signature, edited_by=person, workings=sheet.workings)
    if sheet.signed:
        signatures.record(connection, stay, sheet, at)
        connection.execute(notes.update().where(notes.c.stay_id == stay).values(earlier_text=None))


def keep_earlier_text(connection: sa.Connection, document: int, text: str) -> None:
    """Keep the text that an amendment is about to overwrite, if it is the one that a coder has worked on."""
    worked_on = sa.exists().where(reviews.c.stay_id == notes.c.stay_id, reviews.c.edited_by.is_not(None))
    first = notes.update().where(notes.c.document_id == document, notes.c.earlier_text.is_(None), worked_on)
    connection.execute(first.values(earlier_text=text))


def earlier_texts(connection: sa.Connection, review: Review) -> dict[int, str]:
    """By amended or replacing note, the text that the coder saw in its place."""
    if not (review.news and review.stay):
        return {}
    amended = sa.select(*notes.c["document_id", "earlier_text"]).where(notes.c.document_id.in_(review.news.changed))
    replaced = sa.select(*documents.c["successor_id", "report"]).where(documents.c.id.in_(review.news.gone))
    texts = {successor: report.text for successor, report in connection.execute(replaced) if report}
    texts |= {document: text for document, text in connection.execute(amended) if text is not None}
    return {document: text for document, text in texts.items() if review.reports.get(document)}


def bring_up_to_date(connection: sa.Connection, stay: Stay) -> None:
    """Put a coded stay on the worklist. Decisions are carried over; a signature is kept only for the same notes."""
    row, lead = row_of(connection, stay.id), stay.counted[0]
    sheet = Worksheet(notes=stays.coded_notes(connection, stay.counted))
    basis = {"basis": stay.basis, "pooled": False, "patient_key": lead.header.patient.key, **_listing(stay)}
    basis["doubt"] = sheet.doubt
    # The review of a note's new stay must not pass for that of its old one, which a coder may have open.
    floor = max(note.left_at_version for note in stay.notes)
    if row and row.version < floor:
        _outdate_pages(connection, stay.id, floor)
    if row is None:
        connection.execute(reviews.insert(), {"stay_id": stay.id, "version": 1 + floor, **basis, **_columns(sheet)})
    elif stay.is_settled:
        recoded = replace(sheet, decisions=row.decisions, signed=row.signed_at is not None)
        _update(connection, stay.id, **basis, **_columns(recoded))
    else:
        changed = [document for document, text in row.basis.items() if stay.basis.get(document) != text]
        same_patient = row.patient_key in {note.header.patient.key for note in stay.notes}
        decisions = carried_over(row.decisions, sheet.coding, changed=changed, same_patient=same_patient)
        reopened = _columns(replace(sheet, decisions=decisions))
        _update(
            connection, stay.id, **basis, **reopened, **_UNSIGNED, seen=_seen(row), workings=row.workings.on_new_notes()
        )
        # A request to retract was about the codes of the time.
        withdrawals.forget(connection, stay.basis)
        for document in sorted({*changed, *stay.basis.keys() - row.basis.keys()}):
            action = AuditAction.NEW_TEXT if document in stay.basis else AuditAction.NOTE_GONE
            audit.record(connection, SERVICE, action, document)


def relist(connection: sa.Connection, stay: Stay) -> None:
    """Keep the review on the worklist under its leading note, and only while it has a note to work on."""
    progress = stay.progress
    if not (progress and stay.lead):
        return
    if not (stay.counted or any(note.is_under_way for note in stay.notes)):
        progress = ReviewStatus.IDLE
    elif progress is ReviewStatus.IDLE and stay.counted and stay.is_settled:
        progress = _progress(signed=stay.signed_at is not None, has_text=any(note.has_text for note in stay.counted))
    if (progress, stay.lead.document) != (stay.progress, stay.listed_under):
        connection.execute(
            reviews.update().where(reviews.c.stay_id == stay.id).values(progress=progress, **_listing(stay))
        )


def follow_patient(connection: sa.Connection, document: int, before: str, after: str) -> None:
    """Keep the coders' decisions valid when the same patient gets another key."""
    own = reviews.c.stay_id == sa.select(notes.c.stay_id).where(notes.c.document_id == document).scalar_subquery()
    connection.execute(reviews.update().where(own, reviews.c.patient_key == before).values(patient_key=after))


def reopen_for_another_patient(connection: sa.Connection, stay: int, note: Note) -> None:
    """Lift the signature and keep the decisions, which nobody has checked against the note's new patient."""
    row = row_of(connection, stay)
    if not (row and (seen := _seen(row))):
        return
    progress = _progress(signed=False, has_text=note.has_text)
    _update(connection, stay, **_UNSIGNED, progress=progress, seen=replace(seen, other_patient=True))
    # A delivery whose own lookup has found the new patient must start again.
    jobs.enqueue_for(connection, Stage.DELIVERY, [note.document])
    if row.signed_at:
        audit.record(connection, SERVICE, AuditAction.REOPEN, note.document, "another patient")


def hand_over(connection: sa.Connection, source: int, target: Stay, *, same_stay: bool) -> None:
    """Give a review to the stay that its notes have joined. If that has one already, their decisions are pooled.

    Two signatures on what was one stay all along make one. Otherwise the stay must be coded and signed as a whole.
    """
    theirs, ours = row_of(connection, source), row_of(connection, target.id)
    if theirs is None:
        return
    if ours is None:
        moved = reviews.update().where(reviews.c.stay_id == source)
        connection.execute(moved.values(stay_id=target.id, **copied(target.listed_as)))
        return
    for row in (row for row in (ours, theirs) if row.decisions or row.signed_at):
        earlier = EarlierReview(decisions=row.decisions, signed_by=row.signed_by, signed_at=row.signed_at)
        connection.execute(notes.update().where(notes.c.document_id.in_(row.basis)).values(earlier_review=earlier))
    connection.execute(reviews.delete().where(reviews.c.stay_id == source))
    if not any(note.is_current and note.document in theirs.basis for note in target.notes):
        return
    _outdate_pages(connection, target.id, max(ours.version, theirs.version))
    _pool(connection, target, ours, theirs, may_stay_signed=same_stay)


def _pool(connection: sa.Connection, stay: Stay, ours: sa.Row[Any], theirs: sa.Row[Any], may_stay_signed: bool) -> None:
    current = {note.document for note in stay.notes if note.is_current}
    # The decisions on notes that have all ended say nothing of the stay.
    rows = [row for row in (ours, theirs) if current & row.basis.keys()]
    rows.sort(key=lambda row: not (stay.lead and stay.lead.document in row.basis))
    basis = {document: text for row in rows for document, text in row.basis.items()}
    decisions = pooled(*(row.decisions for row in rows))
    signed = [row for row in rows if row.signed_at]
    values = {"basis": basis, "patient_key": rows[0].patient_key, "edited_by": rows[0].edited_by or rows[-1].edited_by}
    workings = rows[0].workings.on_new_notes(*(row.workings for row in rows[1:]))
    # The export of a stay that stays signed follows its decisions, and HL7 its order.
    values["workings"] = replace(workings, order=tuple(map(key_of, decisions))) if signed == rows else workings
    if basis == stay.basis and (len(rows) == 1 or (may_stay_signed and len(signed) == len(rows))):
        last = max(signed, key=lambda row: row.signed_at, default=rows[0])
        sheet = Worksheet(notes=stays.coded_notes(connection, stay.counted), decisions=decisions, signed=bool(signed))
        signature = {"signed_by": last.signed_by, "signed_at": last.signed_at, "seen": last.seen}
        _update(connection, stay.id, **values, **_columns(sheet), **signature, pooled=last.pooled)
    else:
        seen = next(filter(None, map(_seen, signed or rows)), None)
        if seen and any(row.seen and row.seen.other_patient for row in rows):
            seen = replace(seen, other_patient=True)
        values |= {"decisions": decisions, "progress": ReviewStatus.PENDING, "seen": seen, "pooled": True}
        _update(connection, stay.id, **values, **_UNSIGNED)


def _seen(row: sa.Row[Any]) -> Seen | None:
    if row.signed_at or (row.decisions and not row.seen):
        return Seen(basis=row.basis, signed_by=row.signed_by, signed_at=row.signed_at)
    seen: Seen | None = row.seen
    return seen


def _decided_of(
    connection: sa.Connection, document: int, coding: Coding | None, row: sa.Row[Any] | None
) -> EarlierReview:
    """What was decided of the codes of a note that does not count in its stay."""
    if row and row.basis.keys() == {document}:
        return EarlierReview(decisions=row.decisions, signed_by=row.signed_by, signed_at=row.signed_at)
    own = set(map(key_of, coding.codes if coding else ()))
    decisions = tuple(each for each in (row.decisions if row else ()) if key_of(each) in own and not each.outdated)
    earlier = connection.scalar(sa.select(notes.c.earlier_review).where(notes.c.document_id == document))
    return earlier or EarlierReview(decisions=decisions, signed_by=None, signed_at=None)


def _update(connection: sa.Connection, stay: int, **values: Any) -> None:
    connection.execute(_UPDATE, {"stay": stay, **values})


def _outdate_pages(connection: sa.Connection, stay: int, version: int) -> None:
    """Have the review's next version be above that one."""
    connection.execute(reviews.update().where(reviews.c.stay_id == stay).values(version=version))


def _listing(stay: Stay) -> dict[str, Any]:
    assert stay.lead
    return {"document_id": stay.lead.document, **copied(stay.listing)}


def copied(listing: Listing) -> dict[str, Any]:
    """The stay's columns that its review repeats."""
    return {"day": listing.day, "service": listing.service}


def _progress(*, signed: bool, has_text: bool) -> ReviewStatus:
    return ReviewStatus.SIGNED if signed else ReviewStatus.PENDING if has_text else ReviewStatus.LAPSED


def _columns(sheet: Worksheet) -> dict[str, Any]:
    principal = sheet.principal
    return {
        "progress": _progress(signed=sheet.signed, has_text=bool(sheet.texts)),
        "questions": sheet.questions,
        "diagnoses": len(sheet.counted(Kind.DIAGNOSIS)),
        "procedures": len(sheet.counted(Kind.PROCEDURE)),
        "principal": principal and principal.code,
        "principal_title": principal and principal.title,
        "decisions": sheet.decisions,
    }
