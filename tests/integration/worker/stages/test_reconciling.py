"""The record ends right whatever the server's search, a late write, a refusal or a restore does meanwhile."""

import shutil

import pytest
from prometheus_client import REGISTRY
from typer.testing import CliRunner

from codalta_worker.cli import app
from codalta_worker.domain.states import Queue, Stage
from codalta_worker.ledger import jobs, tables
from codalta_worker.ledger.database import now
from tests.support.desk import open_desk, standing
from tests.support.fhir_server import add_patient, update
from tests.support.messages import document_reference, mdm
from tests.support.service import code_of, stands

LATER = {"control_id": "2", "time": "20260302120000"}
REPORT, CANCELLATION = mdm("asma gota"), mdm(event="T11", **LATER)
# What follows the report, and what then stands for its patient and for another.
NEWS = {
    "cancellation": (CANCELLATION, [], []),
    "amendment": (mdm("asma", event="T08", **LATER), ["asma"], []),
    "replacement": (mdm("asma", event="T10", document="B", parent="DOC-1", **LATER), ["asma"], []),
    "correction": (mdm("asma gota", event="T08", patient="2002", **LATER), [], ["asma", "gota"]),
}


@pytest.fixture
def records(fake):
    patients = "Patient/1", add_patient(fake.url, "2002")
    return lambda: [standing(fake.of_type("Condition"), patient) for patient in patients]


@pytest.fixture
def reconcile(tmp_path, fake, monkeypatch):
    """Runs the command on the SQLite ledger in `tmp_path`, with the settings that a desk has."""

    monkeypatch.setattr("codalta_worker.monitoring.logs.configure", lambda level: None)

    def run(desk, *arguments):
        for name in ("data_dir", "fhir_url", "patient_system", "encounter_system"):
            monkeypatch.setenv(f"CODALTA_{name.upper()}", str(getattr(desk.settings, name)))
        return CliRunner().invoke(app, ["reconcile", *arguments], catch_exceptions=False)

    return run


def let_time_pass(desk):
    with desk.ledger.write() as connection:
        connection.execute(tables.checks.update().values(due_at=now(connection)))
        jobs.enqueue(connection, Stage.RECONCILING)
    desk.take()


@pytest.mark.parametrize("news", NEWS)
def test_a_lagging_search_hides_nothing_that_was_written(desk, fake, records, news):
    message, *expected = NEWS[news]
    fake.lagging = True
    desk.take(REPORT)
    desk.take(message)
    assert records() == expected


@pytest.mark.parametrize("replayed", [[REPORT], []], ids=["with the report", "alone"])
@pytest.mark.parametrize("news", ["cancellation", "amendment", "correction"])
def test_an_empty_ledger_is_no_proof_of_an_empty_record(tmp_path, fake, records, news, replayed):
    message, *expected = NEWS[news]
    with open_desk(tmp_path / "lost", fhir_url=fake.url) as desk:
        desk.take(REPORT)
    with open_desk(tmp_path / "restored", fhir_url=fake.url) as desk:
        desk.take(*replayed, message)
    assert records() == expected


def test_a_write_that_lands_after_its_cancellation_is_found_and_counted(desk, fake):
    drift = REGISTRY.get_sample_value("codalta_drift_documents_total")
    desk.take(mdm("asma"))
    desk.receive(mdm("asma gota", event="T08", control_id="3"))
    fake.refuse = lambda resource: setattr(fake, "late_writes", resource.get("status") == "current")
    desk.work()
    fake.refuse = lambda resource: None
    desk.take(CANCELLATION)
    fake.catch_up()
    assert standing(fake.of_type("Condition")) == ["gota"]
    let_time_pass(desk)
    assert standing(fake.of_type("Condition")) == []
    for _ in range(3):
        let_time_pass(desk)
    assert (REGISTRY.get_sample_value("codalta_drift_documents_total"), desk.rows(tables.checks)) == (drift + 1, [])


def test_a_delivery_wakes_the_reconciler_for_its_check(desk):
    let_time_pass(desk)
    desk.take(REPORT)
    ((check,), (job,)) = desk.rows(tables.checks), desk.rows(tables.jobs)
    assert job.due_at == check.due_at


@pytest.mark.parametrize("news", ["cancellation", "correction"])
def test_one_refused_resource_does_not_keep_the_others_in_force(desk, fake, records, news):
    desk.take(REPORT)
    fake.refuse = lambda resource: "code" in resource and code_of(resource) == "J45.909" and 422
    desk.take(NEWS[news][0])
    assert (records()[0], desk.states()) == (["asma"], {"DOC-1": "delivery:rejected"})


