"""Finds the patient and the encounter on the server. Neither is ever created or changed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from codalta_integrations.fhir.client.rest import FhirClient
from codalta_integrations.fhir.elements import Json, reference_to, relative, token
from codalta_integrations.fhir.errors import AmbiguousError, ForeignEncounterError, NoMatchError
from codalta_integrations.fhir.identifiers import IdentifierSystems, IdentifierToken
from codalta_integrations.submission import Reference

_MOST_MATCHES = 100
_MOST_NUMBERS = 5
_MOST_MERGES = 10


@dataclass(frozen=True, kw_only=True, slots=True)
class Subject:
    """The Patient and the Encounter on the server. Where there is no Encounter, `visit` identifies the stay."""

    patient: str
    encounter: str | None = None
    visit: Reference = field(default_factory=Reference)
    # The visit's numbers as the sender gave them, or else as its Encounter has them.
    numbers: tuple[str, ...] = ()
    # The resources themselves, and the Patients that led to this one by `replaced-by`.
    patient_resource: Json | None = field(default=None, compare=False)
    encounter_resource: Json | None = field(default=None, compare=False)
    retired: tuple[Json, ...] = field(default=(), compare=False)


def find_subject(
    client: FhirClient,
    patient: Reference,
    encounter: Reference,
    systems: IdentifierSystems,
    merged: Callable[[], Iterable[Reference]] = tuple,
) -> Subject:
    """`merged` gives the records that are known to have been merged into the patient's, whatever the server says."""
    person, retired = _find_patient(client, patient, systems)
    found = reference_to(person)
    visit = find(client, "Encounter", encounter, systems.encounter_tokens(encounter))
    owner = relative((visit or {}).get("subject", {}).get("reference", found))
    # A server may leave a merged patient's encounters as they were.
    if owner != found and not _is_merged(client, owner, found, merged(), systems):
        raise ForeignEncounterError("the encounter is another patient's")
    on_server = (each["value"] for each in (visit or {}).get("identifier", []) if "value" in each)
    return Subject(
        patient=found,
        encounter=reference_to(visit) if visit else None,
        visit=encounter,
        numbers=tuple(each.value for each in encounter.identifiers) or tuple(islice(on_server, _MOST_NUMBERS)),
        patient_resource=person,
        encounter_resource=visit,
        retired=retired,
    )


def find_patient(client: FhirClient, patient: Reference, systems: IdentifierSystems) -> str:
    return reference_to(_find_patient(client, patient, systems)[0])


def find(client: FhirClient, resource_type: str, named: Reference, tokens: Sequence[IdentifierToken]) -> Json | None:
    """The one resource that matches; raises if none or several do. None if there is nothing to search by.

    A Patient who has been merged stands for the one who replaces them.
    """
    return _find(client, resource_type, named, tokens)[0]


def _find_patient(client: FhirClient, patient: Reference, systems: IdentifierSystems) -> tuple[Json, tuple[Json, ...]]:
    person, retired = _find(client, "Patient", patient, systems.patient_tokens(patient))
    if person is None:
        raise AmbiguousError(
            "no identifier of the patient has a known system; set the patient system, or map the assigning authorities"
        )
    return person, retired


def _find(
    client: FhirClient, resource_type: str, named: Reference, tokens: Sequence[IdentifierToken]
) -> tuple[Json | None, tuple[Json, ...]]:
    """The resource, and the matches that it replaces."""
    name = resource_type.lower()
    reference = client.local(named.reference or "", resource_type)
    if not reference and not tokens:
        return None, ()
    matches = [resource] if reference and (resource := client.read(reference)) else []
    for system, value in tokens:
        # A server may ignore letter case, or the whole parameter.
        found = islice(client.search(resource_type, [("identifier", token(system, value))]), _MOST_MATCHES)
        matches += [each for each in found if _has_identifier(each, system, value)]
    current = [_survivor(client, each) for each in matches]
    usable = {each["id"]: each for each in current if each and each.get("status") != "entered-in-error"}
    if len(usable) > 1:
        raise AmbiguousError(f"several {name}s on the FHIR server match the document")
    if not usable:
        raise NoMatchError(f"the {name} is {'merged or withdrawn on' if matches else 'not on'} the FHIR server")
    (chosen,) = usable.values()
    led_here = (match for match, each in zip(matches, current, strict=True) if each and each["id"] == chosen["id"])
    return chosen, tuple(match for match in led_here if match["id"] != chosen["id"])


def _has_identifier(resource: Json, system: str, value: str) -> bool:
    return any((each.get("system"), each.get("value")) == (system, value) for each in resource.get("identifier", []))


def _is_merged(
    client: FhirClient, patient: str, into: str, known: Iterable[Reference], systems: IdentifierSystems
) -> bool:
    if not (resource := client.read(patient) if client.local(patient, "Patient") else None):
        return False
    survivor = _survivor(client, resource)
    return (survivor is not None and reference_to(survivor) == into) or any(
        relative(each.reference or "") == patient
        or any(_has_identifier(resource, *pair) for pair in systems.patient_tokens(each))
        for each in known
    )


def _survivor(client: FhirClient, resource: Json) -> Json | None:
    """The resource at the end of its `replaced-by` links. None if they fork, go round or leave the server."""
    for _ in range(_MOST_MERGES):
        links = (link for link in resource.get("link", []) if link.get("type") == "replaced-by")
        others = {client.local(link.get("other", {}).get("reference", ""), "Patient") for link in links}
        if not others:
            return resource
        following = others.pop()
        if others or not following or not (found := client.read(following)):
            return None
        resource = found
    return None
