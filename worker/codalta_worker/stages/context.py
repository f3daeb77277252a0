"""What a stage works with, and how it says that it cannot finish."""

import time
from datetime import timedelta
from typing import Self

from codalta_worker import options
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.jobs import Claim
from codalta_worker.settings import Settings
from codalta_worker.states import Reason


class HoldError(Exception):
    """The document needs a person or another message. The text never quotes it."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class NotYetError(Exception):
    """Another job must finish first."""


class Context:
    """For one thread at a time."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.settings = settings
        self.ledger = ledger
        self.lease = timedelta(seconds=settings.lease_seconds)
        self.client = options.fhir_client(settings, self.keep_lease) if settings.fhir_url else None
        self._claim: Claim | None = None
        self._renewed_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.client:
            self.client.close()

    def begin(self, claim: Claim, asked_at: float) -> None:
        """`asked_at` is the monotonic time just before the claim."""
        self._claim, self._renewed_at = claim, asked_at

    def keep_lease(self) -> None:
        """Call before each slow step, which may then take half a lease. Raises LeaseLostError."""
        asked_at = time.monotonic()
        if self._claim and asked_at - self._renewed_at > self.settings.lease_seconds / 4:
            with self.ledger.write() as connection:
                jobs.renew(connection, self._claim, self.lease)
            self._renewed_at = asked_at
