"""Fetches what a FHIR document only refers to: its Binary, and what coding needs of its patient and encounter."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import ValidationError

from codalta_integrations.attachments import Obstacle, UnreadableError
from codalta_integrations.attachments.base64_data import from_base64
from codalta_integrations.fhir import incoming
from codalta_integrations.fhir.client import FhirClient
from codalta_integrations.fhir.documents import SENDER, with_encounter, with_patient
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.lookup import find
from codalta_integrations.submission import Attachment, IntakeOptions, RefusalError, Submission


def complete(client: FhirClient | None, submission: Submission, options: IntakeOptions) -> Submission:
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
        if person := find(client, "Patient", submission.patient, stated.patient_tokens(submission.patient)):
            described = with_patient(described, person)
        if visit := find(client, "Encounter", submission.encounter, stated.encounter_tokens(submission.encounter)):
            described = with_encounter(described, visit)
    return replace(described, sent_at=submission.sent_at)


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
