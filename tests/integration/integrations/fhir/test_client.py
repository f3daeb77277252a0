"""Against the fake server: the real one has no paging, rate limit, OAuth or faults."""

import base64
import logging
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import httpx2
import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from codalta.errors import InputError
from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.fhir.client.auth import BearerToken, ClientCredentials, SmartBackend
from codalta_integrations.fhir.client.lookup import Directory, Subject, find_subject
from codalta_integrations.fhir.client.rest import Create, FhirClient, FhirOptions
from codalta_integrations.fhir.errors import RejectedError, UnavailableError
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound.references import resolve_references
from codalta_integrations.fhir.outbound.status import is_in_force
from codalta_integrations.intake import IntakeOptions
from codalta_integrations.submission import Attachment, Identifier, Reference, Submission
from tests.support.codings import TEXT, delivery
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_patient
from tests.support.messages import PATIENT_SYSTEM
from tests.support.tokens import verified
from tests.support.writing import retract, write

SUBJECT = Subject(patient="Patient/1")


@pytest.fixture
def fake():
    with FakeFhirServer(page_size=2) as server:
        yield server


def connect(fake, auth=None, before_request=None):
    return FhirClient(FhirOptions(url=fake.url, auth=auth), before_request)


def patients(client):
    return [each["id"] for each in client.search("Patient", [])]


def census(fake):
    return Counter(each["resourceType"] for each in fake.resources.values() if is_in_force(each))


def test_pages_are_followed_but_never_to_another_host(fake):
    for value in "12345":
        add_patient(fake.url, value)
    with FakeFhirServer() as other, connect(fake, BearerToken("secreto")) as client:
        assert patients(client) == list("12345")
        fake.link_base = other.url
        assert patients(client) == list("12345")
        fake.scripted.append((302, {"Location": f"{other.url}/Patient"}))
        with pytest.raises(UnavailableError, match="302"):
            patients(client)
        for url in (f"{other.url}/Binary/1", "Binary/../Patient/1", "Binary/.."):
            submission = Submission(sender="fhir", control_id="", document_id="1", content=(Attachment(url=url),))
            with pytest.raises(UnreadableError) as error:
                resolve_references(client, submission, IntakeOptions())
            assert error.value.cause is Unreadable.ELSEWHERE
    assert other.requests == []
    assert fake.requests[-1][2]["Authorization"] == "Bearer secreto"


