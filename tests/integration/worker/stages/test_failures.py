"""Outages, missing patients, poison documents, and what an operator does about them."""

import time
from datetime import timedelta

import pytest

from codalta_worker.domain.states import JobReason, Queue, Stage
from codalta_worker.ledger import jobs, requeue, tables, timestamps
from codalta_worker.ledger.database import now
from codalta_worker.ledger.overview import status_report
from codalta_worker.stages.context import HoldError
from codalta_worker.stages.failures import FREE_TRIES
from codalta_worker.stages.intake import Channel
from tests.support.desk import open_desk, standing
from tests.support.fhir_server import add_patient
from tests.support.messages import PATIENT_SYSTEM, mdm


def age_jobs(desk, age):
    with desk.ledger.write() as connection:
        connection.execute(tables.jobs.update().values(queued_at=now(connection) - age))


def test_an_outage_backs_off_and_uses_no_attempts(desk, fake):
    fake.down = True
    desk.take(mdm("asma"), rounds=desk.settings.max_attempts + 2)
    (job,) = desk.rows(tables.jobs)
    assert (desk.states(), job.attempts) == ({"DOC-1": "delivery:unavailable"}, 0)
    assert job.due_at - job.queued_at > timedelta(seconds=60)
    fake.down = False
    desk.take()
    assert standing(fake.of_type("Condition")) == ["asma"]


def fail_for_patient(fake, monkeypatch, name, status):
    """The server gives this status whenever it is asked for that patient."""
    answer = fake.answer

    def picky(method, target, *rest):
        return (status, {}, {}) if target.endswith(f"%7C{name}") else answer(method, target, *rest)

    add_patient(fake.url, name)
    monkeypatch.setattr(fake, "answer", picky)


@pytest.mark.parametrize("status", [500, 403])
def test_a_document_that_the_server_alone_fails_on_uses_its_attempts(tmp_path, fake, monkeypatch, status):
    fail_for_patient(fake, monkeypatch, "2002", status)
    with open_desk(tmp_path, fhir_url=fake.url, max_attempts=2) as desk:
        desk.take(mdm("asma", patient="2002"), rounds=FREE_TRIES - 1)
        for number, expected in enumerate(["delivery:unavailable"] * 2 + ["failed:rejected"]):
            desk.receive(mdm("gota", document=f"OTHER-{number}"))
            desk.work()
            desk.take(rounds=1)
            assert desk.states()["DOC-1"] == expected
        assert f"HTTP {status}), though it takes other documents" in desk.summaries()["DOC-1"].detail
        monkeypatch.undo()
        requeue.retry(desk.ledger, reason=JobReason.REJECTED)
        desk.work()
        assert set(desk.states().values()) == {"written"}


def test_a_rate_limit_that_lets_others_through_fails_no_document(tmp_path, fake, monkeypatch):
    fail_for_patient(fake, monkeypatch, "2002", 429)
    with open_desk(tmp_path, fhir_url=fake.url, max_attempts=2) as desk:
        desk.take(mdm("asma", patient="2002"), rounds=FREE_TRIES)
        for number in range(2):
            desk.receive(mdm("gota", document=f"OTHER-{number}"))
            desk.work()
            desk.take(rounds=1)
        assert desk.states() == {"DOC-1": "delivery:unavailable", "OTHER-0": "written", "OTHER-1": "written"}


def test_a_server_that_answers_500_to_all_fails_no_document(desk, fake):
    desk.take(mdm("gota", document="EARLIER"))
    fake.scripted = [(500, {})] * 100
    desk.take(mdm("asma"), rounds=FREE_TRIES + desk.settings.max_attempts + 1)
    assert desk.states()["DOC-1"] == "delivery:unavailable"


