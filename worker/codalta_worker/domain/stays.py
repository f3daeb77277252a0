"""A stay: one patient's visit, with the notes written about it. It is what is coded, signed and exported.

A note that names no visit is a stay by itself. Each note keeps its own life, and the stay follows from those in force.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

from codalta.stays import leading_first
from codalta_integrations.attachments.errors import Unreadable
from codalta_integrations.delivery import stay_key
from codalta_integrations.submission import Identifier, Reference, Submission, record_number
from codalta_integrations.visits import Visit
from codalta_worker.domain.admissions import Admission
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.states import Dismissal, JobReason, JobState

# The hash of each note's text, by document.
Basis = Mapping[int, str]

# Stands for the text of a note that is coded by hand. Stored reports hold these words, so they must not change.
BY_HAND = "Este documento no se ha podido leer, y su codificación es manual."

_MOST_NAMES = 8
_SERVICE_LENGTH = 100
_LIVE = (DocumentStatus.CURRENT, DocumentStatus.PARTIAL, DocumentStatus.UNCLEAR, DocumentStatus.ORPHAN)
# A message that is held for these says nothing against the text that was coded.
_HARMLESS = (JobReason.PURGED, JobReason(Unreadable.ELSEWHERE))


class StayState(StrEnum):
    ADMITTED = "admitted"  # It has neither a report nor a discharge.
    NO_REPORT = "no_report"
    CODING = "coding"
    HELD = "held"  # A note that its signature needs cannot be read or coded.
    PENDING = "pending"
    SIGNED = "signed"
    DISMISSED = "dismissed"  # It needs no report: a coder has said that it is coded elsewhere, or only a test.
    CANCELLED = "cancelled"  # The admission, or else every note.


class Listing(NamedTuple):
    """What lists filter a stay by."""

    day: date | None
    service: str
    awaits_report: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class OnServer:
    """What the FHIR server adds to a message: the numbers or references that it lacks, and its Encounter's dates."""

    asked: PatientVisit
    found: PatientVisit
    visit: Visit
    # The Encounter was another patient's when the server last said whose it is.
    foreign_visit: bool = False

    @classmethod
    def of(cls, sent: Submission, resolved: Submission) -> "OnServer | None":
        """`resolved` has in its `visit` only what the server says. None if the server adds nothing."""
        asked, found = PatientVisit.of(sent), PatientVisit.of(resolved)
        return cls(asked=asked, found=found, visit=resolved.visit) if resolved.visit or found != asked else None


@dataclass(frozen=True, kw_only=True, slots=True)
class Note:
    """A document as its stay sees it, without its text."""

    document: int
    status: DocumentStatus
    header: Submission
    successor: int | None
    on_server: OnServer | None
    # Of its first message, by the sender's clock and by ours; and of its last change.
    dated_at: datetime
    received_at: datetime
    changed_at: datetime
    # The hash of the text that was last coded, and whether that is the text that was last read.
    text_key: str | None
    is_coded: bool
    has_text: bool
    flagged: bool
    left_at_version: int
    # Its jobs at those two stages, and why the earlier of them did not finish.
    reading: JobState | None
    coding: JobState | None
    reason: JobReason | None
    # Why a coder has set it aside.
    dismissal: Dismissal | None

    @property
    def named(self) -> PatientVisit:
        return self._server.found if self._server else PatientVisit.of(self.header)

    @property
    def visit(self) -> Visit:
        return self.header.visit.updated(self._server.visit) if self._server else self.header.visit

    @property
    def has_foreign_visit(self) -> bool:
        return bool(self._server and self._server.foreign_visit)

    @property
    def is_current(self) -> bool:
        return self.status is DocumentStatus.CURRENT

    @property
    def stands(self) -> bool:
        """Whether the text that was last read is in force, or is until a newer one has been read."""
        return self.is_current and (self.reading in (None, JobState.WAITING) or self.reason in _HARMLESS)

    @property
    def counts(self) -> bool:
        """Whether its codes are among the stay's."""
        return self.stands and self.is_coded

    @property
    def is_under_way(self) -> bool:
        """Whether a text of its is still to be read, or to be coded for the first time."""
        return self.is_current and (self.reading or (not self.is_coded and self.coding)) is JobState.WAITING

    @property
    def is_held(self) -> bool:
        unread = self.reading is not None or not self.is_coded
        return self.status in _LIVE and unread and not (self.is_under_way or self.dismissal)

    @property
    def _server(self) -> OnServer | None:
        return self.on_server if self.on_server and self.on_server.asked == PatientVisit.of(self.header) else None


