"""Time the service, on its own throwaway PostgreSQL, Redis and FHIR server. Needs Linux and the test extra.

    python -m benchmarks.service CORPUS                   # throughput, then latency at half of it
    python -m benchmarks.service CORPUS --part latency --rate 4
    python -m benchmarks.service CORPUS --part memory
    python -m benchmarks.service --part ledger

The coder gets one thread, which leaves the other core of a small machine to everything else. PostgreSQL commits to
disk. The FHIR server is the tests' fake, which answers at once; `benchmarks.delivery` times a slow one.
"""

import argparse
import os
from pathlib import Path

from benchmarks import service_ledger, service_traffic
from benchmarks.corpus import read_corpus
from codalta.errors import InputError


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = made.add_argument
    add("corpus", nargs="?", type=Path, help="a folder of .txt reports, or a .jsonl.gz with a text field")
    add("--part", action="append", choices=["throughput", "latency", "memory", "ledger"], help="may be repeated")
    add("--method", choices=["fused", "lexicon"], default="fused", help="how both sides code (%(default)s)")
    add("--documents", type=int, default=250, help="for throughput, at most (%(default)s)")
    add("--paced-documents", type=int, default=200, help="for latency, at most (%(default)s)")
    add("--rate", type=float, help="arrivals a second, for latency (half the throughput, which is then measured)")
    add("--memory-documents", type=int, default=5000, help="for memory (%(default)s)")
    add("--ledger-documents", type=int, default=10_000, help="in the smaller ledger (%(default)s)")
    add("--repeats", type=int, default=31, help="of each operation on a ledger (%(default)s)")
    return made


def run(arguments: argparse.Namespace) -> None:
    parts, rate = set(arguments.part or ["throughput", "latency"]), arguments.rate
    if parts != {"ledger"} and not arguments.corpus:
        raise InputError("name a corpus")
    texts = read_corpus(arguments.corpus) if arguments.corpus else []
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    if "throughput" in parts or ("latency" in parts and not rate):
        measured = service_traffic.throughput(texts[: arguments.documents], arguments.method)
        rate = rate or measured / 2
    if "latency" in parts:
        service_traffic.latency(texts[: arguments.paced_documents], arguments.method, rate)
    if "memory" in parts:
        service_traffic.memory(texts, arguments.method, arguments.memory_documents)
    if "ledger" in parts:
        service_ledger.scaling(arguments.ledger_documents, arguments.repeats)


if __name__ == "__main__":
    try:
        run(parser().parse_args())
    except InputError as error:
        parser().error(str(error))