def test_a_private_authority_is_trusted_only_once_it_is_named(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with FakeFhirServer(tls=tls) as server:
        with connect(server) as client, pytest.raises(UnavailableError, match="cannot reach"):
            patients(client)
        with FhirClient(FhirOptions(url=server.url, ca_file=tmp_path / "ca.pem")) as client:
            assert patients(client) == []
        assert len(server.requests) == 1


def test_a_short_retry_after_is_waited_for_and_a_long_one_handed_back(fake):
    with connect(fake) as client:
        fake.scripted += [(429, {"Retry-After": "0"})] * 2
        assert patients(client) == []
    for value in ("120", format_datetime(datetime.now(UTC) + timedelta(seconds=120), usegmt=True)):
        fake.scripted.append((429, {"Retry-After": value}))
        before = len(fake.requests)
        with connect(fake) as client:
            for each in (client, client.for_thread(lambda: None)):
                with pytest.raises(UnavailableError) as error:
                    patients(each)
                assert 60 < error.value.retry_after <= 120
        assert len(fake.requests) == before + 1


@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_batch_that_may_have_been_carried_out_is_not_sent_again_at_once(fake, status):
    fake.scripted.append((status, {"Retry-After": "0"}))
    with connect(fake) as client, pytest.raises(UnavailableError) as error:
        client.store(Create({"resourceType": "Device"}, []))
    assert (error.value.retry_after, len(fake.requests)) == (0, 1)


def test_threads_share_one_token_and_renew_it_once(fake):
    fake.grant = lambda *_: True
    with connect(fake, ClientCredentials(client_id="codalta", client_secret="a")) as client:
        for _ in range(2):
            fake.tokens.clear()
            with ThreadPoolExecutor(8) as threads:
                assert list(threads.map(patients, [client.for_thread(lambda: None) for _ in range(8)])) == [[]] * 8
            assert len(fake.tokens) == 1


@pytest.mark.parametrize("status", [200, 401, 403, 404, 500, 503])
def test_what_is_not_the_documents_fault_is_an_outage(fake, status):
    fake.scripted.append((status, {}))
    with connect(fake) as client, pytest.raises(UnavailableError):
        patients(client)


def test_awkward_identifiers_are_found_and_never_logged(fake, caplog):
    caplog.set_level(logging.DEBUG)
    value = "PRUEBA|a,b$c\\d"
    patient, link = add_patient(fake.url, value), Reference(identifiers=(Identifier(value=value),))
    with connect(fake) as client:
        assert (
            find_subject(Directory(client), link, Reference(), IdentifierSystems(patient=PATIENT_SYSTEM)).patient
            == patient
        )
    assert "PRUEBA" not in caplog.text


def test_client_credentials_are_used_once_and_again_when_the_token_is_revoked(fake):
    basic = f"Basic {base64.b64encode(b'codalta:a%3Ab').decode()}"
    fake.grant = lambda form, headers: (form, headers["Authorization"]) == ({"grant_type": "client_credentials"}, basic)
    with connect(fake, ClientCredentials(client_id="codalta", client_secret="a:b")) as client:
        assert patients(client) == patients(client) == []
        fake.tokens.pop()
        assert fake.tokens == []
        assert patients(client) == []
    with connect(fake, ClientCredentials(client_id="codalta", client_secret="wrong")) as client:  # noqa: SIM117
        with pytest.raises(UnavailableError, match="no token"):
            patients(client)


def key_file(folder, key):
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(pem)
    return SmartBackend(client_id="codalta", private_key=folder / "key.pem", key_id="k1")


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
def test_smart_backend_services(fake, tmp_path, algorithm):
    key = rsa.generate_private_key(65537, 2048) if algorithm == "RS384" else ec.generate_private_key(ec.SECP384R1())
    forms = []
    fake.grant = lambda form, _: forms.append(form) or True
    with connect(fake, key_file(tmp_path, key)) as client:
        assert patients(client) == []
    header, claims = verified(forms[0]["client_assertion"], key.public_key())
    assert header == {"alg": algorithm, "kid": "k1", "typ": "JWT"}
    assert (claims["iss"], claims["sub"], claims["aud"]) == ("codalta", "codalta", f"{fake.url}/token")
    assert claims["exp"] - datetime.now(UTC).timestamp() <= 300
    assert "system/Condition.crus" in forms[0]["scope"]


def test_a_key_that_smart_forbids_is_named_at_the_start(fake, tmp_path):
    with pytest.raises(InputError, match="P-384"):
        connect(fake, key_file(tmp_path, ec.generate_private_key(ec.SECP256R1())))


@pytest.mark.parametrize(("status", "expected"), [(422, RejectedError), (500, RejectedError), (429, UnavailableError)])
def test_a_failure_inside_a_batch_is_seen_and_spares_the_rest(fake, status, expected):
    fake.refuse = lambda resource: resource["resourceType"] == "Procedure" and status
    with connect(fake) as client:
        with pytest.raises(expected, match=f"a Procedure .HTTP {status}") as error:
            write(client, delivery("key", "0FT4", "J18.9"), SUBJECT)
        assert "Colecist" not in str(error.value)
        assert (census(fake)["Condition"], census(fake)["Procedure"]) == (1, 0)
        fake.refuse = lambda resource: None
        assert len(write(client, delivery("key", "0FT4", "J18.9"), SUBJECT).written) == 2
    assert (census(fake)["Condition"], census(fake)["Procedure"]) == (1, 1)


def test_what_a_lagging_search_doubled_is_written_once_and_blocks_nothing(fake):
    with connect(fake) as client:
        write(client, delivery("key", "J18.9"), SUBJECT)
        for each in [*fake.of_type("Provenance"), *fake.of_type("Condition")]:
            fake.add(each, f"{each['resourceType']}/copy")
        assert len(write(client, delivery("key", "J18.9"), SUBJECT).written) == 1
    assert (census(fake)["Condition"], len(fake.of_type("Provenance"))) == (1, 2)


def test_more_codes_than_one_batch_holds(fake):
    fake.page_size = 50
    codes = [f"J{number}" for number in range(120)]
    with connect(fake) as client:
        assert set(write(client, delivery("key", *codes), SUBJECT).written) == set(retract(client, "key").retracted)
    assert (len(fake.of_type("Condition")), census(fake)["Condition"]) == (120, 0)


def test_a_reply_lost_at_any_step_of_a_documents_life_doubles_and_loses_nothing():
    def live(lost):
        requests = count(1)
        with FakeFhirServer() as fake:

            def drop():
                fake.drop_replies = int(next(requests) == lost)

            with connect(fake, before_request=drop) as client:
                seen = []
                for step in (
                    lambda: write(client, delivery("key", "J18.9", "J45.909", "0FT4"), SUBJECT),
                    lambda: write(client, delivery("key", "J18.9", "M10.9", text=f". {TEXT}"), SUBJECT),
                    lambda: retract(client, "key"),
                ):
                    try:
                        step()
                    except UnavailableError:
                        step()
                    seen.append(census(fake))
            return seen, [method for method, *_ in fake.requests]

    expected, methods = live(lost=0)
    assert [each["Condition"] for each in expected] == [2, 2, 0]
    for lost, method in enumerate(methods, 1):
        if method != "GET":
            assert live(lost)[0] == expected, lost


def test_a_damaged_binary_is_a_report_that_is_elsewhere(fake, monkeypatch):
    """Any other cause would take the document's earlier codes off the record."""
    damaged = httpx2.Response(200, json={"resourceType": "Binary", "contentType": "application/pdf", "data": "%%%é"})
    submission = Submission(sender="fhir", control_id="", document_id="1", content=(Attachment(url="Binary/1"),))
    monkeypatch.setattr(FhirClient, "get", lambda self, reference: damaged)
    with connect(fake) as client, pytest.raises(UnreadableError, match="damaged") as error:
        resolve_references(client, submission, IntakeOptions())
    assert error.value.cause is Unreadable.ELSEWHERE