@dataclass(frozen=True, kw_only=True)
class Stay:
    id: int
    named: PatientVisit
    admission: Admission | None
    # Oldest first, ended ones too.
    notes: tuple[Note, ...]
    # Its `listing` as it is stored.
    listed_as: Listing
    # What its review was made on, if it has one. A pooled review has taken in another stay's decisions.
    reviewed: Basis | None
    pooled: bool
    progress: ReviewStatus | None
    listed_under: int | None
    signed_by: str | None
    signed_at: datetime | None

    @cached_property
    def by_weight(self) -> list[Note]:
        return [self.notes[place] for place in leading_first([note.header.kind for note in self.notes])]

    @cached_property
    def counted(self) -> list[Note]:
        """The notes that give its codes, the leading one first."""
        return [note for note in self.by_weight if note.counts]

    @property
    def lead(self) -> Note | None:
        """The note that stands for it in lists and addresses."""
        return min(self.by_weight, key=lambda note: (not note.counts, note.status not in _LIVE), default=None)

    def note(self, document: int) -> Note | None:
        return next((note for note in self.notes if note.document == document), None)

    @property
    def basis(self) -> Basis:
        return {note.document: note.text_key or "" for note in self.counted}

    @property
    def is_settled(self) -> bool:
        """Whether its review is of the notes that count now."""
        return self.reviewed == self.basis and not self.pooled

    @property
    def has_report(self) -> bool:
        """Whether it has a report to code, which notes that only join a stay wait for."""
        return any(note.is_current and not note.header.only_joins for note in self.notes)

    @cached_property
    def visit(self) -> Visit:
        """The admissions system's facts, and where it is silent, those of the weightiest note that has them."""
        admission, visit = self.admission or Admission(), Visit()
        for note in reversed(self.by_weight):
            if note.status in (*_LIVE, DocumentStatus.DRAFT):
                visit = visit.updated(admission.standing(note.visit, note.dated_at))
        return visit.updated(admission.visit)

    @property
    def is_discharge_cancelled(self) -> bool:
        return bool(self.admission and self.admission.discharge_cancelled_at) and not self.visit.discharged

    @property
    def day(self) -> date | None:
        """The day by which it is exported: that of its discharge or, failing that, of its report's arrival."""
        if self.visit.discharged:
            return self.visit.discharged.date()
        return self._reports[0].received_at.astimezone().date() if self._reports else None

    @property
    def awaits_report(self) -> bool:
        return self.state is StayState.NO_REPORT

    @property
    def listing(self) -> Listing:
        # PostgreSQL indexes no long text, and stores no NUL.
        service = " ".join(self.visit.service[:_SERVICE_LENGTH].replace("\0", " ").split())
        return Listing(self.day, service, self.awaits_report)

    @property
    def state(self) -> StayState:
        if self.admission and self.admission.cancelled:
            return StayState.CANCELLED
        if not self._reports:
            why = {note.dismissal for note in self.notes}
            if Dismissal.CODED_ELSEWHERE in why or (Dismissal.TEST in why and not self.admission):
                return StayState.DISMISSED
            if self.visit.discharged and (self.admission or any(note.header.inpatient for note in self.notes)):
                return StayState.NO_REPORT
            awaited = self.admission or any(note.status in (*_LIVE, DocumentStatus.DRAFT) for note in self.notes)
            return StayState.ADMITTED if awaited else StayState.CANCELLED
        if any(note.is_under_way for note in self.notes) or (self.counted and not self.is_settled):
            return StayState.CODING
        # A coder who signs beside a held note has seen that it is missing.
        unseen = any(note.is_held and self.signed_at and note.changed_at > self.signed_at for note in self.notes)
        if unseen or not self.counted:
            return StayState.HELD
        return StayState.SIGNED if self.signed_at else StayState.PENDING

    @property
    def _reports(self) -> list[Note]:
        wanted = (note for note in self.by_weight if note.counts or not note.dismissal)
        return [note for note in wanted if note.status in _LIVE and not note.header.only_joins]


