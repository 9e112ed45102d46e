"""Alembic's migrations. Each revision is named for the format version that it leaves."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def upgrade(connection: Connection) -> None:
    """Bring the tables up to date in the caller's transaction, which must exclude other writers."""
    config = Config(attributes={"connection": connection})
    # Options are interpolated, so a % in the path must be doubled.
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
