"""Reads and answers a request to the FHIR endpoint: a document, a Bundle, or a subscription's notification."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from codalta_integrations.fhir.elements import Json, relative
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.fhir.inbound.admissions import read_encounter, read_merged_patient
from codalta_integrations.fhir.inbound.documents import (
    SENDER,
    BundledResources,
    deletion,
    read_composition,
    read_document_reference,
    refuse_tests,
)
from codalta_integrations.intake import (
    Envelope,
    Fault,
    IgnoreCause,
    Ignored,
    IntakeOptions,
    IntakeOutcome,
    RefusalError,
    Refused,
)
from codalta_integrations.submission import Submission
from codalta_integrations.times import iso_time

MAX_BUNDLE_DOCUMENTS = 100
MAX_JSON_ELEMENTS = 200_000

_STATUS_RESOURCES = ("Parameters", "SubscriptionStatus")
_ANSWERS = {
    Fault.MALFORMED: (400, "structure"),
    Fault.MISSING: (422, "required"),
    Fault.UNSUPPORTED: (422, "not-supported"),
    Fault.TOO_LARGE: (413, "too-long"),
    Fault.NOT_PRODUCTION: (422, "business-rule"),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Notification:
    outcomes: tuple[IntakeOutcome, ...] = ()
    # Something changed on the server, and only a search will tell what.
    search: bool = False


def read_request(body: bytes, options: IntakeOptions) -> Notification:
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    if body.startswith(b"<"):
        return _refusal(Fault.UNSUPPORTED, "FHIR XML is not read; send JSON")
    # An upper bound on the number of elements, taken before parsing uses any memory.
    if sum(map(body.count, b"{[,")) > MAX_JSON_ELEMENTS:
        return _refusal(Fault.TOO_LARGE, f"the body has more than {MAX_JSON_ELEMENTS:,} JSON elements")
    try:
        resource = from_json(body or b"{}")
    except ValueError as error:
        place = re.search(r" at line \d+ column \d+$", str(error))
        problem = "is nested too deeply" if "recursion" in str(error) else "is not JSON in UTF-8"
        return _refusal(Fault.MALFORMED, f"the body {problem}{place[0] if place else ''}")
    if resource == {}:
        return Notification(search=True)
    if not isinstance(resource, dict) or not isinstance(resource.get("resourceType"), str):
        return _refusal(Fault.MALFORMED, "the body is not a FHIR resource: it has no resourceType")
    if resource["resourceType"] != "Bundle":
        return Notification(outcomes=(read_resource(resource, options),))
    try:
        bundle = r4.Bundle.model_validate(resource)
        refuse_tests(bundle, options)
        read = _read_bundle(bundle, options)
    except RefusalError as error:
        return Notification(outcomes=(replace(error.refused, envelope=_envelope(resource)),))
    except ValidationError as error:
        return Notification(outcomes=(_malformed(error),))
    return replace(read, outcomes=tuple(_replayable(each, lambda: body) for each in read.outcomes))


def read_resource(resource: Json, options: IntakeOptions) -> IntakeOutcome:
    return _replayable(_read_document(resource, r4.Bundle(), {}, options), lambda: to_json(resource))


def answer(notification: Notification) -> tuple[int, Json]:
    """The HTTP status and body, to be sent once the submissions are stored."""
    issues = []
    status = 202 if notification.search else 200
    for outcome in notification.outcomes:
        if isinstance(outcome, Refused):
            refusal, code = _ANSWERS[outcome.cause]
            issues.append(_issue("error", code, outcome.reason))
            status = max(status, refusal)
        elif isinstance(outcome, Ignored):
            issues.append(_issue("information", "informational", f"ignored: {outcome.reason}"))
        else:
            issues.append(_issue("information", "informational", "accepted"))
            status = max(status, 202)
    noted = _issue("information", "informational", "accepted: the server will be searched")
    return status, {"resourceType": "OperationOutcome", "issue": issues or [noted]}


def operation_outcome(severity: str, code: str, text: str) -> Json:
    return {"resourceType": "OperationOutcome", "issue": [_issue(severity, code, text)]}


def _issue(severity: str, code: str, text: str) -> Json:
    return {"severity": severity, "code": code, "diagnostics": text}


def _read_document(
    resource: Json, bundle: r4.Bundle, bundled: BundledResources, options: IntakeOptions
) -> IntakeOutcome:
    outcome = _outcome(resource, bundle, bundled, options)
    return replace(outcome, envelope=_envelope(resource)) if isinstance(outcome, Ignored | Refused) else outcome


def _envelope(resource: Json) -> Envelope:
    envelope = Envelope(sender=SENDER)
    with suppress(ValidationError):
        document = r4.DocumentResource.model_validate(resource)
        names = "^".join(dict.fromkeys(filter(None, document.type.names)))
        # A Patient's id may be their record number.
        control_id = "" if resource.get("resourceType") in ("Patient", "Encounter") else document.id
        envelope = replace(envelope, control_id=control_id, type=f"{resource.get('resourceType')} {names}".strip())
    return envelope


def _replayable(outcome: IntakeOutcome, body: Callable[[], bytes]) -> IntakeOutcome:
    """The outcome with the request that it came in, if it was ignored for its type."""
    if isinstance(outcome, Ignored) and outcome.cause is IgnoreCause.DOCUMENT_TYPE:
        return replace(outcome, envelope=replace(outcome.envelope, body=body()))
    return outcome


def _outcome(resource: Json, bundle: r4.Bundle, bundled: BundledResources, options: IntakeOptions) -> IntakeOutcome:
    try:
        match resource.get("resourceType"):
            case "DocumentReference":
                return read_document_reference(r4.DocumentReference.model_validate(resource), bundled, options)
            case "Composition":
                return read_composition(r4.Composition.model_validate(resource), bundle, bundled, options)
            case "Encounter":
                return read_encounter(resource, options)
            case "Patient":
                return read_merged_patient(resource, options)
            case "Binary":
                raise RefusalError(
                    Fault.MISSING, "a Binary names no patient; send the DocumentReference that points to it"
                )
        raise RefusalError(Fault.UNSUPPORTED, "the resource is not a DocumentReference, a Composition or a Bundle")
    except RefusalError as error:
        return error.refused
    except ValidationError as error:
        return _malformed(error)


def _read_bundle(bundle: r4.Bundle, options: IntakeOptions) -> Notification:
    resources = [entry.resource for entry in bundle.entry]
    wanted = "Composition" if bundle.type == "document" else "DocumentReference"
    documents = [resource for resource in resources if resource.get("resourceType") == wanted]
    if bundle.type == "document":
        if not documents:
            return _refusal(Fault.MISSING, "the document Bundle has no Composition")
        documents = documents[:1]
    deletions = list(_deletions(bundle))
    if len(documents) + len(deletions) > MAX_BUNDLE_DOCUMENTS:
        return _refusal(Fault.TOO_LARGE, f"the Bundle holds more than {MAX_BUNDLE_DOCUMENTS} documents")
    bundled = _bundled_resources(bundle)
    outcomes: list[IntakeOutcome] = []
    for document in documents:
        outcomes.append(_read_document(document, bundle, bundled, options))
        # Many documents may point to one Binary, and each would get a copy.
        attached = sum(each.attachment_bytes for each in outcomes if isinstance(each, Submission))
        if attached > options.max_attachment_bytes:
            return _refusal(Fault.TOO_LARGE, f"the Bundle's attachments exceed {options.max_attachment_bytes:,} bytes")
    if outcomes or deletions:
        return Notification(outcomes=(*outcomes, *deletions))
    if not resources or resources[0].get("resourceType") not in _STATUS_RESOURCES:
        ignored = Ignored(cause=IgnoreCause.NO_REPORT, reason="the Bundle holds no DocumentReference")
        return Notification(outcomes=(ignored,))
    return _read_status(resources[0])


def _read_status(resource: Json) -> Notification:
    status = r4.SubscriptionStatus.model_validate(resource)
    if status.purpose != "event-notification":
        reason = "a handshake or a heartbeat carries no document"
    elif status.foci and not any(relative(focus).startswith("DocumentReference/") for focus in status.foci):
        reason = "the notification is not about a DocumentReference"
    else:
        return Notification(search=True)
    return Notification(outcomes=(Ignored(cause=IgnoreCause.NO_EVENT, reason=reason),))


def _bundled_resources(bundle: r4.Bundle) -> BundledResources:
    bundled: dict[str, r4.BundleEntry] = {}
    for entry in bundle.entry:
        resource_type = entry.resource.get("resourceType")
        if resource_type in ("Patient", "Encounter", "Binary", "Condition", "Procedure"):
            names = (entry.full_url, relative(entry.full_url), f"{resource_type}/{entry.resource.get('id')}")
            bundled |= dict.fromkeys(filter(None, names), entry)
    return bundled


def _deletions(bundle: r4.Bundle) -> Iterator[Submission]:
    for entry in bundle.entry:
        name = relative(entry.request.url)
        if bundle.type == "history" and entry.request.method == "DELETE" and name.startswith("DocumentReference/"):
            yield deletion(name, iso_time(bundle.timestamp))


def _malformed(error: ValidationError) -> Refused:
    """A refusal that names the faulty element by its path in our models, and so never quotes the resource."""
    path = ".".join(map(str, error.errors(include_input=False)[0]["loc"][:12]))
    return Refused(cause=Fault.MALFORMED, reason=f"{error.title}.{path} does not have the form that FHIR R4 gives it")


def _refusal(cause: Fault, reason: str) -> Notification:
    return Notification(outcomes=(Refused(cause=cause, reason=reason),))
