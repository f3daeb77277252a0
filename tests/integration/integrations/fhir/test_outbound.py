import base64
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import uuid4

import pytest

from codalta.codes import Status
from codalta_integrations.delivery import Receipt, Verification, Withdrawal
from codalta_integrations.fhir.client.lookup import Subject
from codalta_integrations.fhir.client.rest import FhirClient, FhirOptions
from codalta_integrations.fhir.elements import DERIVATION, extensions
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.fhir.outbound.bundle import to_bundle
from codalta_integrations.fhir.outbound.resources import CodeSystems
from codalta_integrations.intake import IgnoreCause, IntakeOptions
from codalta_integrations.submission import Identifier, Reference
from tests.support.codings import TEXT, code, delivery
from tests.support.fhir_server import add_encounter, add_patient, create, fhir_server, read, search, update
from tests.support.writing import retract, write

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
RETRACTED = "entered-in-error"


@pytest.fixture(scope="module")
def url():
    with fhir_server() as address:
        yield address


class Record:
    """A new patient with one encounter, and two document keys of their own."""

    def __init__(self, url, client):
        self.url, self.client = url, client
        self.first, self.second = str(uuid4()), str(uuid4())
        patient = add_patient(url, self.first)
        self.subject = Subject(patient=patient, encounter=add_encounter(url, self.first, patient))

    def write(self, key, *codes, subject=None, **more):
        return write(self.client, delivery(key, *codes, **more), subject or self.subject)

    def retract(self, key, withdrawal=None):
        return retract(self.client, key, withdrawal)

    def find(self, *resource_types):
        return [each for name in resource_types for each in search(self.url, name, subject=self.subject.patient)]

    def statuses(self):
        return sorted(
            (each["code"]["coding"][0]["code"], each.get("status") or each["verificationStatus"]["coding"][0]["code"])
            for each in self.find("Condition", "Procedure")
        )

    def quotes(self, reference):
        resource, found = read(self.url, reference), []
        for holder in resource.get("evidence", [resource]):
            for fragment in extensions(holder, DERIVATION):
                document, offset, length = fragment["extension"]
                data = read(self.url, document["valueReference"]["reference"])["content"][0]["attachment"]["data"]
                found.append(base64.b64decode(data).decode()[offset["valueInteger"] :][: length["valueInteger"]])
        return found

    def set_on_server(self, reference, status):
        resource = read(self.url, reference)
        if "status" in resource:
            resource["status"] = status
        else:
            resource["verificationStatus"]["coding"][0]["code"] = status
        return update(self.url, resource)


@pytest.fixture
def record(url):
    with FhirClient(FhirOptions(url=url)) as client:
        yield Record(url, client)


def decision(name, accepted, minutes=0):
    return Verification(code=code(name), accepted=accepted, person="PRUEBA DOS", at=NOON + timedelta(minutes=minutes))


def test_only_proposed_codes_are_written_with_their_evidence(record, url):
    unwanted = code("J45.909", status=Status.EXCLUDED), code("M10.9", status=Status.REVIEW)
    diagnosis, procedure = record.write(record.first, code("J18.9", principal=True, poa="S"), "0FT4", *unwanted).written
    assert record.statuses() == [("0FT4", "unknown"), ("J18.9", "unconfirmed")]
    assert (record.quotes(diagnosis), record.quotes(procedure)) == (["Neumonía", "derecho"], ["Colecistectomía"])
    condition = read(url, diagnosis)
    assert condition["code"]["coding"] == [{"system": CodeSystems().diagnosis, "version": "2026", "code": "J18.9"}]
    assert condition["evidence"][0]["code"] == [{"text": "Neumonía derecho"}]
    assert condition["meta"]["security"][0]["code"] == "AIAST"
    assert condition["encounter"] == {"reference": record.subject.encounter}
    assert read(url, procedure)["code"]["coding"][0]["system"] == "urn:codalta:incomplete-procedure"
    (provenance,) = search(url, "Provenance", target=diagnosis)
    assert read(url, provenance["agent"][0]["who"]["reference"])["version"][1]["value"] == "p1"
    (text,) = record.find("DocumentReference")
    assert read_resource(text, IntakeOptions(document_types=frozenset("*"))).cause is IgnoreCause.OWN_DOCUMENT


