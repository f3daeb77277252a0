"""What a stage works with, and how it says that it cannot finish."""

import time
from collections.abc import Sequence
from datetime import timedelta

from codalta_integrations.fhir.client.rest import FhirClient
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
    """The settings, the ledger, the FHIR client and the running jobs' lease. For one thread at a time."""

    def __init__(
        self, settings: Settings, ledger: Ledger, client: FhirClient | None, patience_seconds: float = 0
    ) -> None:
        """All of a process's threads share `client`. `patience_seconds` is how long a job may wait for a lock."""
        self.settings = settings
        self.ledger = ledger
        self.lease = timedelta(seconds=settings.lease_seconds)
        self.client = client.for_thread(self.keep_lease) if client else None
        self.patience_seconds = patience_seconds
        self.claims: Sequence[Claim] = ()
        self._renewed_at = 0.0

    def begin(self, claims: Sequence[Claim], asked_at: float) -> None:
        """Start timing the claims' lease. `asked_at` is the monotonic time just before they were made."""
        self.claims, self._renewed_at = claims, asked_at

    def keep_lease(self) -> None:
        """Renew the lease if needed, so that the next step may take half a lease. Raises LeaseLostError."""
        asked_at = time.monotonic()
        if asked_at - self._renewed_at > self.settings.lease_seconds / 4:
            for claim in self.claims:
                with self.ledger.write() as connection:
                    jobs.renew(connection, claim, self.lease)
            self._renewed_at = asked_at
