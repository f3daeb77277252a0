"""What a FHIR server's answers mean."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from codalta_integrations.fhir.elements import Json, reference_to, relative
from codalta_integrations.fhir.errors import FhirError, RejectedError, UnavailableError

_LONGEST_RETRY_AFTER = 3600
_NOT_THE_DOCUMENTS_FAULT = {401, 403, 407, 408, 429}


@dataclass(frozen=True, kw_only=True, slots=True)
class Stored:
    reference: str
    created: bool


def checked(response: httpx.Response, what: str) -> httpx.Response:
    if response.is_success:
        return response
    raise _failure(response.status_code, what, _json(response), retry_after_in(response))


def _failure(status: int, what: str, outcome: Json, retry_after: float | None = None) -> FhirError:
    # An issue's diagnostics may quote the resource. Its code cannot.
    codes = {str(issue.get("code")) for issue in outcome.get("issue", []) if isinstance(issue, dict)}
    details = "".join(f", {code}" for code in sorted(codes) if re.fullmatch(r"[a-z-]{1,20}", code))
    reason = f"the FHIR server refused {what} (HTTP {status}{details})"
    if 400 <= status < 500 and status not in _NOT_THE_DOCUMENTS_FAULT:
        return RejectedError(reason)
    if status == 429:
        retry_after = retry_after or 0
    return UnavailableError(reason, retry_after)


def stored(answer: Json, resource_type: str) -> Stored | FhirError:
    response = answer.get("response", {})
    digits = str(response.get("status"))[:3]
    status = int(digits) if digits.isdecimal() else 502
    if status == 500:
        # The server is up, since it answered the batch. Were this an outage, one resource could block its queue.
        return RejectedError(f"the FHIR server failed on a {resource_type} (HTTP 500)")
    if status >= 300:
        return _failure(status, f"a {resource_type}", response.get("outcome", {}))
    reference = reference_to(answer["resource"]) if "id" in answer.get("resource", {}) else ""
    reference = relative(response.get("location", reference))
    if not reference.startswith(f"{resource_type}/"):
        return UnavailableError(f"the FHIR server did not say where it stored a {resource_type}")
    return Stored(reference=reference, created=status == 201)


def _json(response: httpx.Response) -> Json:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def resource_in(response: httpx.Response, resource_type: str) -> Json:
    resource = _json(response)
    if resource.get("resourceType") != resource_type:
        raise UnavailableError(f"the answer is not a FHIR {resource_type}: check the FHIR server's address")
    return resource


def retry_after_in(response: httpx.Response) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    try:
        seconds = int(value) if value.isdecimal() else _seconds_until(value)
    except (ValueError, TypeError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _seconds_until(http_date: str) -> float:
    return (parsedate_to_datetime(http_date) - datetime.now(UTC)).total_seconds()
