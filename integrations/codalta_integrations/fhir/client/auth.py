"""Access tokens for the FHIR server."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote_plus

import httpx2
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey

from codalta.errors import InputError
from codalta_integrations.fhir.errors import UnavailableError

SMART_SCOPE = " ".join(
    [f"system/{name}.rs" for name in ("Patient", "Encounter", "Binary")]
    + [f"system/{name}.crus" for name in ("DocumentReference", "Condition", "Procedure", "Subscription")]
    + [f"system/{name}.crs" for name in ("Device", "Provenance")]
)
# SMART allows five minutes. One is left for clocks that differ.
_ASSERTION_SECONDS = 240


@dataclass(frozen=True, slots=True)
class BearerToken:
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class ClientCredentials:
    client_id: str
    client_secret: str = field(repr=False)
    token_url: str | None = None
    scope: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class SmartBackend:
    client_id: str
    private_key: Path
    key_id: str
    token_url: str | None = None
    scope: str | None = None


OAuth = ClientCredentials | SmartBackend
Auth = BearerToken | OAuth
Send = Callable[[httpx2.Request], httpx2.Response]


class TokenSource:
    """OAuth access tokens: requests one when first needed, and another shortly before it expires. For any thread."""

    def __init__(self, auth: OAuth, server: str, timeout_seconds: float) -> None:
        self._auth = auth
        self._server = server
        self._timeout_seconds = timeout_seconds
        self._turn = threading.Lock()
        self._key = _load_key(auth.private_key) if isinstance(auth, SmartBackend) else None
        self._token = ""
        self._renew_at = 0.0

    def token(self, send: Send) -> str:
        # One thread asks and the others wait for it, but not for a whole queue of time-outs.
        if not self._turn.acquire(timeout=self._timeout_seconds):
            raise UnavailableError("the token endpoint answers too slowly")
        try:
            if time.monotonic() >= self._renew_at:
                self._renew(send)
            return self._token
        finally:
            self._turn.release()

    def forget(self, refused: str) -> None:
        """Another thread may have replaced that token already."""
        if refused == self._token:
            self._renew_at = 0.0

    def _renew(self, send: Send) -> None:
        response = send(self._token_request(self._auth.token_url or self._discover(send)))
        try:
            grant = response.raise_for_status().json()
            self._token, seconds = str(grant["access_token"]), float(grant.get("expires_in", 300))
        except (httpx2.HTTPStatusError, ValueError, KeyError, TypeError):
            raise UnavailableError(f"the token endpoint gave no token (HTTP {response.status_code})") from None
        self._renew_at = time.monotonic() + 0.9 * seconds

    def _discover(self, send: Send) -> str:
        address = f"{self._server}/.well-known/smart-configuration"
        response = send(httpx2.Request("GET", address, headers={"Accept": "application/json"}))
        try:
            endpoint = httpx2.URL(response.raise_for_status().json()["token_endpoint"])
        except (httpx2.HTTPStatusError, httpx2.InvalidURL, ValueError, KeyError, TypeError):
            raise UnavailableError("the FHIR server's smart-configuration names no token endpoint; set one") from None
        if endpoint.scheme not in {"https", httpx2.URL(self._server).scheme}:
            raise UnavailableError("the FHIR server names a token endpoint without TLS")
        return str(endpoint)

    def _token_request(self, url: str) -> httpx2.Request:
        auth = self._auth
        form = {"grant_type": "client_credentials"}
        if isinstance(auth, ClientCredentials):
            request = httpx2.Request("POST", url, data=form | ({"scope": auth.scope} if auth.scope else {}))
            basic = httpx2.BasicAuth(quote_plus(auth.client_id), quote_plus(auth.client_secret))
            return next(basic.auth_flow(request))
        assert self._key
        claims = {"iss": auth.client_id, "sub": auth.client_id, "aud": url, "jti": secrets.token_hex(16)}
        header = {"alg": "RS384" if isinstance(self._key, RSAKey) else "ES384", "kid": auth.key_id}
        expiry = int(time.time()) + _ASSERTION_SECONDS
        form |= {
            "scope": auth.scope or SMART_SCOPE,
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(header, {**claims, "exp": expiry}, self._key, [header["alg"]]),
        }
        return httpx2.Request("POST", url, data=form)


def _load_key(path: Path) -> RSAKey | ECKey:
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, TypeError):
        raise InputError(f"{path}: not an unencrypted private key in PEM") from None
    if isinstance(key, rsa.RSAPrivateKey):
        return RSAKey.import_key(key)
    if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1):
        return ECKey.import_key(key)
    raise InputError(f"{path}: SMART needs an RSA key, or an elliptic one on P-384")
