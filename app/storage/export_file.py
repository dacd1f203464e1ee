"""The file that carries a catalog between installations: a SQLite database that the migrations built."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, exc, select

from app.core.errors import BridgeError, invalid
from app.storage.database import engine_for
from app.storage.migrate import NewerSchema, migrate
from app.storage.tables import metadata

SQLITE_MAGIC = b"SQLite format 3\0"
APPLICATION_ID = b"SPBX"
APPLICATION_ID_OFFSET = 68


def damaged() -> BridgeError:
    return invalid("The export is truncated or damaged. Nothing was imported; export it again.")


@contextmanager
def create(path: Path) -> Iterator[Connection]:
    with connect(path) as file:
        file.exec_driver_sql(f"PRAGMA application_id={int.from_bytes(APPLICATION_ID)}")
        migrate(file)
        yield file


def upgrade(path: Path) -> None:
    """Refuses what is not a whole export, and brings an older one to the current schema."""
    with path.open("rb") as raw:
        header = raw.read(APPLICATION_ID_OFFSET + len(APPLICATION_ID))
    if not (header.startswith(SQLITE_MAGIC) and header.endswith(APPLICATION_ID)):
        raise invalid("This is not a Specbridge export. Send the file that GET /admin/export gave, as the raw body.")
    try:
        with connect(path) as file:
            size, count, verdict = (
                file.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_size", "page_count", "integrity_check(1)")
            )
            # SQLite reads the missing end of a last page as zeros.
            if verdict != "ok" or size * count != path.stat().st_size:
                raise damaged()
            migrate(file)
            for table in metadata.sorted_tables:
                file.execute(select(table).limit(0))
            if file.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise damaged()
    except NewerSchema as error:
        raise invalid(f"A newer Specbridge wrote this export (schema {error.revision}). Upgrade this one.") from None
    except (exc.DatabaseError, sqlite3.DatabaseError) as error:
        raise damaged() from error


@contextmanager
def connect(path: Path) -> Iterator[Connection]:
    engine = engine_for(URL.create("sqlite", database=str(path)))
    try:
        with engine.begin() as connection:
            # The file is scratch until it is whole, so it needs no protection from a crash.
            connection.exec_driver_sql("PRAGMA journal_mode=MEMORY")
            connection.exec_driver_sql("PRAGMA synchronous=OFF")
            connection.exec_driver_sql("BEGIN")
            yield connection
    finally:
        engine.dispose()
