"""The ledger's own promises, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from codalta.errors import InputError
from codalta_integrations.intake import RefusalError
from codalta_worker.domain.states import Stage
from codalta_worker.ledger import filing, jobs, retention, tables
from codalta_worker.ledger.database import Ledger
from codalta_worker.ledger.schema import migrate
from codalta_worker.stages import periodic
from tests.support.desk import open_desk, standing
from tests.support.fhir_server import add_patient
from tests.support.messages import mdm

HOUR = timedelta(hours=1)


def in_parallel(function, arguments):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, arguments))


def claim(desk, limit=1):
    with desk.ledger.write() as connection:
        return jobs.claim(connection, Stage.READING, HOUR, limit)


def test_migrations_at_once_run_once_and_give_the_declared_schema(database_url):
    def migrate_apart(_):
        with Ledger(database_url) as ledger:
            return migrate(ledger)

    assert sorted(in_parallel(migrate_apart, range(4))) == [False, False, False, True]
    with Ledger(database_url) as ledger, ledger.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_newer_schema_is_refused(desk):
    with desk.ledger.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Codalta"):
        migrate(desk.ledger)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_every_character_is_refused(postgres, encoding):
    with Ledger(postgres.new_database(encoding)) as ledger, pytest.raises(InputError, match=f"encoding is {encoding}"):
        migrate(ledger)


def test_the_client_encoding_of_the_environment_is_ignored(tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with open_desk(tmp_path, database_url=postgres_url) as desk:
        assert desk.receive(mdm("asma ≥ 2 años")) == ["accepted"]


def test_copies_that_arrive_at_once_are_stored_once(desk):
    results = in_parallel(desk.receive, [mdm("asma")] * 8)
    assert sorted(results) == [["accepted"]] + [["duplicate"]] * 7
    assert len(desk.rows(tables.messages)) == 1


def test_reports_and_addenda_that_arrive_at_once_find_each_other(desk):
    pairs = [
        (mdm("asma", document=f"A{n}"), mdm("gota", event="T06", document=f"B{n}", parent=f"A{n}")) for n in "123456"
    ]
    in_parallel(desk.receive, [message for pair in pairs for message in pair])
    assert sorted(len(row.parts) for row in desk.rows()) == [0] * 6 + [2] * 6


def test_workers_never_claim_the_same_job(desk):
    desk.receive(*(mdm("asma", document=f"D{n}") for n in range(20)))
    claims = [each for batch in in_parallel(lambda _: claim(desk, 3), range(12)) for each in batch] + claim(desk, 20)
    assert sorted(each.document for each in claims) == list(range(1, 21))


def test_only_the_latest_claim_may_finish_or_renew(desk):
    desk.receive(mdm("asma"))
    (first,) = claim(desk)
    assert claim(desk) == []
    desk.skip_waits()
    with pytest.raises(jobs.LeaseLostError), desk.ledger.write() as connection:
        jobs.renew(connection, first, HOUR)
    (second,) = claim(desk)
    with pytest.raises(jobs.LeaseLostError), desk.ledger.write() as connection:
        jobs.finish(connection, first)
    with desk.ledger.write() as connection:
        assert (second.attempts, jobs.finish(connection, second)) == (2, True)


def test_a_job_queued_while_it_runs_waits_and_then_runs_again(desk):
    desk.receive(mdm("asma"))
    (running,) = claim(desk)
    desk.receive(mdm("gota", event="T08"))
    assert claim(desk) == []
    with desk.ledger.write() as connection:
        assert not jobs.finish(connection, running)
    assert len(claim(desk)) == 1


def test_a_crashed_batch_is_retried_one_by_one(desk):
    desk.receive(*(mdm("asma", document=f"D{n}") for n in range(3)))
    assert len(claim(desk, 16)) == 3
    desk.skip_waits()
    assert [len(claim(desk, 16)) for _ in range(4)] == [1, 1, 1, 0]


def test_a_document_id_that_is_reused_without_end_is_refused_but_can_be_cancelled(desk, monkeypatch):
    monkeypatch.setattr(filing, "MAX_SET_MESSAGES", 3)
    desk.receive(*(mdm("asma", control_id=str(n)) for n in range(3)))
    with pytest.raises(RefusalError, match="is its id unique"):
        desk.receive(mdm("gota"))
    assert len(desk.rows(tables.messages)) == 3
    assert desk.receive(mdm(event="T11")) == ["accepted"]


def test_a_purge_keeps_what_deduplication_and_retraction_need(desk, fake):
    desk.take(mdm("SECRETO asma"), mdm("SECRETO gota", event="T06", document="B", parent="DOC-1"))
    assert retention.purge(desk.ledger, timedelta(), 100) == 0, "nobody could review its codes"
    desk.sign_all()
    assert retention.purge(desk.ledger, HOUR, 100) == 0
    assert retention.purge(desk.ledger, timedelta(), 100) == 2
    assert desk.receive(mdm("SECRETO asma")) == ["duplicate"]
    left = str([desk.rows(table) for table in tables.metadata.sorted_tables])
    assert not any(word in left for word in ("SECRETO", "asma", "gota"))
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]
    desk.take(mdm(event="T11"))
    assert standing(fake.of_type("Condition")) == []


def test_a_purge_spares_a_held_document_and_its_addendum(desk, fake):
    add_patient(fake.url, "1001")
    desk.take(mdm("asma"), mdm("gota", event="T06", document="B", parent="DOC-1"))
    desk.sign_all()
    assert retention.purge(desk.ledger, timedelta(), 100) == 0


def test_an_addendum_to_a_purged_report_is_held_until_the_report_is_sent_again(desk, fake):
    desk.take(mdm("asma"))
    desk.sign_all()
    retention.purge(desk.ledger, timedelta(), 100)
    desk.take(mdm("gota", event="T06", document="B", parent="DOC-1"))
    assert desk.states() == {"DOC-1": "held:purged", "B": "addendum"}
    assert standing(fake.of_type("Condition")) == ["asma"]
    desk.take(mdm("asma"))
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]


def test_a_report_that_an_earlier_version_purged_unsigned_can_be_sent_again_and_reviewed(desk, browser, fake):
    desk.take(mdm("asma"))
    desk.sign_all()
    retention.purge(desk.ledger, timedelta(), 100)
    with desk.ledger.write() as connection:
        connection.execute(tables.reviews.update().values(progress="lapsed"))
    desk.take(mdm("asma"))
    browser.change(1, "reject", code="J45.909")
    desk.take()
    assert standing(fake.of_type("Condition")) == []


def test_the_retention_setting_wipes_the_text_from_the_sqlite_file(tmp_path):
    with open_desk(tmp_path, retention_days=1e-9) as desk:
        desk.take(mdm("SECRETO asma " * 2000))
        assert b"SECRETO" in (tmp_path / "ledger.sqlite3").read_bytes()
        desk.sign_all()
        periodic.schedule(desk.settings, desk.ledger)
        desk.work()
        assert [job.stage for job in desk.rows(tables.jobs)] == [Stage.PURGING]
    assert b"SECRETO" not in (tmp_path / "ledger.sqlite3").read_bytes()
