import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import hl7
import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Code, Kind, Status
from codalta_integrations.fhir.errors import RejectedError, UnavailableError
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.hl7v2.outbound import SignedStay, billing_message
from codalta_integrations.intake import IntakeOptions
from codalta_integrations.submission import Identifier, Reference
from codalta_worker.doctor import Severity, check_hl7
from codalta_worker.settings import Settings
from codalta_worker.stages.targets.hl7 import Hl7Target
from tests.support.hl7_receiver import Hl7Receiver, fields
from tests.support.messages import mdm

PID_3 = "1001^^^HOSPITAL&2.999.1&ISO^MR~X\\T\\1^^^CIP~7^^^&http://example.org/id&URI~8"
REPORT = read_message(mdm("Asma.", pid={3: PID_3}, visit="V1^^^HIS^VN", pv1={45: "202603011000"}), IntakeOptions())


def code(name, kind=Kind.DIAGNOSIS, **more):
    return Code(code=name, kind=kind, status=Status.PROPOSED, confidence=1, **more)


PRINCIPAL = code("K80.00", title="Cálculo de vesícula", principal=True, poa="S")
OPERATION = code("0FT44ZZ", Kind.PROCEDURE, title="Resección")
STAY = SignedStay(
    key="stay",
    patient=REPORT.patient,
    encounter=REPORT.encounter,
    visit=REPORT.visit,
    codes=(code("I10", poa="N"), OPERATION, PRINCIPAL, code("0DJ", Kind.PROCEDURE, complete=False)),
    edition="2026",
    signer="Codificación",
    signed_at=datetime(2026, 3, 2, 9, tzinfo=UTC),
)


@pytest.fixture
def receiver():
    with Hl7Receiver() as opened:
        yield opened


def sent(receiver, stay, **chosen):
    Hl7Target(Settings(hl7_target=receiver.address, **chosen)).send(stay)
    return receiver.messages[-1]


def test_the_receiver_reads_each_code_with_its_priority_poa_and_edition(receiver):
    message = sent(receiver, STAY)
    assert [str(segment[0]) for segment in message] == ["MSH", "EVN", "PID", "PV1", "DG1", "DG1", "PR1", "PR1"]
    assert fields(message, "MSH", 9, 11, 12) == [("BAR^P05^BAR_P05", "P", "2.6")]
    assert fields(message, "EVN", 2, 5) == [("20260302090000+0000", "^Codificación")]
    assert fields(message, "PID", 3, 5) + fields(message, "PV1", 19, 45) == [(PID_3, ""), ("V1^^^HIS^VN", "")]
    assert fields(message, "DG1", 1, 3, 6, 15, 26) == [
        ("1", "K80.00^Cálculo de vesícula^I10C^^^^2026", "F", "1", "Y"),
        ("2", "I10^^I10C^^^^2026", "F", "2", "N"),
    ]
    assert fields(message, "PR1", 3, 14) == [("0FT44ZZ^Resección^I10P^^^^2026", "1"), ("0DJ^^99INC^^^^2026", "2")]


def test_poa_is_in_hl7s_letters_and_only_a_principal_diagnosis_comes_first(receiver):
    message = sent(receiver, replace(STAY, codes=[code("I10", poa=poa) for poa in (*"SNDIE", None)]))
    assert fields(message, "DG1", 15, 26) == list(zip("234567", [*"YNUWE", ""], strict=True))


def test_a_retry_repeats_its_control_id_and_a_new_signature_does_not(receiver):
    later = replace(STAY, signed_at=STAY.signed_at + timedelta(milliseconds=1))
    stays = STAY, STAY, later, replace(STAY, codes=(PRINCIPAL,)), replace(STAY, codes=())
    first, again, *others = (fields(sent(receiver, each), "MSH", 10)[0] for each in stays)
    assert first == again
    assert len({first, *others}) == 4


