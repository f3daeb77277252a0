"""A document's resources as one Bundle, for the outbox and for `codalta code`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from fhir.resources.R4B import get_fhir_model_class
from pydantic import ValidationError

from codalta_integrations.delivery import Delivery, stay_key
from codalta_integrations.fhir.elements import IDENTIFIER_SYSTEM, Json, filled
from codalta_integrations.fhir.errors import RejectedError
from codalta_integrations.fhir.identifiers import IdentifierSystems, IdentifierToken
from codalta_integrations.fhir.outbound import resources
from codalta_integrations.fhir.outbound.resources import CodeSystems, document_tag
from codalta_integrations.fhir.outbound.status import ResourceStatus, is_in_force, with_status
from codalta_integrations.submission import Reference, fingerprint

_UNKNOWN = {
    "extension": [{"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}]
}


def to_bundle(
    delivery: Delivery,
    patient: Reference,
    encounter: Reference,
    identifier_systems: IdentifierSystems,
    code_systems: CodeSystems,
    retracted: bool = False,
) -> Json:
    """The document's text, codes and provenance. A later Bundle with the same identifier replaces this one."""
    stay = resources.Stay(
        key=stay_key(patient.key, encounter.key if encounter else None, delivery.key),
        patient=_reference(patient, identifier_systems.patient_tokens(patient)) or _UNKNOWN,
        encounter=_reference(encounter, identifier_systems.encounter_tokens(encounter)),
    )
    document, device = resources.text_document(delivery, stay), resources.device(delivery.coding.pack)
    text = _address(document)
    items = delivery.items
    coded = [resources.coded_resource(item, delivery, stay, text, code_systems) for item in items]
    if retracted:
        document |= {"status": "entered-in-error"}
        coded = [with_status(each, ResourceStatus.RETRACTED) if is_in_force(each) else each for each in coded]
    made = [_address(each) for item, each in zip(items, coded, strict=True) if item.machine_made]
    provenances = [resources.provenance(fingerprint(text, *made), [text, *made], {"reference": _address(device)}, text)]
    for item, each in zip(items, coded, strict=True):
        if verification := item.verification:
            tag, person = fingerprint(_address(each), verification.person), {"display": verification.person}
            provenances.append(resources.provenance(tag, [_address(each)], person, text, verification.at))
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
    """Check the resource, since no server will. The library lacks R4, but R4B is the same for these types."""
    try:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        path = ".".join(map(str, error.errors()[0]["loc"]))
        raise RejectedError(f"{resource['resourceType']}.{path} would not be valid FHIR") from None


def _address(resource: Json) -> str:
    return UUID(resources.names_of(resource)[0], version=4).urn


def _reference(named: Reference, tokens: Sequence[IdentifierToken]) -> Json | None:
    """A FHIR Reference made of the sender's reference and first identifier, without looking either up."""
    identifier: Json | None = None
    if tokens:
        identifier = {"system": tokens[0][0], "value": tokens[0][1]}
    elif named.identifiers:
        given = named.identifiers[0]
        assigner = {"display": given.authority} if given.authority else None
        identifier = filled(
            {"type": {"text": given.type} if given.type else None, "value": given.value, "assigner": assigner}
        )
    return filled({"reference": named.reference, "identifier": identifier}) or None
