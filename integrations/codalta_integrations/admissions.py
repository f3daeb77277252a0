"""News from the admissions system, which concerns no one document: a visit's course, and merged patients."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from codalta_integrations.submission import Reference
from codalta_integrations.visits import Visit


class VisitEvent(StrEnum):
    ADMITTED = "admitted"
    DISCHARGED = "discharged"
    UPDATED = "updated"
    ADMISSION_CANCELLED = "admission_cancelled"
    DISCHARGE_CANCELLED = "discharge_cancelled"


@dataclass(frozen=True, kw_only=True, slots=True)
class VisitNews:
    """One message about an inpatient's visit."""

    sender: str
    control_id: str
    event: VisitEvent
    # Orders the events of one visit; `sent_at` breaks ties.
    changed_at: datetime | None = None
    sent_at: datetime | None = None
    patient: Reference
    encounter: Reference
    visit: Visit


@dataclass(frozen=True, kw_only=True, slots=True)
class MergedPatient:
    """Two records of one person. They may share a health card or a national number, but not a record number."""

    retired: Reference
    survivor: Reference


@dataclass(frozen=True, kw_only=True, slots=True)
class PatientMerge:
    sender: str
    control_id: str
    changed_at: datetime | None = None
    sent_at: datetime | None = None
    pairs: tuple[MergedPatient, ...]
