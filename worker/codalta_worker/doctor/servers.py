"""The database, the broker and the FHIR server, reached as the service reaches them."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa
from kombu.exceptions import OperationalError

from codalta.errors import InputError
from codalta_integrations.fhir.errors import FhirError
from codalta_worker import broker, options
from codalta_worker.doctor.configuration import can_write_in
from codalta_worker.doctor.finding import Finding, failed, ok, warning
from codalta_worker.ledger import schema
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.ledger.tables import documents
from codalta_worker.settings import Settings

_REACH = "that the server is up, and that no firewall or network policy blocks its port"
_SEARCHED = ("Patient", "Encounter", "DocumentReference", "Condition", "Procedure", "Provenance", "Device")
_NOBODY = [("_id", "00000000-0000-4000-8000-000000000000")]


def check_database(settings: Settings) -> Iterator[Finding]:
    if not settings.ledger_url.startswith("sqlite"):
        yield _ledger(settings, "PostgreSQL")
        return
    file = Path(sa.make_url(settings.ledger_url).database or "")
    if not can_write_in(file.parent):
        yield failed(f"{file.parent} cannot be written to", "Mend its permissions, or put the ledger elsewhere.")
    elif file.exists():
        yield _ledger(settings, f"SQLite at {file}")
    else:
        yield ok(f"SQLite; the first start creates {file}")


def _ledger(settings: Settings, name: str) -> Finding:
    try:
        with Ledger(settings.ledger_url) as ledger:
            with ledger.read() as connection:
                if obstacle := _obstacle_to_writing(connection):
                    return obstacle
                if not sa.inspect(connection).has_table(documents.name):
                    return warning(
                        f"{name} answers, and holds no ledger",
                        "The first start or `codalta migrate` creates it. If there was one, this is another database.",
                    )
            schema.require_current(ledger)
    except LedgerUnavailableError as error:
        return failed(error, f"Check the host, database, user and password in CODALTA_DATABASE_URL, {_REACH}.")
    except InputError as error:
        return failed(error, "Give Codalta a UTF8 database of its own, and run the same version everywhere.")
    except sa.exc.DBAPIError as error:
        return failed(
            f"{name} cannot be read: {type(error.orig).__name__}",
            "Check that CODALTA_DATABASE_URL names Codalta's own database, and the user who owns its tables.",
        )
    return ok(f"{name}, with an up-to-date ledger")


def _obstacle_to_writing(connection: sa.Connection) -> Finding | None:
    if connection.dialect.name != "postgresql":
        return None
    if connection.scalar(sa.select(sa.func.current_setting("transaction_read_only"))) == "on":
        return failed("PostgreSQL is read-only", "Name the primary server in CODALTA_DATABASE_URL, not a standby.")
    if not connection.scalar(sa.select(sa.func.has_schema_privilege(sa.func.current_schema(), "CREATE"))):
        return failed(
            "this user may not create tables, so no migration can run",
            "Make the user in CODALTA_DATABASE_URL the owner: ALTER DATABASE name OWNER TO user.",
        )
    return None


def check_broker(settings: Settings) -> Iterator[Finding]:
    if not settings.broker_url:
        yield ok("none, which suits `codalta serve`; `listen` and `worker` need CODALTA_BROKER_URL")
    else:
        yield _broker(settings)


def _broker(settings: Settings) -> Finding:
    connection = broker.connect(broker.celery_app(settings))
    try:
        connection.ensure_connection(max_retries=0)
    except (OperationalError, *connection.connection_errors, *connection.channel_errors) as error:
        return failed(error, f"Check the host and password in CODALTA_BROKER_URL, {_REACH}.")
    finally:
        connection.collect(socket_timeout=0)
    return ok(f"{connection.hostname} answers")


def check_fhir(settings: Settings) -> Iterator[Finding]:
    if not settings.fhir_url:
        yield ok(f"none, so Bundles go to {settings.outbox_dir}; set CODALTA_FHIR_URL to write to a server")
        return
    try:
        with options.fhir_client(settings) as client:
            for resource_type in _SEARCHED:
                next(client.search(resource_type, _NOBODY), None)
    except (FhirError, InputError) as error:
        yield failed(error, _fhir_remedy(str(error)))
    else:
        yield ok(f"{settings.fhir_url} answers searches (the right to write is not tried)")


def _fhir_remedy(problem: str) -> str:
    if problem.startswith("cannot reach"):
        return f"Check CODALTA_FHIR_URL, {_REACH}. A private certificate authority goes in CODALTA_FHIR_CA_FILE."
    return (
        "Check that CODALTA_FHIR_URL is the R4 base address, and that the CODALTA_FHIR_* credentials "
        f"may search {', '.join(_SEARCHED)}."
    )
