"""Builds the resources that Codalta writes: Condition, Procedure, DocumentReference, Device and Provenance."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

from codalta.codes import Code, Evidence, Kind
from codalta_integrations.delivery import MOST_TIMES, DeliveredCode, Delivery
from codalta_integrations.fhir.elements import (
    DELIVERY_TAG,
    DERIVATION,
    DOCUMENT_TAG,
    EXTENSION_BASE,
    IDENTIFIER_SYSTEM,
    TEXT_TYPE,
    Json,
    concept,
    filled,
    identifiers_of,
    relative,
)
from codalta_integrations.fhir.outbound.status import ResourceStatus, with_status
from codalta_integrations.submission import fingerprint

SUPPORT = f"{EXTENSION_BASE}/supporting-document"

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_MACHINE_MADE = {"system": f"{_TERMINOLOGY}/v3-ObservationValue", "code": "AIAST"}


@dataclass(frozen=True, kw_only=True, slots=True)
class CodeSystems:
    # From the Ministry of Health's draft ÚNICAS guide.
    diagnosis: str = "urn:oid:2.16.724.4.21.5.29"
    procedure: str = "urn:oid:2.16.724.4.21.5.30"


@dataclass(frozen=True, kw_only=True, slots=True)
class Stay:
    """The patient and the encounter of a document. Documents with the same `key` share Conditions and Procedures."""

    key: str
    patient: Json
    encounter: Json | None
    # Its keys by the visit's bare numbers, which are all that a document that finds no Encounter can share.
    other_keys: tuple[str, ...] = ()


def document_tag(key: str) -> str:
    return fingerprint("document", key)


def text_document(delivery: Delivery, stay: Stay) -> Json:
    """A DocumentReference with the exact text that evidence offsets point into. A changed text gets a new one."""
    attachment = {
        "contentType": "text/plain; charset=utf-8",
        "language": "es",
        "data": base64.b64encode(delivery.text.encode()).decode() or None,
    }
    return _resource(
        resourceType="DocumentReference",
        meta={"tag": [{"system": DOCUMENT_TAG, "code": document_tag(delivery.key)}]},
        identifier=[_identifier(fingerprint("text", stay.key, delivery.key, delivery.text))],
        status="current",
        type={"coding": [TEXT_TYPE], "text": "Texto codificado por Codalta"},
        subject=stay.patient,
        content=[{"attachment": filled(attachment)}],
        context=stay.encounter and {"encounter": [stay.encounter]},
    )


def coded_resource(item: DeliveredCode, delivery: Delivery, stay: Stay, text: str, systems: CodeSystems) -> Json:
    """The Condition or Procedure as if only this document supported it. `text` refers to its DocumentReference."""
    code, tag = item.code, document_tag(delivery.key)
    security = [_MACHINE_MADE] if item.machine_made else None
    shared: Json = {
        "meta": filled({"security": security, "tag": [{"system": DOCUMENT_TAG, "code": tag}]}),
        "identifier": [_identifier(name) for name in _code_names(stay, code.kind, code.code, item.occurrence)],
        "code": _code_concept(code, delivery.coding.edition, systems),
        "subject": stay.patient,
        "encounter": stay.encounter,
    }
    support = _support(item, tag, text)
    if code.kind is Kind.DIAGNOSIS:
        resource = {
            "resourceType": "Condition",
            "extension": [support],
            "category": [concept(f"{_TERMINOLOGY}/condition-category", "encounter-diagnosis")],
            "evidence": [
                {"extension": _fragments(each, text), "code": [{"text": each.text}], "detail": [{"reference": text}]}
                for each in code.evidence
            ],
        }
    else:
        fragments = [fragment for each in code.evidence for fragment in _fragments(each, text)]
        resource = {"resourceType": "Procedure", "extension": [support, *fragments]}
    if item.verification is None:
        return filled(with_status(resource | shared, ResourceStatus.PROPOSED))
    status = ResourceStatus.CONFIRMED if item.verification.accepted else ResourceStatus.RETRACTED
    return filled(with_status(resource | shared, status, item.verification.at))


def belongs_to(resource: Json, stay: Stay) -> bool:
    """Whether a Condition or Procedure, unchanged since Codalta wrote it, was written for this stay."""
    kind = Kind.DIAGNOSIS if resource["resourceType"] == "Condition" else Kind.PROCEDURE
    codes = (coding.get("code", "") for coding in resource.get("code", {}).get("coding", []))
    occurrences = range(1, MOST_TIMES + 1) if kind is Kind.PROCEDURE else [1]
    names = [_identifier(name) for code in codes for nth in occurrences for name in _code_names(stay, kind, code, nth)]
    return is_copy(resource, {"identifier": names, "encounter": stay.encounter})


def is_copy(resource: Json, wanted: Json) -> bool:
    """Whether they share one of Codalta's identifiers. Two Encounters are two stays, even under one visit number."""
    encounters = {relative((each.get("encounter") or {}).get("reference", "")) for each in (resource, wanted)} - {""}
    return len(encounters) < 2 and not set(identifiers_of(resource)).isdisjoint(identifiers_of(wanted))