def test_an_amendment_whose_text_is_refused_still_retracts(desk, fake):
    desk.take(REPORT)
    fake.refuse = lambda resource: resource["resourceType"] == "DocumentReference" and 422
    desk.take(NEWS["amendment"][0])
    assert standing(fake.of_type("Condition")) == ["asma"]


def test_a_confirmed_code_follows_its_report_to_another_patient_through_replacements(desk, browser, records):
    desk.take(REPORT)
    browser.sign(1, "J45.909", "M10.9")
    desk.take()
    desk.take(NEWS["replacement"][0])
    assert records() == [["asma", "asma", "gota"], []]
    desk.take(mdm("asma", event="T10", document="C", parent="B", patient="2002", time="20260303120000"))
    assert records() == [[], ["asma"]]


def test_a_confirmed_code_leaves_a_patient_whom_an_outage_made_the_ledger_miss(desk, browser, fake, records):
    desk.take(REPORT)
    browser.sign(1, "J45.909", "M10.9")
    desk.take()
    fake.refuse = lambda resource: resource["resourceType"] == "Provenance" and 503
    desk.take(NEWS["correction"][0])
    assert records() == [[], ["asma", "gota"]]
    fake.refuse = lambda resource: None
    desk.take(mdm("asma gota", event="T08", control_id="3", time="20260303120000"))
    assert records() == [["asma", "gota"], []]


def test_a_document_that_its_server_deleted_is_retracted(desk, fake):
    desk.post(document_reference("asma", id="a", meta={"lastUpdated": "2026-03-01T12:00:00Z"}))
    let_time_pass(desk)
    assert standing(fake.of_type("Condition")) == ["asma"]
    fake.deleted.add("DocumentReference/a")
    let_time_pass(desk)
    assert (standing(fake.of_type("Condition")), list(desk.states().values())) == ([], ["cancelled"])


def test_the_command_mends_a_period_and_its_dry_run_changes_nothing(tmp_path, fake, reconcile):
    with open_desk(tmp_path, fhir_url=fake.url) as desk:
        desk.take(REPORT)
        written = fake.of_type("Condition")[0]
        desk.take(CANCELLATION)
        assert reconcile(desk, "--dry-run").exit_code == 0
        # As after the FHIR server's own restore.
        update(fake.url, written)
        dry = reconcile(desk, "--dry-run", "--since", "2020-01-01")
        desk.take()
        assert (dry.exit_code, standing(fake.of_type("Condition"))) == (1, ["asma"])
        assert "Document 1: 1 resources differ" in dry.output
        assert "compared: 0" in reconcile(desk, "--since", "2100-01-01").output
        assert reconcile(desk).exit_code == 0
        desk.work(Queue.DELIVERY)
        assert standing(fake.of_type("Condition")) == []


def test_the_command_names_what_a_restored_ledger_lacks_and_retracts_it_only_if_asked(tmp_path, fake, reconcile):
    with open_desk(tmp_path / "live", fhir_url=fake.url) as desk:
        desk.take(mdm("anemia", document="KEPT"))
        shutil.copytree(tmp_path / "live", tmp_path / "restored")
        desk.take(REPORT)
    lost = fake.of_type("DocumentReference")[1]
    with open_desk(tmp_path / "restored", fhir_url=fake.url) as desk:
        for arguments in ([], ["--retract-unknown", "--dry-run"]):
            done = reconcile(desk, *arguments)
            assert (done.exit_code, f"DocumentReference/{lost['id']}: the ledger does not" in done.output) == (1, True)
        assert standing(fake.of_type("Condition")) == ["anemia", "asma", "gota"]
        assert reconcile(desk, "--retract-unknown").exit_code == reconcile(desk, "--dry-run").exit_code == 0
        assert standing(fake.of_type("Condition")) == ["anemia"]
        assert not stands(fake.of_type("DocumentReference")[1])


def test_a_server_whose_conditional_create_takes_only_identifiers_gets_each_provenance_once(desk, fake, records):
    fake.conditions = {"identifier"}
    desk.take(REPORT)
    with desk.ledger.write() as connection:
        jobs.enqueue(connection, Stage.DELIVERY, 1)
    desk.take()
    assert (desk.states(), len(fake.of_type("Provenance"))) == ({"DOC-1": "written"}, 1)
    desk.take(CANCELLATION)
    assert (desk.states(), len(fake.of_type("Provenance")), records()[0]) == ({"DOC-1": "cancelled"}, 2, [])
