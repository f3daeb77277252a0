"""Whether the ledger can take a message. Reading it does not show that."""

import os

from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.tables import probes

# As much as a report, so that it needs new pages as a message does. Random, so that PostgreSQL cannot compress it.
_FILLER = os.urandom(16_000)


def require_writable(ledger: Ledger) -> None:
    """Raises LedgerUnavailableError, with the database's own reason, if a write does not commit."""
    with ledger.write() as connection:
        connection.execute(probes.insert(), {"filler": _FILLER})
        connection.execute(probes.delete())
