"""The API token."""

import secrets
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request

from codalta.errors import InputError
from codalta_worker import private_files
from codalta_worker.settings import Settings
from codalta_worker.web.service import Service


def api_token(settings: Settings) -> str:
    """A generated token is kept, so that a restart does not lock out a Subscription."""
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


async def require_token(service: TheService, authorization: Annotated[str, Header()] = "") -> None:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode(), service.token.encode()):
        raise HTTPException(401, "send the API token as a bearer token", {"WWW-Authenticate": "Bearer"})
