"""Each container's rendered command and environment, run against real PostgreSQL and Redis."""

import os
import time
from pathlib import Path

import psycopg
import pytest

from tests.deployment import pods
from tests.deployment.pods import Sender, running
from tests.deployment.tools import EVERYTHING, GPU, render
from tests.support.messages import encapsulated, mdm
from tests.support.servers import wait_for
from tests.support.service import code_of

PNEUMONIA = "DIAGNÓSTICO PRINCIPAL\nNeumonía."
PATIENTS = "--set=settings.CODALTA_PATIENT_SYSTEM=urn:oid:2.999.1.1"


@pytest.fixture
def site(tmp_path, postgres_url):
    with pods.site(tmp_path, postgres_url) as provided:
        yield provided


def scaler_count(site, queue):
    (trigger,) = render(*EVERYTHING)["ScaledObject", f"codalta-{queue}"]["spec"]["triggers"]
    with psycopg.connect(site.database_url) as connection:
        return connection.execute(trigger["metadata"]["query"]).fetchone()[0]


def test_without_the_hook_pods_migrate_together_and_ride_out_a_broker_outage(site):
    started = site.pods(PATIENTS, "--set=migration.hook=false")
    assert "migration" not in started
    listener, coding, delivery = (started[name] for name in ("listener", "coding", "delivery"))
    sender = Sender(listener, site)
    assert not coding.probe("startupProbe")

    with running(listener, coding, delivery):
        site.redis.kill()
        assert sender.send(mdm(PNEUMONIA)) == "AA"
        assert sender.send(mdm(document="DOC-DAMAGED", body=[encapsulated(b"%PDF-1.7 cut short")])) == "AA"
        heartbeats = [Path(worker.env["CODALTA_HEARTBEAT_FILE"]) for worker in (coding, delivery)]
        for heartbeat in heartbeats:
            os.utime(heartbeat, (0, time.time() - 600))
        wait_for(lambda: coding.probe("livenessProbe") and delivery.probe("livenessProbe"), "fresh heartbeats")
        assert listener.probe("livenessProbe")
        assert listener.probe("readinessProbe")
        assert (scaler_count(site, "coding"), scaler_count(site, "delivery")) == (2, 0)

        site.redis.start()
        sender.await_written(1)
        assert list(map(code_of, site.fhir.of_type("Condition"))) == ["J18.9"]
        wait_for(lambda: sender.http("GET", "/api/status").json()["held"] == 1, "the damaged document")
        assert scaler_count(site, "coding") == 0
        assert [pod.stop() for pod in (listener, coding, delivery)] == [0, 0, 0]

    os.utime(heartbeats[0], (0, time.time() - 600))
    assert not coding.probe("livenessProbe")


@pytest.mark.parametrize("values", [(PATIENTS,), EVERYTHING], ids=["default", "everything"])
def test_the_hook_migrates_and_helm_test_passes(site, values):
    started = site.pods(*values)
    migration, doctor = started["migration"], started["doctor"]
    assert (migration.complete(), migration.output()) == (0, "Migrated the ledger.\n")
    assert doctor.complete() == 0, doctor.output()
    assert {line.split()[0] for line in doctor.output().splitlines()} == {"ok"}, doctor.output()


@pytest.mark.parametrize(("component", "url"), [("listener", "sqlite:////tmp/ledger.sqlite3"), ("migration", "")])
def test_a_secret_that_names_no_postgresql_is_refused(site, component, url):
    site.secrets["codalta"]["database-url"] = url
    pod = site.pods(PATIENTS)[component]
    assert pod.complete() == 1
    assert "CODALTA_DATABASE_URL must be a postgresql://" in pod.output()


def test_a_gpu_worker_without_a_gpu_ends_rather_than_use_the_cpu(site):
    coding = site.pods(*GPU)["coding"]
    coding.env["CUDA_VISIBLE_DEVICES"] = ""
    assert coding.complete() == 1
    assert "the device is set to cuda, but" in coding.output()