def test_documents_that_the_server_fails_on_do_not_end_the_turn_of_others(desk, fake, monkeypatch):
    fail_for_patient(fake, monkeypatch, "2002", 500)
    desk.take(*(mdm("asma", document=f"BAD-{n}", patient="2002") for n in range(2)), rounds=1)
    desk.receive(mdm("gota", document="FIRST"))
    desk.work()
    desk.skip_waits()
    desk.receive(mdm("anemia", document="NEXT"))
    desk.work(Queue.CODING)
    desk.runner.turn(Queue.DELIVERY)
    assert desk.states()["NEXT"] == "written"


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_pauses_every_worker_and_uses_no_attempt(tmp_path, desk, fake, status):
    fake.scripted = [(status, {"Retry-After": "900"})]
    with open_desk(tmp_path, database_url=desk.settings.ledger_url, fhir_url=fake.url) as other:
        other.take(mdm("asma"))
    requests = len(fake.requests)
    desk.take(mdm("gota", document="DOC-2"))
    assert (len(fake.requests), {job.attempts for job in desk.rows(tables.jobs)}) == (requests, {0})
    with desk.ledger.write() as connection:
        timestamps.put(connection, timestamps.Timestamp.PAUSED_UNTIL, now(connection))
    desk.take()
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]


def test_a_missing_patient_is_awaited_then_held_then_released(desk, fake):
    desk.take(mdm("asma", patient="2002"), rounds=desk.settings.max_attempts + 2)
    assert desk.states() == {"DOC-1": "delivery:no_match"}
    age_jobs(desk, timedelta(days=2))
    desk.take()
    patient = add_patient(fake.url, "2002")
    desk.take()
    assert desk.states() == {"DOC-1": "held:no_match"}
    assert requeue.retry(desk.ledger, reason=JobReason.REJECTED) == 0
    assert requeue.retry(desk.ledger, reason=JobReason.NO_MATCH) == 1
    desk.work()
    assert standing(fake.of_type("Condition"), patient) == ["asma"]


def test_two_matching_patients_hold_the_document_at_once(desk, fake):
    add_patient(fake.url, "1001")
    desk.take(mdm("asma"), rounds=1)
    assert (desk.states(), fake.of_type("Condition")) == ({"DOC-1": "held:ambiguous"}, [])


def test_an_amendment_whose_delivery_is_held_takes_the_old_codes_off_the_record(desk, fake):
    desk.take(mdm("asma gota"))
    add_patient(fake.url, "1001")
    desk.take(mdm("asma", event="T08", control_id="2", time="20260302120000"))
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "held:ambiguous"}, [])


def test_mapping_the_assigning_authority_releases_a_held_document(tmp_path, fake):
    with open_desk(tmp_path, fhir_url=fake.url, patient_system=None) as desk:
        desk.take(mdm("asma"))
        assert desk.states() == {"DOC-1": "held:ambiguous"}
    with open_desk(tmp_path, fhir_url=fake.url, patient_system=None, authorities=f"HOSPITAL={PATIENT_SYSTEM}") as desk:
        requeue.retry(desk.ledger)
        desk.work()
        assert desk.states() == {"DOC-1": "written"}


def test_a_rejected_document_fails_after_its_attempts(desk, fake):
    fake.refuse = lambda resource: 422 if resource["resourceType"] == "Condition" else None
    desk.take(mdm("asma"), rounds=desk.settings.max_attempts)
    assert desk.states() == {"DOC-1": "failed:rejected"}
    assert desk.summaries()["DOC-1"].attempts == desk.settings.max_attempts


def test_a_poison_document_fails_alone_and_its_text_is_not_repeated(desk, fake, caplog):
    texts = {"A": "asma", "B": "veneno SECRETO", "C": "gota"}
    desk.take(*(mdm(text, document=name) for name, text in texts.items()), rounds=desk.settings.max_attempts)
    assert desk.states() == {"A": "written", "B": "failed:error", "C": "written"}
    assert desk.summaries()["B"].detail.startswith("ValueError at ")
    assert "SECRETO" not in f"{desk.summaries()} {[vars(record) for record in caplog.records]}"


def test_an_attachment_that_takes_too_long_is_held(tmp_path):
    with open_desk(tmp_path, parse_seconds=0.001) as desk:
        desk.take(mdm("<html><body>asma</body></html>"))
        assert desk.states() == {"DOC-1": "held:timeout"}


