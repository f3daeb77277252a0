"""Stores which patients have been merged. Messages are kept as they were sent, and read through these."""

from collections.abc import Callable, Iterable
from functools import partial

import sqlalchemy as sa

from codalta_integrations.submission import Reference, fingerprint
from codalta_worker.domain.mergers import Merger, surviving
from codalta_worker.ledger.database import upsert
from codalta_worker.ledger.numbers import keys_of
from codalta_worker.ledger.tables import mergers

_KEYED = sa.select(*mergers.c["pair", "merger"]).where(mergers.c.key.in_(sa.bindparam("keys", expanding=True)))


def add(connection: sa.Connection, merger: Merger) -> bool:
    """False if it was known already."""
    pair = fingerprint(merger.retired.key, merger.survivor.key)
    keys = keys_of(merger.retired) | keys_of(merger.survivor)
    if any(row.pair == pair and row.merger.at >= merger.at for row in connection.execute(_KEYED, {"keys": list(keys)})):
        return False
    insert = upsert(connection.dialect.name, mergers)
    insert = insert.on_conflict_do_update(index_elements=mergers.primary_key, set_={"merger": insert.excluded.merger})
    connection.execute(insert, [{"key": key, "pair": pair, "merger": merger} for key in keys])
    return True


def survivors(connection: sa.Connection, patients: Iterable[Reference]) -> Callable[[Reference], Reference]:
    """A function that says who each of those patients now is."""
    return partial(surviving, mergers=_connected(connection, patients))


def merged_into(connection: sa.Connection, patient: Reference) -> list[Reference]:
    """The names of the records that have been merged into this one."""
    found = _connected(connection, [patient])
    return [each.retired for each in found if surviving(each.retired, found).values & patient.values]


def _connected(connection: sa.Connection, patients: Iterable[Reference]) -> list[Merger]:
    """The mergers that share a number with them, directly or through others."""
    found: dict[str, Merger] = {}
    asked: set[str] = set()
    while keys := {key for patient in patients for key in keys_of(patient)} - asked:
        asked |= keys
        found |= {row.pair: row.merger for row in connection.execute(_KEYED, {"keys": list(keys)})}
        patients = [named for each in found.values() for named in (each.retired, each.survivor)]
    return [found[pair] for pair in sorted(found)]
