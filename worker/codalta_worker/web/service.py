"""What a listener's handlers share."""

from dataclasses import dataclass, field
from typing import Protocol

from codalta_worker.ledger.database import Ledger
from codalta_worker.settings import Settings


class Workers(Protocol):
    """Threads in this process, or Celery workers behind the broker."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def nudge(self) -> None:
        """Say that there may be new work. Never blocks."""

    def alive(self) -> bool: ...


@dataclass(frozen=True, kw_only=True, slots=True)
class Service:
    settings: Settings
    ledger: Ledger
    workers: Workers
    token: str = field(repr=False)
