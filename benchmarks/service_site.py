"""A throwaway installation on loopback: a listener, a worker for each queue, and the servers that they need."""

import re
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from codalta_integrations.hl7v2 import mllp
from codalta_worker.demo.samples import reports
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import mdm
from tests.support.servers import PATIENCE, Postgres, Process, Redis, accepts, free_port, wait_for
from tests.support.service import Listener, Worker, environment

# Each side codes this before the clock starts, so that what loads on first use is not timed.
WARM_UP = next(iter(reports().values()))


@dataclass(frozen=True, kw_only=True, slots=True)
class Usage:
    cpu_seconds: float
    memory_bytes: int
    peak_bytes: int


def usage(processes: Iterable[psutil.Process]) -> Usage:
    """The CPU time of them all, and the memory of the largest: PostgreSQL's processes share most of theirs."""
    cpu_seconds, memory, peak = 0.0, 0, 0
    for process in processes:
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            times = process.cpu_times()
            cpu_seconds += times.user + times.system + times.children_user + times.children_system
            memory = max(memory, process.memory_info().rss)
            if high_water := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, 1024 * int(high_water[1]))
    return Usage(cpu_seconds=cpu_seconds, memory_bytes=memory, peak_bytes=peak)


class Site:
    def __init__(self, stack: ExitStack, folder: Path, method: str) -> None:
        postgres, redis = stack.enter_context(Postgres(durable=True)), stack.enter_context(Redis())
        database_url, fhir_port = postgres.new_database(), free_port()
        self._fhir_url = f"http://127.0.0.1:{fhir_port}"
        env = environment(
            folder, database_url=database_url, broker_url=redis.url, fhir_url=self._fhir_url, method=method
        )
        fhir = Process([sys.executable, "-m", "tests.support.fake_fhir", fhir_port], folder / "fhir.log")
        self._listener = Listener("listen", folder, env)
        self._workers = {queue: Worker(folder, env, queue) for queue in ("coding", "delivery")}
        self._servers = {"PostgreSQL": postgres, "Redis": redis, "FHIR server (a fake)": fhir}
        programs = [fhir, self._listener, *self._workers.values()]
        for program in programs:
            stack.callback(program.kill)
            program.spawn()
        for program in programs:
            program.await_ready()
        wait_for(lambda: accepts(fhir_port), "the FHIR server")
        self._database = stack.enter_context(psycopg.connect(database_url, autocommit=True))
        self._admitted = 0

    def admit(self, texts: Iterable[str]) -> list[bytes]:
        """A message for each text, about a new patient and encounter that the FHIR server now has."""
        messages = []
        for text in texts:
            self._admitted += 1
            name = str(self._admitted)
            add_encounter(self._fhir_url, name, add_patient(self._fhir_url, name))
            messages.append(mdm(text, document=name, control_id=name, patient=name, visit=name))
        return messages

    def send(self, messages: Iterable[bytes]) -> None:
        """Over one connection, each after the acknowledgement of the one before."""
        acknowledgements = mllp.send(messages, "127.0.0.1", self._listener.mllp_port, PATIENCE)
        if not all(b"\rMSA|AA|" in each for each in acknowledgements):
            raise RuntimeError("the listener refused a report")

    def await_write_back(self, last: int) -> list[float]:
        """When each of the last documents was written, in the order of their arrival, as `time.time` counts."""
        while self._database.execute(
            "SELECT 1 FROM jobs WHERE state = 'waiting' AND document_id > 0 LIMIT 1"
        ).fetchone():
            if trouble := self._database.execute("SELECT detail FROM jobs WHERE reason IS NOT NULL").fetchone():
                raise RuntimeError(f"a document met trouble: {trouble[0]}")
            for worker in self._workers.values():
                worker.await_ready()
            time.sleep(0.25)
        written = self._database.execute(
            "SELECT delivered_at FROM documents WHERE delivered_at IS NOT NULL ORDER BY id"
        )
        times = [at.timestamp() for (at,) in written]
        if len(times) != self._admitted:
            raise RuntimeError(f"only {len(times)} of {self._admitted} documents were written")
        return times[-last:]

    def usages(self) -> dict[str, Usage]:
        found = {"listener": usage(_tree(self._listener))}
        for queue, worker in self._workers.items():
            parent, *children = _tree(worker)
            found |= {f"{queue} worker": usage(children), f"{queue} worker's parent": usage([parent])}
        return found | {name: usage(_tree(server)) for name, server in self._servers.items()}


@contextmanager
def running_site(method: str) -> Iterator[Site]:
    with ExitStack() as stack:
        site = Site(stack, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="codalta-benchmark-"))), method)
        site.send(site.admit([WARM_UP]))
        site.await_write_back(1)
        yield site


def _tree(program: Process) -> list[psutil.Process]:
    root = psutil.Process(program.process.pid)
    return [root, *root.children(recursive=True)]
