"""Time one process's delivery to a slow FHIR server, beside another version's. Needs Linux and the test extra.

    git worktree add ../released 419642f
    python -m benchmarks.delivery ../released

Each version codes the same stays into a ledger of its own, untimed. Then one of its delivery workers, or its `serve`,
writes them to a fresh fake server. The clock runs from the first request to the last. Both versions use this
environment's libraries. PostgreSQL, and the SQLite of `serve`, commit to disk.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from codalta_worker.demo.samples import reports
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import mdm
from tests.support.servers import Postgres, Redis
from tests.support.service import Listener, Worker, environment

HERE = Path(__file__).parents[1]
_PACKAGES = ("models", "integrations", "worker")


@dataclass(frozen=True, kw_only=True, slots=True)
class Run:
    stays_a_second: float
    requests_a_stay: float
    codes_a_stay: float


class _TimedServer(FakeFhirServer):
    def __init__(self) -> None:
        super().__init__()
        self.answered: list[float] = []

    def answer(self, *request: object) -> object:
        self.answered.append(time.perf_counter())
        return super().answer(*request)


def measure(checkout: Path, command: str, stays: int, notes: int, latency: float) -> Run:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="codalta-benchmark-")))
        fhir, redis = stack.enter_context(_TimedServer()), stack.enter_context(Redis())
        settings = {"fhir_url": fhir.url, "broker_url": redis.url, "method": "lexicon"}
        if command == "worker":
            settings["database_url"] = stack.enter_context(Postgres(durable=True)).new_database()
        env = environment(folder, **settings)
        env["PYTHONPATH"] = os.pathsep.join(str(checkout.absolute() / package) for package in _PACKAGES)
        listener = stack.enter_context(Listener("listen", folder, env))
        listener.send(*_admit(fhir, stays, notes))
        with Worker(folder, env, "coding") as coder:
            _await(listener, "delivery", stays * notes, coder)

        fhir.latency = latency
        fhir.answered.clear()
        with Worker(folder, env, "delivery") if command == "worker" else Listener("serve", folder, env) as process:
            _await(listener, "written", stays * notes, process)
        return Run(
            stays_a_second=stays / (fhir.answered[-1] - fhir.answered[0] + latency),
            requests_a_stay=len(fhir.answered) / stays,
            codes_a_stay=sum(len(fhir.of_type(kind)) for kind in ("Condition", "Procedure")) / stays,
        )


def _admit(fhir: FakeFhirServer, stays: int, notes: int) -> list[bytes]:
    messages, texts = [], cycle(reports().values())
    for stay in map(str, range(1, stays + 1)):
        add_encounter(fhir.url, stay, add_patient(fhir.url, stay))
        names = (f"{stay}-{note}" for note in range(notes))
        messages += [mdm(next(texts), document=name, control_id=name, patient=stay, visit=stay) for name in names]
    return messages


def _await(listener: Listener, state: str, documents: int, working: Worker | Listener) -> None:
    while (counts := listener.counts()) != {state: documents}:
        if counts.keys() & {"held", "failed"}:
            raise RuntimeError(f"some documents met trouble: {counts}")
        working.await_ready()
        time.sleep(1)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = made.add_argument
    add("other", type=Path, help="a checkout of the version to compare with")
    add("--command", action="append", choices=["worker", "serve"], help="may be repeated (both)")
    add("--stays", type=int, default=100, help="(%(default)s)")
    add("--notes", type=int, default=1, help="in each stay (%(default)s)")
    add("--latency", type=float, default=0.15, help="seconds that each answer takes (%(default)s)")
    return made


def run(arguments: argparse.Namespace) -> None:
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"{'':16}{'stays a second':>16}{'requests a stay':>17}{'codes a stay':>14}")
    for command in arguments.command or ["worker", "serve"]:
        rates = []
        for name, checkout in (("other", arguments.other), ("this", HERE)):
            one = measure(checkout, command, arguments.stays, arguments.notes, arguments.latency)
            rates.append(one.stays_a_second)
            figures = f"{one.stays_a_second:16.2f}{one.requests_a_stay:17.2f}{one.codes_a_stay:14.1f}"
            print(f"{f'{name} {command}':16}{figures}", flush=True)
        print(f"{'ratio':16}{rates[1] / rates[0]:16.1f}")


if __name__ == "__main__":
    chosen = parser().parse_args()
    # Or the installed version would be timed in its place.
    if not (chosen.other / "worker" / "codalta_worker").is_dir():
        parser().error(f"{chosen.other} is not a checkout of Codalta")
    run(chosen)
