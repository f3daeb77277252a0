"""The fault run: `python -m tests.faults.run --help`. It fails if a document is lost or anything is doubled."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Annotated

import typer

from tests.faults.site import FAULTS, Site
from tests.faults.traffic import audit, in_sending_order, make_documents
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.servers import wait_for


def fault_run(folder, *, documents, faults, seed, deduplicate=True):
    """Counts each kind of problem found. The seed fixes the traffic and the faults' order, not their timing."""
    random = Random(seed)
    planned = make_documents(documents, random)
    messages = in_sending_order(planned, random)
    chosen = [FAULTS[number % len(FAULTS)] for number in range(faults)]
    random.shuffle(chosen)
    with Site() as site, ThreadPoolExecutor(2) as senders:
        site.start(folder, random)
        patients = {name: add_patient(site.fhir.url, name) for name in dict.fromkeys(each.patient for each in planned)}
        for name, patient in patients.items():
            add_encounter(site.fhir.url, name, patient)
        if not deduplicate:
            # The product has no such switch, so the three things that it relies on are taken from under it.
            site.sql("ALTER TABLE messages DROP CONSTRAINT uq_messages_key")
            site.before_insert("messages", "NEW.key = upper(NEW.key); RETURN NEW")
            site.before_insert("receipts", "RETURN NULL")
            site.fhir.lagging = True

        for number, fault in enumerate(chosen):
            share = messages[number * len(messages) // faults : (number + 1) * len(messages) // faults]
            sent = [senders.submit(site.send, message) for message in share]
            # Early in the burst, so that the rest of it meets the fault.
            sent[random.randrange(len(sent) // 3 + 1)].result()
            fault(site)
            for each in sent:
                each.result()
            site.await_ready()
            site.await_delivery()
            print(f"{number + 1:3} {fault.__name__:21} {site.backlog():4} jobs pending", flush=True)

        _drain(site)
        problems = audit(planned, patients, site.fhir)
        problems["documents held or failed"] = site.sql("SELECT count(*) FROM jobs WHERE document_id > 0")
        stored, distinct = (site.sql(f"SELECT count({what}) FROM messages") for what in ("*", "DISTINCT key"))
        problems["messages lost"], problems["messages stored twice"] = len(messages) - distinct, stored - distinct
    return problems


def _drain(site):
    """Waits for as long as the backlog shrinks."""
    while left := site.backlog():
        wait_for(lambda: site.backlog() < left, "the backlog to shrink")


def main(
    documents: Annotated[int, typer.Option(min=1)] = 2000,
    faults: Annotated[int, typer.Option(min=1)] = 3 * len(FAULTS),
    seed: int = 1,
    deduplicate: Annotated[bool, typer.Option(help="Turn this off to see the run fail.")] = True,
):
    """Send documents through real PostgreSQL, Redis and Celery to a fake FHIR server, under faults."""
    if faults > documents:
        raise typer.BadParameter("each fault needs at least one document")
    folder, started = Path(tempfile.mkdtemp(prefix="codalta-faults-")), time.monotonic()
    print(f"Logs are in {folder}")
    problems = fault_run(folder, documents=documents, faults=faults, seed=seed, deduplicate=deduplicate)
    print(f"\n{documents} documents, {faults} faults, {time.monotonic() - started:.0f} s")
    for problem, count in problems.items():
        print(f"{count:6} {problem}")
    raise typer.Exit(int(any(problems.values())))


if __name__ == "__main__":
    typer.run(main)