def names_of(resource: Json) -> list[str]:
    """What Codalta knows a resource by before a server gives it an id: its identifiers, or a Provenance's tag."""
    tags = resource.get("meta", {}).get("tag", [])
    return identifiers_of(resource) or [tag["code"] for tag in tags if tag.get("system") == DELIVERY_TAG]


def device(pack: str | None) -> Json:
    versions = {"software": _software_version(), "pack": pack}
    return _resource(
        resourceType="Device",
        identifier=[_identifier(fingerprint("device", *filter(None, versions.values())))],
        deviceName=[{"name": "Codalta", "type": "model-name"}],
        version=[{"type": {"text": name}, "value": value} for name, value in versions.items() if value],
    )


def provenance(tag: str, targets: Sequence[str], agent: Json, text: str | None, at: datetime | None = None) -> Json:
    """A Provenance by the Device or by a person. It has no identifier element, so `tag` prevents duplicates."""
    role = "assembler" if "reference" in agent else "verifier"
    return _resource(
        resourceType="Provenance",
        meta={"tag": [{"system": DELIVERY_TAG, "code": tag}]},
        target=[{"reference": target} for target in targets],
        recorded=(at or datetime.now(UTC)).isoformat(timespec="seconds"),
        agent=[{"type": concept(f"{_TERMINOLOGY}/provenance-participant-type", role), "who": agent}],
        entity=[{"role": "source", "what": {"reference": text}}] if text else None,
    )


@cache
def _software_version() -> str:
    return version("codalta")


def _resource(**elements: object) -> Json:
    return filled(elements)


def _identifier(name: str) -> Json:
    return {"system": IDENTIFIER_SYSTEM, "value": name}


def _code_names(stay: Stay, kind: Kind, code: str, occurrence: int) -> list[str]:
    repeat = [str(occurrence)] * (occurrence > 1)
    return [fingerprint("code", key, kind, code, *repeat) for key in dict.fromkeys((stay.key, *stay.other_keys))]


def _code_concept(code: Code, edition: str, systems: CodeSystems) -> Json:
    official = systems.diagnosis if code.kind is Kind.DIAGNOSIS else systems.procedure
    if code.complete:
        coding = {"system": official, "version": edition, "code": code.code}
    else:
        coding = {"system": f"urn:codalta:incomplete-{code.kind}", "code": code.code}
    # The title may not be the official one, so it goes in `text` and not in `display`.
    return {"coding": [coding], "text": code.title or next((each.text for each in code.evidence), code.code)}


def _support(item: DeliveredCode, tag: str, text: str) -> Json:
    """The extension that says that this document supports the code, with its own confidence, POA and principal flag."""
    code = item.code
    parts: list[Json] = []
    if item.machine_made:
        parts.append({"url": "confidence", "valueDecimal": round(code.confidence, 3)})
    if item.verification:
        parts.append({"url": "accepted", "valueBoolean": item.verification.accepted})
    if code.principal:
        parts.append({"url": "principal", "valueBoolean": True})
    if code.poa:
        parts.append({"url": "presentOnAdmission", "valueCode": code.poa})
    return support_of(tag, text, parts)


def support_of(tag: str, text: str, parts: Sequence[Json]) -> Json:
    source = [{"url": "document", "valueString": tag}, {"url": "text", "valueReference": {"reference": text}}]
    return {"url": SUPPORT, "extension": [*source, *parts]}


def _fragments(evidence: Evidence, text: str) -> list[Json]:
    return [
        {
            "url": DERIVATION,
            "extension": [
                {"url": "reference", "valueReference": {"reference": text}},
                {"url": "offset", "valueInteger": start},
                {"url": "length", "valueInteger": end - start},
            ],
        }
        for start, end in evidence.spans
    ]
