"""Brings a database up to this version's schema."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from codalta.errors import InputError
from codalta_worker.ledger import placing
from codalta_worker.ledger.database import Exclusive, Ledger


def migrate(ledger: Ledger) -> bool:
    """Apply any missing migrations, and say whether there were any. Several processes may call this at once."""
    try:
        with ledger.write(Exclusive.MIGRATING) as connection:
            if _is_current(connection):
                return False
            config = _config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            placing.gather(connection)
    except sa.exc.DBAPIError as error:
        raise InputError(f"cannot set up the ledger's tables: {str(error.orig).splitlines()[0]}") from None
    return True


def require_current(ledger: Ledger) -> None:
    with ledger.read() as connection:
        if not _is_current(connection):
            raise InputError("the ledger's tables are missing or out of date; run `codalta migrate`")


def _is_current(connection: sa.Connection) -> bool:
    scripts = ScriptDirectory.from_config(_config())
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise InputError(f"the database has the schema {revision}, from a newer Codalta or another program")
    return revision == scripts.get_current_head()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config
