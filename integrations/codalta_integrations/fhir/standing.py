"""A Condition's or Procedure's status, and who set it."""

from datetime import datetime
from enum import Enum, auto

from codalta_integrations.fhir.elements import EXTENSION_BASE, Json, concept, extensions, part_value
from codalta_integrations.submission import fingerprint
from codalta_integrations.times import iso_time

# Records what Codalta last wrote, so that a change made on the server shows.
LAST_WRITTEN = f"{EXTENSION_BASE}/last-written"

_VERIFICATION = "http://terminology.hl7.org/CodeSystem/condition-ver-status"


class Standing(Enum):
    PROPOSED = auto()
    CONFIRMED = auto()
    RETRACTED = auto()


_STATUSES = {
    "Condition": {
        Standing.PROPOSED: "unconfirmed",
        Standing.CONFIRMED: "confirmed",
        Standing.RETRACTED: "entered-in-error",
    },
    # R4 has no status for a suggested procedure.
    "Procedure": {
        Standing.PROPOSED: "unknown",
        Standing.CONFIRMED: "completed",
        Standing.RETRACTED: "entered-in-error",
    },
}


def with_standing(resource: Json, standing: Standing, decided_at: datetime | None = None) -> Json:
    changed = dict(resource)
    status = _STATUSES[resource["resourceType"]][standing]
    if resource["resourceType"] == "Procedure":
        changed["status"] = status
    else:
        changed["verificationStatus"] = concept(_VERIFICATION, status)
    if standing is Standing.RETRACTED:
        # Invariant con-5.
        changed.pop("clinicalStatus", None)
    parts: list[Json] = [{"url": "checksum", "valueString": _checksum(changed)}]
    if decided_at:
        parts.append({"url": "decided", "valueInstant": decided_at.isoformat(timespec="milliseconds")})
    others = [each for each in resource.get("extension", []) if each.get("url") != LAST_WRITTEN]
    return changed | {"extension": [*others, {"url": LAST_WRITTEN, "extension": parts}]}


def stands(resource: Json) -> bool:
    return _status(resource) not in {"entered-in-error", "refuted", "not-done"}


def changed_on_server(resource: Json) -> bool:
    return _last_written(resource, "checksum", "valueString") != _checksum(resource)


def decided_at(resource: Json) -> datetime | None:
    """When a coder decided it through Codalta."""
    return iso_time(_last_written(resource, "decided", "valueInstant"))


def _last_written(resource: Json, url: str, name: str) -> str | None:
    return next((part_value(each, url, name) for each in extensions(resource, LAST_WRITTEN)), None)


def _status(resource: Json) -> str:
    codings = resource.get("verificationStatus", {}).get("coding", [])
    return str(
        next((each.get("code") for each in codings if each.get("system") == _VERIFICATION), resource.get("status"))
    )


def _checksum(resource: Json) -> str:
    """Covers the status, the code, and the elements by which a clinician takes a resource over."""
    codes = sorted(str(coding.get("code")) for coding in resource.get("code", {}).get("coding", []))
    adopted = [name for name in ("asserter", "clinicalStatus", "performer") if name in resource]
    return fingerprint(_status(resource), *codes, *adopted)
