"""Compares the ways in which messages name a patient and a visit."""

from dataclasses import dataclass
from typing import Self

from codalta_integrations.submission import Reference, Submission, record_number


@dataclass(frozen=True, kw_only=True, slots=True)
class PatientVisit:
    """A patient and an encounter, as the sender names them."""

    patient: Reference
    encounter: Reference

    @classmethod
    def of(cls, header: Submission) -> Self:
        return cls(patient=header.patient, encounter=header.encounter)

    def renames(self, before: Self) -> bool:
        """Whether the patient or the visit is named differently, other than by adding identifiers."""
        as_before = self.patient.key == before.patient.key or only_adds_identifiers(before.patient, self.patient)
        return not as_before or self.encounter.key != before.encounter.key

    def names_another_patient(self, before: Self) -> bool:
        """Decided by the references, else by the record numbers, else by having no identifier in common."""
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
        """Whether both name a visit, and share no reference or number, whoever issued it."""
        ours, theirs = self.encounter, before.encounter
        return ours.is_comparable(theirs) and ours.values.isdisjoint(theirs.values)


def same_patient(one: Reference, other: Reference) -> bool:
    """Whether the references are equal or, lacking those, one's identifiers are among the other's."""
    if one.reference and other.reference:
        return one.reference == other.reference
    ones, others = set(one.identifiers), set(other.identifiers)
    return bool(ones & others) and (ones <= others or others <= ones)


def only_adds_identifiers(before: Reference, after: Reference) -> bool:
    """Whether `after` keeps all of `before`, with the same reference or record number, and at most adds identifiers."""
    if before.reference and before.reference == after.reference:
        return set(before.identifiers) <= set(after.identifiers)
    same_number = record_number(before.identifiers) == record_number(after.identifiers)
    return before.reference == after.reference and same_number and set(before.identifiers) < set(after.identifiers)


def keeps_number(before: Reference, after: Reference) -> bool:
    """Whether it is the same patient with the same reference or record number, whatever other identifiers changed."""
    number = record_number(before.identifiers)
    anchored = (before.reference and after.reference) or (number and number == record_number(after.identifiers))
    return bool(anchored) and same_patient(before, after)
