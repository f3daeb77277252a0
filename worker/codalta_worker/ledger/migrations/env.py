"""Alembic runs this file. `schema.migrate` supplies the connection, inside its locked transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
