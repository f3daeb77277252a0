"""POST /api/code gives a text's codes at once, and stores nothing."""

import asyncio
import logging
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from codalta.codes import Kind, PresentOnAdmission, Report, Sex, Status
from codalta_integrations.attachments.errors import UnreadableError
from codalta_worker.monitoring import metrics
from codalta_worker.stages.failures import CoderError
from codalta_worker.web.service import Service, TheService, read_body

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 100_000
# JSON may spell a character in twelve bytes.
_MAX_BYTES = 12 * MAX_CHARACTERS + 1000
_TOO_LONG = f"the text is longer than {MAX_CHARACTERS:,} characters"
_REFUSALS = {
    413: "The text is too long",
    422: "The body is not as described, or its text cannot be read",
    429: "Too many texts are waiting; see Retry-After",
    503: "The coder is turned off, or has failed",
    504: "Waiting and coding took too long",
}

router = APIRouter()


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TextToCode(_Closed):
    text: Annotated[str, Field(max_length=MAX_CHARACTERS)]
    sex: Sex | None = None
    age_years: Annotated[float, Field(ge=0, le=130)] | None = None
    inpatient: bool = True


class Quote(_Closed):
    text: str
    spans: Annotated[list[tuple[int, int]], Field(description="Code points from zero, end excluded")]


class FoundCode(_Closed):
    code: str
    kind: Kind
    status: Status
    confidence: float
    title: str | None
    complete: bool
    principal: bool
    poa: PresentOnAdmission | None
    reason: str | None
    evidence: list[Quote]
    stages: list[str]
    rules: list[str]


class CodedText(_Closed):
    codes: list[FoundCode]
    pack: str
    edition: str
    review_reason: str | None
    recognised: bool
    text: Annotated[str, Field(description="Only if the text had to be mended. The spans then point into this")] = ""


def _inlined(model: type[BaseModel]) -> dict[str, object]:
    """The model's schema with its enums in place, since the route reads its own body and FastAPI does not see it."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs")
    for field in schema["properties"].values():
        if "anyOf" in field:
            field["anyOf"] = [definitions.get(each.get("$ref", "").rpartition("/")[2], each) for each in field["anyOf"]]
    return schema


@router.post(
    "/code",
    response_model=CodedText,
    responses={status: {"description": meaning} for status, meaning in _REFUSALS.items()},
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/json": {"schema": _inlined(TextToCode)}}}
    },
)
async def code_text(request: Request, service: TheService) -> JSONResponse:
    """Code a text as `codalta code` does. Nothing is stored."""
    try:
        answer = await _code(service, _report(await read_body(request, service, _MAX_BYTES)))
    except HTTPException as error:
        metrics.CODE_REQUESTS.labels(error.status_code).inc()
        raise
    metrics.CODE_REQUESTS.labels(200).inc()
    return JSONResponse(answer, headers={"Cache-Control": "no-store"})


def _report(body: bytes | None) -> Report:
    if body is None:
        raise HTTPException(413, _TOO_LONG)
    try:
        given = TextToCode.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        if problem["type"] == "string_too_long":
            raise HTTPException(413, _TOO_LONG) from None
        if problem["type"] == "extra_forbidden":
            raise HTTPException(422, f"the body's only fields are {', '.join(TextToCode.model_fields)}") from None
        raise HTTPException(422, f"{next(iter(problem['loc']), 'the body')}: {problem['msg']}") from None
    return Report(text=given.text, sex=given.sex, age_years=given.age_years, inpatient=given.inpatient)


async def _code(service: Service, report: Report) -> dict[str, object]:
    if not service.text_coder:
        raise HTTPException(503, "CODALTA_CODE_REQUESTS is 0, so this listener codes no text")
    if not (result := service.text_coder.submit(report)):
        raise HTTPException(429, "too many texts are waiting; try again", {"Retry-After": "1"})
    seconds = service.settings.code_seconds
    try:
        # A text that is still waiting for its turn is dropped.
        return await asyncio.wait_for(asyncio.wrap_future(result), seconds)
    except TimeoutError:
        raise HTTPException(504, f"the text was not coded in CODALTA_CODE_SECONDS ({seconds:g} s)") from None
    except UnreadableError as error:
        raise HTTPException(422, str(error)) from None
    except CoderError as error:
        logger.warning("a text was not coded", extra={"detail": str(error)})
        raise HTTPException(503, "the coder failed; see the log") from None
