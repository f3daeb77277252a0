"""The OpenID Connect provider: the authorisation code flow with PKCE, state and nonce, by Authlib."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import HTTPException, Request, Response
from joserfc.errors import JoseError

from codalta_worker.monitoring.logs import describe
from codalta_worker.settings import Settings

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 20
_DISCOVERY = "/.well-known/openid-configuration"
_REFUSED = "No se ha podido iniciar la sesión. Vuelva a intentarlo."


class OidcProvider:
    def __init__(self, settings: Settings, callback: str) -> None:
        self._callback = callback
        scopes = dict.fromkeys(["openid", *settings.oidc_scope.split()])
        self._client: Any = OAuth().register(
            "provider",
            server_metadata_url=(settings.oidc_issuer or "").removesuffix(_DISCOVERY).rstrip("/") + _DISCOVERY,
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            client_kwargs={"scope": " ".join(scopes), "code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    async def send_away(self, request: Request) -> Response:
        prompt = {"prompt": request.session["prompt"]} if "prompt" in request.session else {}
        with _explained():
            response: Response = await self._client.authorize_redirect(request, self._callback, **prompt)
        return response

    async def claims(self, request: Request) -> Mapping[str, Any]:
        """The ID token's claims, once its signature, issuer, audience, expiry and nonce are checked; and UserInfo's."""
        with _explained():
            token = await self._client.authorize_access_token(request)
        if "id_token" not in token:
            raise HTTPException(403, _REFUSED)
        claims: dict[str, Any] = dict(token["userinfo"])
        return await self._user_info(token, claims["sub"]) | claims

    async def _user_info(self, token: Mapping[str, Any], subject: str) -> dict[str, Any]:
        """Many providers give the name and the groups only here. Where it fails, the ID token may still have them."""
        if "userinfo_endpoint" not in await self._client.load_server_metadata():
            return {}
        try:
            given = dict(await self._client.userinfo(token=token))
        except (AuthlibBaseError, httpx2.HTTPError, ValueError, TypeError) as error:
            logger.warning("the provider's UserInfo gives no usable answer", extra={"cause": describe(error)})
            return {}
        # OpenID Connect Core 5.3.2: an answer about anyone else must not be used.
        return given if given.get("sub") == subject else {}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        logger.warning("sign-in refused", extra={"cause": describe(error), "code": str(error.error)[:40]})
        raise HTTPException(403, _REFUSED) from None
    except (httpx2.HTTPError, ValueError) as error:
        logger.warning("CODALTA_OIDC_ISSUER gives no usable answer", extra={"cause": describe(error)})
        raise HTTPException(502, "El proveedor de identidad no responde.") from None
