"""Reading from the server: the patient, the encounter and an attachment. None is ever created or changed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from pydantic import ValidationError

from codalta_integrations.attachments import Obstacle, UnreadableError
from codalta_integrations.attachments.base64_data import from_base64
from codalta_integrations.fhir import incoming
from codalta_integrations.fhir.client import FhirClient
from codalta_integrations.fhir.delivery import Subject
from codalta_integrations.fhir.documents import SENDER, with_encounter, with_patient
from codalta_integrations.fhir.elements import Json, reference_to, relative, token
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError
from codalta_integrations.fhir.identifiers import IdentifierSystems, Token
from codalta_integrations.submission import Attachment, IntakeOptions, Link, RefusalError, Submission

__all__ = ["IdentifierSystems", "complete", "find_subject"]

_MOST_MATCHES = 100


def find_subject(client: FhirClient, patient: Link, encounter: Link, systems: IdentifierSystems) -> Subject:
    person = _find(client, "Patient", patient, systems.patient_tokens(patient))
    if person is None:
        raise AmbiguousError(
            "no identifier of the patient has a known system; set the patient system, or map the assigning authorities"
        )
    found = reference_to(person)
    visit = _find(client, "Encounter", encounter, systems.encounter_tokens(encounter))
    if visit and relative(visit.get("subject", {}).get("reference", found)) != found:
        raise AmbiguousError("the encounter is another patient's")
    return Subject(patient=found, encounter=reference_to(visit) if visit else None, visit=encounter)


def complete(client: FhirClient | None, submission: Submission, options: IntakeOptions) -> Submission:
    """Fetches what a FHIR document only refers to: its Binary, and what coding needs of its patient and encounter."""
    if client is None or submission.sender != SENDER:
        return submission
    parts = [_fetch(client, part) if isinstance(part, Attachment) and part.url else part for part in submission.content]
    fetched = replace(submission, content=tuple(parts))
    try:
        options.check(fetched)
    except RefusalError as error:
        raise UnreadableError(Obstacle.TOO_LARGE, str(error)) from None
    described = replace(fetched, sent_at=submission.sent_at or submission.changed_at or datetime.now(UTC))
    stated = IdentifierSystems()
    # Delivery holds a document whose patient cannot be found. Coding goes on without.
    with suppress(NoMatchError, AmbiguousError, ValidationError):
        if person := _find(client, "Patient", submission.patient, stated.patient_tokens(submission.patient)):
            described = with_patient(described, person)
        if visit := _find(client, "Encounter", submission.encounter, stated.encounter_tokens(submission.encounter)):
            described = with_encounter(described, visit)
    return replace(described, sent_at=submission.sent_at)


def _find(client: FhirClient, resource_type: str, link: Link, tokens: Sequence[Token]) -> Json | None:
    """None when the link gives nothing to look for."""
    name = resource_type.lower()
    reference = client.local(link.reference or "", resource_type)
    if not reference and not tokens:
        return None
    matches = [resource] if reference and (resource := client.read(reference)) else []
    for system, value in tokens:
        # A server may ignore letter case, or the whole parameter.
        found = islice(client.search(resource_type, [("identifier", token(system, value))]), _MOST_MATCHES)
        matches += [each for each in found if _has_identifier(each, system, value)]
    usable = {each["id"]: each for each in matches if not _is_withdrawn(each)}
    if len(usable) > 1:
        raise AmbiguousError(f"several {name}s on the FHIR server match the document")
    if not usable:
        raise NoMatchError(f"the {name} is {'merged or withdrawn on' if matches else 'not on'} the FHIR server")
    return next(iter(usable.values()))


def _has_identifier(resource: Json, system: str, value: str) -> bool:
    return any((each.get("system"), each.get("value")) == (system, value) for each in resource.get("identifier", []))


def _is_withdrawn(resource: Json) -> bool:
    merged = any(link.get("type") == "replaced-by" for link in resource.get("link", []))
    return merged or resource.get("status") == "entered-in-error"


def _fetch(client: FhirClient, attachment: Attachment) -> Attachment:
    reference = client.local(attachment.url or "", "Binary")
    if reference is None:
        raise UnreadableError(Obstacle.ELSEWHERE, "the attachment is not a Binary on the configured FHIR server")
    response = client.get(reference)
    if response is None:
        raise NoMatchError("the attachment's Binary is not on the FHIR server")
    media_type = response.headers.get("Content-Type", attachment.media_type)
    # Some servers send the file itself, whatever was asked for.
    if "json" not in media_type:
        return Attachment(media_type=media_type, data=response.content)
    try:
        binary = incoming.Attachment.model_validate_json(response.content)
        return Attachment(media_type=binary.content_type, data=from_base64([binary.data.encode()]))
    except (ValidationError, RefusalError):
        raise UnreadableError(Obstacle.CORRUPT, "the attachment's Binary is damaged") from None
