"""The Compose file, as far as it can be checked without a container engine."""

import json
import re
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from codalta_worker.settings import Settings
from tests.deployment.tools import CHART, ROOT, attempt, run


@pytest.fixture
def deploy(tmp_path):
    """A copy with the sample variables, since a developer's own deploy/.env holds secrets."""
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    shutil.copytree(CHART, tmp_path / "helm" / "codalta")
    shutil.copy(tmp_path / "deploy" / "env.example", tmp_path / "deploy" / ".env")
    return tmp_path / "deploy"


@pytest.fixture
def services(deploy):
    (deploy / ".env").write_text((deploy / ".env").read_text().replace("=\n", "=se/cr@t\n"))
    config = run("docker-compose", "config", "--format=json", cwd=deploy)
    return json.loads(config)["services"]


def test_there_is_no_default_password(deploy):
    result = attempt("docker-compose", "config", cwd=deploy)
    assert result.returncode != 0
    assert "set it in deploy/.env" in result.stderr


def test_ports_stay_on_loopback_and_mounted_files_exist(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    assert {Path(volume["source"]).exists() for volume in volumes if volume["type"] == "bind"} == {True}


def test_the_fhir_server_uses_postgresql_and_answers_no_other_sites_pages(services):
    variables = services["fhir"]["environment"]
    assert variables["HIBERNATE_DIALECT"].endswith("PostgresDialect")
    (port,) = services["fhir"]["ports"]
    own = {f"http://{host}:{port['published']}" for host in ("127.0.0.1", "localhost")}
    assert set(variables["HAPI_FHIR_CORS_ALLOWED_ORIGIN"].split(",")) == own


def test_the_hl7_target_of_the_sample_variables_reaches_the_processes(deploy, request):
    (deploy / ".env").write_text((deploy / ".env").read_text().replace("# CODALTA_HL7", "CODALTA_HL7"))
    services = request.getfixturevalue("services")
    targets = {services[name]["environment"]["CODALTA_HL7_TARGET"] for name in ("listener", "coding", "delivery")}
    assert targets == {"engine.example.org:2575"}


def test_prometheus_scrapes_the_ports_that_the_settings_open(services, tmp_path, monkeypatch):
    for volume in services["prometheus"]["volumes"]:
        if volume["type"] == "bind":
            shutil.copy(volume["source"], tmp_path / Path(volume["target"]).name)
    assert re.search(r"SUCCESS: [1-9]\d* rules", run("promtool", "check", "config", tmp_path / "prometheus.yml"))
    (job,) = yaml.safe_load((tmp_path / "prometheus.yml").read_text())["scrape_configs"]
    scraped = {name: config["port"] for config in job["dns_sd_configs"] for name in config["names"]}

    opened = {}
    for name, service in services.items():
        if service["image"] == f"codalta:{version('codalta')}":
            with monkeypatch.context() as patch:
                for variable, value in service["environment"].items():
                    patch.setenv(variable, value)
                settings = Settings.load()
            opened[name] = settings.metrics_port or settings.http_port
    assert (job["job_name"], scraped) == ("codalta", opened)
