"""Connections and transactions. Storage functions are synchronous and take a connection; this runs them."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import msgspec
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from app.core import logs
from app.core.errors import BridgeError
from app.settings import Settings, SetupError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

READERS = 6
POSTGRES_WRITERS = 3
SQLITE_LOCK_SECONDS = 60
# A server that vanishes without closing its connections is noticed in seconds instead of minutes.
POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
# A replica that vanishes in the middle of a change would otherwise hold its lock against all others for hours.
# The first limit holds between statements, and the others while the server waits for a COPY's rows or sends a result.
RELEASE_IF_ABANDONED = (
    "SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL tcp_user_timeout = '60s'; "
    "SET LOCAL tcp_keepalives_idle = '30s'; SET LOCAL tcp_keepalives_interval = '10s'"
)


def database_url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.home_path / "specbridge.db"))
    advice = "SPECBRIDGE_DATABASE_URL must look like postgresql://user@host/name or sqlite:///file.db."
    scheme, _, rest = settings.database_url.partition("://")
    try:
        if scheme.partition("+")[0] in ("postgresql", "postgres"):
            return _postgres_url(rest)
        url = make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        raise SetupError(advice) from None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SetupError(advice)
    return url.set(drivername="sqlite")


def _postgres_url(rest: str) -> URL:
    """Reads what follows the scheme. SQLAlchemy takes libpq's list of hosts, `a:5432,b:5432`, only in the query."""
    login, at, place = rest.partition("?")[0].rpartition("@")
    hosts = place.partition("/")[0]
    listed: dict[str, str] = {}
    if "," in hosts:
        each = [make_url(f"postgresql://{host}") for host in hosts.split(",")]
        listed = {"host": ",".join(u.host or "" for u in each), "port": ",".join(str(u.port or 5432) for u in each)}
        rest = login + at + rest[len(login + at + hosts) :]
    url = make_url(f"postgresql+psycopg://{rest}")
    return url.set(query=POSTGRES_DEFAULTS | listed | dict(url.query))


def unavailable(cause: object) -> BridgeError:
    logs.outage("The database", str(cause))
    message = "The database cannot be reached or written to. Try again shortly; the service's log has the cause."
    return BridgeError("unavailable", message, retryable=True)


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = engine_for(url)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        # Apart, so that writers waiting for a lock never hold up a read.
        self._readers = ThreadPoolExecutor(READERS, "database-reader")
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_WRITERS, "database-writer")

    async def read(
        self, query: Callable[Concatenate[Connection, Arguments], Result], *args: Arguments.args, **kw: Arguments.kwargs
    ) -> Result:
        return await self._run(False, lambda connection: query(connection, *args, **kw))

    async def write(
        self, query: Callable[Concatenate[Connection, Arguments], Result], *args: Arguments.args, **kw: Arguments.kwargs
    ) -> Result:
        return await self._run(True, lambda connection: query(connection, *args, **kw))

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Connection]:
        """A reading transaction sees one snapshot throughout."""
        try:
            with self.engine.connect() as connection:
                if self.is_sqlite:
                    # A deferred transaction that later writes fails at once instead of waiting its turn.
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                elif writing:
                    connection.exec_driver_sql(RELEASE_IF_ABANDONED)
                else:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        # A PostgreSQL that has become read-only, as after a failover, raises an InternalError.
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            raise unavailable(error.orig) from error
        except exc.TimeoutError as error:
            raise unavailable(error) from error

    async def give_back_room(self) -> None:
        """Shrinks SQLite's file by a few megabytes that deletions have freed."""

        def shrink() -> None:
            # Only a script runs the first pragma to its end. If it fails, the room is used again or freed next time.
            with suppress(exc.OperationalError, sqlite3.OperationalError), self.engine.connect() as connection:
                driver = cast("sqlite3.Connection", connection.connection.driver_connection)
                driver.executescript("PRAGMA incremental_vacuum(1024); PRAGMA wal_checkpoint(PASSIVE)")

        if self.is_sqlite:
            await asyncio.get_running_loop().run_in_executor(self._writers, shrink)

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)
        self._writers.shutdown()
        self.engine.dispose()

    async def _run(self, writing: bool, work: Callable[[Connection], Result]) -> Result:
        def run() -> Result:
            with self.transaction(writing=writing) as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._writers if writing else self._readers, run)


def engine_for(url: URL) -> Engine:
    is_sqlite = url.get_backend_name() == "sqlite"
    return create_engine(
        url,
        pool_size=READERS + POSTGRES_WRITERS,
        pool_use_lifo=True,
        pool_pre_ping=not is_sqlite,
        hide_parameters=True,
        json_serializer=lambda value: msgspec.json.encode(value).decode(),
        json_deserializer=msgspec.json.decode,
        # Behind a pooler such as PgBouncer, the next transaction may not find a statement that this one prepared.
        connect_args={"timeout": SQLITE_LOCK_SECONDS, "isolation_level": None}
        if is_sqlite
        else {"prepare_threshold": None},
    )


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # It lets the file shrink when stored files go, and can be chosen only while the database is empty.
    if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA journal_size_limit=16777216;")
