"""Reads and builds FHIR's JSON elements, and names the systems of Codalta's own tags and identifiers."""

import re
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

DOCUMENT_TAG = "urn:codalta:document"
DELIVERY_TAG = "urn:codalta:delivery"
IDENTIFIER_SYSTEM = "urn:codalta:id"
TEXT_TYPE = {"system": "urn:codalta:document-type", "code": "coded-text"}
# FHIR wants an extension's name to be a URL. This one is only a name: `.example` is reserved and never resolves.
EXTENSION_BASE = "https://codalta.example/fhir/StructureDefinition"
DERIVATION = "http://hl7.org/fhir/StructureDefinition/derivation-reference"

_REFERENCE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+/[A-Za-z0-9\-.]{1,64})(?:/_history/[^/]+)?$")


def relative(reference: str) -> str:
    """`Type/id` without a server or a version. Any other kind of reference comes back as it is."""
    match = _REFERENCE.search(reference[-300:])
    return match[1] if match else reference


def reference_to(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource['id']}"


def token(system: str, value: str) -> str:
    """The value `system|value` of a token search, not yet URL-encoded."""
    return f"{escape(system)}|{escape(value)}"


def escape(value: str) -> str:
    return re.sub(r"([\\|,$])", r"\\\1", value)


def instant(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def identifiers_of(resource: Json) -> list[str]:
    """The values of Codalta's own identifiers."""
    return [each.get("value") for each in resource.get("identifier", []) if each.get("system") == IDENTIFIER_SYSTEM]


def subject_of(resource: Json) -> str:
    return relative(resource.get("subject", {}).get("reference", ""))


def has_tag(resource: Json, system: str, code: str) -> bool:
    return any(
        (tag.get("system"), tag.get("code")) == (system, code) for tag in resource.get("meta", {}).get("tag", [])
    )


def extensions(element: Json, url: str) -> list[Json]:
    return [extension for extension in element.get("extension", []) if extension.get("url") == url]


def part_value(extension: Json, url: str, name: str) -> Any:
    return next((part.get(name) for part in extensions(extension, url)), None)


def concept(system: str, code: str) -> Json:
    return {"coding": [{"system": system, "code": code}]}


def filled(element: Json) -> Json:
    """The element without nulls and empty lists, which FHIR forbids."""
    return {name: value for name, value in element.items() if value is not None and value != []}
