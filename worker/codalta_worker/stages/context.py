"""What a stage works with, and how it says that it cannot finish."""

import time
from datetime import timedelta
from typing import Self

from codalta_worker import options
from codalta_worker.domain.states import JobReason
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.jobs import Claim
from codalta_worker.settings import Settings


class HoldError(Exception):
    """The document must wait for a person or another message. The error's text never quotes the document."""

    def __init__(self, reason: JobReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class NotYetError(Exception):
    """Another job must finish first."""


class JobContext:
    """The settings, the ledger, the FHIR client and the running job's lease. For one thread at a time."""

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
        """Start timing the claim's lease. `asked_at` is the monotonic time just before the claim."""
        self._claim, self._renewed_at = claim, asked_at

    def keep_lease(self) -> None:
        """Renew the lease if needed, so that the next step may take half a lease. Raises LeaseLostError."""
        asked_at = time.monotonic()
        if self._claim and asked_at - self._renewed_at > self.settings.lease_seconds / 4:
            with self.ledger.write() as connection:
                jobs.renew(connection, self._claim, self.lease)
            self._renewed_at = asked_at
