"""Finds the patient and the encounter on the server. Neither is ever created or changed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from codalta_integrations.fhir.client.rest import FhirClient, Read, Search
from codalta_integrations.fhir.elements import Json, reference_to, relative, token
from codalta_integrations.fhir.errors import AmbiguousError, ForeignEncounterError, NoMatchError, RejectedError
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


class Directory:
    """The server's patients and encounters, for one job. Nothing is asked twice."""

    def __init__(self, client: FhirClient) -> None:
        self.local = client.local
        self._client = client
        self._answers: dict[Read | Search, list[Json]] = {}

    def prefetch(self, subjects: Iterable[tuple[Reference, Reference]], systems: IdentifierSystems) -> None:
        """Ask for these patients and encounters in one batch. What fails in it is asked for by itself when needed."""
        questions: dict[Read | Search, None] = {}
        for patient, encounter in subjects:
            questions |= dict.fromkeys(self.questions("Patient", patient, systems.patient_tokens(patient)))
            questions |= dict.fromkeys(self.questions("Encounter", encounter, systems.encounter_tokens(encounter)))
        if len(new := [each for each in questions if each not in self._answers]) > 1:
            with suppress(RejectedError):
                answers = zip(new, self._client.exchange(new)[0], strict=True)
                self._answers |= {question: answer for question, answer in answers if isinstance(answer, list)}

    def questions(self, resource_type: str, named: Reference, tokens: Sequence[IdentifierToken]) -> list[Read | Search]:
        reference = self.local(named.reference or "", resource_type)
        searches = (Search(resource_type, (("identifier", token(*each)),), _MOST_MATCHES) for each in tokens)
        return [*([Read(reference)] if reference else []), *searches]

    def answer(self, question: Read | Search) -> list[Json]:
        if question not in self._answers:
            if isinstance(question, Read):
                found = list(filter(None, [self._client.read(question.reference)]))
            else:
                found = list(islice(self._client.search(question.resource_type, question.query), question.most))
            self._answers[question] = found
        return self._answers[question]

    def read(self, reference: str) -> Json | None:
        return next(iter(self.answer(Read(reference))), None)


def find_subject(
    directory: Directory,
    patient: Reference,
    encounter: Reference,
    systems: IdentifierSystems,
    merged: Callable[[], Iterable[Reference]] = tuple,
) -> Subject:
    """`merged` gives the records that are known to have been merged into the patient's, whatever the server says."""
    person, retired = _find_patient(directory, patient, systems)
    found = reference_to(person)
    visit = find(directory, "Encounter", encounter, systems.encounter_tokens(encounter))
    owner = relative((visit or {}).get("subject", {}).get("reference", found))
    # A server may leave a merged patient's encounters as they were.
    if owner != found and not _is_merged(directory, owner, found, merged(), systems):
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


def find_patient(directory: Directory, patient: Reference, systems: IdentifierSystems) -> str:
    return reference_to(_find_patient(directory, patient, systems)[0])


def find(directory: Directory, resource_type: str, named: Reference, tokens: Sequence[IdentifierToken]) -> Json | None:
    """The one resource that matches; raises if none or several do. None if there is nothing to search by.

    A Patient who has been merged stands for the one who replaces them.
    """
    return _find(directory, resource_type, named, tokens)[0]


def _find_patient(
    directory: Directory, patient: Reference, systems: IdentifierSystems
) -> tuple[Json, tuple[Json, ...]]:
    person, retired = _find(directory, "Patient", patient, systems.patient_tokens(patient))
    if person is None:
        raise AmbiguousError(
            "no identifier of the patient has a known system; set the patient system, or map the assigning authorities"
        )
    return person, retired


def _find(
    directory: Directory, resource_type: str, named: Reference, tokens: Sequence[IdentifierToken]
) -> tuple[Json | None, tuple[Json, ...]]:
    """The resource, and the matches that it replaces."""
    name = resource_type.lower()
    if not (questions := directory.questions(resource_type, named, tokens)):
        return None, ()
    matches = [
        each
        for question in questions
        for each in directory.answer(question)
        # A server may ignore letter case, or the whole parameter.
        if isinstance(question, Read) or any(_has_identifier(each, *pair) for pair in tokens)
    ]
    current = [_survivor(directory, each) for each in matches]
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
    directory: Directory, patient: str, into: str, known: Iterable[Reference], systems: IdentifierSystems
) -> bool:
    if not (resource := directory.read(patient) if directory.local(patient, "Patient") else None):
        return False
    survivor = _survivor(directory, resource)
    return (survivor is not None and reference_to(survivor) == into) or any(
        relative(each.reference or "") == patient
        or any(_has_identifier(resource, *pair) for pair in systems.patient_tokens(each))
        for each in known
    )


def _survivor(directory: Directory, resource: Json) -> Json | None:
    """The resource at the end of its `replaced-by` links. None if they fork, go round or leave the server."""
    for _ in range(_MOST_MERGES):
        links = (link for link in resource.get("link", []) if link.get("type") == "replaced-by")
        others = {directory.local(link.get("other", {}).get("reference", ""), "Patient") for link in links}
        if not others:
            return resource
        following = others.pop()
        if others or not following or not (found := directory.read(following)):
            return None
        resource = found
    return None
