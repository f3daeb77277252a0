"""Connections and transactions, alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, date, datetime, time
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from codalta.errors import InputError
from codalta_worker import private_files

# PostgreSQL ends a transaction left idle for this long, so that a frozen process cannot keep its locks.
_IDLE_TRANSACTION_SECONDS = 10
# PostgreSQL's SQLSTATE for a write on a standby, or in a database that is set to read only.
_READ_ONLY = "25006"
_UTF8_CLIENT = {"client_encoding": "UTF8"}
_CLOCK = sa.select(sa.func.clock_timestamp())


class LedgerUnavailableError(InputError):
    """The database is down, locked, read-only or full. The same call may succeed later."""


class Exclusive(IntEnum):
    """Work that one transaction at a time may do. The values are PostgreSQL advisory lock ids."""

    MIGRATING = 0xC0DA17A0
    # Whatever may change more than one document, or a stay.
    FILING = 0xC0DA17A1
    # Or two threads could each take one of a stay's deliveries.
    CLAIMING = 0xC0DA17A2


class Ledger:
    def __init__(self, url: str, connections: int = 15) -> None:
        """`connections` is the most that this process opens to PostgreSQL."""
        self.url = sa.make_url(url)
        self._is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(self.url) if self._is_sqlite else _postgresql_engine(self.url, connections)
        # SQLite's busy handler polls, and would let one thread starve another.
        self._turn = threading.Lock() if self._is_sqlite else nullcontext()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self, exclusive: Exclusive | None = None) -> Iterator[sa.Connection]:
        """A transaction, durable once the block ends. Do nothing slow in it, and open no other."""
        with self._turn, self._connect() as connection, connection.begin():
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif exclusive:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(exclusive.value, sa.BigInteger))))
            yield connection

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            passing = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)
            read_only = getattr(getattr(error, "orig", None), "sqlstate", None) == _READ_ONLY
            if not (passing or read_only or getattr(error, "connection_invalidated", False)):
                raise
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise LedgerUnavailableError(f"the ledger is unavailable: {cause}") from None


def now(connection: sa.Connection) -> datetime:
    """The database's time, which every host agrees on. SQLite has one host."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = connection.execute(_CLOCK).scalar_one()
    return moment


def upsert(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has the `on_conflict_*` methods."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def period(since: date | None, until: date | None) -> tuple[datetime | None, datetime | None]:
    """The first and the last moment of a range of days, in the service's time zone."""
    first = datetime.combine(since, time.min).astimezone() if since else None
    return first, datetime.combine(until, time.max).astimezone() if until else None


def day_bounds(moment: sa.ColumnElement[datetime], since: date | None, until: date | None) -> list[Any]:
    """Conditions for a range of days, both included."""
    first, last = period(since, until)
    return ([moment >= first] if first else []) + ([moment <= last] if last else [])


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(url.database or "")
    try:
        private_files.make_folder(path.parent)
        # Not opened if it exists: closing any descriptor of a file drops all of this process's locks on it.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"cannot create the ledger {path}: {error.strerror}") from None
    # The driver begins no transaction by itself, so that `write` can begin an immediate one.
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30, "isolation_level": None})

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: sa.engine.interfaces.DBAPIConnection, _: object) -> None:
        # The journal stays the default one: WAL has had a race that loses commits.
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: sa.URL, connections: int) -> sa.Engine:
    network = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=connections,
        max_overflow=0,
        pool_use_lifo=True,
        pool_timeout=10,
        connect_args={name: value for name, value in network.items() if name not in url.query} | _UTF8_CLIENT,
    )

    # Ahead of SQLAlchemy's own first queries, which another encoding breaks.
    @sa.event.listens_for(engine, "connect", insert=True)
    def _configure(connection: sa.engine.interfaces.DBAPIConnection, _: object) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise InputError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
        connection.cursor().execute(f"SET idle_in_transaction_session_timeout = '{_IDLE_TRANSACTION_SECONDS}s'")
        connection.commit()

    return engine
