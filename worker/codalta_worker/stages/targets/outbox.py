"""Delivery to a folder of FHIR Bundles, for a site with no server."""

import json
from pathlib import Path

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.errors import UnavailableError
from codalta_integrations.fhir.outbound.bundle import to_bundle
from codalta_worker import options, private_files
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.target import DeliveryRequest


class OutboxTarget:
    """Keeps one file for each document, and rewrites it whole at each delivery."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.outbox_dir
        self._systems = options.identifier_systems(settings), options.code_systems(settings)

    def write(self, request: DeliveryRequest) -> Receipt:
        request.lock([])
        return Receipt(written=(str(self._store(request, retracted=False)),))

    def retract(self, request: DeliveryRequest) -> Receipt:
        return Receipt(retracted=(str(self._store(request, retracted=True)),))

    def is_another_patient(self, key: str, before: PatientVisit, after: PatientVisit) -> bool:
        return after.names_another_patient(before)

    def _store(self, request: DeliveryRequest, *, retracted: bool) -> Path:
        bundle = to_bundle(
            request.delivery, request.header.patient, request.header.encounter, *self._systems, retracted
        )
        # A new ledger counts from 1 again, and must not overwrite another document's file.
        file = self._folder / f"{request.document}-{request.delivery.key[:12]}.json"
        try:
            private_files.write(file, json.dumps(bundle, ensure_ascii=False, indent=2) + "\n")
        except OSError as error:
            raise UnavailableError(f"cannot write to the outbox {self._folder}: {error.strerror}") from None
        return file