@pytest.mark.parametrize(
    ("changes", "diagnoses", "procedures"),
    [
        ({"codes": ()}, ['""'], ['""']),
        ({"codes": (PRINCIPAL,), "had_procedures": True}, ["1"], ['""']),
        ({"codes": (PRINCIPAL,)}, ["1"], []),
    ],
)
def test_what_has_gone_is_deleted_in_so_many_words(receiver, changes, diagnoses, procedures):
    message = sent(receiver, replace(STAY, **changes))
    assert [[number for (number,) in fields(message, name, 1)] for name in ("DG1", "PR1")] == [diagnoses, procedures]


def test_a_stay_without_a_number_is_named_by_its_dates_and_its_key(receiver):
    message = sent(receiver, replace(STAY, encounter=Reference()))
    assert fields(message, "PV1", 19, 45, 50) == [("", "20260301100000+0100", "stay^^^CODALTA")]


def test_a_patient_without_a_number_is_not_sent(receiver):
    with pytest.raises(RejectedError, match="no number"):
        sent(receiver, replace(STAY, patient=Reference(reference="Patient/1")))
    assert not receiver.messages


def test_a_test_service_marks_what_it_sends(receiver):
    assert fields(sent(receiver, STAY, accept_test_messages=True), "MSH", 11) == [("T",)]


@settings(max_examples=100)
@given(st.text("|^~\\&{}0ñ F\r\n\x1c\x0b", min_size=1, max_size=12))
def test_any_text_stays_in_its_field(text):
    patient = Reference(identifiers=(Identifier(value=text, authority=text),))
    raw = billing_message(replace(STAY, signer=text, patient=patient, codes=(replace(PRINCIPAL, title=text),)))
    message = hl7.parse(raw.decode())
    assert len(message) == 5
    plain = text.translate(dict.fromkeys(range(32), " "))
    assert message["DG1.F3.R1.C2"] == plain
    assert (message["DG1.F3.R1.C7"], message["DG1.F26"], message["PID.F3.R1.C1"]) == ("2026", "Y", plain)


def acknowledging(letters, control_id=None):
    header = "MSH|^~\\&|HIS||||20260302||ACK|1|P|2.6"
    return lambda message: hl7.parse(f"{header}\rMSA|{letters}|{control_id or message['MSH.F10']}|PRUEBA UNO")


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        *((acknowledging(letters), RejectedError) for letters in ("AE", "AR", "CE", "CR")),
        (acknowledging("AA", "another"), UnavailableError),
        (acknowledging("PRUEBA"), UnavailableError),
        (lambda message: message, UnavailableError),
        (lambda message: None, UnavailableError),
    ],
)
def test_only_the_messages_own_acceptance_counts_and_no_answer_is_quoted(receiver, answer, error):
    receiver.answer = answer
    with pytest.raises(error) as raised:
        sent(receiver, STAY)
    assert "PRUEBA" not in str(raised.value)
    receiver.answer = acknowledging("CA")
    assert sent(receiver, STAY)


def test_a_receiver_that_never_ends_its_answer_is_left_within_the_lease():
    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            while connection.send(b"x"):
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=trickle, args=[server])
        thread.start()
        short = {"lease_seconds": 1, "fhir_timeout_seconds": 0.5, "parse_seconds": 0.5}
        with pytest.raises(UnavailableError, match="TimeoutError"):
            Hl7Target(Settings(hl7_target=f"127.0.0.1:{server.getsockname()[1]}", **short)).send(STAY)
        thread.join()


def test_tls_needs_the_receivers_own_authority(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "own.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with Hl7Receiver(context) as receiver:
        with pytest.raises(UnavailableError, match="CertVerification"):
            sent(receiver, STAY, hl7_ca_file=tmp_path / "other.pem")
        assert not receiver.messages
        assert sent(receiver, STAY, hl7_ca_file=tmp_path / "own.pem")


def test_doctor_connects_and_sends_nothing():
    with Hl7Receiver() as receiver:
        chosen = Settings(hl7_target=receiver.address)
        assert [each.severity for each in check_hl7(chosen)] == [Severity.OK]
    (result,) = check_hl7(chosen)
    assert (result.severity, receiver.messages) == (Severity.FAILED, [])
    assert receiver.address in result.fact
    assert "CODALTA_HL7_TARGET" in result.remedy
