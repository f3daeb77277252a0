"""Whom a document is for, and what a change in that means for the codes that were written before it."""

from dataclasses import dataclass
from typing import Self

from codalta_integrations.submission import Link, Submission, record_number
from codalta_worker.lifecycle import only_adds_identifiers, same_patient


@dataclass(frozen=True, kw_only=True, slots=True)
class Addressee:
    """A patient and an encounter, as the sender names them."""

    patient: Link
    encounter: Link

    @classmethod
    def of(cls, header: Submission) -> Self:
        return cls(patient=header.patient, encounter=header.encounter)

    def renames(self, before: Self) -> bool:
        """Whether the names may lead to another record than they did."""
        as_before = self.patient.key == before.patient.key or only_adds_identifiers(before.patient, self.patient)
        return not as_before or self.encounter.key != before.encounter.key

    def names_another_patient(self, before: Self) -> bool:
        """Listing fewer identifiers does not. Otherwise the reference decides, the record number, or any in common."""
        ours, theirs = self.patient, before.patient
        if same_patient(ours, theirs):
            return False
        if ours.reference and theirs.reference:
            return True
        our_number, their_number = record_number(ours.identifiers), record_number(theirs.identifiers)
        if our_number and their_number:
            return our_number != their_number
        return set(ours.identifiers).isdisjoint(theirs.identifiers)

    def names_another_visit(self, before: Self) -> bool:
        """Giving a visit at last does not, nor does spelling its number otherwise."""
        ours, theirs = self.encounter, before.encounter
        return ours.is_comparable(theirs) and ours.values.isdisjoint(theirs.values)
