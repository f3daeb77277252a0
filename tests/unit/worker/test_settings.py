import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from codalta.errors import InputError
from codalta_worker import options
from codalta_worker.domain.states import JobReason, State
from codalta_worker.settings import Settings, variable

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def load(monkeypatch):
    def load(**values):
        for name, value in values.items():
            monkeypatch.setenv(variable(name), str(value))
        return Settings.load()

    return load


def test_the_manual_lists_every_setting_with_its_default(load):
    rows = re.findall(r"^\| `(CODALTA_\w+)` \|([^|]*)\|", (DOCS / "settings.md").read_text(), re.MULTILINE)
    assert sorted(name for name, _ in rows) == sorted(map(variable, Settings.model_fields))
    defaults = Settings()
    documented = {name.removeprefix("CODALTA_").lower(): default.strip(" `") for name, default in rows}
    assert load(**documented).model_dump() == defaults.model_dump()
    assert {name for name, default in documented.items() if default} == {name for name, value in defaults if value}


def test_the_manual_gives_every_choice_and_every_default_that_lives_elsewhere():
    rows = dict(re.findall(r"^\| `(CODALTA_\w+)` \|[^|]*\|(.*)", (DOCS / "settings.md").read_text(), re.MULTILINE))
    for name, field in Settings.model_fields.items():
        if get_origin(field.annotation) is Literal:
            named = re.findall(r"`([a-z]+)`", rows[variable(name)])
            assert set(named) == set(get_args(field.annotation)), name
    systems = options.code_systems(Settings())
    assert f"`{systems.diagnosis}`" in rows["CODALTA_DIAGNOSIS_SYSTEM"]
    assert f"`{systems.procedure}`" in rows["CODALTA_PROCEDURE_SYSTEM"]
    examples = re.findall(r"`(\w[\w-]+)`", rows["CODALTA_DOCUMENT_TYPES"])
    assert examples
    assert set(examples) <= options.intake(Settings()).document_types


def test_the_code_names_no_other_variable_and_reads_every_setting():
    sources = (file for root in ("models", "integrations", "worker") for file in (DOCS.parent / root).rglob("*.py"))
    code = "".join(file.read_text("utf-8") for file in sources)
    assert set(re.findall(r"\bCODALTA_\w*[A-Z]\b", code)) <= set(map(variable, Settings.model_fields))
    assert set(Settings.model_fields) <= set(re.findall(r"(?:settings|self)\.(\w+)", code))


def test_a_backfill_follows_the_method_unless_it_has_its_own(load):
    assert load(method="Lexicon").backfill_method == "lexicon"
    assert load(backfill_method="fused").backfill_method == "fused"


def test_the_manual_explains_every_state_and_reason():
    manual = (DOCS / "service.md").read_text()
    assert [name for name in (*State, *JobReason) if f"`{name}`" not in manual] == []


def test_lists_are_read_as_people_type_them(load):
    settings = load(document_types=" DS ;Informe de alta,\n", authorities="A = urn:a,B^PI=http://b?c=d;", device="CPU")
    assert settings.document_types == {"DS", "Informe de alta"}
    assert (settings.authorities, settings.device) == ({"A": "urn:a", "B^PI": "http://b?c=d"}, "cpu")


@pytest.mark.parametrize("address", ["engine.example.org:2575", "10.0.0.1:1", "[::1]:2575"])
def test_the_hl7_target_is_a_host_and_a_port(load, address):
    assert str(load(hl7_target=f" {address}\n").hl7_target) == address


def test_a_secret_saved_with_a_line_end_is_the_same_secret(load):
    assert load(api_token="token\n").api_token.get_secret_value() == "token"


def test_only_a_site_folder_that_was_named_must_exist(load, tmp_path):
    assert load(data_dir=tmp_path).site is None
    (tmp_path / "site").mkdir()
    assert load().site == tmp_path / "site"
    assert load(site_dir=tmp_path / "typo").site == tmp_path / "typo"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mllp_port": "SECRET"}, "CODALTA_MLLP_PORT: Input should be a valid integer"),
        ({"database_url": "mysql://me:SECRET@host/db"}, "CODALTA_DATABASE_URL: must start with"),
        ({"database_url": "postgresql://me:SECRET@host:port/db"}, "CODALTA_DATABASE_URL: "),
        ({"database_url": "postgresql://me:a@SECRET@host/db"}, "percent-encode"),
        ({"database_url": "postgresql://me:12/SECRET@host/db"}, "percent-encode"),
        ({"broker_url": "redis://:SECRET/x@host:6379/0"}, "CODALTA_BROKER_URL: "),
        ({"database_url": "sqlite:///:memory:"}, "must name a file"),
        ({"fhir_url": "https://me:SECRET@host/fhir"}, "must hold no user or password"),
        ({"api_token": " "}, "CODALTA_API_TOKEN: "),
        ({"authorities": "SECRET"}, "AUTHORITY=SYSTEM"),
        ({"authorities": "A=urn:a, A=urn:b"}, "twice"),
        ({"mllp_tls_client_ca": "ca.pem"}, "needs CODALTA_MLLP_TLS_CERTIFICATE"),
        ({"fhir_client_id": "codalta"}, "needs CODALTA_FHIR_CLIENT_SECRET or"),
        ({"fhir_token": "SECRET", "fhir_client_id": "c", "fhir_client_secret": "SECRET"}, "set only one of"),
        ({"lease_seconds": 30}, "at least twice CODALTA_FHIR_TIMEOUT_SECONDS"),
        ({"require_postgresql": "true"}, "CODALTA_DATABASE_URL must be a postgresql://"),
        ({"method": "SECRET"}, "CODALTA_METHOD: Input should be 'fused' or 'lexicon'"),
        *(({"hl7_target": each}, "must be host:port") for each in ("SECRET", "h:0", "h:70000", "mllp://h:1", "a..b:1")),
        ({"retention_days": 0}, "CODALTA_RETENTION_DAYS: "),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(load, values, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load(**values)
    assert "SECRET" not in str(caught.value).replace("CLIENT_SECRET", "")
