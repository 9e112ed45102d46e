"""Run by Alembic, on the connection that `upgrade` was given."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    # The database may be shared with another program that uses Alembic.
    version_table="dulcet_migrations",
    transactional_ddl=True,
)
context.run_migrations()
