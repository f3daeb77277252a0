"""Delivery to a folder of FHIR Bundles, for a site with no server."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.errors import UnavailableError
from codalta_integrations.fhir.outbound.bundle import to_bundle
from codalta_worker import options, private_files
from codalta_worker.domain.aim import Aim
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.target import DeliveryRequest, Lock


class OutboxTarget:
    """Keeps one file for each document, and rewrites it whole at each delivery."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.outbox_dir
        self._is_off = settings.outbox is False
        self._systems = options.identifier_systems(settings), options.code_systems(settings)

    def deliver(self, requests: Sequence[DeliveryRequest], lock: Lock, *, cautious: bool) -> list[Receipt | None]:
        return [self._deliver(request, lock) for request in requests]

    def _deliver(self, request: DeliveryRequest, lock: Lock) -> Receipt | None:
        if self._is_off:
            return Receipt()
        delivery, standing = request.delivery, request.standing
        if request.aim is Aim.WRITE:
            lock([request], list)
            return Receipt(written=(str(self._store(request, retracted=False)),))
        moved = standing.names_another_patient or standing.names_another_visit
        if (request.aim is Aim.KEEP and not moved) or not (standing.written_for or self._has_file(delivery.key)):
            return None
        if moved:
            # Its codes would appear under the new patient.
            request = replace(request, delivery=replace(delivery, coding=replace(delivery.coding, codes=())))
        return Receipt(retracted=(str(self._store(request, retracted=True)),))

    def _has_file(self, key: str) -> bool:
        """Whether a file was written that a restored ledger has forgotten, perhaps under another document id."""
        return any(self._folder.glob(f"*-{key[:12]}.json"))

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
