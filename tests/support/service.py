"""The real `codalta` command as a process, and a look at what it wrote."""

import base64
import os
import re
import subprocess
import sys
from collections import Counter

import httpx2

from codalta_integrations.hl7v2 import mllp
from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM
from tests.support.servers import PATIENCE, Process, free_port, wait_for

TOKEN = "token-of-the-tests"
WORKING = {"reading", "coding", "delivery", "sending"}


def environment(folder, **settings):
    defaults = {
        "data_dir": folder / "data",
        "device": "cpu",
        "api_token": TOKEN,
        "patient_system": PATIENT_SYSTEM,
        "encounter_system": ENCOUNTER_SYSTEM,
        "max_backoff_seconds": 1,
    }
    chosen = {f"CODALTA_{name.upper()}": str(value) for name, value in (defaults | settings).items()}
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("CODALTA_")}
    return inherited | {"OMP_NUM_THREADS": "1", "COLUMNS": "200"} | chosen


def codalta(*arguments, env):
    command = [sys.executable, "-m", "codalta_worker", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)


class Listener(Process):
    """`codalta serve` or `codalta listen`."""

    def __init__(self, command, folder, env):
        self.mllp_port, self.http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.env = env | {"CODALTA_MLLP_PORT": str(self.mllp_port), "CODALTA_HTTP_PORT": str(self.http_port)}
        log = folder / f"{command}-{self.http_port}.log"
        super().__init__([sys.executable, "-m", "codalta_worker", command], log, env=self.env)

    def ready(self):
        try:
            return self.http("GET", "/healthz").is_success
        except httpx2.TransportError:
            return False

    def http(self, method, path, token=TOKEN, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP on loopback: loading the trusted certificates for each call would only take time.
        options |= {"verify": False, "trust_env": False, "timeout": PATIENCE}
        return httpx2.request(method, self.url + path, headers=headers, **options)

    def send(self, *messages):
        """The acknowledgement code of each."""
        acknowledgements = mllp.send(messages, "127.0.0.1", self.mllp_port, PATIENCE)
        return [each.partition(b"\rMSA|")[2][:2].decode() for each in acknowledgements]

    def counts(self):
        return {state: count for state, count in self.http("GET", "/api/status").json().items() if count}

    def settle(self):
        """Wait until no work is left, and count the documents by state."""
        wait_for(lambda: not WORKING & set(self.counts()), "the backlog to empty")
        return self.counts()

    def document(self, sender_id):
        listed = self.http("GET", "/api/documents", params={"limit": 1000}).json()
        (found,) = (each["id"] for each in listed if each["sender_id"] == sender_id)
        return self.http("GET", f"/api/documents/{found}").json()

    def change(self, document, action, **fields):
        """Make a coder's change on the review page, as the token's holder."""
        version = re.search(r'data-version="(\d+)"', self.http("GET", f"/review/{document}").text)[1]
        page = self.http("POST", f"/review/{document}", data={"action": action, "version": version, **fields})
        assert page.is_success, re.findall(r'id="problem"[^>]*>([^<]*)', page.text)


class Worker(Process):
    def __init__(self, folder, env, *queues, module="codalta_worker"):
        self.metrics_port = free_port()
        self.heartbeat = folder / f"heartbeat-{self.metrics_port}"
        env = env | {"CODALTA_METRICS_PORT": str(self.metrics_port), "CODALTA_HEARTBEAT_FILE": str(self.heartbeat)}
        command = [sys.executable, "-m", module, "worker", *(f"--queue={queue}" for queue in queues)]
        super().__init__(command, folder / f"worker-{self.metrics_port}.log", env=env)

    def spawn(self):
        self.heartbeat.unlink(missing_ok=True)
        super().spawn()

    def ready(self):
        return self.heartbeat.exists()

    def metrics(self):
        return httpx2.get(f"http://127.0.0.1:{self.metrics_port}/metrics", trust_env=False, timeout=PATIENCE).text


def stands(resource):
    status = resource.get("status") or resource["verificationStatus"]["coding"][0]["code"]
    return status not in ("entered-in-error", "superseded")


def code_of(resource):
    return resource["code"]["coding"][0]["code"]


def doubled(resources):
    """Resources that say the same thing twice, judged by their meaning and not by the product's identifiers."""

    def meaning(resource):
        kind = resource["resourceType"]
        if kind == "DocumentReference":
            return kind, resource["subject"]["reference"], resource["content"][0]["attachment"]["data"]
        if kind == "Provenance":
            return kind, str(resource["target"]), str(resource["agent"]), str(resource["meta"]["tag"])
        if kind == "Device":
            return kind, str(resource.get("version"))
        return kind, resource["subject"]["reference"], str(resource.get("encounter")), code_of(resource)

    return [name for name, count in Counter(map(meaning, resources)).items() if count > 1]


def text_of(document_reference):
    return base64.b64decode(document_reference["content"][0]["attachment"]["data"]).decode()


def fragments(holder):
    """The reference, start and end of each evidence fragment of a Procedure or of one Condition.evidence."""
    found = []
    for extension in holder.get("extension", []):
        if extension["url"].endswith("/derivation-reference"):
            parts = {part["url"]: part for part in extension["extension"]}
            start, length = parts["offset"]["valueInteger"], parts["length"]["valueInteger"]
            found.append((parts["reference"]["valueReference"]["reference"], start, start + length))
    return found


def is_principal(resource):
    supports = (each for each in resource["extension"] if each["url"].endswith("/supporting-document"))
    return any(part["url"] == "principal" for support in supports for part in support["extension"])
