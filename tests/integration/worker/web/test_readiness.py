"""A ledger that can be read, and not written, is down."""

import psycopg
import sqlalchemy as sa

from codalta_worker.doctor import Severity, check_database
from tests.support.desk import open_desk
from tests.support.messages import document_reference
from tests.support.review import open_browser
from tests.support.service import TOKEN


def signs_of_life(desk):
    with open_browser(desk, signed_in=False) as client:
        posted = client.post(
            "/fhir", json=document_reference("asma " * 9000), headers={"Authorization": f"Bearer {TOKEN}"}
        )
        return (
            client.get("/readyz").status_code,
            "codalta_ledger_up 1" in client.get("/metrics").text,
            posted.status_code,
        )


def test_a_full_sqlite_ledger(tmp_path):
    def leave_no_room(connection, _):
        connection.execute("PRAGMA max_page_count=1")

    with open_desk(tmp_path) as desk:
        assert signs_of_life(desk) == (200, True, 202)
    with open_desk(tmp_path) as desk, desk.ledger.read() as connection:
        connection.exec_driver_sql("VACUUM")
    sa.event.listen(sa.Engine, "connect", leave_no_room)
    try:
        with open_desk(tmp_path) as desk:
            assert signs_of_life(desk)[:2] == (503, False)
            (result,) = check_database(desk.settings)
    finally:
        sa.event.remove(sa.Engine, "connect", leave_no_room)
    assert (result.severity, "full" in result.fact) == (Severity.FAILED, True)


def test_a_read_only_postgresql(tmp_path, postgres_url):
    with open_desk(tmp_path, database_url=postgres_url) as desk:
        assert signs_of_life(desk) == (200, True, 202)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f'ALTER DATABASE "{connection.info.dbname}" SET default_transaction_read_only = on')
    with open_desk(tmp_path, database_url=postgres_url) as desk:
        assert signs_of_life(desk) == (503, False, 503)
