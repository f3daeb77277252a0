"""Where codes are delivered. Each target is a module that implements `DeliveryTarget`, and is chosen here."""

from codalta_worker.stages.context import JobContext
from codalta_worker.stages.targets.fhir import FhirTarget
from codalta_worker.stages.targets.outbox import OutboxTarget
from codalta_worker.stages.targets.target import DeliveryTarget


def configured_target(context: JobContext) -> DeliveryTarget:
    if context.client:
        return FhirTarget(context.client, context.settings, context.ledger)
    return OutboxTarget(context.settings)
