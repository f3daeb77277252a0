"""Derives each document's status and text from all the messages received about it and its related documents.

The messages are put in the sender's order first, so the order of arrival matters only where their times tie. A report,
an addendum to it and a cancellation of the addendum leave the report alone in force, in whatever order they arrive.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from codalta_integrations.submission import Action, Reference, Submission, record_number
from codalta_worker.domain.events import WITH_CONTENT, Event, in_order, original_first
from codalta_worker.domain.patients import PatientVisit, same_patient

_FEW_UNITS = 2


class DocumentStatus(StrEnum):
    ANNOUNCED = "announced"  # Only its status has arrived.
    DRAFT = "draft"
    CURRENT = "current"
    PARTIAL = "partial"  # A correction may be of its first observations alone, or be the whole report, much shorter.
    ADDENDUM = "addendum"  # Coded with the document that it adds to.
    ORPHAN = "orphan"  # An addendum with no report of the same patient to add to.
    MERGED = "merged"  # Another id of a document that the ledger has already.
    UNCLEAR = "unclear"  # Its id, or its parent's, may mean more than one document.
    REPLACED = "replaced"
    CANCELLED = "cancelled"


@dataclass(frozen=True, kw_only=True, slots=True)
class Snapshot:
    """A document as its messages leave it."""

    status: DocumentStatus
    # The latest message's header, with the gaps about the patient and the encounter filled from earlier ones.
    header: Submission
    # The messages whose contents, in this order, make the text to code: a report, its corrections and its addenda.
    parts: tuple[int, ...] = ()
    # The report that an addendum is coded with, or the document that this one is merged with or replaced by.
    successor: int | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class _Unrelated:
    """A document by its own events alone, before addenda and replacements are applied."""

    snapshot: Snapshot
    ever_signed: bool
    relation: Action | None
    parent: int | None
    first: Event


def snapshots(events: Iterable[Event]) -> dict[int, Snapshot]:
    by_document: dict[int, list[Event]] = defaultdict(list)
    # In order, so that of two replacements of one report, the earlier is its successor.
    for event in in_order(events):
        by_document[event.document].append(event)
    alone = {document: _fold(original_first(in_order(own))) for document, own in by_document.items()}
    result = {document: each.snapshot for document, each in alone.items()}
    for document, successor in _replacements(alone).items():
        if result[document].status is not DocumentStatus.CANCELLED:
            result[document] = Snapshot(
                status=DocumentStatus.REPLACED, header=result[document].header, successor=successor
            )
    addenda = [each.first for each in alone.values() if each.relation is Action.APPEND]
    for addendum in (event.document for event in in_order(addenda)):
        if result[addendum].status is DocumentStatus.CURRENT:
            result |= _attach(addendum, _root(addendum, alone), result)
    return result


def last_successor(document: int, snapshot_of: Callable[[int], Snapshot]) -> Snapshot:
    """The report that has taken a document's place, through any number of replacements; or the document itself."""
    snapshot, seen = snapshot_of(document), {document}
    while snapshot.status is DocumentStatus.REPLACED and snapshot.successor and snapshot.successor not in seen:
        seen.add(snapshot.successor)
        snapshot = snapshot_of(snapshot.successor)
    return snapshot


def _fold(events: Sequence[Event]) -> _Unrelated:
    header = signed_for = events[0].header
    latest: tuple[int, ...] = ()
    signed: tuple[int, ...] = ()
    draft = False
    partial, doubtful = _partial_corrections(events)
    for event in events:
        header = _updated(header, event.header)
        if event.header.signed is not None:
            draft = not event.header.signed
        if event.id in partial:
            latest += (event.id,)
        elif event.header.action in WITH_CONTENT:
            latest = (event.id,)
        if not draft:
            signed, signed_for = latest, header

    if any(event.header.action is Action.RETRACT and event.id not in partial for event in events):
        status = DocumentStatus.CANCELLED
    elif not latest:
        status = DocumentStatus.ANNOUNCED
    elif not signed or (signed_for.patient != header.patient and not same_patient(signed_for.patient, header.patient)):
        # A draft amendment leaves the signed text in force, unless it says that the patient was wrong.
        status = DocumentStatus.DRAFT
    else:
        status = DocumentStatus.PARTIAL if doubtful.intersection(signed) else DocumentStatus.CURRENT
    related = [
        event
        for event in events
        if event.header.action is Action.APPEND
        or (_relation(event.header) is Action.REPLACE and event.parent != event.document)
    ]
    return _Unrelated(
        snapshot=Snapshot(status=status, header=header, parts=signed if status is DocumentStatus.CURRENT else ()),
        ever_signed=bool(signed),
        relation=_relation(related[-1].header) if related else None,
        parent=related[-1].parent if related else None,
        first=events[0],
    )


