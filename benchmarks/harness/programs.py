"""Programs that some tests need, and the throwaway PostgreSQL cluster."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest


def program(name, *also_in):
    """Its path. Without it a test is skipped, except in CI, where that would hide a failure."""
    folders = [folder for pattern in also_in for folder in sorted(glob.glob(pattern), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ.get("PATH", "")]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        self._pg_ctl = program("pg_ctl", "/usr/lib/postgresql/*/bin")
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="specbridge-postgres-"))
        self._numbers = itertools.count()
        self.port = free_port()

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-o", "--no-sync --auth=trust --username=specbridge --encoding=UTF8 --locale=C")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=200"
        self._run("start", "--wait", "-l", str(self._folder / "log"), "-o", options)

    def stop(self):
        self._run("stop", "--wait", "--mode=immediate")

    def new_database(self):
        """The URL of a new, empty database."""
        server, name = f"postgresql://specbridge@127.0.0.1:{self.port}", f"test_{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, *arguments):
        command = [self._pg_ctl, "-D", str(self._folder / "data"), *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    # Given the arguments VARIABLE COMMAND..., runs the command with an empty database's URL in VARIABLE.
    with Postgres() as cluster:
        sys.exit(subprocess.run(sys.argv[2:], env=os.environ | {sys.argv[1]: cluster.new_database()}).returncode)
