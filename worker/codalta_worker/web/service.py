"""What the HTTP handlers share: the service, its API token, and the dependencies that give them to a route."""

import asyncio
import secrets
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol

from fastapi import Depends, HTTPException, Path, Request
from starlette.requests import ClientDisconnect

from codalta.codes import Report
from codalta.errors import InputError
from codalta_worker import private_files
from codalta_worker.domain.states import MAX_ID
from codalta_worker.ledger.database import Ledger
from codalta_worker.settings import Settings


class Workers(Protocol):
    """Threads in this process, or Celery workers behind the broker."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def nudge(self) -> None:
        """Tell the workers that there may be new work. Never blocks."""

    def alive(self) -> bool: ...


class TextCoder(Protocol):
    def submit(self, report: Report) -> "Future[dict[str, Any]] | None":
        """The report's codes to come, or None if too many are waiting. Never blocks."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Service:
    settings: Settings
    ledger: Ledger
    workers: Workers
    text_coder: TextCoder | None = None
    token: str = field(repr=False)


def api_token(settings: Settings) -> str:
    """The configured token, or a generated one. That is saved, so that a Subscription still works after a restart."""
    if settings.api_token:
        return settings.api_token.get_secret_value()
    file = settings.data_dir / "api-token"
    try:
        if not (file.exists() and file.read_text().strip()):
            private_files.write(file, secrets.token_urlsafe(32) + "\n")
        return file.read_text().strip()
    except OSError as error:
        raise InputError(f"cannot keep a token in {file} ({error.strerror}); set CODALTA_API_TOKEN") from None


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
DocumentId = Annotated[int, Path(ge=1, le=MAX_ID)]


async def read_body(request: Request, service: Service, limit: int) -> bytes | None:
    """None as soon as it is known to be larger than `limit`."""
    seconds = service.settings.message_seconds
    body = bytearray()
    too_large = int(request.headers.get("content-length", 0)) > limit
    try:
        async with asyncio.timeout(seconds):
            chunks = request.stream()
            while not too_large and (chunk := await anext(chunks)):
                body += chunk
                too_large = len(body) > limit
    except (TimeoutError, ClientDisconnect):
        reason = f"the request did not arrive whole in {seconds:g} s"
        raise HTTPException(408, reason, {"Connection": "close"}) from None
    return None if too_large else bytes(body)


def same_secret(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.strip().encode(), expected.encode())


def has_api_token(request: Request, service: Service) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and same_secret(token, service.token)


async def require_token(request: Request, service: TheService) -> None:
    if not has_api_token(request, service):
        raise HTTPException(401, "send the API token as a bearer token", {"WWW-Authenticate": "Bearer"})
