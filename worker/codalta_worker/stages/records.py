"""Where codes are written: a FHIR server, or an outbox folder when none is set."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from codalta_integrations.fhir.bundle import to_bundle
from codalta_integrations.fhir.client import FhirClient
from codalta_integrations.fhir.delivery import Delivery, Receipt
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, RejectedError, UnavailableError
from codalta_integrations.fhir.lookup import find_patient, find_subject
from codalta_integrations.fhir.writer import Writer
from codalta_integrations.submission import Submission
from codalta_worker import options, private_files
from codalta_worker.addressee import Addressee
from codalta_worker.settings import Settings


@dataclass(frozen=True, kw_only=True, slots=True)
class Parcel:
    document: int
    header: Submission
    delivery: Delivery
    # Takes the named locks until the job ends, or raises.
    lock: Callable[[list[str]], None]


class Record(Protocol):
    def write(self, parcel: Parcel) -> Receipt: ...

    def retract(self, parcel: Parcel) -> Receipt: ...

    def is_another_patient(self, key: str, before: Addressee, after: Addressee) -> bool:
        """Whether the document now means another patient than the one for whom its codes were written."""


class FhirRecord:
    """Servers let parallel conditional creates make duplicates, so whatever two documents may share is locked."""

    def __init__(self, client: FhirClient, settings: Settings) -> None:
        self._client = client
        self._identifiers = options.identifier_systems(settings)
        self._writer = Writer(client, options.code_systems(settings))
        # Packs whose Device is known to exist. A retraction's Device names no pack.
        self._devices: set[str | None] = set()

    def write(self, parcel: Parcel) -> Receipt:
        pack = parcel.delivery.coding.pack
        subject = find_subject(self._client, parcel.header.patient, parcel.header.encounter, self._identifiers)
        parcel.lock([subject.patient, *self._device_lock(pack)])
        receipt = self._writer.write(parcel.delivery, subject)
        self._devices.add(pack)
        return receipt

    def retract(self, parcel: Parcel) -> Receipt:
        parcel.lock(self._device_lock(None))
        receipt = self._writer.retract(parcel.delivery.key, parcel.delivery.withdrawal)
        if receipt.retracted:
            self._devices.add(None)
        return receipt

    def is_another_patient(self, key: str, before: Addressee, after: Addressee) -> bool:
        try:
            patient = find_patient(self._client, after.patient, self._identifiers)
        except (NoMatchError, AmbiguousError, RejectedError):
            return after.names_another_patient(before)
        return bool(self._writer.patients(key) - {patient})

    def _device_lock(self, pack: str | None) -> list[str]:
        return [] if pack in self._devices else [f"Device/{pack}"]


class Outbox:
    """One file for each document, which always holds all that the document says now."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.outbox_dir
        self._systems = options.identifier_systems(settings), options.code_systems(settings)

    def write(self, parcel: Parcel) -> Receipt:
        parcel.lock([])
        return Receipt(written=(str(self._store(parcel, retracted=False)),))

    def retract(self, parcel: Parcel) -> Receipt:
        return Receipt(retracted=(str(self._store(parcel, retracted=True)),))

    def is_another_patient(self, key: str, before: Addressee, after: Addressee) -> bool:
        return after.names_another_patient(before)

    def _store(self, parcel: Parcel, *, retracted: bool) -> Path:
        bundle = to_bundle(parcel.delivery, parcel.header.patient, parcel.header.encounter, *self._systems, retracted)
        # A new ledger counts from 1 again, and must not overwrite another document's file.
        file = self._folder / f"{parcel.document}-{parcel.delivery.key[:12]}.json"
        try:
            private_files.write(file, json.dumps(bundle, ensure_ascii=False, indent=2) + "\n")
        except OSError as error:
            raise UnavailableError(f"cannot write to the outbox {self._folder}: {error.strerror}") from None
        return file