def test_a_document_that_hangs_one_coder_is_not_handed_to_the_next(tmp_path):
    with open_desk(tmp_path, lease_seconds=3, fhir_timeout_seconds=1, parse_seconds=1) as desk:
        taken = []

        def hang():
            # A coder's time starts after the lease does, by seconds if its process had to be started again.
            time.sleep(desk.settings.lease_seconds + 0.2)
            with desk.ledger.write() as connection:
                taken.extend(jobs.claim(connection, Stage.CODING, timedelta(hours=1)))
            raise HoldError(JobReason("timeout"), "coding took too long")

        desk.coder.before_batch = hang
        desk.take(mdm("asma"), rounds=1)
        assert (taken, desk.states()) == ([], {"DOC-1": "held:timeout"})


def test_recoding_applies_the_new_pack_behind_live_traffic(desk, fake):
    desk.take(mdm("asma gota"))
    desk.coder.pack = "fake-2"
    del desk.coder.words["gota"]
    assert requeue.recode(desk.ledger) == 1
    desk.take(mdm("anemia", document="DOC-2"))
    assert desk.coder.batches[1:] == [["anemia"], ["asma gota"]]
    assert standing(fake.of_type("Condition")) == ["anemia", "asma"]
    assert desk.summaries()["DOC-1"].pack == "fake-2"


def test_a_backfill_waits_for_live_traffic_at_every_stage(tmp_path, database_url):
    with open_desk(tmp_path, database_url=database_url, batch_size=1) as desk:
        desk.receive(mdm("asma", document="OLD-1"), mdm("asma", document="OLD-2"), channel=Channel.BACKFILL)
        desk.runner.turn(Queue.CODING)
        desk.receive(mdm("gota", document="LIVE"))
        desk.runner.turn(Queue.CODING)
        desk.runner.turn(Queue.DELIVERY)
        assert desk.states() == {"OLD-1": "delivery", "OLD-2": "reading", "LIVE": "written"}


def test_only_a_backfill_takes_the_backfill_method_and_recoding_undoes_it(tmp_path, database_url):
    with open_desk(tmp_path, database_url=database_url, backfill_method="lexicon") as desk:
        desk.receive(mdm("asma", document="OLD"), channel=Channel.BACKFILL)
        desk.take(mdm("gota", document="LIVE"))
        assert (desk.coder.batches, desk.lexicon_coder.batches) == ([["gota"]], [["asma"]])
        assert {name: each.method for name, each in desk.summaries().items()} == {"OLD": "lexicon", "LIVE": "fused"}
        assert requeue.recode(desk.ledger, coded_by="lexicon") == 1
        desk.work()
        assert (desk.coder.batches[1:], desk.summaries()["OLD"].method) == ([["asma"]], "fused")


def test_one_patient_has_one_writer_at_a_time(desk, fake):
    desk.receive(mdm("asma", document="A", visit="V"), mdm("asma", document="B"))
    desk.work(Queue.CODING)
    with desk.ledger.write() as connection:
        (rival,) = jobs.claim(connection, Stage.DELIVERY, timedelta(hours=1))
        assert jobs.take_lock(connection, rival.token, "Patient/1")
    desk.runner.turn(Queue.DELIVERY)
    assert fake.of_type("DocumentReference") == []
    desk.take()
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"A": "written", "B": "written"}, ["asma"] * 2)


@pytest.mark.parametrize("requests_before_freezing", [0, 1, 2, 3])
def test_a_writer_that_wakes_after_losing_its_lease_leaves_no_cancelled_code(
    tmp_path, fake, monkeypatch, requests_before_freezing
):
    with open_desk(tmp_path, fhir_url=fake.url) as frozen, open_desk(tmp_path, fhir_url=fake.url) as other:
        answer, calls = fake.answer, iter(range(1000))

        def freeze_once(*request):
            if next(calls) == requests_before_freezing:
                other.take(mdm(event="T11"))
            return answer(*request)

        monkeypatch.setattr(fake, "answer", freeze_once)
        frozen.take(mdm("asma"))
        assert (frozen.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "cancelled"}, [])


def test_status_lists_trouble_and_not_what_only_awaits_a_signature(tmp_path):
    with open_desk(tmp_path, hold_until_signed=True) as desk:
        desk.take(mdm("asma"), mdm("gota", event="T06", document="ORPHAN", parent="ABSENT"))
        report = status_report(desk.ledger, None, None, 50)
    assert (report.counts["held"], [each.sender_id for each in report.documents]) == (2, ["ORPHAN"])
