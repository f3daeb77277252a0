"""Conditions, Procedures and their companions, as JSON."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

from codalta.codes import Code, Evidence, Kind
from codalta_integrations.fhir.delivery import Claim, CodeSystems, Delivery, document_tag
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
    identifier_of,
)
from codalta_integrations.fhir.standing import Standing, with_standing
from codalta_integrations.submission import fingerprint

SUPPORT = f"{EXTENSION_BASE}/supporting-document"

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_MACHINE_MADE = {"system": f"{_TERMINOLOGY}/v3-ObservationValue", "code": "AIAST"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Episode:
    """Whose record a document belongs to. Documents with equal `key` share their Conditions and Procedures."""

    key: str
    patient: Json
    encounter: Json | None


def text_document(delivery: Delivery, episode: Episode) -> Json:
    """The exact text that offsets point into. Another text is another resource."""
    attachment = {
        "contentType": "text/plain; charset=utf-8",
        "language": "es",
        "data": base64.b64encode(delivery.text.encode()).decode() or None,
    }
    return _resource(
        resourceType="DocumentReference",
        meta={"tag": [{"system": DOCUMENT_TAG, "code": document_tag(delivery.key)}]},
        identifier=_identifier("text", episode.key, delivery.key, delivery.text),
        status="current",
        type={"coding": [TEXT_TYPE], "text": "Texto codificado por Codalta"},
        subject=episode.patient,
        content=[{"attachment": filled(attachment)}],
        context=episode.encounter and {"encounter": [episode.encounter]},
    )


def coded_resource(claim: Claim, delivery: Delivery, episode: Episode, text: str, systems: CodeSystems) -> Json:
    """A Condition or Procedure as this document alone would have it. `text` refers to its text document."""
    code, tag = claim.code, document_tag(delivery.key)
    security = [_MACHINE_MADE] if claim.machine_made else None
    shared: Json = {
        "meta": filled({"security": security, "tag": [{"system": DOCUMENT_TAG, "code": tag}]}),
        "identifier": _identifier("code", episode.key, code.kind, code.code),
        "code": _code_concept(code, delivery.coding.edition, systems),
        "subject": episode.patient,
        "encounter": episode.encounter,
    }
    support = _support(claim, tag, text)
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
    if claim.decision is None:
        return filled(with_standing(resource | shared, Standing.PROPOSED))
    standing = Standing.CONFIRMED if claim.decision.accepted else Standing.RETRACTED
    return filled(with_standing(resource | shared, standing, claim.decision.at))


def belongs_to(resource: Json, episode: Episode) -> bool:
    """Whether a Condition or Procedure that is as Codalta wrote it was written for this episode."""
    kind = Kind.DIAGNOSIS if resource["resourceType"] == "Condition" else Kind.PROCEDURE
    codes = (coding.get("code", "") for coding in resource["code"].get("coding", []))
    return any(fingerprint("code", episode.key, kind, code) == identifier_of(resource) for code in codes)


def device(pack: str | None) -> Json:
    versions = {"software": _software_version(), "pack": pack}
    return _resource(
        resourceType="Device",
        identifier=_identifier("device", *filter(None, versions.values())),
        deviceName=[{"name": "Codalta", "type": "model-name"}],
        version=[{"type": {"text": name}, "value": value} for name, value in versions.items() if value],
    )


def provenance(tag: str, targets: Sequence[str], agent: Json, text: str | None, at: datetime | None = None) -> Json:
    """`agent` refers to the Device, or names a person. Provenance has no identifier, so `tag` keys it."""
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


def _identifier(*parts: str) -> list[Json]:
    return [{"system": IDENTIFIER_SYSTEM, "value": fingerprint(*parts)}]


def _code_concept(code: Code, edition: str, systems: CodeSystems) -> Json:
    official = systems.diagnosis if code.kind is Kind.DIAGNOSIS else systems.procedure
    if code.complete:
        coding = {"system": official, "version": edition, "code": code.code}
    else:
        coding = {"system": f"urn:codalta:incomplete-{code.kind}", "code": code.code}
    # The title may not be the official one, so it is no `display`.
    return {"coding": [coding], "text": code.title or next((each.text for each in code.evidence), code.code)}


def _support(claim: Claim, tag: str, text: str) -> Json:
    """Each document has its own confidence and its own principal diagnosis."""
    code = claim.code
    parts: list[Json] = [
        {"url": "document", "valueString": tag},
        {"url": "text", "valueReference": {"reference": text}},
    ]
    if claim.machine_made:
        parts.append({"url": "confidence", "valueDecimal": round(code.confidence, 3)})
    if claim.decision:
        parts.append({"url": "accepted", "valueBoolean": claim.decision.accepted})
    if code.principal:
        parts.append({"url": "principal", "valueBoolean": True})
    if code.poa:
        parts.append({"url": "presentOnAdmission", "valueCode": code.poa})
    return {"url": SUPPORT, "extension": parts}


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
