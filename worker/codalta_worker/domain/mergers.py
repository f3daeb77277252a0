"""Patients whose record is merged into another's. Matching is strict: a mistake would give codes to a stranger."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from codalta_integrations.submission import Identifier, Reference, record_number


@dataclass(frozen=True, kw_only=True, slots=True)
class Merger:
    # One name of the retired record: its reference, or its record number as one sender writes it.
    retired: Reference
    survivor: Reference
    at: datetime
    received_at: datetime

    def retires(self, patient: Reference) -> bool:
        if self.retired.reference:
            return self.retired.reference == patient.reference
        return any(_is_number(number, each) for number in self.retired.identifiers for each in patient.identifiers)


def surviving(patient: Reference, mergers: Iterable[Merger]) -> Reference:
    """Who the patient now is. Mergers apply in their sender's order, so A into B and then B into A leaves A."""
    ordered = sorted(mergers, key=lambda each: (each.at, each.received_at))
    seen = set()
    while patient not in seen:
        seen.add(patient)
        for merger in ordered:
            patient = merger.survivor if merger.retires(patient) else patient
    return patient


def retired_numbers(retired: Reference, survivor: Reference, system: str | None) -> list[Identifier]:
    """The record numbers that a merger retires. A card or a national number belongs to the person, and never counts."""
    possible = [each for each in retired.identifiers if record_number([each])]
    own = [each for each in possible if system and each.system == system]
    if not own and (number := record_number(retired.identifiers)):
        own = [number]
    if not (own or retired.reference):
        own = [each for each in possible if each not in survivor.identifiers]
    # Senders leave the issuer out of MRG-1 when it is that of PID-3.
    issuer = record_number(survivor.identifiers)
    bare = [each for each in own if not (each.authority or each.system)]
    return own + [replace(issuer, value=each.value) for each in bare if issuer]


def shares_issuer(number: Identifier, patient: Reference) -> bool:
    """False only if that number and the patient's record number name different authorities."""
    own = record_number(patient.identifiers)
    return not (own and own.authority and number.authority) or own.authority.casefold() == number.authority.casefold()


def _is_number(number: Identifier, given: Identifier) -> bool:
    if number.value != given.value or not record_number([given]):
        return False
    if number.system and given.system:
        return number.system == given.system
    return number.authority.casefold() == given.authority.casefold() and bool(
        number.authority or number.system == given.system
    )
