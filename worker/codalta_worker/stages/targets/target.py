"""What the delivery stage and the reconciler ask of a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from codalta_integrations.delivery import Delivery, Receipt, Withdrawal
from codalta_integrations.submission import Submission
from codalta_worker.domain.aim import Aim, Standing
from codalta_worker.domain.stays import OnServer


class SubjectError(Exception):
    """The patient or the encounter to write for cannot be found. `cause` says why."""

    def __init__(self, cause: Exception) -> None:
        super().__init__()
        self.cause = cause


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


# Takes locks for those requests until their jobs end, or raises. It asks for the locks' names again at each try.
Lock = Callable[[Sequence[DeliveryRequest], Callable[[], list[str]]], None]


class DeliveryTarget(Protocol):
    def deliver(
        self, requests: Sequence[DeliveryRequest], lock: Lock, *, cautious: bool
    ) -> Sequence[Receipt | SubjectError | None]:
        """Make the target agree with the aims of one stay's notes. Safe to repeat.

        None is for a note that had nothing to end or to report. `cautious` says that an earlier try has failed.
        """
