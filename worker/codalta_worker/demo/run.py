"""Starts `codalta serve` in a scratch folder and uses it as a hospital would: MLLP in, the API to look."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from pydantic import TypeAdapter
from rich.console import Console

from codalta.codes import Coding
from codalta.errors import InputError
from codalta_integrations.hl7v2 import mllp
from codalta_worker.coding_files.table import print_coding
from codalta_worker.demo import samples
from codalta_worker.settings import PREFIX, variable
from codalta_worker.states import DOCUMENT_STAGES, State

_HOST = "127.0.0.1"
_PATIENCE_SECONDS = 150
# Any other setting might send the samples to a real database or FHIR server.
_INHERITED = [variable(name) for name in ("pack", "device", "site_dir")]


def run(*, keep_running: bool) -> None:
    console = Console(markup=False, highlight=False)
    folder = Path(tempfile.mkdtemp(prefix="codalta-demo-"))
    # So that the service is stopped however the demo is.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console.print("Starting the service and loading the model…")
    with _service(folder) as process:
        listening = _await_listening(process, folder / "service.log")
        address, token = f"http://{_HOST}:{listening['http_port']}", (folder / "api-token").read_text().strip()
        acknowledgements = mllp.send(samples.messages(), _HOST, listening["mllp_port"])
        accepted = sum(b"\rMSA|AA|" in acknowledgement for acknowledgement in acknowledgements)
        console.print(f"Sent {len(acknowledgements)} model-written discharge reports over MLLP; {accepted} accepted.")
        with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api:
            for document in _await_documents(api, folder / "service.log"):
                _show(console, api.get(f"/api/documents/{document['id']}").json())
        console.print("\nOnly proposed codes are written back. Set CODALTA_FHIR_URL to write them to a server.")
        console.print(f"Review page, while the demo runs: {address}/review", soft_wrap=True)
        if not keep_running:
            console.print("To keep the service up and open its review page: make demo ARGS=--keep-running")
            return
        console.print(f"\nMLLP:  {_HOST}:{listening['mllp_port']}\nHTTP:  {address}\nToken: {token}", soft_wrap=True)
        console.print("Sign in to the review page with the token. Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            process.wait()


@contextmanager
def _service(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    environment = {
        name: value for name, value in os.environ.items() if name in _INHERITED or not name.upper().startswith(PREFIX)
    }
    environment |= {variable("data_dir"): str(folder), variable("mllp_port"): "0", variable("http_port"): "0"}
    command = [sys.executable, "-P", "-m", "codalta_worker", "serve"]
    with (
        (folder / "service.log").open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def _await_listening(process: subprocess.Popen[bytes], log: Path) -> dict[str, Any]:
    for _ in _ticks(log):
        lines = log.read_text(encoding="utf-8").splitlines(keepends=True)
        if process.poll() is not None:
            raise InputError(f"the service did not start:\n{log.read_text(encoding='utf-8')}")
        for line in lines:
            if '"listening"' in line and line.endswith("\n"):
                return dict(json.loads(line))
    raise AssertionError


def _await_documents(api: httpx.Client, log: Path) -> list[dict[str, Any]]:
    for _ in _ticks(log):
        documents = api.get("/api/documents", timeout=_PATIENCE_SECONDS).json()
        if not any(document["state"] in DOCUMENT_STAGES for document in documents):
            return list(reversed(documents))
    raise AssertionError


def _ticks(log: Path) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.2)
    raise InputError(f"the service is taking too long; its log is {log}")


def _show(console: Console, detail: dict[str, Any]) -> None:
    document = detail["document"]
    if document["state"] != State.WRITTEN:
        raise InputError(f"{document['sender_id']} is {document['state']}: {document['detail']}")
    console.print()
    print_coding(console, document["sender_id"], TypeAdapter(Coding).validate_python(detail["coding"]))
    console.print(f"FHIR Bundle: {detail['written'][0]}", soft_wrap=True)
