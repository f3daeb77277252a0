"""Delivery to a FHIR server."""

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.client.lookup import find_patient, find_subject
from codalta_integrations.fhir.client.rest import FhirClient
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError
from codalta_integrations.fhir.outbound.writer import Writer
from codalta_worker import options
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.target import DeliveryRequest


class FhirTarget:
    """Locks the patient, and a new Device, since servers let parallel conditional creates make duplicates."""

    def __init__(self, client: FhirClient, settings: Settings) -> None:
        self._client = client
        self._identifiers = options.identifier_systems(settings)
        self._writer = Writer(client, options.code_systems(settings))
        # Packs whose Device is known to exist. A retraction's Device names no pack.
        self._devices: set[str | None] = set()

    def write(self, request: DeliveryRequest) -> Receipt:
        pack = request.delivery.coding.pack
        subject = find_subject(self._client, request.header.patient, request.header.encounter, self._identifiers)
        request.lock([subject.patient, *self._device_lock(pack)])
        receipt = self._writer.write(request.delivery, subject)
        self._devices.add(pack)
        return receipt

    def retract(self, request: DeliveryRequest) -> Receipt:
        request.lock(self._device_lock(None))
        receipt = self._writer.retract(request.delivery.key, request.delivery.withdrawal)
        if receipt.retracted:
            self._devices.add(None)
        return receipt

    def is_another_patient(self, key: str, before: PatientVisit, after: PatientVisit) -> bool:
        try:
            patient = find_patient(self._client, after.patient, self._identifiers)
        except (NoMatchError, AmbiguousError, RejectedError):
            return after.names_another_patient(before)
        return bool(self._writer.patients(key) - {patient})

    def _device_lock(self, pack: str | None) -> list[str]:
        return [] if pack in self._devices else [f"Device/{pack}"]
