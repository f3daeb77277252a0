"""Runs `codalta serve` in a scratch folder, sends it the samples over MLLP, and prints the codes that its API gives.

It prints no confidences, since those vary between CPUs.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import typer
from pydantic import TypeAdapter

from codalta.codes import Code, Coding, Kind, Status, with_typed_reasons
from codalta.errors import InputError
from codalta.reasons import Cause
from codalta_integrations.hl7v2 import mllp
from codalta_integrations.hl7v2.ack import is_positive
from codalta_worker.demo import samples
from codalta_worker.domain.states import DOCUMENT_STAGES, State
from codalta_worker.settings import PREFIX, variable

_EVIDENCE_WIDTH = 38
_REMARK_WIDTH = 39
_COLOURS = {Status.PROPOSED: "green", Status.REVIEW: "yellow", Status.EXCLUDED: "bright_black"}

_HOST = "127.0.0.1"
_FOLDER_PREFIX = "codalta-demo-"
# An empty file in the folder of a demo that was kept running.
_KEPT = "kept"

_PATIENCE_SECONDS = 150
# Any other setting might send the samples to a real database or FHIR server.
_INHERITED = [variable(name) for name in ("pack", "device", "site_dir")]

_Found = TypeVar("_Found")


@dataclass(frozen=True, kw_only=True, slots=True)
class _RunningService:
    process: subprocess.Popen[bytes]
    log: Path
    mllp_port: int
    url: str
    token: str

    def code(self, messages: list[bytes]) -> dict[str, Coding]:
        """Send the messages and wait until they are written back. The keys are the sender's ids."""
        for acknowledgement in mllp.send(messages, _HOST, self.mllp_port, _PATIENCE_SECONDS):
            if not is_positive(acknowledgement):
                raise InputError(f"a report was refused; the service's log is {self.log}")
        headers = {"Authorization": f"Bearer {self.token}"}
        with httpx2.Client(base_url=self.url, headers=headers, timeout=_PATIENCE_SECONDS, trust_env=False) as api:
            try:
                documents = _wait_for(lambda: _finished_documents(api), self.process, self.log)
                return {document["sender_id"]: _coding(api, document) for document in reversed(documents)}
            except httpx2.TransportError:
                raise _stopped(self.log) from None


def run(*, keep_running: bool) -> None:
    if keep_running and _last_kept():
        typer.echo("This is a new demo. To go on with the last one instead, stop now and use --resume.")
    folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX))
    samples.save(folder / "reports")
    messages = samples.messages()
    typer.echo(f"Starting the service, and sending it {len(messages)} model-written discharge reports over HL7 v2.")
    with _start(folder) as running:
        for name, coding in running.code(messages).items():
            typer.secho(f"\n{name}", bold=True)
            typer.echo("\n".join(_summary(coding)))
        typer.echo("\n* is the principal diagnosis. Only proposed codes are written back, for a coder to sign.")
        typer.echo(f"Reports:      {folder / 'reports'}\nFHIR Bundles: {folder / 'outbox'}")
        if keep_running:
            _stay(running, folder)
        else:
            typer.echo("To open the review page, add --keep-running (with make, ARGS=--keep-running).")


def resume() -> None:
    if not (folder := _last_kept()):
        raise InputError("there is no demo to resume; start one with `codalta demo --keep-running`")
    typer.echo(f"Resuming the demo in {folder}")
    with _start(folder) as running:
        _stay(running, folder)


def _last_kept() -> Path | None:
    """Anyone may make a folder of that name in the shared one, so only the user's own count."""
    folders = Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*")
    kept = (each for each in folders if each.lstat().st_uid == os.getuid() and (each / _KEPT).exists())
    return max(kept, key=lambda each: (each / _KEPT).stat().st_mtime, default=None)


def _stay(running: _RunningService, folder: Path) -> None:
    (folder / _KEPT).touch()
    with suppress(KeyboardInterrupt):
        typer.echo(f"MLLP:         {_HOST}:{running.mllp_port}")
        typer.echo(f"Review page:  {running.url}/review\nToken:        {running.token}")
        typer.echo("Sign in with the token. Press Ctrl-C to stop, and use --resume to go on later.")
        running.process.wait()


def _summary(coding: Coding) -> Iterator[str]:
    """A line of at most 100 columns for each code, but for those that a finer code replaced."""
    shown = [code for code in coding.codes if not (code.why and code.why.cause is Cause.REPLACED)]
    for status, colour in _COLOURS.items():
        codes = sorted((code for code in shown if code.status is status), key=_place)
        for number, code in enumerate(codes):
            label = f"{status if number == 0 else '':10}{code.code + ('*' if code.principal else ''):9}"
            evidence = textwrap.shorten(_quotes(code), _EVIDENCE_WIDTH, placeholder="…")
            remark = textwrap.shorten(code.reason or code.title or "", _REMARK_WIDTH, placeholder="…")
            yield f"  {typer.style(label, fg=colour)}{evidence:{_EVIDENCE_WIDTH}}  {remark}"


def _place(code: Code) -> tuple[bool, bool, int, str]:
    """Sorts the principal diagnosis first, then other diagnoses, then procedures, each in the report's order."""
    start = min((evidence.spans[0].start for evidence in code.evidence), default=0)
    return not code.principal, code.kind is Kind.PROCEDURE, start, code.code


def _quotes(code: Code) -> str:
    """As many whole quotes as fit, and the number left out."""
    quotes = list({evidence.text.casefold(): f"«{evidence.text}»" for evidence in code.evidence}.values())
    text = " ".join(quotes)
    for left_out in range(1, len(quotes)):
        if len(text) > _EVIDENCE_WIDTH:
            text = f"{' '.join(quotes[:-left_out])} +{left_out}"
    return text


@contextmanager
def _start(folder: Path) -> Iterator[_RunningService]:
    # SIGTERM acts like Ctrl-C, so that the service is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    environment = {
        name: value for name, value in os.environ.items() if name in _INHERITED or not name.upper().startswith(PREFIX)
    }
    environment |= {variable("data_dir"): str(folder), variable("mllp_port"): "0", variable("http_port"): "0"}
    environment[variable("coder_processes")] = "1"
    command = [sys.executable, "-P", "-m", "codalta_worker", "serve"]
    log = folder / "service.log"
    with (
        log.open("wb") as stream,
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=stream) as process,
    ):
        try:
            ports = _wait_for(lambda: _ports(log), process, log)
            yield _RunningService(
                process=process,
                log=log,
                mllp_port=ports["mllp_port"],
                url=f"http://{_HOST}:{ports['http_port']}",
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
