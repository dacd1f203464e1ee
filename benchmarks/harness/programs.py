"""Programs that some tests need, and the throwaway PostgreSQL cluster."""

import glob
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from app.settings import Settings

# Below those that the system gives to connections, and above those that browsers refuse.
PORTS = range(11_000, 32_768)


def program(name, *also_in):
    """Gives the path of a program that a test needs."""
    folders = [folder for pattern in also_in for folder in sorted(glob.glob(pattern), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ.get("PATH", "")]))
    return found or missing(f"{name} is not installed")


def model_folder(name=None, file="tokenizer.json"):
    """Where the hub's cache on this machine has a model, by default the service's own. Tests download none."""
    from huggingface_hub import try_to_load_from_cache

    name = name or Settings().embeddings
    found = try_to_load_from_cache(name, file)
    return Path(found).parent if isinstance(found, str) else missing(f"the model {name} is not downloaded")


def missing(why):
    """Skips the test, except in CI, where that would hide a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def free_port():
    """Gives a port that no earlier test had, since a service may still be asking for a server that was there."""
    for port in _ports():
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


@cache
def _ports():
    """Each of pytest's workers has its own share. Two runs at once start at different places."""
    worker, workers = os.environ.get("PYTEST_XDIST_WORKER", "gw0"), os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")
    share = PORTS[int(worker.removeprefix("gw")) :: int(workers)]
    start = secrets.randbelow(len(share))
    return itertools.chain(share[start:], share[:start])


class Postgres:
    def __init__(self, keep=None):
        """Given a folder to `keep`, it leaves its data there, and goes on from what it finds there."""
        self._pg_ctl = program("pg_ctl", "/usr/lib/postgresql/*/bin")
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = keep or Path(tempfile.mkdtemp(prefix="specbridge-postgres-"))
        self._is_kept = bool(keep)
        self.log = self._folder / "log"
        self._numbers = itertools.count()
        self.port = free_port()

    def __enter__(self):
        self._folder.mkdir(exist_ok=True)
        if self._user:
            shutil.chown(self._folder, self._user)
        if not (self._folder / "data").exists():
            self._run("initdb", "-o", "--no-sync --auth=trust --username=specbridge --encoding=UTF8 --locale=C")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        if not self._is_kept:
            shutil.rmtree(self._folder)

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=200"
        self._run("start", "--wait", "-l", str(self.log), "-o", options)

    def stop(self):
        self._run("stop", "--wait", "--mode=immediate")

    def new_database(self):
        """The URL of a new, empty database."""
        return self.database(f"test_{next(self._numbers)}")

    def database(self, name, template="template1"):
        """The URL of a database, which is made if there is none of this name."""
        server = f"postgresql://specbridge@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                connection.execute(f'CREATE DATABASE "{name}" TEMPLATE "{template}"')
        return f"{server}/{name}"

    def _run(self, *arguments):
        command = [self._pg_ctl, "-D", str(self._folder / "data"), *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@contextmanager
def pooler(database_url):
    """Runs PgBouncer in transaction mode before a database, and gives the URL that leads through it."""
    url, port = urlsplit(database_url), free_port()
    with tempfile.TemporaryDirectory(prefix="specbridge-pooler-") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={url.port} user={url.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with running([program("pgbouncer", "/usr/sbin"), "-q", "pooler.ini"], port, cwd=folder, user=user):
            yield database_url.replace(f":{url.port}/", f":{port}/")


@contextmanager
def running(command, port, **options):
    """Runs a server until the block ends, and starts the block once it listens on the port."""
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise AssertionError(f"{command[0]} did not start:\n{log.read().decode()}")
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    # Given the arguments VARIABLE COMMAND..., runs the command with an empty database's URL in VARIABLE.
    with Postgres() as cluster:
        sys.exit(subprocess.run(sys.argv[2:], env=os.environ | {sys.argv[1]: cluster.new_database()}).returncode)
