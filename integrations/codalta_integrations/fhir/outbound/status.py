"""A Condition's or Procedure's status, and who set it."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum

from codalta_integrations.fhir.elements import EXTENSION_BASE, Json, concept, extensions, part_value
from codalta_integrations.submission import fingerprint
from codalta_integrations.times import iso_time

# An extension with a checksum of what Codalta last wrote, to detect a change made on the server.
LAST_WRITTEN = f"{EXTENSION_BASE}/last-written"

_VERIFICATION = "http://terminology.hl7.org/CodeSystem/condition-ver-status"


class ResourceStatus(Enum):
    """A Condition's `verificationStatus`, and a Procedure's `status`. R4 has none for a suggested procedure."""

    PROPOSED = "unconfirmed", "unknown"
    CONFIRMED = "confirmed", "completed"
    RETRACTED = "entered-in-error", "entered-in-error"


def with_status(
    resource: Json, status: ResourceStatus, decided_at: datetime | None = None, *, withdrawn: Sequence[Json] = ()
) -> Json:
    """`withdrawn` is what a retraction takes away and its undoing needs. It is kept until the next status."""
    changed = dict(resource)
    of_condition, of_procedure = status.value
    if resource["resourceType"] == "Procedure":
        changed["status"] = of_procedure
    else:
        changed["verificationStatus"] = concept(_VERIFICATION, of_condition)
    if status is ResourceStatus.RETRACTED:
        # FHIR's invariant con-5 forbids a clinical status on a Condition that was entered in error.
        changed.pop("clinicalStatus", None)
    parts: list[Json] = [{"url": "checksum", "valueString": _checksum(changed)}]
    if decided_at:
        parts.append({"url": "decided", "valueInstant": decided_at.isoformat(timespec="milliseconds")})
    if withdrawn:
        parts.append({"url": "withdrawn", "extension": list(withdrawn)})
    others = [each for each in resource.get("extension", []) if each.get("url") != LAST_WRITTEN]
    return changed | {"extension": [*others, {"url": LAST_WRITTEN, "extension": parts}]}


def is_in_force(resource: Json) -> bool:
    return status_of(resource) not in {"entered-in-error", "refuted", "not-done"}


def changed_on_server(resource: Json) -> bool:
    return _last_written(resource, "checksum", "valueString") != _checksum(resource)


def decided_at(resource: Json) -> datetime | None:
    """The time at which a coder accepted or rejected it on the review page."""
    return iso_time(_last_written(resource, "decided", "valueInstant"))


def withdrawn_from(resource: Json) -> list[Json]:
    kept = (part for each in extensions(resource, LAST_WRITTEN) for part in extensions(each, "withdrawn"))
    return [each for part in kept for each in part.get("extension", [])]


def _last_written(resource: Json, url: str, name: str) -> str | None:
    return next((part_value(each, url, name) for each in extensions(resource, LAST_WRITTEN)), None)


def status_of(resource: Json) -> str:
    codings = resource.get("verificationStatus", {}).get("coding", [])
    return str(
        next((each.get("code") for each in codings if each.get("system") == _VERIFICATION), resource.get("status"))
    )


def _checksum(resource: Json) -> str:
    """A hash of the status, the code, and the elements whose presence shows that a clinician has adopted it."""
    codes = sorted(str(coding.get("code")) for coding in resource.get("code", {}).get("coding", []))
    adopted = [name for name in ("asserter", "clinicalStatus", "performer") if name in resource]
    return fingerprint(status_of(resource), *codes, *adopted)
