"""What the delivery stage asks of a target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from codalta_integrations.delivery import Delivery, Receipt
from codalta_integrations.submission import Submission
from codalta_worker.domain.patients import PatientVisit


@dataclass(frozen=True, kw_only=True, slots=True)
class DeliveryRequest:
    document: int
    header: Submission
    delivery: Delivery
    # Takes the named locks until the job ends, or raises.
    lock: Callable[[list[str]], None]


class DeliveryTarget(Protocol):
    def write(self, request: DeliveryRequest) -> Receipt:
        """Put the delivery's codes in force, and retract the document's other ones. Safe to repeat."""

    def retract(self, request: DeliveryRequest) -> Receipt:
        """Retract all the document's codes. Safe to repeat."""

    def is_another_patient(self, key: str, before: PatientVisit, after: PatientVisit) -> bool:
        """Whether the document now means another patient than the one for whom its codes were written."""
