"""What the device has done with each queued operation. It is on disk before the API is called, so none runs twice."""

import sqlite3
from pathlib import Path
from secrets import token_hex
from time import time

from app.core.devices import DAY_SECONDS, LONGEST_TTL_SECONDS

# No operation can come back after this.
KEPT_SECONDS = LONGEST_TTL_SECONDS + DAY_SECONDS
BEGUN = b""

_LAYOUT = """
PRAGMA synchronous=EXTRA;
PRAGMA fullfsync=ON;
CREATE TABLE IF NOT EXISTS journal (id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS operations (id TEXT PRIMARY KEY, begun_at REAL NOT NULL, ending BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_age ON operations (begun_at);
"""


class Journal:
    """A SQLite file of operations. Its methods wait for the disk, and are for one thread at a time."""

    def __init__(self, file: Path) -> None:
        file.touch(mode=0o600)
        self._database = sqlite3.connect(file, check_same_thread=False)
        self._database.executescript(_LAYOUT)
        with self._database as database:
            database.execute("INSERT INTO journal SELECT ? WHERE NOT EXISTS (SELECT * FROM journal)", [token_hex(16)])
        self.id: str = database.execute("SELECT id FROM journal").fetchone()[0]
        """Lets the service say when an operation was claimed with another journal, which may have run it."""

    def ending_of(self, operation_id: str) -> bytes | None:
        """Gives how an operation ended: None if it was never begun, and `BEGUN` if its end was never written."""
        row = self._database.execute("SELECT ending FROM operations WHERE id = ?", [operation_id]).fetchone()
        return row[0] if row else None

    def begin(self, operation_id: str) -> None:
        with self._database as database:
            database.execute("DELETE FROM operations WHERE begun_at < ?", [time() - KEPT_SECONDS])
            database.execute("INSERT INTO operations VALUES (?, ?, ?)", [operation_id, time(), BEGUN])

    def end(self, operation_id: str, ending: bytes) -> None:
        with self._database as database:
            database.execute("UPDATE operations SET ending = ? WHERE id = ?", [ending, operation_id])

    def close(self) -> None:
        self._database.close()