def stay_keys(named: PatientVisit) -> set[str]:
    """The keys that find a stay: one for each pair of its patient's and its visit's names, or for each name of one."""
    patients, visits = (_names(each) or [""] for each in (named.patient, named.encounter))
    return {stay_key(patient, visit, "") for patient, visit in product(patients, visits)}


def index_keys(named: PatientVisit) -> set[str]:
    """A stay's own keys, and those that find it by its patient alone or by its visit alone."""
    nobody = Reference()
    alone = replace(named, patient=nobody), replace(named, encounter=nobody)
    return stay_keys(named).union(*(stay_keys(each) for each in alone if each.patient or each.encounter))


def same_stay(one: PatientVisit, other: PatientVisit) -> bool:
    """Whether both name one patient's visit. Its number counts whoever issued it, but two Encounters differ."""
    ours, theirs = one.encounter, other.encounter
    if ours.reference and theirs.reference:
        same_visit = _short(ours.reference) == _short(theirs.reference)
    else:
        same_visit = not ours.values.isdisjoint(theirs.values)
    return same_visit and same_person(one.patient, other.patient)


def same_person(one: Reference, other: Reference) -> bool:
    """Decided by the references, else by the record numbers, else by any number in common."""
    if one.reference and other.reference:
        return _short(one.reference) == _short(other.reference)
    ours, theirs = record_number(one.identifiers), record_number(other.identifiers)
    if ours and theirs and _is_comparable(ours, theirs):
        return _agree(ours, theirs)
    return one == other or any(_agree(*pair) for pair in product(one.identifiers, other.identifiers))


def completed(known: PatientVisit, news: PatientVisit) -> PatientVisit:
    """A stay's names, with any reference or record number that they lacked."""
    return PatientVisit(
        patient=_completed(known.patient, news.patient), encounter=_completed(known.encounter, news.encounter)
    )


def _completed(known: Reference, news: Reference) -> Reference:
    better = not known.identifiers or (record_number(news.identifiers) and not record_number(known.identifiers))
    identifiers = tuple(dict.fromkeys((*news.identifiers, *known.identifiers))) if better else known.identifiers
    return Reference(reference=known.reference or news.reference, identifiers=identifiers)


def _is_comparable(one: Identifier, other: Identifier) -> bool:
    """Whether they are of one series. A FHIR identifier with no type may be a card's, whatever it is taken for."""
    return bool(one.authority) == bool(other.authority)


def _agree(one: Identifier, other: Identifier) -> bool:
    """Whether they are one number, and are not known to come from two issuers."""
    if one.system and other.system:
        return (one.value, one.system) == (other.value, other.system)
    return one.value == other.value and len({one.authority.casefold(), other.authority.casefold()} - {""}) < 2


def _names(named: Reference) -> list[str]:
    number = record_number(named.identifiers)
    numbers = [each.value for each in sorted(named.identifiers, key=lambda each: each != number)[:_MOST_NAMES]]
    return [_short(named.reference), *numbers] if named.reference else numbers


def _short(reference: str) -> str:
    """`Patient/1`, with or without a server's address or a version."""
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])
