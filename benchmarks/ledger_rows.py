"""Fill a ledger with generated rows, faster than the service would file them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa

from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.schema import migrate

Rows = Iterable[tuple[sa.Table, dict[str, Any]]]


def insert_documents(ledger: Ledger, documents: Iterable[Rows], per_transaction: int) -> None:
    migrate(ledger)
    remaining = iter(documents)
    while chunk := list(islice(remaining, per_transaction)):
        by_table = defaultdict(list)
        for table, row in chain.from_iterable(chunk):
            by_table[table].append(row)
        with ledger.write() as connection:
            for table, rows in by_table.items():
                connection.execute(table.insert(), rows)
    if ledger.url.get_backend_name() != "sqlite":
        # As autovacuum would have done by now.
        with ledger.write() as connection:
            connection.exec_driver_sql("ANALYZE")
