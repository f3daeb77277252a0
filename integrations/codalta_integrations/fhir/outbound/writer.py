"""Writes and retracts a document's resources on a FHIR server. Any call can be repeated after a failure."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from codalta_integrations.delivery import DeliveredCode, Delivery, Receipt, Withdrawal, stay_key
from codalta_integrations.fhir.client.lookup import Subject
from codalta_integrations.fhir.client.rest import FhirClient, Query, Stored
from codalta_integrations.fhir.elements import (
    DELIVERY_TAG,
    DOCUMENT_TAG,
    IDENTIFIER_SYSTEM,
    Json,
    has_tag,
    identifier_of,
    reference_to,
    relative,
    token,
)
from codalta_integrations.fhir.errors import FhirError, RejectedError, UnavailableError
from codalta_integrations.fhir.outbound import resources, revision
from codalta_integrations.fhir.outbound.resources import CodeSystems, document_tag
from codalta_integrations.fhir.outbound.status import changed_on_server, is_in_force
from codalta_integrations.submission import fingerprint

_UPDATE_TRIES = 4
# A busy writer need not look for its Device each time. One that was deleted is made again within this time.
_DEVICE_SECONDS = 10


@dataclass(frozen=True, kw_only=True, slots=True)
class _Placed:
    item: DeliveredCode
    reference: str
    in_force: bool


class Writer:
    """Run one writer at a time for a patient: servers let parallel conditional creates make duplicates."""

    def __init__(self, client: FhirClient, code_systems: CodeSystems) -> None:
        self._client = client
        self._systems = code_systems
        # The reference of each pack's Device, and when to look for it again.
        self._devices: dict[str | None, tuple[str, float]] = {}

    def write(self, delivery: Delivery, subject: Subject) -> Receipt:
        tag, stay = document_tag(delivery.key), _stay(delivery, subject)
        document = resources.text_document(delivery, stay)
        texts = self._tagged(tag, "DocumentReference")
        text = self._store_text(document, texts)
        wanted = [
            (item, resources.coded_resource(item, delivery, stay, text, self._systems)) for item in delivery.items
        ]
        # The text is always written first, so a document with no text on the server has no codes there either.
        earlier = self._tagged(tag, "Condition", "Procedure") if texts else []
        # Retract first, so that a failure in a later step does not leave wrong codes in force.
        staying = {identifier_of(resource) for _, resource in wanted}
        dropped = [each for each in earlier if identifier_of(each) not in staying]
        gone = self._withdraw(dropped, tag, _justified(delivery.withdrawal, dropped, stay))
        self._retire([each for each in texts if identifier_of(each) != identifier_of(document)], subject)
        placed, rejection = self._place(wanted, earlier, tag)
        self._record(delivery, text, placed, gone.retracted)
        if rejection:
            raise rejection
        return _receipt(placed, gone)

    def retract(self, key: str, withdrawal: Withdrawal | None = None) -> Receipt:
        tag = document_tag(key)
        receipt = self._withdraw(self._tagged(tag, "Condition", "Procedure"), tag, withdrawal)
        texts = [each for each in self._tagged(tag, "DocumentReference") if each["status"] != "entered-in-error"]
        # The Provenance's tag comes from the text that is retracted last, so that it is the same after a crash.
        texts.sort(key=lambda each: (each["status"] == "current", each["id"]))
        if texts:
            mark = fingerprint(reference_to(texts[-1]), texts[-1]["meta"].get("versionId", ""))
            targets = [*receipt.retracted, *map(reference_to, texts)]
            agent = {"reference": self._device(None)}
            self._create_provenances([resources.provenance(mark, targets, agent, None)])
        for text in texts:
            self._set_status(text, "entered-in-error")
        return receipt

    def patients(self, key: str) -> set[str]:
        """The patients who have the document's text in force, or one of its codes that no one has changed."""
        tag = document_tag(key)
        codes = [each for each in self._tagged(tag, "Condition", "Procedure") if not changed_on_server(each)]
        return {_patient_of(each) for each in [*self._tagged(tag, "DocumentReference"), *codes] if is_in_force(each)}

    def _tagged(self, tag: str, *resource_types: str) -> list[Json]:
        query = [("_tag", token(DOCUMENT_TAG, tag)), ("_count", "200")]
        found = (each for resource_type in resource_types for each in self._client.search(resource_type, query))
        return [each for each in found if has_tag(each, DOCUMENT_TAG, tag)]

    def _store_text(self, document: Json, earlier: Sequence[Json]) -> str:
        for existing in earlier:
            if identifier_of(existing) == identifier_of(document):
                self._set_status(existing, "current")
                return reference_to(existing)
        return self._create(document)

    def _retire(self, texts: Iterable[Json], subject: Subject) -> None:
        """End the document's earlier texts: superseded for the same patient, entered in error for another."""
        for text in texts:
            self._set_status(text, "superseded" if _patient_of(text) == subject.patient else "entered-in-error")

    def _withdraw(self, existing: Iterable[Json], tag: str, withdrawal: Withdrawal | None) -> Receipt:
        """Remove the document's support from these resources, which retracts those that have no other."""
        retracted, kept = [], []
        in_force = list(filter(is_in_force, existing))
        unsupported = partial(revision.unsupported, tag=tag, even_if_confirmed=withdrawal is not None)
        # The Provenance goes first: after a crash, nothing would show which retractions the person asked for.
        if withdrawal and withdrawal.person:
            decided = filter(revision.is_decided, in_force)
            if targets := [reference_to(each) for each in decided if not is_in_force(unsupported(each))]:
                mark, agent = fingerprint(tag, withdrawal.at.isoformat()), {"display": withdrawal.person}
                self._create_provenances([resources.provenance(mark, targets, agent, None, withdrawal.at)])
        for before in in_force:
            after = self._revise(before, unsupported)
            if not is_in_force(after):
                retracted.append(reference_to(after))
            elif revision.is_decided(after) and not self._has_other_support(after, tag):
                kept.append(reference_to(after))
        return Receipt(retracted=tuple(retracted), kept=tuple(kept))

    def _has_other_support(self, resource: Json, tag: str) -> bool:
        texts = revision.other_texts(resource, tag)
        if not changed_on_server(resource):
            return bool(texts)
        # A resource changed on the server is never updated, so it may still list cancelled documents.
        references = filter(None, (self._client.local(text, "DocumentReference") for text in texts))
        return any((self._client.read(each) or {}).get("status") == "current" for each in references)

    def _place(
        self, wanted: Sequence[tuple[DeliveredCode, Json]], earlier: Sequence[Json], tag: str
    ) -> tuple[list[_Placed], RejectedError | None]:
        """Create or update each resource. A rejection is returned, not raised, so that the rest are still written."""
        known = {identifier_of(each): each for each in earlier}
        new = [resource for item, resource in wanted if identifier_of(resource) not in known and not item.rejected]
        results = self._client.create_all([(resource, _by_identifier(resource)) for resource in new])
        stored = dict(zip(map(identifier_of, new), results, strict=True))
        placed, rejection = [], None
        for item, resource in wanted:
            result = stored.get(identifier_of(resource))
            if isinstance(result, RejectedError):
                rejection = result
            elif isinstance(result, FhirError):
                raise result
            elif result and result.created:
                placed.append(_Placed(item=item, reference=result.reference, in_force=True))
            # This document or another wrote it before. A rejected code that was never written has no resource.
            elif existing := known.get(identifier_of(resource)) or self._existing(resource, result):
                after = self._revise(existing, partial(revision.supported, wanted=resource, tag=tag))
                placed.append(_Placed(item=item, reference=reference_to(after), in_force=is_in_force(after)))
        return placed, rejection

    def _record(self, delivery: Delivery, text: str, placed: Sequence[_Placed], retracted: Sequence[str]) -> None:
        """One Provenance for the software, and one for each person who decided something."""
        made = sorted(each.reference for each in placed if each.item.machine_made)
        agent = {"reference": self._device(delivery.coding.pack)}
        tag = fingerprint(text, delivery.coding.pack, *made)
        provenances = [resources.provenance(tag, [text, *made, *retracted], agent, text)]
        by_person = defaultdict(list)
        for each in placed:
            if (verification := each.item.verification) and each.in_force == verification.accepted:
                by_person[verification.person].append((each.reference, verification.at))
        for person, decided in by_person.items():
            tag = fingerprint(text, person, *sorted(f"{reference} {at.timestamp()}" for reference, at in decided))
            targets, last = [reference for reference, _ in decided], max(at for _, at in decided)
            provenances.append(resources.provenance(tag, targets, {"display": person}, text, last))
        self._create_provenances(provenances)

    def _create_provenances(self, provenances: Sequence[Json]) -> None:
        creations = [(each, [("_tag", token(DELIVERY_TAG, each["meta"]["tag"][0]["code"]))]) for each in provenances]
        for result in self._client.create_all(creations):
            if isinstance(result, FhirError):
                raise result

    def _device(self, pack: str | None) -> str:
        """The pack's Device. It is searched for first, since a conditional create fails for ever if there are two."""
        reference, expiry = self._devices.get(pack, ("", 0))
        if time.monotonic() >= expiry:
            device = resources.device(pack)
            existing = self._find(device)
            reference = reference_to(existing) if existing else self._create(device)
            self._devices[pack] = reference, time.monotonic() + _DEVICE_SECONDS
        return reference

    def _create(self, resource: Json) -> str:
        return self._client.create(resource, _by_identifier(resource)).reference

    def _existing(self, resource: Json, stored: Stored | None) -> Json | None:
        return self._read(stored.reference) if stored else self._find(resource)

    def _find(self, resource: Json) -> Json | None:
        found = self._client.search(resource["resourceType"], _by_identifier(resource))
        return next((each for each in found if identifier_of(each) == identifier_of(resource)), None)

    def _read(self, reference: str) -> Json:
        if resource := self._client.read(reference):
            return resource
        raise UnavailableError("a resource vanished from the FHIR server while it was being changed")

    def _set_status(self, text: Json, status: str) -> None:
        self._revise(text, lambda each: each | {"status": status})

    def _revise(self, resource: Json, change: Callable[[Json], Json]) -> Json:
        """Apply the change. On a version conflict, read the resource again and redo it, keeping the other's edit."""
        for _ in range(_UPDATE_TRIES):
            changed = change(resource)
            if changed == resource or self._client.update(changed):
                return changed
            resource = self._read(reference_to(resource))
        raise RejectedError(f"a {resource['resourceType']} keeps changing on the FHIR server")