def test_writing_again_changes_nothing(record, url):
    receipt = record.write(record.first, "J18.9", "0FT44ZZ")
    before = record.find("Condition", "Procedure", "DocumentReference"), search(url, "Provenance")
    assert record.write(record.first, "J18.9", "0FT44ZZ") == receipt
    assert (record.find("Condition", "Procedure", "DocumentReference"), search(url, "Provenance")) == before


def test_an_amendment_retracts_what_disappeared_and_can_be_undone(record):
    kept, *gone = record.write(record.first, "J18.9", "J45.909", "0FT4").written
    receipt = record.write(record.first, "J18.9", "M10.9", text=f"Corregido. {TEXT}")
    assert list(receipt.retracted) == gone
    assert record.quotes(kept) == ["Neumonía", "derecho"]
    assert sorted(each["status"] for each in record.find("DocumentReference")) == ["current", "superseded"]
    record.write(record.first, "J45.909")
    assert record.statuses() == [
        ("0FT4", RETRACTED),
        ("J18.9", RETRACTED),
        ("J45.909", "unconfirmed"),
        ("M10.9", RETRACTED),
    ]
    assert record.quotes(gone[0]) == ["Asma"]


def test_two_documents_of_an_encounter_share_a_code_until_both_are_gone(record):
    shared = record.write(record.first, "J45.909", "0FT4").written
    assert record.write(record.second, "J45.909", "0FT4", text=f"Otro. {TEXT}").written == shared
    assert [record.quotes(each) for each in shared] == [["Asma"] * 2, ["Colecistectomía"] * 2]
    assert record.retract(record.first) == Receipt()
    assert [record.quotes(each) for each in shared] == [["Asma"], ["Colecistectomía"]]
    assert record.retract(record.second) == Receipt(retracted=shared)
    assert record.retract(record.second) == record.retract("never written") == Receipt()
    assert {each["status"] for each in record.find("DocumentReference")} == {RETRACTED}


@pytest.mark.parametrize(
    ("visit", "conditions"), [(Reference(), 2), (Reference(identifiers=(Identifier(value="V1"),)), 1)]
)
def test_without_an_encounter_only_a_visit_number_joins_documents(record, visit, conditions):
    record.subject = replace(record.subject, encounter=None, visit=visit)
    record.write(record.first, "J45.909")
    record.write(record.second, "J45.909")
    assert record.statuses() == [("J45.909", "unconfirmed")] * conditions


def test_a_corrected_patient_takes_the_codes_along(record, url):
    record.write(record.first, "J45.909")
    right = Subject(patient=add_patient(url, record.second))
    (moved,) = record.write(record.first, "J45.909", subject=right).written
    assert read(url, moved)["subject"] == {"reference": right.patient}
    assert record.statuses() == [("J45.909", RETRACTED)]
    assert [each["status"] for each in record.find("DocumentReference")] == [RETRACTED]


def test_what_a_person_did_on_the_server_is_never_overwritten(record):
    confirmed, refuted, completed = record.write(record.first, "J18.9", "J45.909", "0FT44ZZ").written
    for reference, status in ((confirmed, "confirmed"), (refuted, RETRACTED), (completed, "completed")):
        record.set_on_server(reference, status)
    before = record.find("Condition", "Procedure")
    assert record.write(record.first, "J18.9", "J45.909", text=f". {TEXT}").kept == (completed, refuted)
    assert record.retract(record.first) == Receipt(kept=(confirmed, completed))
    assert record.find("Condition", "Procedure") == before


def test_a_confirmation_between_read_and_write_wins(record, url):
    (condition,) = record.write(record.first, "J18.9").written
    requests = count(1)

    def interfere():
        if next(requests) == 3:
            record.set_on_server(condition, "confirmed")

    with FhirClient(FhirOptions(url=url), interfere) as client:
        assert retract(client, record.first) == Receipt(kept=(condition,))
    assert record.statuses() == [("J18.9", "confirmed")]


