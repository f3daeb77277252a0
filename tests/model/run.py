"""The model run: `python -m tests.model.run --help`. It fails if a record differs from the model and nobody is told."""

import logging
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated
from unittest.mock import patch

import typer

from codalta_worker.ledger.receipts import LedgerReceipts
from tests.model.judging import DIFFERENT, SHARED, SIGNED, judge
from tests.model.lives import make_family
from tests.model.world import World, own_clock

# Each round has a ledger and a server of its own.
ROUND_DOCUMENTS = 40
FAULTS = ("lag", "late_write", "lost_reply", "refusal", "receiver_outage", "kill", "restore")


def model_run(folder, *, documents, seed, first_round=0, reconciler=True, receipts=True, mapping=map):
    """Counts the messages, the faults, and the documents by how their patients' records ended."""
    play = partial(_isolated_round, folder, seed, reconciler, receipts)
    return sum(mapping(play, range(first_round, first_round + documents // ROUND_DOCUMENTS)), Counter())


def _isolated_round(folder, seed, reconciler, receipts, number):
    with tempfile.TemporaryDirectory(dir=folder) as own, ExitStack() as stack:
        if not receipts:
            # The product has no such switch.
            stack.enter_context(patch.object(LedgerReceipts, "own", lambda _: set()))
            stack.enter_context(patch.object(LedgerReceipts, "named", lambda *_: set()))
        stack.enter_context(own_clock(Random(f"{seed}.{number}")))
        try:
            return _round(Path(own), Random(f"{seed}.{number}"), number, reconciler)
        except Exception:
            print(f"Round {number} did not end: {traceback.format_exc()}", flush=True)
            return Counter({DIFFERENT: ROUND_DOCUMENTS})


def _round(folder, random, number, reconciler):
    # A lagging search alone must do no harm even for a moment, so every fourth round is judged before it catches up.
    only_lag = number % 4 == 0
    families = [
        make_family(f"R{number}F{place}", random, may_link=not only_lag) for place in range(ROUND_DOCUMENTS // 2)
    ]
    messages = _in_arrival_order(families, random)
    faults = (
        {0: "lag"} if only_lag else dict(zip(random.sample(range(len(messages)), len(FAULTS)), FAULTS, strict=True))
    )
    with World(
        folder, random, [name for family in families for name in (*family.patients, family.survivor) if name]
    ) as world:
        for place, message in enumerate(messages):
            if fault := faults.get(place):
                getattr(world, "back_up" if fault == "restore" else fault)()
            world.send(message)
            for _ in range(random.randrange(4)):
                world.work()
            if random.random() < 0.2:
                world.sign()
            if world.unsaved is not None and (random.random() < 0.08 or place == len(messages) - 1):
                world.restore()
        if only_lag:
            world.drain()
        else:
            world.heal()
            if reconciler:
                world.reconcile()
        mergers = sum(bool(family.survivor) for family in families)
        return judge(world, families) + Counter(messages=len(messages), faults=len(faults), mergers=mergers)


def _in_arrival_order(families, random):
    """Mostly as they were sent, with some overtaking and some resends."""
    timed = []
    for place, family in enumerate(families):
        spread = random.choice([0, 0, 3, 30])
        for step, message in enumerate(family.messages):
            timed.append((place * 2 + step + random.uniform(0, spread), message))
            if random.random() < 0.1:
                timed.append((timed[-1][0] + random.uniform(0, 10), message))
    return [message for _, message in sorted(timed, key=lambda each: each[0])]


def main(
    documents: Annotated[int, typer.Option(min=ROUND_DOCUMENTS)] = 20_000,
    seed: int = 1,
    first_round: Annotated[int, typer.Option(help="With --documents 40, repeats the round that a failure names.")] = 0,
    processes: Annotated[int | None, typer.Option(min=1, help="By default, one for each core.")] = None,
    reconciler: Annotated[bool, typer.Option(help="Turn this off to see the run fail.")] = True,
    receipts: Annotated[bool, typer.Option(help="Turn this off to see the run fail.")] = True,
):
    """Drive random lives of documents through faults, and compare each record with a simple model."""
    logging.disable(logging.WARNING)
    started = time.monotonic()
    with ProcessPoolExecutor(processes) as pool:
        parts = {"reconciler": reconciler, "receipts": receipts}
        totals = model_run(None, documents=documents, seed=seed, first_round=first_round, mapping=pool.map, **parts)
    counted = ", ".join(f"{totals[name]} {name}" for name in ("messages", "faults", "mergers", SHARED, SIGNED))
    print(f"{counted}, {time.monotonic() - started:.0f} s. Documents:")
    for verdict in ("exact", "flagged", "held", DIFFERENT):
        print(f"{totals[verdict]:6} {verdict}")
    raise typer.Exit(int(bool(totals[DIFFERENT])))


if __name__ == "__main__":
    typer.run(main)
