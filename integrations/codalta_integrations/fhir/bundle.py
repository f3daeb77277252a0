"""A document's resources as one Bundle, for when there is no server to write to."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from fhir.resources.R4B import get_fhir_model_class
from pydantic import ValidationError

from codalta_integrations.fhir import resources
from codalta_integrations.fhir.delivery import CodeSystems, Delivery, document_tag
from codalta_integrations.fhir.elements import IDENTIFIER_SYSTEM, Json, filled, identifier_of
from codalta_integrations.fhir.errors import RejectedError
from codalta_integrations.fhir.identifiers import IdentifierSystems, Token
from codalta_integrations.fhir.standing import Standing, stands, with_standing
from codalta_integrations.submission import Link, fingerprint

_UNKNOWN = {
    "extension": [{"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}]
}


def to_bundle(
    delivery: Delivery,
    patient: Link,
    encounter: Link,
    identifier_systems: IdentifierSystems,
    code_systems: CodeSystems,
    retracted: bool = False,
) -> Json:
    """All that the document says now: a later Bundle with the same identifier takes this one's place."""
    episode = resources.Episode(
        key=fingerprint(patient.key, encounter.key if encounter else delivery.key),
        patient=_reference(patient, identifier_systems.patient_tokens(patient)) or _UNKNOWN,
        encounter=_reference(encounter, identifier_systems.encounter_tokens(encounter)),
    )
    document, device = resources.text_document(delivery, episode), resources.device(delivery.coding.pack)
    text = _address(document)
    claims = delivery.claims
    coded = [resources.coded_resource(claim, delivery, episode, text, code_systems) for claim in claims]
    if retracted:
        document |= {"status": "entered-in-error"}
        coded = [with_standing(each, Standing.RETRACTED) if stands(each) else each for each in coded]
    made = [_address(each) for claim, each in zip(claims, coded, strict=True) if claim.machine_made]
    provenances = [resources.provenance(fingerprint(text, *made), [text, *made], {"reference": _address(device)}, text)]
    for claim, each in zip(claims, coded, strict=True):
        if decision := claim.decision:
            tag, person = fingerprint(_address(each), decision.person), {"display": decision.person}
            provenances.append(resources.provenance(tag, [_address(each)], person, text, decision.at))
    entries = [document, *coded, device, *provenances]
    for each in entries:
        _validate(each)
    return {
        "resourceType": "Bundle",
        "identifier": {"system": IDENTIFIER_SYSTEM, "value": document_tag(delivery.key)},
        "type": "collection",
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "entry": [{"fullUrl": _address(each), "resource": each} for each in entries],
    }


def _validate(resource: Json) -> None:
    """There is no server here to catch a slip. R4B has R4's elements for these types."""
    try:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        path = ".".join(map(str, error.errors()[0]["loc"]))
        raise RejectedError(f"{resource['resourceType']}.{path} would not be valid FHIR") from None


def _address(resource: Json) -> str:
    return UUID(identifier_of(resource) or resource["meta"]["tag"][0]["code"], version=4).urn


def _reference(link: Link, tokens: Sequence[Token]) -> Json | None:
    """The sender's own words for it, since no server has been asked."""
    identifier: Json | None = None
    if tokens:
        identifier = {"system": tokens[0][0], "value": tokens[0][1]}
    elif link.identifiers:
        given = link.identifiers[0]
        assigner = {"display": given.authority} if given.authority else None
        identifier = filled(
            {"type": {"text": given.type} if given.type else None, "value": given.value, "assigner": assigner}
        )
    return filled({"reference": link.reference, "identifier": identifier}) or None
