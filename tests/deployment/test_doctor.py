"""`codalta doctor`. test_pods.py shows it passing on a whole installation."""

import re
import shutil

import psycopg
import pytest
import redis
import trustme

from codalta.pack import SHIPPED
from codalta_worker import doctor
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.schema import migrate
from codalta_worker.settings import Settings
from tests.support.fake_fhir import FakeFhirServer
from tests.support.servers import free_port
from tests.support.service import codalta, environment

PASSWORD = "hunter-of-the-tests"


def severities(output):
    return [(subject, severity) for severity, subject in re.findall(r"^(\w+) +(\w+)", output, re.M)]


def only(check, **settings):
    (result,) = check(Settings(**settings))
    return result


def test_a_fresh_install_is_healthy_and_stays_untouched(tmp_path):
    result = codalta("doctor", env=environment(tmp_path))
    subjects = ["settings", "database", "broker", "FHIR", "HL7", "device", "pack", "scans"]
    assert (result.returncode, severities(result.stdout)) == (0, [(subject, "ok") for subject in subjects])
    assert "J18.9" in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_every_fault_is_reported_at_once_with_its_remedy_and_no_secret(tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    env = environment(
        tmp_path,
        database_url=f"postgresql://codalta:{PASSWORD}@{closed}/codalta",
        broker_url=f"redis://:{PASSWORD}@{closed}/0",
        fhir_url=f"http://{closed}/fhir",
        fhir_token=PASSWORD,
        pack=tmp_path / "no-such-pack",
        batch_sise=8,
    )
    result = codalta("doctor", env=env)
    assert result.returncode == 1
    failed = [subject for subject, severity in severities(result.stdout) if severity == "failed"]
    assert failed == ["database", "broker", "FHIR", "pack"]
    for name in ("BATCH_SIZE?", "DATABASE_URL", "BROKER_URL", "FHIR_URL", "PACK"):
        assert f"CODALTA_{name}" in result.stdout
    assert PASSWORD not in result.stdout + result.stderr


def test_settings_that_do_not_load_end_the_examination(tmp_path):
    result = codalta("doctor", env=environment(tmp_path, batch_size="many"))
    assert (result.returncode, severities(result.stdout)) == (1, [("settings", "failed")])
    assert "CODALTA_BATCH_SIZE" in result.stdout


def test_certificates_must_exist_and_fit_their_keys(tmp_path):
    authority, certificate, key = trustme.CA(), tmp_path / "tls.crt", tmp_path / "tls.key"
    own, other = authority.issue_cert("codalta.example.org"), authority.issue_cert("other.example.org")
    own.cert_chain_pems[0].write_to_path(certificate)
    tls = {"mllp_tls_certificate": certificate, "mllp_tls_key": key, "data_dir": tmp_path}
    assert "CODALTA_MLLP_TLS_KEY" in only(doctor.check_settings, **tls).remedy
    other.private_key_pem.write_to_path(key)
    assert "not a usable pair" in only(doctor.check_settings, **tls).fact
    own.private_key_pem.write_to_path(key)
    assert only(doctor.check_settings, **tls).severity == "ok"
    assert "holds no certificate" in only(doctor.check_settings, **tls, mllp_tls_client_ca=key).fact


def test_an_unusable_data_folder_fails_and_a_missing_patient_system_warns(tmp_path):
    (tmp_path / "file").touch()
    assert "the ledger and the outbox" in only(doctor.check_settings, data_dir=tmp_path / "file" / "data").fact
    result = only(doctor.check_settings, data_dir=tmp_path, fhir_url="https://fhir.example.org")
    assert result.severity == "warning"
    assert "CODALTA_PATIENT_SYSTEM" in result.remedy


def test_a_database_is_empty_then_current_then_too_new(postgres_url):
    assert only(doctor.check_database, database_url=postgres_url).severity == "warning"
    with Ledger(postgres_url) as ledger:
        assert migrate(ledger)
    assert only(doctor.check_database, database_url=postgres_url).severity == "ok"
    with psycopg.connect(postgres_url) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    result = only(doctor.check_database, database_url=postgres_url)
    assert result.severity == "failed"
    assert "newer Codalta" in result.fact


def test_a_database_that_cannot_be_written_to_fails(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE ROLE doctors_guest LOGIN")
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    guest = postgres_url.replace("codalta@", "doctors_guest@")
    assert "OWNER TO" in only(doctor.check_database, database_url=guest).remedy
    standby = f"{postgres_url}?options=-cdefault_transaction_read_only%3Don"
    assert only(doctor.check_database, database_url=standby).fact == "PostgreSQL is read-only"


def test_a_file_that_is_no_database_fails(tmp_path):
    (tmp_path / "ledger.sqlite3").write_text("not a database " * 100)
    assert "cannot be read" in only(doctor.check_database, data_dir=tmp_path).fact


@pytest.mark.parametrize(("password", "severity"), [(PASSWORD, "ok"), ("wrong", "failed"), ("", "failed")])
def test_the_brokers_password_is_tried(redis_server, password, severity):
    with redis.Redis.from_url(redis_server.url) as client:
        client.config_set("requirepass", PASSWORD)
    assert only(doctor.check_broker, broker_url=redis_server.url.replace("//", f"//:{password}@")).severity == severity


def test_fhir_credentials_are_tried_with_searches_alone():
    with FakeFhirServer() as fhir:
        fhir.grant, fhir.tokens = (lambda *_: False), ["right"]
        refused = only(doctor.check_fhir, fhir_url=fhir.url, fhir_token="wrong")
        assert "HTTP 401" in refused.fact
        assert "credentials" in refused.remedy
        assert only(doctor.check_fhir, fhir_url=fhir.url, fhir_token="right").severity == "ok"
        assert {method for method, *_ in fhir.requests} == {"GET"}


def test_a_damaged_pack_and_a_missing_site_folder_are_named(tmp_path):
    shutil.copytree(SHIPPED, tmp_path / "pack")
    next(path for path in (tmp_path / "pack").glob("*/*") if path.is_file()).write_bytes(b"cut")
    assert "damaged" in only(doctor.check_pack, pack=tmp_path / "pack").fact
    assert "no-such-site" in only(doctor.check_pack, site_dir=tmp_path / "no-such-site", device="cpu").fact


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr("codalta.mentions.neural.runner.find_spec", lambda _: None)
    result = only(doctor.check_device, device="cuda")
    assert result.severity == "failed"
    assert "CODALTA_DEVICE=cpu" in result.remedy
    assert only(doctor.check_device, device="cuda", method="lexicon").severity == "ok"


def test_a_machine_without_tesseract_is_told_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "tesseract-ocr-spa" in only(doctor.check_scans).remedy