def _justified(withdrawal: Withdrawal | None, dropped: Sequence[Json], stay: resources.Stay) -> Withdrawal | None:
    """The withdrawal, or None if the sender only named the same stay differently, so that confirmed codes remain."""
    if withdrawal is None or withdrawal.person:
        return withdrawal
    ours = (each for each in dropped if is_in_force(each) and not changed_on_server(each))
    return None if all(resources.belongs_to(each, stay) for each in ours) else withdrawal


def _patient_of(resource: Json) -> str:
    return relative(resource.get("subject", {}).get("reference", ""))


def _receipt(placed: Sequence[_Placed], gone: Receipt) -> Receipt:
    written, retracted, kept = [], list(gone.retracted), list(gone.kept)
    for each in placed:
        should_stand = not each.item.rejected
        if each.in_force != should_stand:
            kept.append(each.reference)
        elif each.in_force:
            written.append(each.reference)
        else:
            retracted.append(each.reference)
    return Receipt(written=tuple(written), retracted=tuple(retracted), kept=tuple(kept))


def _stay(delivery: Delivery, subject: Subject) -> resources.Stay:
    visit = subject.encounter or (subject.visit.key if subject.visit else None)
    return resources.Stay(
        key=stay_key(subject.patient, visit, delivery.key),
        patient={"reference": subject.patient},
        encounter={"reference": subject.encounter} if subject.encounter else None,
    )


def _by_identifier(resource: Json) -> Query:
    return [("identifier", token(IDENTIFIER_SYSTEM, resource["identifier"][0]["value"]))]