def _partial_corrections(events: Sequence[Event]) -> tuple[set[int], set[int]]:
    """The results that correct or delete some of the report's observations, and those of them that are in doubt.

    Many senders number each line, and mark a whole corrected report in the same way. So one that starts as before and
    has most of the observations is taken as whole, and one that has several of the first may be either.
    """
    whole: tuple[str, ...] = ()
    ever: set[str] = set()
    partial, doubtful = set(), set()
    for event in events:
        units, has_content = event.header.units, event.header.action in WITH_CONTENT
        starts_alike = has_content and units == whole[: len(units)]
        leaves_some = not set(units) >= set(whole) and not ever.isdisjoint(units)
        if event.header.revises_units and leaves_some and not (starts_alike and 2 * len(units) > len(whole)):
            partial.add(event.id)
            if starts_alike and len(units) > _FEW_UNITS:
                doubtful.add(event.id)
            gone = set() if has_content else set(units)
            whole = tuple(each for each in dict.fromkeys(whole + units) if each not in gone)
        elif has_content:
            whole, ever = units, set()
        ever.update(whole)
    return partial, doubtful


def _relation(header: Submission) -> Action:
    """The action on the parent. A note with a parent announces a replacement, whose text comes later."""
    return Action.REPLACE if header.action is Action.NOTE and header.parent_id else header.action


def _updated(known: Submission, news: Submission) -> Submission:
    """The new header, completed from the earlier one if it is the same patient's."""
    if not news.patient:
        return known
    typed = news if news.action in WITH_CONTENT else known
    if not same_patient(known.patient, news.patient):
        return news if typed is news else replace(news, kind=known.kind, only_joins=known.only_joins)
    same_visit = not PatientVisit.of(news).names_another_visit(PatientVisit.of(known))
    return replace(
        news,
        patient=_restated(known.patient, news),
        encounter=news.encounter or known.encounter,
        sex=news.sex or known.sex,
        age_years=known.age_years if news.age_years is None else news.age_years,
        inpatient=typed.inpatient,
        visit=known.visit.updated(news.visit) if same_visit else news.visit,
        kind=typed.kind,
        only_joins=typed.only_joins,
    )


def _restated(known: Reference, news: Submission) -> Reference:
    """The patient's identifiers after a message. Those it omits are dropped, unless it only changes the status."""
    patient = news.patient
    if news.action in WITH_CONTENT or patient.reference or record_number(patient.identifiers):
        return patient
    return known if set(patient.identifiers) <= set(known.identifiers) else patient


def _replacements(alone: Mapping[int, _Unrelated]) -> dict[int, int]:
    """Each replaced document's successor. A signed replacement also ends whatever its parent was to replace."""
    successors: dict[int, int] = {}
    for document in (document for document, each in alone.items() if each.ever_signed):
        step = alone[document]
        while step.relation is Action.REPLACE and step.parent is not None and step.parent not in successors:
            successors[step.parent] = document
            step = alone[step.parent]
    return successors


def _root(addendum: int, alone: Mapping[int, _Unrelated]) -> int | None:
    """The report at the start of a chain of addenda, or None if the chain is broken or circular."""
    seen: set[int] = set()
    document: int | None = addendum
    while document is not None and alone[document].relation is Action.APPEND:
        seen.add(document)
        parent = alone[document].parent
        document = None if parent in seen else parent
    return document


def _attach(addendum: int, root: int | None, result: Mapping[int, Snapshot]) -> dict[int, Snapshot]:
    own = result[addendum]
    if root is None or result[root].status is DocumentStatus.ANNOUNCED:
        return {addendum: Snapshot(status=DocumentStatus.ORPHAN, header=own.header)}
    report = result[root]
    if own.header.patient and not same_patient(own.header.patient, report.header.patient):
        return {addendum: Snapshot(status=DocumentStatus.ORPHAN, header=own.header)}
    attached = {addendum: Snapshot(status=DocumentStatus.ADDENDUM, header=own.header, successor=root)}
    if report.status is DocumentStatus.CURRENT:
        attached[root] = replace(report, parts=report.parts + own.parts)
    return attached
