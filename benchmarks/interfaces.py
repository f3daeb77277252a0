"""Time each interface at its start, on a usual input and on ten times that. Needs Linux and the test extra.

    python -m benchmarks.interfaces [PART ...] [--scale 0.2]

A cell is seconds on the clock, then on the processors. `first` is a command on the least input, or a first request.
`ratio` is of processor time, and is above 10 where the work grows faster than its input. The service is
`codalta serve` on SQLite. A message's clock stops at its answer, and its processor time once it is coded and delivered.
"""

import argparse
import csv
import io
import json
import math
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import httpx2
import psutil
import pypdfium2 as pdfium

from benchmarks import worklist
from benchmarks.ledger_rows import Rows, insert_documents
from benchmarks.service_site import WARM_UP, usage
from codalta.corpus import TeachingDocument, read_reports
from codalta_integrations.attachments.pages.tesseract import missing_part
from codalta_worker.domain.decisions import ReviewDecision
from codalta_worker.ledger import tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.settings import Settings
from tests.support import files, messages
from tests.support.service import TOKEN, Listener, environment

_REPORTS = Path(__file__).parents[1] / "models/corpus/reports"
_FIRST_REPORT = "import sys; from codalta.coder import Coder; Coder.load().code(sys.argv[1])"
_IDLE_SHARE = 0.05
# Makes an input of that size, and returns the work to time.
Prepare = Callable[[int], Callable[[], object]]


class Cost(NamedTuple):
    clock: float
    processor: float


def _own_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work: Callable[[], object], processor: Callable[[], float] = _own_seconds) -> Cost:
    used, started = processor(), time.perf_counter()
    work()
    return Cost(time.perf_counter() - started, processor() - used)


def show(case: str, size: str, *costs: Cost | None) -> None:
    """The first, the usual and the tenfold cost."""
    cells = "".join(f"{cost.clock:10.3f}{cost.processor:8.3f}" if cost else f"{'':18}" for cost in costs)
    _, usual, tenfold = (*costs, None, None)[:3]
    ratio = f"{tenfold.processor / usual.processor:7.1f}" if tenfold and usual and usual.processor else ""
    print(f"{case:26}{size:>16}{cells}{ratio}", flush=True)


