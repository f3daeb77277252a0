"""What a document should have on the record now. Delivery makes it so, and the reconciler checks it."""

from dataclasses import dataclass
from enum import Enum, auto

from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.patients import PatientVisit


class Aim(Enum):
    WRITE = auto()  # Its text and codes, and nothing else.
    KEEP = auto()  # Whatever it has, but only for its own patient: new codes are on their way.
    RETRACT = auto()  # Nothing.
    LEAVE = auto()  # Whatever it has: its text is purged, so there is nothing to compare with.


@dataclass(frozen=True, kw_only=True, slots=True)
class Standing:
    """What the ledger knows of a document."""

    status: DocumentStatus
    # The patient and the visit now, and at the last delivery that the ledger remembers.
    meant: PatientVisit
    written_for: PatientVisit | None
    # The text in force has its codes; or it, or its stay, is still being read or coded.
    coded: bool
    under_way: bool
    # The report's own text is gone. It may have gained an addendum since.
    purged: bool
    awaits_signature: bool
    # A coder has asked to retract its confirmed codes.
    withdrawn: bool

    @property
    def renamed(self) -> bool:
        """Whether the patient or the visit is named differently than at the last delivery."""
        return self.written_for is not None and self.meant.renames(self.written_for)

    @property
    def names_another_visit(self) -> bool:
        return self.written_for is not None and self.renamed and self.meant.names_another_visit(self.written_for)

    @property
    def names_another_patient(self) -> bool:
        return self.written_for is not None and self.renamed and self.meant.names_another_patient(self.written_for)

    @property
    def aim(self) -> Aim:
        if self.status is DocumentStatus.ANNOUNCED:
            # A restored ledger may know only the status of a report that is rightly on the record.
            return Aim.KEEP
        if self.status is not DocumentStatus.CURRENT or not (self.coded or self.under_way or self.purged):
            return Aim.RETRACT
        # A purged document is renamed and still coded only after a merger, and its bare codes then follow the patient.
        if self.coded and not self.awaits_signature and (self.renamed or not self.purged):
            return Aim.WRITE
        if self.renamed:
            return Aim.RETRACT if self.withdrawn or self.names_another_visit else Aim.KEEP
        return Aim.LEAVE if self.purged else Aim.KEEP
