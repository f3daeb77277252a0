"""Gives a sender's numbers their FHIR identifier systems. A search in the wrong system finds the wrong patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from codalta_integrations.submission import Identifier, Reference, record_number

IdentifierToken = tuple[str, str]

_LOCAL = "urn:codalta:local"


@dataclass(frozen=True, kw_only=True, slots=True)
class IdentifierSystems:
    patient: str | None = None
    encounter: str | None = None
    # Keys are "AUTHORITY^TYPE", "^TYPE" or, for patients only, "AUTHORITY".
    authorities: Mapping[str, str] = field(default_factory=dict)

    def patient_tokens(self, named: Reference) -> list[IdentifierToken]:
        """Each system and value that certainly names the patient.

        An identifier's system comes from the first of these: a mapping of its type, the system that a FHIR sender
        stated, a mapping of its authority, and `patient`. The last applies to the record number only: of
        `123^^^HOSP^MR` and `00000000T^^^DNI`, only 123 is searched in it.
        """
        tokens = [(system, each.value) for each in named.identifiers if (system := self._typed(each) or _stated(each))]
        rest = [each for each in named.identifiers if not (self._typed(each) or _stated(each))]
        for authority, system in self.authorities.items():
            issued = [each for each in rest if each.authority.casefold() == authority.casefold()]
            if number := issued[0] if len(issued) == 1 else record_number(issued):
                tokens.append((system, number.value))
        mapped = {authority.casefold() for authority in self.authorities}
        unmapped = [each for each in rest if each.authority.casefold() not in mapped]
        if self.patient is None:
            tokens += [(each.system, each.value) for each in unmapped if each.system]
        elif all(system != self.patient for system, _ in tokens):
            tokens += [(self.patient, each.value) for each in self._in_patient_system(unmapped)]
        return list(dict.fromkeys(tokens))

    def encounter_tokens(self, named: Reference) -> list[IdentifierToken]:
        systems = ((self._typed(each) or _stated(each) or self.encounter, each) for each in named.identifiers)
        return [(system, each.value) for system, each in systems if system]

    def numbers(self, patient: Reference, encounter: Reference) -> tuple[str, str]:
        """The record number and the visit number, chosen as a search would even where no system is set. Never an id."""
        local = replace(self, patient=self.patient or _LOCAL, encounter=self.encounter or _LOCAL)
        return (
            _number(patient, local.patient_tokens(patient), local.patient),
            _number(encounter, local.encounter_tokens(encounter), local.encounter),
        )

    def _in_patient_system(self, unmapped: Sequence[Identifier]) -> list[Identifier]:
        if declared := [each for each in unmapped if each.system == self.patient]:
            return declared
        # If an authority is mapped to the system, a number from any other authority is another hospital's.
        claimed = self.patient in self.authorities.values()
        number = record_number([each for each in unmapped if not (claimed and each.authority)])
        return [number] if number else []

    def _typed(self, identifier: Identifier) -> str | None:
        systems = {key.casefold(): system for key, system in self.authorities.items()}
        keys = (f"{identifier.authority}^{identifier.type}", f"^{identifier.type}")
        return next((systems[key.casefold()] for key in keys if key.casefold() in systems), None)


def _number(named: Reference, tokens: Sequence[IdentifierToken], system: str | None) -> str:
    values = [value for each, value in tokens if each == system] or [value for _, value in tokens]
    marked = record_number(named.identifiers)
    return marked.value if marked and marked.value in values else next(iter(values), "")


def _stated(identifier: Identifier) -> str | None:
    """The system, if a FHIR sender gave it. One derived from an HL7 authority's OID yields to the settings."""
    return None if identifier.authority else identifier.system