def test_a_coders_decisions_are_written_and_outlast_the_machine(record, url):
    record.write(record.first, "J18.9", "J45.909", "0FT4")
    decisions = [decision("J18.9", True), decision("J45.909", False), decision("0FT4", False)]
    decisions += [decision("0FT44ZZ", True), decision("M10.9", False)]
    receipt = record.write(record.first, "J18.9", "J45.909", "0FT4", verifications=decisions)
    decided = [("0FT4", RETRACTED), ("0FT44ZZ", "completed"), ("J18.9", "confirmed"), ("J45.909", RETRACTED)]
    assert record.statuses() == decided
    added = receipt.written[1]
    assert "security" not in read(url, added)["meta"]
    assert [each["agent"][0]["who"] for each in search(url, "Provenance", target=added)] == [{"display": "PRUEBA DOS"}]
    assert record.write(record.second, "J45.909").kept == receipt.retracted[:1]
    assert record.retract(record.first).kept == receipt.written
    assert record.statuses() == decided


def test_the_later_decision_wins_in_whatever_order_it_is_delivered(record):
    record.write(record.first, "J18.9", verifications=[decision("J18.9", True)])
    record.write(record.second, "J18.9", verifications=[decision("J18.9", False, minutes=5)])
    assert record.write(record.first, "J18.9", verifications=[decision("J18.9", True)]).kept
    assert record.statuses() == [("J18.9", RETRACTED)]


@pytest.mark.parametrize("confirmed_first", [False, True])
def test_a_confirmation_leaves_with_its_document_and_another_s_proposal_stays(record, confirmed_first):
    writes = [(record.second, []), (record.first, [decision("J18.9", True)])]
    for key, decisions in reversed(writes) if confirmed_first else writes:
        record.write(key, "J18.9", verifications=decisions)
    assert record.statuses() == [("J18.9", "confirmed")]
    assert record.retract(record.first, Withdrawal(person=None, at=NOON)) == Receipt()
    assert record.statuses() == [("J18.9", "unconfirmed")]


@pytest.mark.parametrize("on_server", [False, True])
def test_a_confirmed_code_is_flagged_when_the_last_of_its_documents_ends(record, on_server):
    decisions = [] if on_server else [decision("J18.9", True)]
    for key in (record.first, record.second):
        (shared,) = record.write(key, "J18.9", verifications=decisions).written
    if on_server:
        record.set_on_server(shared, "confirmed")
    assert record.retract(record.first) == Receipt()
    assert record.retract(record.second) == Receipt(kept=(shared,))
    assert record.statuses() == [("J18.9", "confirmed")]


def test_a_document_on_which_a_code_was_rejected_does_not_support_it(record):
    record.write(record.first, "J18.9")
    record.write(record.first, "J18.9", verifications=[decision("J18.9", False)])
    written = record.write(record.second, "J18.9", verifications=[decision("J18.9", True, minutes=5)]).written
    assert record.retract(record.second).kept == written != ()


@pytest.mark.parametrize("retracted", [False, True])
def test_the_outbox_bundle_is_valid_and_refers_only_to_itself(url, retracted):
    patient = Reference(identifiers=(Identifier(value="1001", authority="HOSPITAL"),))
    written = delivery("key", "J18.9", "0FT4", verifications=[decision("M10.9", True)])
    bundle = to_bundle(written, patient, Reference(), IdentifierSystems(), CodeSystems(), retracted)
    for resource in (bundle, *(entry["resource"] for entry in bundle["entry"])):
        create(url, resource)
    addresses = {entry["fullUrl"] for entry in bundle["entry"]}
    assert {word for word in json.dumps(bundle).split('"') if word.startswith("urn:uuid:")} == addresses
    assert len(addresses) == 7
    assert json.dumps(bundle).count(RETRACTED) == 4 * retracted


def test_of_two_copies_of_a_confirmed_code_one_outlasts_its_document(record, url):
    (first,) = record.write(record.first, "J18.9", verifications=[decision("J18.9", True)]).written
    create(url, {name: value for name, value in read(url, first).items() if name != "id"})
    assert len(record.retract(record.first).kept) == 1
    assert record.statuses() == [("J18.9", "confirmed"), ("J18.9", RETRACTED)]
