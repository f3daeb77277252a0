"""Fetches what a FHIR document only refers to: its Binary, its Patient and its Encounter."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import ValidationError

from codalta_integrations.admissions import MergedPatient
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.formats import from_base64
from codalta_integrations.fhir.client.lookup import Directory, Subject, find
from codalta_integrations.fhir.client.rest import FhirClient
from codalta_integrations.fhir.elements import reference_to
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.fhir.inbound.documents import SENDER, with_encounter, with_numbers, with_patient
from codalta_integrations.intake import IntakeOptions, RefusalError
from codalta_integrations.submission import Attachment, Reference, Submission


def resolve_references(client: FhirClient | None, submission: Submission, options: IntakeOptions) -> Submission:
    if client is None or submission.sender != SENDER:
        return submission
    parts = [_fetch(client, part) if isinstance(part, Attachment) and part.url else part for part in submission.content]
    fetched = replace(submission, content=tuple(parts))
    try:
        options.check(fetched)
    except RefusalError as error:
        raise UnreadableError(Unreadable.TOO_LARGE, str(error)) from None
    described = replace(fetched, sent_at=submission.sent_at or submission.changed_at or datetime.now(UTC))
    stated, directory = IdentifierSystems(), Directory(client)
    directory.prefetch([(submission.patient, submission.encounter)], stated)
    # A patient who cannot be found holds up delivery, but not coding.
    with suppress(NoMatchError, AmbiguousError, ValidationError):
        if person := find(directory, "Patient", submission.patient, stated.patient_tokens(submission.patient)):
            described = replace(with_patient(described, person), patient=with_numbers(submission.patient, person))
        if visit := find(directory, "Encounter", submission.encounter, stated.encounter_tokens(submission.encounter)):
            described = replace(with_encounter(described, visit), encounter=with_numbers(submission.encounter, visit))
    return replace(described, sent_at=submission.sent_at)


def with_subject(header: Submission, subject: Subject) -> Submission:
    """The header with what its Patient and its Encounter on the server add to it."""
    with suppress(ValidationError):
        if subject.patient_resource:
            header = replace(header, patient=with_numbers(header.patient, subject.patient_resource))
        if visit := subject.encounter_resource:
            header = replace(with_encounter(header, visit), encounter=with_numbers(header.encounter, visit))
    if not header.encounter:
        return header
    # So that a stay is also found by messages that give only references, or that write its numbers otherwise.
    patient = replace(header.patient, reference=header.patient.reference or subject.patient)
    encounter = replace(header.encounter, reference=header.encounter.reference or subject.encounter)
    return replace(header, patient=patient, encounter=encounter)


def merged_patients(subject: Subject) -> list[MergedPatient]:
    """The mergers that were followed to find the subject."""
    with suppress(ValidationError):
        survivor = with_numbers(Reference(reference=subject.patient), subject.patient_resource or {})
        retired = (with_numbers(Reference(reference=reference_to(each)), each) for each in subject.retired)
        # A server may copy the retired numbers to the survivor.
        return [MergedPatient(retired=each, survivor=_without(survivor, each)) for each in retired]
    return []


def _without(survivor: Reference, retired: Reference) -> Reference:
    return replace(
        survivor, identifiers=tuple(each for each in survivor.identifiers if each not in retired.identifiers)
    )


def _fetch(client: FhirClient, attachment: Attachment) -> Attachment:
    reference = client.local(attachment.url or "", "Binary")
    if reference is None:
        raise UnreadableError(Unreadable.ELSEWHERE, "the attachment is not a Binary on the configured FHIR server")
    response = client.get(reference)
    if response is None:
        raise NoMatchError("the attachment's Binary is not on the FHIR server")
    media_type = response.headers.get("Content-Type", attachment.media_type)
    # Some servers send the file itself, whatever was asked for.
    if "json" not in media_type:
        return Attachment(media_type=media_type, data=response.content)
    try:
        binary = r4.Attachment.model_validate_json(response.content)
        return Attachment(media_type=binary.content_type, data=from_base64([binary.data.encode()]))
    except (ValidationError, RefusalError):
        raise UnreadableError(Unreadable.ELSEWHERE, "the attachment's Binary is damaged") from None
