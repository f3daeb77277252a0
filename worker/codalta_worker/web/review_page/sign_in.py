"""Sign-in: through the OpenID Connect provider or, where none is set, with the API token."""

import hmac
import logging
import re
import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from codalta_worker.domain.audit import TOKEN_HOLDER, Person
from codalta_worker.ledger import sessions
from codalta_worker.web.review_page.rendering import ROOT, NotSignedInError, PageRoute, redirect, render
from codalta_worker.web.service import Service, TheService, has_api_token, same_secret

if TYPE_CHECKING:
    from codalta_worker.web.review_page.oidc import OidcProvider

logger = logging.getLogger(__name__)

router = APIRouter(prefix=ROOT, route_class=PageRoute)


def install(app: FastAPI, service: Service) -> None:
    settings = service.settings
    # The key also depends on the client secret, so that a holder of the API token cannot forge a person's cookie.
    secret = settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else ""
    key = hmac.digest(service.token.encode(), f"session {settings.oidc_group} {secret}".encode(), "sha256")
    app.add_middleware(
        SessionMiddleware,
        secret_key=key.hex(),
        session_cookie="codalta_review",
        max_age=int(sessions.LIFETIME.total_seconds()),
        path=ROOT,
        https_only=bool(settings.http_tls_certificate) or (settings.public_url or "").startswith("https:"),
    )
    app.state.provider = None
    if settings.oidc_issuer:
        from codalta_worker.web.review_page.oidc import OidcProvider  # Slow to import.

        app.state.provider = OidcProvider(settings, f"{(settings.public_url or '').rstrip('/')}{ROOT}/callback")


async def _person(request: Request, service: TheService) -> Person:
    # A bearer token needs no CSRF check, since no other site can make a browser send one.
    if not service.settings.oidc_issuer and has_api_token(request, service):
        person = TOKEN_HOLDER
    elif signed_in := await _signed_in(request, service):
        person = signed_in
        if request.method != "GET":
            await _require_own_form(request)
    else:
        raise NotSignedInError
    request.state.person = person
    return person


ThePerson = Annotated[Person, Depends(_person)]


async def _signed_in(request: Request, service: Service) -> Person | None:
    secret = request.session.get("secret")
    return await run_in_threadpool(sessions.person_of, service.ledger, secret) if secret else None


async def _require_own_form(request: Request) -> None:
    given = (await request.form()).get("csrf")
    if not (isinstance(given, str) and given and same_secret(given, request.session.get("csrf", ""))):
        raise HTTPException(403, "El formulario ha caducado, o viene de otro sitio. Vuelva a cargar la página.")


@router.get("/sign-in")
async def sign_in(request: Request, service: TheService, next: str = ROOT) -> Response:
    target = next if re.fullmatch(rf"{ROOT}/[0-9]{{1,10}}", next) else ROOT
    if await _signed_in(request, service):
        return redirect(target)
    request.session.update(next=target, csrf=request.session.get("csrf") or secrets.token_urlsafe())
    provider: OidcProvider | None = request.app.state.provider
    return await provider.send_away(request) if provider else render(request, "sign_in.html", message=None)


@router.post("/sign-in", dependencies=[Depends(_require_own_form)])
async def sign_in_by_token(request: Request, service: TheService, token: Annotated[str, Form()] = "") -> Response:
    if service.settings.oidc_issuer:
        raise HTTPException(403, "Aquí se entra con la cuenta personal.")
    if not same_secret(token, service.token):
        logger.warning("sign-in refused: wrong token")
        return render(request, "sign_in.html", 401, message="Ese no es el token de este servicio.")
    return await _begin_session(request, service, TOKEN_HOLDER)


@router.get("/callback")
async def come_back(request: Request, service: TheService) -> Response:
    provider: OidcProvider | None = request.app.state.provider
    if provider is None:
        raise HTTPException(404, "Esa página no existe.")
    claims = await provider.claims(request)
    group = service.settings.oidc_group or ""
    if group != "*" and group.removeprefix("/") not in _groups(claims, service.settings.oidc_groups_claim):
        logger.warning("sign-in refused: neither the ID token nor UserInfo lists CODALTA_OIDC_GROUP")
        # Or the provider would send the same account straight back.
        request.session["prompt"] = "login"
        raise HTTPException(403, "Su cuenta no pertenece al grupo de codificación.")
    name, login = claims.get("name"), claims.get("preferred_username") or claims.get("email") or claims["sub"]
    shown = f"{name} ({login})" if name and name != login else str(login)
    return await _begin_session(request, service, Person(name=shown[:200], account=f"{claims['iss']} {claims['sub']}"))


@router.post("/sign-out")
async def sign_out(request: Request, service: TheService) -> Response:
    """Ends whichever session the browser has. It asks for no form token, which an old tab would have wrong."""
    if not request.session:
        # Another site's form comes without the cookie, and must not replace it.
        return redirect(ROOT)
    await _end_session(request, service)
    # On a shared computer, the provider would let the next person in as this one.
    request.session["prompt"] = "login"
    return render(request, "problem.html", message="Ha cerrado la sesión de Codalta.")


async def _begin_session(request: Request, service: Service, person: Person) -> Response:
    secret = await run_in_threadpool(sessions.begin, service.ledger, person)
    target = request.session.get("next", ROOT)
    await _end_session(request, service)
    request.session.update(secret=secret, csrf=secrets.token_urlsafe())
    return redirect(target)


async def _end_session(request: Request, service: Service) -> None:
    if secret := request.session.get("secret"):
        await run_in_threadpool(sessions.end, service.ledger, secret)
    request.session.clear()


def _groups(claims: Mapping[str, Any], path: str) -> list[str]:
    """The groups at that claim, without the slash that starts Keycloak's paths (`/codificacion`).

    Keycloak nests its roles (`realm_access.roles`), and AD FS gives a lone group as a string.
    """
    found: Any = claims
    for name in [path] if path in claims else path.split("."):
        found = found.get(name) if isinstance(found, Mapping) else None
    return [each.removeprefix("/") for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)]
