"""One `codalta serve` with a fake FHIR server, used as senders and operators use it."""

import json
import socket

import psutil
import pytest

from codalta_integrations.hl7v2 import mllp
from codalta_worker.ledger import audit
from codalta_worker.ledger.database import Ledger
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_patient, create
from tests.support.messages import document_reference, encapsulated, mdm, oru
from tests.support.servers import wait_for
from tests.support.service import TOKEN, Listener, codalta, code_of, environment, stands

PNEUMONIA = "DIAGNÓSTICO PRINCIPAL\nNeumonía."
PLANTED = "ZZPLANTADO"


@pytest.fixture(scope="module")
def fake():
    with FakeFhirServer() as server:
        yield server


@pytest.fixture(scope="module")
def service(fake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    limits = {"max_message_bytes": 100_000, "message_seconds": 2, "max_attempts": 2, "patient_wait_seconds": 0.01}
    env = environment(folder, fhir_url=fake.url, log_level="debug", poll_seconds=0.5, **limits)
    with Listener("serve", folder, env) as listener:
        yield listener
        assert listener.stop() == 0


def codes(fake, patient):
    return [
        code_of(each) for each in fake.of_type("Condition") if each["subject"]["reference"] == patient and stands(each)
    ]


def test_the_review_page_gets_ready_without_being_asked(service):
    wait_for(lambda: "the review page is warm" in service.log.read_text(), "the search's index")


def test_only_probes_and_metrics_are_open(service):
    for path in ("/healthz", "/readyz", "/metrics"):
        assert service.http("GET", path, token=None).status_code == 200
    guarded = [("GET", "/api/status"), ("GET", "/api/documents/1"), ("POST", "/api/retry"), ("POST", "/fhir")]
    guarded += [("POST", "/api/code"), ("GET", "/api/openapi.json"), ("GET", "/api/documents?typo=1")]
    for method, path in [*guarded, ("PUT", "/fhir/DocumentReference/1")]:
        assert [service.http(method, path, token=token).status_code for token in (None, "wrong")] == [401, 401]
    assert service.http("GET", "/openapi.json").status_code == 404


def test_the_listener_goes_on_after_what_it_refuses_or_ignores(service, fake):
    patient = add_patient(fake.url, "after-errors")
    bad = [b"not HL7", mdm(PNEUMONIA, patient=""), mdm("x" * 200_000)]
    others = [mdm(PNEUMONIA, txa={2: "PN"}), oru(PNEUMONIA, document="ORU", patient="after-errors")]
    answers = service.send(*bad, *others)
    assert set(answers[:3]) <= {"AE", "AR"}
    assert answers[3:] == ["AA", "AA"]
    service.settle()
    assert codes(fake, patient) == ["J18.9"]
    metrics = service.http("GET", "/metrics").text
    assert 'codalta_messages_total{cause="too_large",channel="mllp",outcome="refused"} 1.0' in metrics
    assert 'codalta_messages_total{cause="document_type",channel="mllp",outcome="ignored"} 1.0' in metrics


@pytest.mark.parametrize(
    ("body", "status"), [(b"{", 400), (b"[" * 50_000, 400), (b" " * 100_001, 413), ([b" " * 60_000] * 2, 413)]
)
def test_a_bad_request_gets_an_operation_outcome(service, body, status):
    response = service.http("POST", "/fhir", content=body)
    assert (response.status_code, response.json()["resourceType"]) == (status, "OperationOutcome")


def test_a_request_that_stalls_is_dropped(service):
    with socket.create_connection(("127.0.0.1", service.http_port), 120) as connection:
        head = f"POST /fhir HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n\r\n"
        connection.sendall(head.encode() + b"{")
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("sent", [b"", b"GET /heal", b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\nGET /heal"])
def test_a_connection_that_brings_no_request_is_closed(service, sent):
    with socket.create_connection(("127.0.0.1", service.http_port), 120) as connection:
        connection.sendall(sent)
        with connection.makefile("rb") as answers:
            assert answers.read().count(b"HTTP/1.1 200") == sent.count(b"Host")


def test_a_posted_document_is_written_once_and_retracted_when_entered_in_error(service, fake):
    patient = add_patient(fake.url, "posted")
    document = document_reference(PNEUMONIA, patient="posted", id="posted")
    for method, path in (("POST", "/fhir"), ("POST", "/fhir/"), ("PUT", "/fhir/DocumentReference/posted")):
        assert service.http(method, path, json=document).is_success
    service.settle()
    assert codes(fake, patient) == ["J18.9"]
    assert service.http("POST", "/fhir", json=document | {"status": "entered-in-error"}).is_success
    service.settle()
    assert codes(fake, patient) == []


def test_backfill_then_subscription_then_a_missed_notification(service, fake):
    old, announced, missed = (add_patient(fake.url, name) for name in ("old", "announced", "missed"))
    reference = create(fake.url, document_reference(PNEUMONIA, patient="old", date="2020-05-05T10:00:00Z"))
    fake.resources[reference]["meta"]["lastUpdated"] = "2020-05-05T10:00:00+00:00"
    assert "1 accepted" in codalta("backfill", "2020-05-01", "2020-05-31", env=service.env).stdout
    wait_for(lambda: codes(fake, old), "the backfill")

    binary = create(fake.url, {"resourceType": "Binary", "contentType": "text/plain", "data": "TmV1bW9uaWEu"})
    create(fake.url, document_reference("", patient="announced") | {"content": [{"attachment": {"url": binary}}]})
    assert service.http("POST", "/fhir").is_success
    wait_for(lambda: codes(fake, announced), "the notified document")

    assert "Subscription/" in codalta("subscribe", f"{service.url}/fhir", env=service.env).stdout
    (subscription,) = fake.of_type("Subscription")
    assert subscription["channel"]["header"] == [f"Authorization: Bearer {TOKEN}"]
    create(fake.url, document_reference(PNEUMONIA, patient="missed"))
    wait_for(lambda: codes(fake, missed), "the poll")
    service.settle()
    assert [codes(fake, patient) for patient in (old, announced, missed)] == [["J18.9"]] * 3


def test_an_operator_sees_releases_and_recodes_a_held_document(service, fake):
    service.send(mdm(PNEUMONIA, document="LATE", patient="late"))
    service.settle()
    number = service.document("LATE")["document"]["id"]
    held = service.http("GET", "/api/documents", params={"state": "held", "reason": "no_match"}).json()
    assert number in [each["id"] for each in held]
    assert 'codalta_stalled_documents{reason="no_match",state="held"} 1.0' in service.http("GET", "/metrics").text
    assert "the patient is not on the FHIR server" in codalta("status", env=service.env).stdout

    assert service.http("POST", f"/api/documents/{number}/retry").json() == {"released": 1}
    service.settle()
    patient = add_patient(fake.url, "late")
    assert codalta("retry", number, env=service.env).stdout == "Documents released: 1\n"
    service.settle()
    assert codes(fake, patient) == ["J18.9"]
    assert service.http("POST", f"/api/documents/{number}/retry").status_code == 404

    delivered = service.document("LATE")["document"]["delivered_at"]
    assert codalta("recode", number, env=service.env).returncode == 0
    service.settle()
    (shown,) = json.loads(codalta("status", number, "--json", env=service.env).stdout)["documents"]
    assert (shown["state"], shown["delivered_at"] > delivered, codes(fake, patient)) == ("written", True, ["J18.9"])


def test_reading_a_report_through_the_api_is_audited(service):
    service.send(mdm(PNEUMONIA, document="READ", completion="IP"))
    number = service.document("READ")["document"]["id"]
    with Ledger(f"sqlite:///{service.env['CODALTA_DATA_DIR']}/ledger.sqlite3") as ledger, ledger.read() as connection:
        assert [entry.action for entry in audit.trail(connection, [number], 10)] == ["fetch"]


def test_a_planted_name_is_in_no_log_metric_or_error(service, fake):
    add_patient(fake.url, PLANTED)
    who = {"patient": PLANTED, "pid": {5: f"{PLANTED}^UNO"}}
    text = f"{PLANTED} niega fiebre.\n{PNEUMONIA}"
    unwanted = {"reference": add_patient(fake.url, f"{PLANTED}-1")}
    fake.refuse = lambda resource: 422 if resource.get("subject") == unwanted else None
    messages = [
        mdm(text, document="WRITTEN", **who),
        mdm(text, document="REJECTED", patient=f"{PLANTED}-1"),
        mdm(text, document="UNMATCHED", patient=f"{PLANTED}-2"),
        mdm(document="CORRUPT", body=[encapsulated(f"%PDF-1.4 {text}".encode())], **who),
        mdm(text, msh={12: PLANTED}, **who),
        mdm(text, event=PLANTED, **who),
        f"{PLANTED}|{text}".encode(),
    ]
    acknowledgements = mllp.send(messages, "127.0.0.1", service.mllp_port, 120)
    answers = [
        service.http("POST", f"/fhir/{PLANTED}?name={PLANTED}", content=body).text
        for body in (PLANTED, json.dumps(document_reference(text) | {"status": PLANTED, "subject": PLANTED}))
    ]
    with socket.create_connection(("127.0.0.1", service.http_port)) as connection:
        connection.sendall(f"{PLANTED}\r\n\r\n".encode())
    service.settle()
    reasons = [service.document(name)["document"]["reason"] for name in ("WRITTEN", "REJECTED", "UNMATCHED", "CORRUPT")]
    assert reasons == [None, "rejected", "no_match", "corrupt"]

    outputs = [service.http("GET", path).text for path in ("/metrics", "/api/documents")]
    outputs += [service.output(), codalta("status", env=service.env).stdout, *answers]
    # An acknowledgement's header mirrors the sender's own, so only what follows it is ours.
    outputs += [each.partition(b"\rMSA")[2].decode() for each in acknowledgements]
    assert [output for output in outputs if PLANTED in output] == []
    assert all(json.loads(line)["event"] for line in service.output().splitlines())


def test_a_rest_hooks_deletion_retracts(service, fake):
    patient = add_patient(fake.url, "deleted")
    service.http(
        "PUT", "/fhir/DocumentReference/gone", json=document_reference(PNEUMONIA, id="gone", patient="deleted")
    )
    service.settle()
    assert codes(fake, patient) == ["J18.9"]
    assert service.http("DELETE", "/fhir/DocumentReference/gone", token=None).status_code == 401
    answers = [service.http("DELETE", f"/fhir/{kind}/gone").status_code for kind in ("Patient", "DocumentReference")]
    service.settle()
    assert (answers, codes(fake, patient)) == ([405, 202], [])


def test_a_coder_that_hangs_stops_neither_the_listeners_nor_the_next_document(tmp_path):
    limits = {"lease_seconds": 6, "fhir_timeout_seconds": 3, "parse_seconds": 3}
    with Listener("serve", tmp_path, environment(tmp_path, method="lexicon", **limits)) as service:
        (coder,) = psutil.Process(service.process.pid).children()
        coder.suspend()
        assert service.send(mdm(PNEUMONIA), mdm(PNEUMONIA, txa={2: "PN"})) == ["AA", "AA"]
        assert [each["cause"] for each in service.http("GET", "/api/skipped").json()] == ["document_type"]
        service.settle()
        assert service.document("DOC-1")["document"]["reason"] == "timeout"
        assert (service.http("GET", "/healthz").status_code, coder.is_running()) == (200, False)
        # On a very busy machine, a sound coder can run out of time too.
        wait_for(lambda: service.http("POST", "/api/retry") and service.settle() == {"written": 1}, "the new coder")
        (coder,) = psutil.Process(service.process.pid).children()
        assert (service.stop(), coder.is_running()) == (0, False)
