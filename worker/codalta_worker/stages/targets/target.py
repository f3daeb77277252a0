"""What the delivery stage and the reconciler ask of a target."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from codalta_integrations.delivery import Delivery, Receipt, Withdrawal
from codalta_integrations.submission import Submission
from codalta_worker.domain.aim import Aim, Standing
from codalta_worker.domain.stays import OnServer

# Takes the named locks until the job ends, or raises.
Lock = Callable[[list[str]], None]


@dataclass(frozen=True, kw_only=True, slots=True)
class DeliveryRequest:
    document: int
    header: Submission
    changed_at: datetime
    on_server: OnServer | None
    standing: Standing
    aim: Aim
    # Without text or evidence, unless the aim is to write.
    delivery: Delivery

    def withdrawal(self, *, moved: bool) -> Withdrawal | None:
        """The permission to retract confirmed codes: a coder's, or a move to another patient or visit."""
        return self.delivery.withdrawal or (Withdrawal(person=None, at=self.changed_at) if moved else None)


class DeliveryTarget(Protocol):
    def deliver(self, request: DeliveryRequest, lock: Lock) -> Receipt | None:
        """Make the target agree with the request's aim. None if it had nothing to end or to report. Safe to repeat."""
