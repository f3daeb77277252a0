"""A fake FHIR server, for what the real one lacks: paging, 429, OAuth, faults and speed. It validates nothing."""

import json
import re
import sys
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class FakeFhirServer:
    def __init__(self, page_size=1000, port=0, tls=None):
        self.page_size = page_size
        # By "Type/id".
        self.resources = {}
        # Method, path and headers of each request.
        self.requests = []
        # Seconds that each answer takes over a socket. Others are answered meanwhile.
        self.latency = 0
        # Answers 503 to everything.
        self.down = False
        # So many writes are carried out and then not answered.
        self.drop_replies = 0
        # Statuses and headers that answer the next requests.
        self.scripted = []
        # A search, a conditional create's too, misses what was created while this is set, until `catch_up`.
        self.lagging = False
        # So many batches that write are not answered, and are carried out only by `catch_up`.
        self.late_writes = 0
        # The search parameters that a conditional create may use.
        self.conditions = {"identifier", "_tag", "url"}
        # The references that answer 410.
        self.deleted = set()
        # Given a resource that is about to be stored, may return a status to refuse it with.
        self.refuse = lambda resource: None
        # Given a token request's form and headers, says whether to grant it. Once set, every request needs a token.
        self.grant = None
        self.tokens = []
        self._unindexed, self._late = [], []
        self._index = defaultdict(dict)
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.fake = self
        self._server.handle_error = lambda *_: None  # Clients are killed on purpose.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = self.link_base = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def of_type(self, resource_type):
        with self._lock:
            return [each for each in self.resources.values() if each["resourceType"] == resource_type]

    def add(self, resource, reference):
        meta = resource.get("meta", {}) | {"versionId": "1", "lastUpdated": datetime.now(UTC).isoformat()}
        self._keep(reference, resource | {"id": reference.partition("/")[2], "meta": meta})

    def catch_up(self):
        """Carry out the late writes, and let searches find everything."""
        with self._lock:
            while self._late:
                self._batch(self._late.pop(0))
            self.lagging = False
            while self._unindexed:
                reference = self._unindexed.pop(0)
                self._keep(reference, self.resources[reference])

    def restore(self, resources):
        """Take on another fake's resources, with their ids and versions."""
        for reference, resource in resources.items():
            self._keep(reference, resource)

    def answer(self, method, target, headers, body):
        """Status, headers and body; or None, to hang up."""
        with self._lock:
            self.requests.append((method, target, headers))
            if self.down:
                return 503, {}, {}
            if self.scripted:
                return *self.scripted.pop(0), {}
            entries = json.loads(body)["entry"] if (method, target.strip("/")) == ("POST", "") else []
            writes = any(each["request"]["method"] != "GET" for each in entries) if entries else method != "GET"
            if self.late_writes and entries and writes:
                self.late_writes -= 1
                self._late.append(entries)
                return None
            status, resource = self._authorize(target, headers, body) or (
                self._batch(entries) if entries else self._route(method, target, headers, body)
            )
            if self.drop_replies and writes:
                self.drop_replies -= 1
                return None
            return status, {}, resource

    def _authorize(self, target, headers, body):
        if target == "/.well-known/smart-configuration":
            return 200, {"token_endpoint": f"{self.url}/token"}
        if target == "/token":
            if not self.grant(dict(parse_qsl(body.decode())), headers):
                return 401, {"error": "invalid_client"}
            self.tokens.append(f"token-{len(self.requests)}")
            return 200, {"access_token": self.tokens[-1], "expires_in": 300}
        if self.grant and headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 401, {}
        return None

    def _route(self, method, target, headers, body):
        address = urlsplit(target)
        path = address.path.strip("/")
        if method == "POST":
            return 201, self._store(json.loads(body))
        if "/" not in path:
            return 200, self._page(path, parse_qsl(address.query))
        if path in self.deleted:
            return 410, {}
        if path not in self.resources:
            return 404, {}
        if method == "GET":
            return 200, self.resources[path]
        current = f'W/"{self.resources[path]["meta"]["versionId"]}"'
        return (200, self._store(json.loads(body), path)) if headers.get("If-Match", current) == current else (412, {})

    def _batch(self, entries):
        answers = [self._batch_entry(entry) for entry in entries]
        return 200, {"resourceType": "Bundle", "type": "batch-response", "entry": answers}

    def _batch_entry(self, entry):
        request, resource = entry["request"], entry.get("resource")
        if request["method"] == "PUT" and (status := self.refuse(resource)):
            return {"response": {"status": str(status)}}
        if request["method"] != "POST":
            headers, body = {"If-Match": request.get("ifMatch")}, json.dumps(resource)
            status, found = self._route(request["method"], request["url"], headers, body)
            return {"response": {"status": str(status)}, "resource": found}
        condition = parse_qsl(request.get("ifNoneExist", ""))
        if not dict(condition).keys() <= self.conditions:
            return {"response": {"status": "400"}}
        found = list(self._search(resource["resourceType"], condition)) if condition else []
        if status := 412 if len(found) > 1 else self.refuse(resource):
            issue = {"severity": "error", "code": "invalid", "diagnostics": json.dumps(resource)}
            return {"response": {"status": str(status), "outcome": {"issue": [issue]}}}
        stored = found[0] if found else self._store(resource)
        location = f"{self.url}/{stored['resourceType']}/{stored['id']}/_history/1"
        return {"response": {"status": "200 OK" if found else "201 Created", "location": location}}

    def _store(self, resource, reference=None):
        version = int(self.resources[reference]["meta"]["versionId"]) + 1 if reference else 1
        reference = reference or f"{resource['resourceType']}/{len(self.resources) + 1}"
        meta = resource.get("meta", {}) | {"versionId": str(version), "lastUpdated": datetime.now(UTC).isoformat()}
        return self._keep(reference, resource | {"id": reference.partition("/")[2], "meta": meta})

    def _keep(self, reference, stored):
        if self.lagging and (reference not in self.resources or reference in self._unindexed):
            self._unindexed.append(reference)
            self.resources[reference] = stored
            return stored
        self.resources[reference] = stored
        tokens = [("identifier", f"{each['system']}|{each['value']}") for each in stored.get("identifier", [])]
        tokens += [("_tag", f"{each['system']}|{each['code']}") for each in stored["meta"].get("tag", [])]
        for each in stored.get("type", {}).get("coding", []):
            tokens += [("type", each["code"]), ("type", f"{each.get('system')}|{each['code']}")]
        for token in [*tokens, ()]:
            self._index[stored["resourceType"], *token][reference] = None
        return stored

    def _search(self, resource_type, query):
        """By one of identifier, tag and type code, and by `_lastUpdated=ge`. Any other parameter is ignored."""
        keys = [(resource_type,)]
        for name, value in query:
            if name in {"identifier", "_tag", "type"}:
                keys = [(resource_type, name, re.sub(r"\\(.)", r"\1", each)) for each in re.split(r"(?<!\\),", value)]
        since = datetime.fromisoformat(dict(query).get("_lastUpdated", "ge2000-01-01T00:00Z")[2:])
        found = map(self.resources.get, dict.fromkeys(each for key in keys for each in self._index.get(key, ())))
        return (each for each in found if datetime.fromisoformat(each["meta"]["lastUpdated"]) >= since)

    def _page(self, resource_type, query):
        found = list(self._search(resource_type, query))
        start = int(dict(query).get("_offset", 0))
        end = start + self.page_size
        following = f"{self.link_base}/{resource_type}?{urlencode(dict(query) | {'_offset': end})}"
        return {
            "resourceType": "Bundle",
            "type": "searchset",
            "entry": [{"resource": resource} for resource in found[start:end]],
            "link": [{"relation": "next", "url": following}] if end < len(found) else [],
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.server.fake.latency)
        answer = self.server.fake.answer(self.command, self.path, self.headers, body)
        if answer is None:
            self.close_connection = True
            return
        status, headers, resource = answer
        data = json.dumps(resource).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/fhir+json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = _serve  # noqa: N815

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with FakeFhirServer(port=int(sys.argv[1])):
        threading.Event().wait()
