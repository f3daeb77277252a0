"""What is done for each document reads no whole table, so it costs the same on a ledger of any size."""

import re
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa

from codalta_worker.ledger import retention
from tests.support.desk import open_desk
from tests.support.messages import mdm

# These grow with the backlog or the history.
LARGE = "documents|messages|names|jobs|reviews|numbers|audit"


@contextmanager
def recording(ledger):
    """Yields each distinct statement that is run, with parameters for it."""
    statements = {}

    def note(_connection, _cursor, statement, parameters, _context, many):
        if statement.startswith(("SELECT", "UPDATE", "DELETE", "WITH")):
            statements[statement] = parameters[0] if many else parameters

    with ledger.read() as connection:
        sa.event.listen(connection.engine, "before_cursor_execute", note)
    yield statements
    sa.event.remove(connection.engine, "before_cursor_execute", note)


def live_through(desk, fake):
    """An outage, an addendum, an amendment, a replacement, a cancellation and a purge."""
    fake.down = True
    desk.take(mdm("asma", visit="V"), mdm("gota", event="T06", document="B", parent="DOC-1"))
    fake.down = False
    desk.take(mdm("anemia", event="T08", control_id="2", time="20260302120000"))
    desk.take(mdm("gota", event="T10", document="C", parent="DOC-1"))
    desk.take(mdm(event="T11", document="C"))
    assert retention.purge(desk.ledger, timedelta(), 3) == 3


def test_no_step_of_a_document_scans_a_large_table(tmp_path, fake):
    """On SQLite, whose plans do not depend on the tables' sizes."""
    with open_desk(tmp_path, fhir_url=fake.url) as desk:
        with recording(desk.ledger) as statements:
            live_through(desk, fake)
        with desk.ledger.read() as connection:
            scans = [
                (step.detail, statement)
                for statement, parameters in statements.items()
                for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
                if re.match(rf"SCAN ({LARGE})|SEARCH ({LARGE})\w*$|.*AUTOMATIC", step.detail)
            ]
    assert len(statements) > 20
    assert scans == []
