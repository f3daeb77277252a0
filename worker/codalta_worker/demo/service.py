"""`codalta serve` in a scratch folder, used as a hospital would: MLLP in, the API to look."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from pydantic import TypeAdapter

from codalta.codes import Coding, with_typed_reasons
from codalta.errors import InputError
from codalta_integrations.hl7v2 import mllp
from codalta_integrations.hl7v2.ack import is_positive
from codalta_worker.domain.states import DOCUMENT_STAGES, State
from codalta_worker.settings import PREFIX, variable

HOST = "127.0.0.1"

_PATIENCE_SECONDS = 150
# Any other setting might send the samples to a real database or FHIR server.
_INHERITED = [variable(name) for name in ("pack", "device", "site_dir")]

_Found = TypeVar("_Found")


@dataclass(frozen=True, kw_only=True, slots=True)
class RunningService:
    process: subprocess.Popen[bytes]
    log: Path
    mllp_port: int
    url: str
    token: str

    def code(self, messages: list[bytes]) -> dict[str, Coding]:
        """Send the messages and wait until they are written back. The keys are the sender's ids."""
        for acknowledgement in mllp.send(messages, HOST, self.mllp_port, _PATIENCE_SECONDS):
            if not is_positive(acknowledgement):
                raise InputError(f"a report was refused; the service's log is {self.log}")
        headers = {"Authorization": f"Bearer {self.token}"}
        with httpx2.Client(base_url=self.url, headers=headers, timeout=_PATIENCE_SECONDS, trust_env=False) as api:
            try:
                documents = _wait_for(lambda: _finished_documents(api), self.process, self.log)
                return {document["sender_id"]: _coding(api, document) for document in reversed(documents)}
            except httpx2.TransportError:
                raise _stopped(self.log) from None


@contextmanager
def start(folder: Path) -> Iterator[RunningService]:
    environment = {
        name: value for name, value in os.environ.items() if name in _INHERITED or not name.upper().startswith(PREFIX)
    }
    environment |= {variable("data_dir"): str(folder), variable("mllp_port"): "0", variable("http_port"): "0"}
    command = [sys.executable, "-P", "-m", "codalta_worker", "serve"]
    log = folder / "service.log"
    with (
        log.open("wb") as stream,
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=stream) as process,
    ):
        try:
            ports = _wait_for(lambda: _ports(log), process, log)
            yield RunningService(
                process=process,
                log=log,
                mllp_port=ports["mllp_port"],
                url=f"http://{HOST}:{ports['http_port']}",
                token=(folder / "api-token").read_text(encoding="utf-8").strip(),
            )
        finally:
            process.terminate()


def _wait_for(look: Callable[[], _Found | None], process: subprocess.Popen[bytes], log: Path) -> _Found:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if process.poll() is not None:
            raise _stopped(log)
        if (found := look()) is not None:
            return found
        time.sleep(0.1)
    raise InputError(f"the service is taking too long; its log is {log}")


def _stopped(log: Path) -> InputError:
    return InputError(f"the service stopped:\n{log.read_text(encoding='utf-8').rstrip()}")


def _ports(log: Path) -> dict[str, Any] | None:
    """The log line that gives the ports that the service chose, once it is there."""
    *whole_lines, _ = log.read_text(encoding="utf-8").split("\n")
    return next((json.loads(line) for line in whole_lines if '"listening"' in line), None)


def _finished_documents(api: httpx2.Client) -> list[dict[str, Any]] | None:
    documents: list[dict[str, Any]] = api.get("/api/documents").json()
    return None if any(document["state"] in DOCUMENT_STAGES for document in documents) else documents


def _coding(api: httpx2.Client, document: dict[str, Any]) -> Coding:
    if document["state"] != State.WRITTEN:
        raise InputError(f"{document['sender_id']} is {document['state']}: {document['detail']}")
    coding = api.get(f"/api/documents/{document['id']}").json()["coding"]
    return TypeAdapter(Coding).validate_python(with_typed_reasons(coding))
