"""Brings a database to the current schema."""

from pathlib import Path
from threading import Lock
from uuid import uuid4

from sqlalchemy import Connection, insert, inspect, text

from app.settings import SetupError
from app.storage import tables
from app.storage.races import take_turn

_PACKAGED = Path(__file__).with_name("_migrations")
SCRIPTS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "alembic"
POSTGRES_LOCK = 0x5BEC_B21D

# Alembic keeps the running migration in a global, and exports are built in threads.
_alembic = Lock()


class NewerSchema(SetupError):
    def __init__(self, revision: str) -> None:
        super().__init__(f"The database is at schema {revision}, which a newer Specbridge wrote. Upgrade Specbridge.")
        self.revision = revision


def known_revisions() -> list[str]:
    """Migrations are numbered, so a start with nothing to do need not import Alembic."""
    return sorted(script.name.partition("_")[0] for script in (SCRIPTS / "versions").glob("[0-9]*.py"))


def migrate(connection: Connection, target: str | None = None) -> None:
    """Run it in a writing transaction: processes that start together then take turns, and only the first migrates."""
    take_turn(connection, POSTGRES_LOCK)
    known = known_revisions()
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current and current not in known:
        raise NewerSchema(current)
    if current is None and target is None:
        _create(connection, known[-1])
    elif current != (target := target or known[-1]):
        from alembic import command, config

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
        with _alembic:
            command.upgrade(settings, target)


def _create(connection: Connection, revision: str) -> None:
    """Makes in one step what all the migrations would. Loading Alembic would add half to a first start."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(insert(tables.installation).values(id=uuid4().hex, sequence=0))
    if connection.dialect.name == "postgresql":
        # Most large files are compressed already, and trying again would take most of an upload's time.
        connection.execute(text("ALTER TABLE chunks ALTER COLUMN content SET STORAGE EXTERNAL"))
    number = "version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)"
    connection.execute(text(f"CREATE TABLE IF NOT EXISTS alembic_version ({number})"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": revision})
