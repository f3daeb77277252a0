"""What a family of documents amounts to, given every event received. Arrival order matters only where clocks tie."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import attrgetter

from codalta_integrations.submission import Action, Link, Submission, record_number

_WITH_CONTENT = (Action.CODE, Action.APPEND, Action.REPLACE)


class Life(StrEnum):
    ANNOUNCED = "announced"  # Only its status has arrived.
    DRAFT = "draft"
    CURRENT = "current"
    ADDENDUM = "addendum"  # Coded with the document that it adds to.
    ORPHAN = "orphan"  # An addendum with no report of the same patient to add to.
    MERGED = "merged"  # Another id of a document that the ledger has already.
    UNCLEAR = "unclear"  # Its id, or its parent's, may mean more than one document.
    REPLACED = "replaced"
    CANCELLED = "cancelled"


@dataclass(frozen=True, kw_only=True, slots=True)
class Event:
    """A stored message without its content. `id` grows with arrival."""

    id: int
    document: int
    header: Submission
    # The document that `header.parent_id` names, if it has arrived.
    parent: int | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Standing:
    life: Life
    # The latest word on the patient and the encounter.
    header: Submission
    # The messages whose contents, in this order, make the text to code.
    parts: tuple[int, ...] = ()
    # The report that an addendum is coded with, or the document that this one is merged with or replaced by.
    successor: int | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class _Alone:
    """A document by its own events."""

    standing: Standing
    ever_signed: bool
    relation: Action | None
    parent: int | None
    first: Event


def standings(events: Iterable[Event]) -> dict[int, Standing]:
    by_document: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        by_document[event.document].append(event)
    alone = {document: _fold(in_order(own)) for document, own in by_document.items()}
    result = {document: each.standing for document, each in alone.items()}
    for document, successor in _replacements(alone).items():
        if result[document].life is not Life.CANCELLED:
            result[document] = Standing(life=Life.REPLACED, header=result[document].header, successor=successor)
    addenda = [each.first for each in alone.values() if each.relation is Action.APPEND]
    for addendum in (event.document for event in in_order(addenda)):
        if result[addendum].life is Life.CURRENT:
            result |= _attach(addendum, _root(addendum, alone), result)
    return result


def same_patient(one: Link, other: Link) -> bool:
    """Messages about one patient may list more or fewer of the identifiers."""
    if one.reference and other.reference:
        return one.reference == other.reference
    ones, others = set(one.identifiers), set(other.identifiers)
    return bool(ones & others) and (ones <= others or others <= ones)


def only_adds_identifiers(before: Link, after: Link) -> bool:
    """Naming a patient more fully is no correction."""
    if before.reference and before.reference == after.reference:
        return set(before.identifiers) <= set(after.identifiers)
    same_number = record_number(before.identifiers) == record_number(after.identifiers)
    return before.reference == after.reference and same_number and set(before.identifiers) < set(after.identifiers)


def keeps_number(before: Link, after: Link) -> bool:
    """Whatever else was added or taken out, the sender still means the same person."""
    number = record_number(before.identifiers)
    anchored = (before.reference and after.reference) or (number and number == record_number(after.identifiers))
    return bool(anchored) and same_patient(before, after)


def in_order(events: Sequence[Event]) -> list[Event]:
    """A clock orders the events that have it among themselves: an edit time and a sending time cannot be compared."""
    ordered = sorted(events, key=lambda event: event.id)
    for clock in ("sent_at", "changed_at"):
        time = attrgetter(f"header.{clock}")
        timed = iter(sorted(filter(time, ordered), key=time))
        ordered = [next(timed) if time(event) else event for event in ordered]
    return ordered


def _fold(events: Sequence[Event]) -> _Alone:
    header = signed_for = events[0].header
    latest: int | None = None
    signed: int | None = None
    draft = False
    for event in events:
        header = _updated(header, event.header)
        if event.header.signed is not None:
            draft = not event.header.signed
        if event.header.action in _WITH_CONTENT:
            latest = event.id
        if not draft:
            signed, signed_for = latest, header

    if any(event.header.action is Action.RETRACT for event in events):
        life = Life.CANCELLED
    elif not latest:
        life = Life.ANNOUNCED
    elif not signed or (signed_for.patient != header.patient and not same_patient(signed_for.patient, header.patient)):
        # A draft amendment leaves the signed text in force, unless it says that the patient was wrong.
        life = Life.DRAFT
    else:
        life = Life.CURRENT
    related = [
        event
        for event in events
        if event.header.action is Action.APPEND
        or (_relation(event.header) is Action.REPLACE and event.parent != event.document)
    ]
    return _Alone(
        standing=Standing(life=life, header=header, parts=(signed,) if signed and life is Life.CURRENT else ()),
        ever_signed=bool(signed),
        relation=_relation(related[-1].header) if related else None,
        parent=related[-1].parent if related else None,
        first=events[0],
    )


def _relation(header: Submission) -> Action:
    """A replacement may be announced without its text, which then comes as a change of status."""
    return Action.REPLACE if header.action is Action.NOTE and header.parent_id else header.action


def _updated(known: Submission, news: Submission) -> Submission:
    """A later message may leave out what an earlier one said. None of that carries over to another patient."""
    if not news.patient:
        return known
    if not same_patient(known.patient, news.patient):
        return news
    return replace(
        news,
        patient=_restated(known.patient, news),
        encounter=news.encounter or known.encounter,
        sex=news.sex or known.sex,
        age_years=known.age_years if news.age_years is None else news.age_years,
        inpatient=news.inpatient if news.action in _WITH_CONTENT else known.inpatient,
    )


def _restated(known: Link, news: Submission) -> Link:
    """An identifier that a message leaves out may have been another patient's. Only a bare status is let off."""
    patient = news.patient
    if news.action in _WITH_CONTENT or patient.reference or record_number(patient.identifiers):
        return patient
    return known if set(patient.identifiers) <= set(known.identifiers) else patient


def _replacements(alone: Mapping[int, _Alone]) -> dict[int, int]:
    """Each replaced document's successor. A signed replacement also ends whatever its parent was to replace."""
    successors: dict[int, int] = {}
    for document in (document for document, each in alone.items() if each.ever_signed):
        step = alone[document]
        while step.relation is Action.REPLACE and step.parent is not None and step.parent not in successors:
            successors[step.parent] = document
            step = alone[step.parent]
    return successors


def _root(addendum: int, alone: Mapping[int, _Alone]) -> int | None:
    seen: set[int] = set()
    document: int | None = addendum
    while document is not None and alone[document].relation is Action.APPEND:
        seen.add(document)
        parent = alone[document].parent
        document = None if parent in seen else parent
    return document


def _attach(addendum: int, root: int | None, result: Mapping[int, Standing]) -> dict[int, Standing]:
    own = result[addendum]
    if root is None or result[root].life is Life.ANNOUNCED:
        return {addendum: Standing(life=Life.ORPHAN, header=own.header)}
    report = result[root]
    if own.header.patient and not same_patient(own.header.patient, report.header.patient):
        return {addendum: Standing(life=Life.ORPHAN, header=own.header)}
    attached = {addendum: Standing(life=Life.ADDENDUM, header=own.header, successor=root)}
    if report.life is Life.CURRENT:
        attached[root] = replace(report, parts=report.parts + own.parts)
    return attached
