"""The service passes its connection in. The `alembic` command uses the database that the environment names."""

import os

from alembic import context
from sqlalchemy import Connection

from app.settings import Settings
from app.storage.database import Database, database_url
from app.storage.tables import metadata


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(database_url(Settings.from_environment(os.environ))).transaction(writing=True) as opened:
        run(opened)