@dataclass
class Bench:
    folder: Path
    scale: float

    def __post_init__(self) -> None:
        found = [one for split in ("train", "decide") for one in read_reports(_REPORTS / split) if one.stay]
        # The middle half by length, so that ten times the reports is ten times the text.
        found = sorted(found, key=lambda one: len(one.text))[len(found) // 4 : -len(found) // 4]
        self._reports, self._numbers = cycle(Random(0).sample(found, len(found))), count(1)
        self.env = environment(self.folder)
        del self.env["OMP_NUM_THREADS"]

    def reports(self, wanted: int) -> list[TeachingDocument]:
        """The next ones, so that no cache knows them. A heading keeps `train` from leaving out those of the pack."""
        return [replace(one, text=f"INFORME DE ALTA\n{one.text}") for one in islice(self._reports, wanted)]

    def text(self, joined: int = 1) -> str:
        return "\n".join(one.text for one in self.reports(joined))

    def name(self) -> str:
        return str(next(self._numbers))

    def path(self, suffix: str = "", data: bytes | None = None) -> Path:
        path = self.folder / f"{self.name()}{suffix}"
        if data:
            path.write_bytes(data)
        return path

    def command(self, *arguments: object, **settings: str) -> Callable[[], object]:
        def run() -> None:
            command = [sys.executable, "-m", "codalta_worker", *map(str, arguments)]
            ended = subprocess.run(command, env=self.env | settings, capture_output=True, text=True)
            if ended.returncode:
                raise RuntimeError(ended.stderr)

        return run

    def compare(
        self, case: str, usual: int, unit: str, prepare: Prepare, first: int = 0, time_it: Callable[..., Cost] = timed
    ) -> None:
        usual = max(round(usual * self.scale), first, 1)
        costs = [time_it(prepare(size)) if size else None for size in (first, usual, 10 * usual)]
        show(case, f"{usual:,} {unit}", *costs)


def library(bench: Bench) -> None:
    command = [sys.executable, "-c", _FIRST_REPORT, bench.text()]
    show("import, load and code", "1 report", timed(partial(subprocess.run, command, env=bench.env, check=True)))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(_use_library, bench.folder, bench.scale).result()


def _use_library(folder: Path, scale: float) -> None:
    from codalta.coder import Coder
    from codalta.codes import Report

    bench, coder = Bench(folder, scale), Coder.load(device="cpu")

    def reports(wanted: int) -> list[Report]:
        return [Report(text=one.text) for one in bench.reports(wanted)]

    bench.compare("code_batch", 10, "reports", lambda size: partial(coder.code_batch, reports(size)), first=1)
    bench.compare("code", 3, "joined", lambda size: partial(coder.code, bench.text(size)))
    bench.compare("code_stay", 3, "notes", lambda size: partial(coder.code_stay, reports(size)))


def code(bench: Bench) -> None:
    def file(suffix: str, encode: Callable[[str], bytes], size: int) -> Callable[[], object]:
        return bench.command("code", bench.path(suffix, encode(bench.text(size))))

    def folder(suffix: str, encode: Callable[[str], bytes], options: str, size: int) -> Callable[[], object]:
        (made := bench.path()).mkdir()
        for number in range(size):
            (made / f"{number}{suffix}").write_bytes(encode(bench.text()))
        return bench.command("code", made, *options.split())

    bench.compare("code FILE.txt", 3, "joined", partial(file, ".txt", str.encode), first=1)
    bench.compare("code FILE.pdf", 3, "joined", partial(file, ".pdf", files.pdf), first=1)
    bench.compare("code FOLDER", 10, "reports", partial(folder, ".txt", str.encode, "--format json"))
    # Without the network, which would hide what a format costs.
    for form in ("json", "table", "fhir"):
        options = f"--method lexicon --format {form}"
        bench.compare(f"  lexicon, as {form}", 20, "reports", partial(folder, ".txt", str.encode, options))
    bench.compare("  lexicon, from PDFs", 20, "reports", partial(folder, ".pdf", files.pdf, "--method lexicon"))
    if not missing_part():
        scan = io.BytesIO()
        pdfium.PdfDocument(files.pdf(WARM_UP))[0].render(scale=200 / 72, grayscale=True).to_pil().save(scan, "TIFF")
        bench.compare(
            "  lexicon, from scans", 1, "page", partial(folder, ".tif", lambda _: scan.getvalue(), "--method lexicon")
        )


def lookup(bench: Bench) -> None:
    for arguments in ("--help", "search fx cadera dcha", "search --kind procedure tac", "explain I50.9"):
        show(arguments, "", timed(bench.command(*arguments.split())))


@contextmanager
def _serving(bench: Bench) -> Iterator[tuple[Listener, Callable[..., Cost]]]:
    """The service, and a stopwatch for it."""
    service = Listener("serve", bench.folder, bench.env | {"CODALTA_DATA_DIR": str(bench.path())})

    def processor() -> float:
        if stalled := service.settle().keys() & {"held", "failed"}:
            raise RuntimeError(f"a document is {stalled.pop()}")
        root = psutil.Process(service.process.pid)
        return usage([root, *root.children(recursive=True)]).cpu_seconds

    try:
        clock, used = timed(service.start).clock, 0.0
        # It goes on to build the review page's search, which the next rows would pay for.
        while (now := processor()) > used + _IDLE_SHARE:
            used = now
            time.sleep(1)
        show("serve, until it answers", "", Cost(clock, used))
        yield service, partial(timed, processor=processor)
    finally:
        if service.process:
            service.stop()
        service.kill()


def mllp(bench: Bench) -> None:
    def mdm(joined: int = 1, *, as_pdf: bool = False, stay: str = "") -> bytes:
        name, text = bench.name(), bench.text(joined)
        content: dict[str, Any] = {"body": [messages.encapsulated(files.pdf(text))]} if as_pdf else {"text": text}
        return bytes(messages.mdm(document=name, control_id=name, patient=stay or name, visit=stay or name, **content))

    def adt(event: str, stay: str) -> bytes:
        return bytes(messages.adt(event, control_id=bench.name(), patient=stay, visit=stay))

    def notes(size: int) -> list[bytes]:
        return [mdm(stay=stay) for stay in [bench.name()] * size]

    def updates(size: int) -> list[bytes]:
        return [adt("A08" if place else "A01", stay) for place, stay in enumerate([bench.name()] * size)]

    def send(batch: list[bytes]) -> None:
        if set(service.send(*batch)) != {"AA"}:
            raise RuntimeError("a message was refused")

    def compare(case: str, usual: int, unit: str, make: Callable[[int], list[bytes]], first: int = 0) -> None:
        bench.compare(case, usual, unit, lambda size: partial(send, make(size)), first, time_it)

    with _serving(bench) as (service, time_it):
        compare("MDM, a burst", 10, "messages", lambda size: [mdm() for _ in range(size)], first=1)
        compare("MDM, one text", 3, "joined", lambda size: [mdm(size)])
        compare("MDM, one PDF", 3, "joined", lambda size: [mdm(size, as_pdf=True)], first=1)
        compare("MDM, one stay", 3, "notes", notes)
        compare("ADT A01", 50, "messages", lambda size: [adt("A01", bench.name()) for _ in range(size)], first=1)
        compare("ADT A08, one stay", 20, "messages", updates)


def http(bench: Bench) -> None:
    def ask(method: str, path: str, body: object = None) -> Callable[[], object]:
        content = json.dumps(body) if body else None
        return lambda: client.request(method, path, content=content).raise_for_status()

    def document(joined: int) -> object:
        name = bench.name()
        return messages.document_reference(bench.text(joined), patient=name, id=name)

    def bundle(size: int) -> object:
        return {"resourceType": "Bundle", "type": "batch", "entry": [{"resource": document(1)} for _ in range(size)]}

    def texts(size: int) -> Callable[[], object]:
        requests = [ask("POST", "/api/code", {"text": bench.text()}) for _ in range(size)]
        return lambda: [request() for request in requests]

    with (
        _serving(bench) as (service, time_it),
        httpx2.Client(base_url=service.url, timeout=120, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        compare = partial(bench.compare, time_it=time_it)
        compare("POST /api/code", 5, "requests", texts, first=1)
        compare("POST /api/code", 3, "joined", lambda size: ask("POST", "/api/code", {"text": bench.text(size)}))
        compare("POST /fhir, one document", 3, "joined", lambda size: ask("POST", "/fhir", document(size)), first=1)
        compare("POST /fhir, a Bundle", 10, "documents", lambda size: ask("POST", "/fhir", bundle(size)))
        compare("GET /api/stays", 10, "stays", lambda size: ask("GET", f"/api/stays?limit={min(size, 200)}"), first=1)


def _signed_stay(number: int, at: datetime, chance: Random) -> Rows:
    """One of the worklist's, with all its codes signed."""
    decide = partial(ReviewDecision, accepted=True, person="PRUEBA", at=at, poa="S")
    decisions = tuple(decide(kind=one.kind, code=one.code, principal=one.principal) for one in worklist.CODING.codes)
    changes: dict[object, dict[str, Any]] = {
        tables.documents: {"status": "current"},
        tables.reviews: {"decisions": decisions, "progress": "signed", "signed_at": at, "signed_by": "PRUEBA"},
    }
    return [(table, row | changes.get(table, {})) for table, row in worklist.rows(number, at, chance)]


def exports(bench: Bench) -> None:
    def export(what: str, suffix: str, size: int) -> Callable[[], object]:
        if not (folder := bench.folder / f"ledger-{size}").exists():
            folder.mkdir()
            chance, now = Random(0), datetime.now(UTC)
            with Ledger(Settings.model_construct(data_dir=folder).ledger_url) as ledger:
                insert_documents(ledger, (_signed_stay(at, now, chance) for at in range(1, size + 1)), worklist.CHUNK)
        out = bench.path(suffix)
        run = bench.command("export", what, out, CODALTA_DATA_DIR=str(folder))

        def checked() -> None:
            run()
            if suffix != ".xlsx" and out.read_bytes().count(b"\n") < size:
                raise RuntimeError("the export left stays out")

        return checked

    for what, suffix in (("cmbd", ".csv"), ("cmbd", ".xlsx"), ("training", ".jsonl"), ("audit", ".csv")):
        bench.compare(f"export {what} {suffix}", 500, "stays", partial(export, what, suffix), first=1)


def _discharges(bench: Bench, size: int) -> Path:
    path = bench.path(".csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter=";")
        table.writerow(["id", "NHC", "texto", "DP", "diagnósticos", "procedimientos"])
        for number, one in enumerate(bench.reports(size)):
            assert one.stay
            codes = one.stay.principal, " ".join(one.stay.diagnoses), " ".join(one.stay.procedures)
            table.writerow([number, number, one.text, *codes])
    return path


def audit(bench: Bench) -> None:
    def prepare(size: int) -> Callable[[], object]:
        return bench.command("audit", _discharges(bench, size), "--out", bench.path(".xlsx"))

    bench.compare("audit", 20, "reports", prepare, first=1)


def train(bench: Bench) -> None:
    def prepare(size: int) -> Callable[[], object]:
        return bench.command("train", _discharges(bench, size), "--out", bench.path())

    # It refuses a much smaller table.
    bench.compare("train", max(40, math.ceil(40 / bench.scale)), "reports", prepare)


PARTS = {part.__name__: part for part in (library, code, lookup, mllp, http, exports, audit, train)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part called {unknown.pop()}")
    # As in an installation: Python keeps its bytecode, and the coder takes every core.
    for name in ("PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS"):
        os.environ.pop(name, None)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"{'':26}{'usual size':>16}{'first':>18}{'usual':>18}{'ten times':>18}{'ratio':>7}")
    with tempfile.TemporaryDirectory(prefix="codalta-benchmark-") as folder:
        bench = Bench(Path(folder), arguments.scale)
        for name in arguments.parts or PARTS:
            PARTS[name](bench)


if __name__ == "__main__":
    main()
