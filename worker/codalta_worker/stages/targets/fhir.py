"""Delivery to a FHIR server, and comparison with it."""

from dataclasses import replace
from functools import partial

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.client.lookup import Subject, find_patient, find_subject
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
from codalta_worker.stages.targets.target import DeliveryRequest, Lock

_NOT_FOUND = (NoMatchError, AmbiguousError, RejectedError)


class SubjectError(Exception):
    """The patient or the encounter to write for cannot be found. `cause` says why."""

    def __init__(self, cause: Exception) -> None:
        super().__init__()
        self.cause = cause


class FhirTarget:
    def __init__(self, client: FhirClient, settings: Settings, ledger: Ledger) -> None:
        self._client = client
        self._ledger = ledger
        self._identifiers = options.identifier_systems(settings)
        self._codes = options.code_systems(settings)

    def deliver(self, request: DeliveryRequest, lock: Lock) -> Receipt | None:
        receipts, intent = LedgerReceipts(self._ledger, request.document), self._intent(request, learns=True)
        # Servers let parallel conditional creates make duplicates, so lock the patient, and a Device that is new.
        device = [] if intent.keep or receipts.named(names_of(intent.device)) else names_of(intent.device)
        lock([*filter(None, [intent.patient]), *device])
        writer = Writer(self._client, receipts)
        receipt = writer.settle(intent := self._observed(writer, intent, request))
        return None if intent.keep and receipt == Receipt() else receipt

    def differences(self, request: DeliveryRequest, *, flagged: bool, learns: bool) -> int:
        """How many resources `deliver` would have to mend. Nothing is written to the server."""
        writer = Writer(self._client, LedgerReceipts(self._ledger, request.document))
        return writer.differences(
            self._observed(writer, self._intent(request, learns=learns), request), flagged=flagged
        )

    def _intent(self, request: DeliveryRequest, *, learns: bool) -> Intent:
        if request.aim is not Aim.WRITE:
            return Intent(
                tag=document_tag(request.delivery.key),
                keep=request.aim is Aim.KEEP,
                withdrawal=request.withdrawal(moved=request.standing.names_another_visit),
                restoration=request.delivery.restoration,
            )
        patient, encounter = request.header.patient, request.header.encounter
        try:
            subject = find_subject(self._client, patient, encounter, self._identifiers, partial(self._merged, patient))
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

    def _observed(self, writer: Writer, intent: Intent, request: DeliveryRequest) -> Intent:
        """Have the writer read the server. If the document has anything there, the intent gains its patient."""
        writer.observe(intent)
        if intent.patient or not (intent.restoration or writer.has_in_force(intent.tag)):
            return intent
        try:
            return replace(
                intent, patient=find_patient(self._client, request.standing.meant.patient, self._identifiers)
            )
        except _NOT_FOUND:
            moved = request.standing.names_another_patient
            return replace(intent, keep=False, withdrawal=request.withdrawal(moved=True)) if moved else intent
