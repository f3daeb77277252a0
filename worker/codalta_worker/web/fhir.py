"""/fhir takes documents and every form of subscription notification."""

import re
from dataclasses import replace

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from codalta_integrations.fhir.inbound.documents import deletion
from codalta_integrations.fhir.inbound.notifications import Notification, answer, read_request
from codalta_integrations.intake import Fault, IntakeOutcome, RefusalError, Refused
from codalta_worker import options
from codalta_worker.stages import intake, periodic
from codalta_worker.stages.intake import Channel
from codalta_worker.web.service import Service, TheService, read_body, require_token

router = APIRouter(prefix="/fhir", dependencies=[Depends(require_token)])


class FhirResponse(JSONResponse):
    media_type = "application/fhir+json"


# Servers append all sorts of paths to a Subscription's endpoint, so any path is taken and only the body is read.
@router.post("")
@router.api_route("/{_:path}", methods=["POST", "PUT"])
async def submit(request: Request, service: TheService) -> FhirResponse:
    return await run_in_threadpool(_take, service, await _body(request, service))


@router.delete("/{path:path}")
def delete(path: str, service: TheService) -> FhirResponse:
    """A rest-hook's news that the server has deleted a document."""
    if not (reference := re.search(r"(?:^|/)(DocumentReference/[A-Za-z0-9.-]{1,64})$", path)):
        raise HTTPException(405, "only a DocumentReference can be deleted")
    status, resource = answer(Notification(outcomes=(_receive(service, deletion(reference[1])),)))
    service.workers.nudge()
    return FhirResponse(resource, status)


async def _body(request: Request, service: Service) -> bytes:
    limit = service.settings.max_message_bytes
    if (body := await read_body(request, service, limit)) is None:
        refused = Refused(cause=Fault.TOO_LARGE, reason=f"the request is larger than {limit:,} bytes")
        await run_in_threadpool(_receive, service, refused)
        raise HTTPException(413, refused.reason)
    return body


def _take(service: Service, body: bytes) -> FhirResponse:
    notification = read_request(body, options.intake(service.settings))
    if notification.search and not service.settings.fhir_url:
        raise HTTPException(422, "the request holds no document, and CODALTA_FHIR_URL names no server to search")
    outcomes = tuple(_receive(service, outcome) for outcome in notification.outcomes)
    if notification.search:
        with service.ledger.write() as connection:
            periodic.request_poll(connection)
    service.workers.nudge()
    status, resource = answer(replace(notification, outcomes=outcomes))
    return FhirResponse(resource, status)


def _receive(service: Service, outcome: IntakeOutcome) -> IntakeOutcome:
    try:
        intake.receive(service.ledger, Channel.HTTP, outcome, options.identifier_systems(service.settings))
    except RefusalError as error:
        return error.refused
    return outcome
