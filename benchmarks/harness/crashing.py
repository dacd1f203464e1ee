"""Kills a service at a chosen moment of an upload, and finds what is left after a restart."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import psycopg
from filelock import FileLock, Timeout

from benchmarks.harness.samples import found, herd, herd_in
from benchmarks.harness.service import Server, eventually, ok

PHASES = ("reading", "transaction", "stored", "indexing", "index commit")
POLL_SECONDS = 0.001


class Crashes:
    """Phases are told from outside, by the locks that the service holds and the files that it writes."""

    def __init__(self, home, database_url, operations):
        self._home, self._url, self._operations = home, database_url, operations
        self._uploads = 0

    def __enter__(self):
        self._start()
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._publish()
            self._seconds = self._time_phases()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self._server.kill()

    def crash(self, phase, fraction):
        """Returns the phase that the kill really landed in, whether the upload was answered, and what was left."""
        old = self._settle()
        with ThreadPoolExecutor(1) as pool:
            upload = pool.submit(self._publish)
            while PHASES.index(self._phase()) < PHASES.index(phase) and not upload.done():
                time.sleep(POLL_SECONDS)
            time.sleep(fraction * self._seconds[phase])
            self._server.process.send_signal(signal.SIGSTOP)
            landed = "finished" if upload.done() else self._phase()
            self._server.kill()
            acknowledged = upload.result()
        self._start()
        left = herd_in(self._server.admin, "zoo")
        assert left == self._latest or (left == old and not acknowledged), (landed, acknowledged, left)
        return landed, acknowledged, "old" if left == old else "new"

    def _start(self):
        self._server = Server(self._home, database_url=self._url).__enter__()

    def _publish(self):
        """Uploads the next herd, and searches at once so that the index is written. True if the upload was answered."""
        self._uploads += 1
        self._latest = f"herd{self._uploads}", self._operations + self._uploads
        acknowledged = False
        with suppress(httpx.TransportError):
            ok(self._server.admin.upload(herd(*self._latest), domain="zoo", name="herd"))
            acknowledged = True
            found(self._server.admin, "feed")
        return acknowledged

    def _settle(self):
        """Waits for the audit, whose write would look like the upload's on SQLite. Returns the present herd."""
        present = herd_in(self._server.admin, "zoo")
        request_id = self._server.admin.call("/catalog/info").headers["x-request-id"]
        eventually(lambda: self._ask(f"SELECT 1 FROM audit WHERE request_id = '{request_id}'"))
        self._sequence, self._segments = self._ask("SELECT sequence FROM installation"), self._written_segments()
        return present

    def _time_phases(self):
        self._settle()
        seconds = dict.fromkeys(PHASES, 0.0)
        with ThreadPoolExecutor(1) as pool:
            upload = pool.submit(self._publish)
            while not upload.done():
                started, phase = time.monotonic(), self._phase()
                time.sleep(POLL_SECONDS)
                seconds[phase] += time.monotonic() - started
        return seconds

    def _phase(self):
        if self._is_indexing():
            return "index commit" if self._written_segments() - self._segments else "indexing"
        is_writing = self._is_writing()
        if self._ask("SELECT sequence FROM installation") != self._sequence:
            return "stored"
        return "transaction" if is_writing else "reading"

    def _is_indexing(self):
        try:
            with FileLock(self._home / "index" / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def _written_segments(self):
        """Tantivy fills this file of a segment only when it commits."""
        written = set()
        for file in (self._home / "index" / "tantivy").glob("*.fieldnorm"):
            with suppress(FileNotFoundError):
                written |= {file} if file.stat().st_size else set()
        return written

    def _is_writing(self):
        try:
            self._ask("SELECT 1 FROM installation FOR UPDATE NOWAIT" if self._url else "BEGIN IMMEDIATE")
        except (psycopg.errors.LockNotAvailable, sqlite3.OperationalError):
            return True
        return False

    def _ask(self, statement):
        connection = psycopg.connect(self._url) if self._url else sqlite3.connect(self._home / "specbridge.db", 0)
        with closing(connection):
            return connection.execute(statement).fetchall()
