"""HTTP to one FHIR server. Nothing is requested, and no token is sent, outside its base address."""

import logging
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

import httpx

from codalta.errors import InputError
from codalta_integrations.fhir.answers import Stored, checked, resource_in, retry_after_in, stored
from codalta_integrations.fhir.auth import Auth, BearerToken, OAuth, TokenSource
from codalta_integrations.fhir.elements import Json, reference_to
from codalta_integrations.fhir.errors import FhirError, RejectedError, UnavailableError

# These log each address, and a search's address holds the patient's identifier.
for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)

MAX_RESPONSE_BYTES = 64_000_000
FHIR_JSON = "application/fhir+json"

_TRIES = 3
# A longer Retry-After goes back to the caller, who holds a lease.
_LONGEST_WAIT_SECONDS = 3

Query = Sequence[tuple[str, str]]


@dataclass(frozen=True, kw_only=True, slots=True)
class FhirOptions:
    url: str
    auth: Auth | None = None
    timeout_seconds: float = 20
    ca_file: Path | None = None


class FhirClient:
    def __init__(self, options: FhirOptions, before_request: Callable[[], None] | None = None) -> None:
        """`before_request` may raise, to stop a writer whose lease has run out."""
        self._base = options.url.rstrip("/")
        self._options = options
        self._before_request = before_request
        auth = options.auth
        self._tokens = TokenSource(auth, self._base, self._send) if isinstance(auth, OAuth) else None
        try:
            verify = ssl.create_default_context(cafile=options.ca_file) if options.ca_file else True
        except OSError as error:
            raise InputError(f"{options.ca_file}: {error.strerror}") from None
        self._http = httpx.Client(verify=verify, trust_env=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def local(self, reference: str, resource_type: str) -> str | None:
        """`Type/id`, if the reference names a resource of that type on this server."""
        path = reference.removeprefix(f"{self._base}/")
        match = re.fullmatch(rf"({resource_type}/(?!\.+(?:/|$))[A-Za-z0-9\-.]{{1,64}})(/_history/[\w\-.]+)?", path)
        return match[1] if match else None

    def get(self, reference: str) -> httpx.Response | None:
        """None when the server has no such resource."""
        response = self._request("GET", reference)
        return None if response.status_code in {404, 410} else checked(response, reference.partition("/")[0])

    def read(self, reference: str) -> Json | None:
        response = self.get(reference)
        return None if response is None else resource_in(response, reference.partition("/")[0])

    def search(self, resource_type: str, query: Query) -> Iterator[Json]:
        path: str | None = f"{resource_type}?{encode(query)}"
        visited = set()
        while path:
            if path in visited:
                raise UnavailableError("the FHIR server's pages run in a circle")
            visited.add(path)
            page = self._bundle(self._request("GET", path), f"a search for {resource_type}")
            resources = (entry.get("resource", {}) for entry in page.get("entry", []))
            yield from (resource for resource in resources if resource.get("resourceType") == resource_type)
            following = next((link["url"] for link in page.get("link", []) if link.get("relation") == "next"), None)
            path = following and self._page_path(following, resource_type)

    def create_all(self, creations: Sequence[tuple[Json, Query]]) -> list[Stored | FhirError]:
        """Creates each resource unless its query finds one. A batch that succeeds may still hold failures."""
        entries = [
            {
                "resource": resource,
                "request": {"method": "POST", "url": resource["resourceType"], "ifNoneExist": encode(query)},
            }
            for resource, query in creations
        ]
        if not entries:
            return []
        response = self._request("POST", "", {"resourceType": "Bundle", "type": "batch", "entry": entries})
        answers = self._bundle(response, "a batch").get("entry", [])
        if len(answers) != len(entries):
            raise UnavailableError("the FHIR server answered only part of a batch")
        return [
            stored(answer, resource["resourceType"]) for answer, (resource, _) in zip(answers, creations, strict=True)
        ]

    def create(self, resource: Json, query: Query) -> Stored:
        (result,) = self.create_all([(resource, query)])
        if isinstance(result, FhirError):
            raise result
        return result

    def update(self, resource: Json) -> bool:
        """False when someone has changed the resource since it was read."""
        version = resource.get("meta", {}).get("versionId")
        if not version:
            raise UnavailableError("the FHIR server keeps no versions, so nothing can be changed safely")
        response = self._request("PUT", reference_to(resource), resource, {"If-Match": f'W/"{version}"'})
        if response.status_code in {409, 412}:
            return False
        checked(response, f"a change to a {resource['resourceType']}")
        return True

    def _page_path(self, link: str, resource_type: str) -> str:
        """A server behind a proxy links to its inner address. Only the query of such a link is used."""
        if link.startswith((f"{self._base}/", f"{self._base}?")) and ".." not in link.partition("?")[0]:
            return link.removeprefix(self._base).lstrip("/")
        path, _, query = link.partition("?")
        return f"{resource_type if path.endswith(resource_type) else ''}?{query}"

    def _bundle(self, response: httpx.Response, what: str) -> Json:
        if response.status_code in {404, 405}:
            raise UnavailableError(f"HTTP {response.status_code} for {what}: check the FHIR server's address")
        return resource_in(checked(response, what), "Bundle")

    def _request(
        self, method: str, path: str, body: Json | None = None, extra: Mapping[str, str] | None = None
    ) -> httpx.Response:
        url = self._base + ("" if path[:1] in {"", "?"} else "/") + path
        # HAPI otherwise answers a repeated search from a cache.
        headers = {"Accept": FHIR_JSON, "Cache-Control": "no-cache", **(extra or {})}
        if body is not None:
            headers["Content-Type"] = f"{FHIR_JSON}; charset=utf-8"
        for attempt in range(1, _TRIES + 1):
            response = self._send(httpx.Request(method, url, json=body, headers=headers | self._authorization()))
            wait = retry_after_in(response) if response.status_code == 429 else None
            if response.status_code == 401 and self._tokens and attempt == 1:
                self._tokens.forget()
            elif wait is not None and wait <= _LONGEST_WAIT_SECONDS and attempt < _TRIES:
                time.sleep(wait)
            else:
                break
        return response

    def _authorization(self) -> dict[str, str]:
        if isinstance(self._options.auth, BearerToken):
            return {"Authorization": f"Bearer {self._options.auth.token}"}
        return {"Authorization": f"Bearer {self._tokens.token()}"} if self._tokens else {}

    def _send(self, request: httpx.Request) -> httpx.Response:
        if self._before_request:
            self._before_request()
        seconds = self._options.timeout_seconds
        request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()
        deadline = time.monotonic() + seconds
        body = bytearray()
        try:
            with closing(self._http.send(request, stream=True)) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise RejectedError(f"the FHIR server's answer exceeds {MAX_RESPONSE_BYTES:,} bytes")
                    if time.monotonic() > deadline:
                        raise UnavailableError("the FHIR server answers too slowly")
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {request.url.host}: {type(error).__name__}") from None
        headers = {name: value for name, value in response.headers.items() if name in {"content-type", "retry-after"}}
        return httpx.Response(response.status_code, headers=headers, content=bytes(body), request=request)


def encode(query: Query) -> str:
    return urlencode(query, safe=",", quote_via=quote)
