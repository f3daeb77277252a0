"""HTTP to one FHIR server. Nothing is requested, and no token is sent, outside its base address."""

import copy
import logging
import re
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

import httpx2

from codalta.errors import InputError
from codalta_integrations.fhir.client.auth import Auth, BearerToken, OAuth, TokenSource
from codalta_integrations.fhir.client.throttle import Throttle, retry_after_in
from codalta_integrations.fhir.elements import Json, reference_to, relative
from codalta_integrations.fhir.errors import (
    FhirError,
    NotOfferedError,
    RejectedError,
    SeveralCopiesError,
    UnavailableError,
)

# These log each URL, and a search's URL holds the patient's identifier.
for _name in ("httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.WARNING)

MAX_RESPONSE_BYTES = 64_000_000
FHIR_JSON = "application/fhir+json"

_BATCH_SIZE = 100
_NOT_THE_DOCUMENTS_FAULT = {401, 403, 407, 408, 429}
_TRIES = 5

Query = Sequence[tuple[str, str]]


@dataclass(frozen=True, kw_only=True, slots=True)
class FhirOptions:
    url: str
    auth: Auth | None = None
    timeout_seconds: float = 20
    ca_file: Path | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Stored:
    reference: str
    # False if the resource was there already, or has changed since it was read: then nothing was written.
    written: bool


@dataclass(frozen=True, slots=True)
class Create:
    """A conditional create: the resource is stored unless the query finds one."""

    resource: Json
    query: Query


@dataclass(frozen=True, slots=True)
class Update:
    """An update that holds only if the resource's version is still the one that was read."""

    resource: Json


@dataclass(frozen=True, slots=True)
class Read:
    reference: str


@dataclass(frozen=True, slots=True)
class Search:
    resource_type: str
    query: Query
    # No more pages are read than give this many resources.
    most: int | None = None


class FhirClient:
    def __init__(self, options: FhirOptions, before_request: Callable[[], None] | None = None) -> None:
        """`before_request` may raise, to stop a writer whose lease has run out."""
        self._base = options.url.rstrip("/")
        self._options = options
        self._before_request = before_request
        auth = options.auth
        self._tokens = TokenSource(auth, self._base, options.timeout_seconds) if isinstance(auth, OAuth) else None
        try:
            verify = ssl.create_default_context(cafile=options.ca_file) if options.ca_file else True
        except OSError as error:
            raise InputError(f"{options.ca_file}: {error.strerror}") from None
        # The caller's threads are the only limit.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._http = httpx2.Client(verify=verify, trust_env=False, limits=limits)
        self._throttle = Throttle()

    def for_thread(self, before_request: Callable[[], None]) -> Self:
        """A client with the same connections, token and pauses. Closing either closes both."""
        other = copy.copy(self)
        other._before_request = before_request
        return other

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

    def get(self, reference: str) -> httpx2.Response | None:
        """None when the server has no such resource."""
        response = self._request("GET", reference)
        return None if response.status_code in {404, 410} else _checked(response, reference.partition("/")[0])

    def is_deleted(self, reference: str) -> bool:
        """Whether the server says that it had the resource and has deleted it."""
        return self._request("GET", reference).status_code == 410

    def read(self, reference: str) -> Json | None:
        response = self.get(reference)
        return None if response is None else _resource_in(response, reference.partition("/")[0])

    def search(self, resource_type: str, query: Query) -> Iterator[Json]:
        yield from self._pages(self._page(f"{resource_type}?{encode(query)}", resource_type), resource_type)

    def exchange(
        self, requests: Sequence[Read | Search], changes: Sequence[Create | Update] = ()
    ) -> tuple[list[list[Json] | FhirError], list[Stored | FhirError]]:
        """What each read or search finds, and what becomes of each change, from one batch. Any may fail by itself."""
        urls = (
            each.reference if isinstance(each, Read) else f"{each.resource_type}?{encode(each.query)}"
            for each in requests
        )
        entries: list[Json] = [{"request": {"method": "GET", "url": url}} for url in urls]
        entries += [{"resource": each.resource, "request": _entry_request(each)} for each in changes]
        answers = iter(self._batch(entries))
        found = [self._fetched(request, next(answers)) for request in requests]
        return found, [_stored(next(answers), change) for change in changes]

    def store(self, change: Create | Update) -> Stored:
        _, (result,) = self.exchange([], [change])
        if isinstance(result, FhirError):
            raise result
        return result

    def _batch(self, entries: Sequence[Json]) -> list[Json]:
        answers: list[Json] = []
        for start in range(0, len(entries), _BATCH_SIZE):
            part = entries[start : start + _BATCH_SIZE]
            response = self._request("POST", "", {"resourceType": "Bundle", "type": "batch", "entry": part})
            answered = self._bundle(response, "a batch").get("entry", [])
            if len(answered) != len(part):
                raise UnavailableError("the FHIR server answered only part of a batch")
            answers += answered
            for answer in answered:
                self._throttle.notice(_entry_status(answer))
        return answers

    def _fetched(self, request: Read | Search, answer: Json) -> list[Json] | FhirError:
        status, resource = _entry_status(answer), answer.get("resource", {})
        if isinstance(request, Read):
            resource_type = request.reference.partition("/")[0]
            if status in {404, 410}:
                return []
            if status < 300 and resource.get("resourceType") == resource_type:
                return [resource]
            return _entry_failure(answer, f"a read of a {resource_type}")
        if status < 300 and resource.get("resourceType") == "Bundle":
            return list(islice(self._pages(resource, request.resource_type), request.most))
        return _entry_failure(answer, f"a search for {request.resource_type}")

    def _pages(self, page: Json, resource_type: str) -> Iterator[Json]:
        """The resources of this page and of those that follow it."""
        visited = set()
        while True:
            resources = (entry.get("resource", {}) for entry in page.get("entry", []))
            yield from (resource for resource in resources if resource.get("resourceType") == resource_type)
            following = next((link["url"] for link in page.get("link", []) if link.get("relation") == "next"), None)
            if not following:
                return
            if following in visited:
                raise UnavailableError("the FHIR server's pages run in a circle")
            visited.add(following)
            page = self._page(self._page_path(following, resource_type), resource_type)

    def _page(self, path: str, resource_type: str) -> Json:
        return self._bundle(self._request("GET", path), f"a search for {resource_type}")

    def _page_path(self, link: str, resource_type: str) -> str:
        """The next page's path. A server behind a proxy links to its inner address, of which only the query is used."""
        if link.startswith((f"{self._base}/", f"{self._base}?")) and ".." not in link.partition("?")[0]:
            return link.removeprefix(self._base).lstrip("/")
        path, _, query = link.partition("?")
        return f"{resource_type if path.rstrip('/').endswith(resource_type) else ''}?{query}"

    def _bundle(self, response: httpx2.Response, what: str) -> Json:
        if response.status_code in {404, 405}:
            raise UnavailableError(f"HTTP {response.status_code} for {what}: check the FHIR server's address")
        return _resource_in(_checked(response, what), "Bundle")

    def _request(self, method: str, path: str, body: Json | None = None) -> httpx2.Response:
        url = self._base + ("" if path[:1] in {"", "?"} else "/") + path
        # HAPI otherwise answers a repeated search from a cache.
        headers = {"Accept": FHIR_JSON, "Cache-Control": "no-cache"}
        if body is not None:
            headers["Content-Type"] = f"{FHIR_JSON}; charset=utf-8"
        may_renew = True
        for _ in range(_TRIES):
            token = self._token()
            authorization = {"Authorization": f"Bearer {token}"} if token else {}
            response = self._send(httpx2.Request(method, url, json=body, headers=headers | authorization))
            if response.status_code == 401 and self._tokens and may_renew:
                self._tokens.forget(token)
                may_renew = False
            # After a 5xx the server may still be at work on a batch, and a second one would double its resources.
            elif retry_after_in(response) is None or (method != "GET" and response.is_server_error):
                break
        return response

    def _token(self) -> str:
        if isinstance(self._options.auth, BearerToken):
            return self._options.auth.token
        return self._tokens.token(self._send) if self._tokens else ""

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        self._throttle.wait()
        if self._before_request:
            self._before_request()
        seconds = self._options.timeout_seconds
        request.extensions["timeout"] = httpx2.Timeout(seconds).as_dict()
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
        except httpx2.HTTPError as error:
            raise UnavailableError(f"cannot reach {request.url.host}: {type(error).__name__}") from None
        headers = {name: value for name, value in response.headers.items() if name in {"content-type", "retry-after"}}
        self._throttle.notice(response.status_code, retry_after_in(response))
        return httpx2.Response(response.status_code, headers=headers, content=bytes(body), request=request)


def encode(query: Query) -> str:
    return urlencode(query, safe=",", quote_via=quote)


def _checked(response: httpx2.Response, what: str) -> httpx2.Response:
    if response.is_success:
        return response
    raise _failure(response.status_code, what, _json(response), retry_after_in(response))


def _failure(status: int, what: str, outcome: Json, retry_after: float | None = None) -> FhirError:
    # An issue's diagnostics may quote the resource, so only its code is reported.
    codes = {str(issue.get("code")) for issue in outcome.get("issue", []) if isinstance(issue, dict)}
    details = "".join(f", {code}" for code in sorted(codes) if re.fullmatch(r"[a-z-]{1,20}", code))
    reason = f"the FHIR server refused {what} (HTTP {status}{details})"
    if 400 <= status < 500 and status not in _NOT_THE_DOCUMENTS_FAULT:
        return RejectedError(reason)
    if status == 429:
        retry_after = retry_after or 0
    return (NotOfferedError if status in (403, 501) else UnavailableError)(reason, retry_after)


def _entry_request(change: Create | Update) -> Json:
    resource = change.resource
    if isinstance(change, Create):
        condition = {"ifNoneExist": encode(change.query)} if change.query else {}
        return {"method": "POST", "url": resource["resourceType"], **condition}
    if not (version := resource.get("meta", {}).get("versionId")):
        raise UnavailableError("the FHIR server keeps no versions, so nothing can be changed safely")
    return {"method": "PUT", "url": reference_to(resource), "ifMatch": f'W/"{version}"'}


def _entry_status(answer: Json) -> int:
    digits = str(answer.get("response", {}).get("status"))[:3]
    return int(digits) if digits.isdecimal() else 502


def _entry_failure(answer: Json, what: str) -> FhirError:
    status = _entry_status(answer)
    if status == 500:
        # The server answered the batch, so it is up. Treating this as an outage would let one resource block the queue.
        return RejectedError(f"the FHIR server failed on {what} (HTTP 500)")
    return _failure(status, what, answer.get("response", {}).get("outcome", {}))


def _stored(answer: Json, change: Create | Update) -> Stored | FhirError:
    status, resource_type = _entry_status(answer), change.resource["resourceType"]
    if isinstance(change, Update):
        if status < 300 or status in {409, 412}:
            return Stored(reference=reference_to(change.resource), written=status < 300)
        return _entry_failure(answer, f"a change to a {resource_type}")
    if status == 412:
        return SeveralCopiesError(f"the FHIR server has a {resource_type} several times (HTTP 412)")
    if status >= 300:
        return _entry_failure(answer, f"a {resource_type}")
    reference = reference_to(answer["resource"]) if "id" in answer.get("resource", {}) else ""
    reference = relative(answer["response"].get("location", reference))
    if not reference.startswith(f"{resource_type}/"):
        return UnavailableError(f"the FHIR server did not say where it stored a {resource_type}")
    return Stored(reference=reference, written=status == 201)


def _json(response: httpx2.Response) -> Json:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _resource_in(response: httpx2.Response, resource_type: str) -> Json:
    resource = _json(response)
    if resource.get("resourceType") != resource_type:
        raise UnavailableError(f"the answer is not a FHIR {resource_type}: check the FHIR server's address")
    return resource
