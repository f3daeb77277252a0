"""Delivery to a FHIR server, and comparison with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.client.lookup import Directory, Subject, find_patient, find_subject
from codalta_integrations.fhir.client.rest import FhirClient
from codalta_integrations.fhir.errors import AmbiguousError, ForeignEncounterError, NoMatchError, RejectedError
from codalta_integrations.fhir.inbound.references import merged_patients, with_subject
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.resources import document_tag, names_of
from codalta_integrations.fhir.outbound.writer import Writer
from codalta_integrations.submission import Reference
from codalta_integrations.visits import Visit
from codalta_worker import options
from codalta_worker.domain.aim import Aim
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.stays import OnServer
from codalta_worker.ledger import admissions, mergers
from codalta_worker.ledger.database import Exclusive, Ledger
from codalta_worker.ledger.receipts import LedgerReceipts
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.target import DeliveryRequest, Lock, SubjectError

_NOT_FOUND = (NoMatchError, AmbiguousError, RejectedError)


class FhirTarget:
    def __init__(self, client: FhirClient, settings: Settings, ledger: Ledger) -> None:
        self._client = client
        self._ledger = ledger
        self._identifiers = options.identifier_systems(settings)
        self._codes = options.code_systems(settings)

    def deliver(
        self, requests: Sequence[DeliveryRequest], lock: Lock, *, cautious: bool
    ) -> list[Receipt | SubjectError | None]:
        directory = self._directory(requests)
        results: dict[int, Receipt | SubjectError | None] = {}
        found, intents = [], []
        for request in requests:
            try:
                intents.append(self._intent(directory, request, learns=True))
                found.append(request)
            except SubjectError as error:
                results[request.document] = error
        if found:
            receipts = self._receipts(found)
            lock(found, partial(_to_lock, intents, receipts))
            writer = Writer(self._client, receipts, cautious=cautious)
            intents = self._observed(writer, directory, intents, found)
            for request, intent, receipt in zip(found, intents, writer.settle(intents), strict=True):
                results[request.document] = None if intent.keep and receipt == Receipt() else receipt
        return [results[request.document] for request in requests]

    def differences(self, request: DeliveryRequest, *, flagged: bool, learns: bool) -> int:
        """How many resources `deliver` would have to mend. Nothing is written to the server."""
        writer, directory = Writer(self._client, self._receipts([request])), self._directory([request])
        (intent,) = self._observed(writer, directory, [self._intent(directory, request, learns=learns)], [request])
        return writer.differences(intent, flagged=flagged)

    def _directory(self, requests: Sequence[DeliveryRequest]) -> Directory:
        directory, headers = Directory(self._client), (each.header for each in requests if each.aim is Aim.WRITE)
        directory.prefetch([(header.patient, header.encounter) for header in headers], self._identifiers)
        return directory

    def _receipts(self, requests: Sequence[DeliveryRequest]) -> LedgerReceipts:
        return LedgerReceipts(self._ledger, {document_tag(each.delivery.key): each.document for each in requests})

    def _intent(self, directory: Directory, request: DeliveryRequest, *, learns: bool) -> Intent:
        if request.aim is not Aim.WRITE:
            return Intent(
                tag=document_tag(request.delivery.key),
                keep=request.aim is Aim.KEEP,
                withdrawal=request.withdrawal(moved=request.standing.names_another_visit),
                restoration=request.delivery.restoration,
            )
        patient, encounter = request.header.patient, request.header.encounter
        try:
            subject = find_subject(directory, patient, encounter, self._identifiers, partial(self._merged, patient))
        except _NOT_FOUND as error:
            if learns and isinstance(error, ForeignEncounterError):
                self._learn_of_foreign_visit(request)
            raise SubjectError(error) from None
        if learns:
            self._learn(request, subject)
        return Intent.to_write(request.delivery, subject, self._codes)

    def _merged(self, patient: Reference) -> list[Reference]:
        with self._ledger.read() as connection:
            return mergers.merged_into(connection, patient)

    def _learn(self, request: DeliveryRequest, subject: Subject) -> None:
        """Tell the ledger what the lookup has shown: the stay's numbers and dates, and any merger of its patient."""
        seen = OnServer.of(request.header, with_subject(replace(request.header, visit=Visit()), subject))
        if not seen and request.on_server and request.on_server.foreign_visit:
            seen = replace(request.on_server, foreign_visit=False)
        pairs = merged_patients(subject)
        is_new = seen is not None and seen != request.on_server
        if is_new or pairs:
            with self._ledger.write(Exclusive.FILING) as connection:
                for pair in pairs:
                    admissions.merge_patient(connection, pair, None, self._identifiers)
                if seen and is_new:
                    admissions.learn(connection, request.document, seen, self._identifiers)

    def _learn_of_foreign_visit(self, request: DeliveryRequest) -> None:
        """Kept with the note, since a job forgets its reason at each signature or retry."""
        asked, known = PatientVisit.of(request.header), request.on_server
        if not (known and known.asked == asked):
            known = OnServer(asked=asked, found=asked, visit=Visit())
        if not known.foreign_visit:
            with self._ledger.write(Exclusive.FILING) as connection:
                admissions.learn(connection, request.document, replace(known, foreign_visit=True), self._identifiers)

    def _observed(
        self, writer: Writer, directory: Directory, intents: Sequence[Intent], requests: Sequence[DeliveryRequest]
    ) -> list[Intent]:
        writer.observe(intents)
        return list(map(partial(self._with_patient, writer, directory), intents, requests))

    def _with_patient(self, writer: Writer, directory: Directory, intent: Intent, request: DeliveryRequest) -> Intent:
        """If the document has anything on the server, the intent gains its patient."""
        if intent.patient or not (intent.restoration or writer.has_in_force(intent.tag)):
            return intent
        patient = request.standing.meant.patient
        directory.prefetch([(patient, Reference())], self._identifiers)
        try:
            return replace(intent, patient=find_patient(directory, patient, self._identifiers))
        except _NOT_FOUND:
            moved = request.standing.names_another_patient
            return replace(intent, keep=False, withdrawal=request.withdrawal(moved=True)) if moved else intent


def _to_lock(intents: Sequence[Intent], receipts: LedgerReceipts) -> list[str]:
    """Servers let parallel conditional creates make duplicates, so lock the patient, and a Device that is new."""
    devices = {name for intent in intents if not intent.keep for name in names_of(intent.device)}
    new = devices - {name for name, _ in receipts.named(devices)}
    return [*sorted({intent.patient for intent in intents if intent.patient}), *sorted(new)]
