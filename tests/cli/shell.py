"""Running the real command, in a pipe or on a terminal."""

import io
import json
import os
import pty
import select
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from unittest.mock import patch

import pytest

from app.cli.main import main
from tests.support.api import document
from tests.support.server import COMMAND


class Shell:
    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder

    def using(self, **variables):
        """A variable that is None is unset."""
        merged = self.environment | variables
        return type(self)({name: str(value) for name, value in merged.items() if value is not None}, self.folder)

    def run(self, *words, status=0, stdin=""):
        done = subprocess.run(
            [*COMMAND, *map(str, words)],
            env=self.environment,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def error(self, *words, status=1, **options):
        return self.run(*words, status=status, **options).stderr

    def terminal(self, *words, prompt=None, answer=None, columns=60):
        """All that a terminal shows. `answer` is typed once `prompt` has appeared."""
        ours, theirs = pty.openpty()
        environment = self.environment | {"COLUMNS": str(columns), "TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        command, shown = [*COMMAND, *words], b""
        with subprocess.Popen(command, env=environment, cwd=self.folder, start_new_session=True, **streams):
            os.close(theirs)
            with suppress(OSError):  # How Linux says that the other end has closed.
                while select.select([ours], [], [], 30)[0] and (chunk := os.read(ours, 65536)):
                    shown += chunk
                    if prompt and prompt.encode() in shown:
                        os.write(ours, f"{answer}\n".encode())
                        prompt = None
            os.close(ours)
        assert prompt is None, shown
        return shown.decode()

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return name

    def write_api(self, name, operations, **more):
        return self.write(name, document(operations, **more))


class QuickShell(Shell):
    """Runs the command in the test's own process, which saves its start. Not for one that reads input or serves."""

    def run(self, *words, status=0):
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with (
            patch.dict(os.environ, self.environment, clear=True),
            patch("sys.argv", ["specbridge", *map(str, words)]),
            chdir(self.folder),
            redirect_stdout(streams[0]),
            redirect_stderr(streams[1]),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        done = subprocess.CompletedProcess(
            words, ended.value.code or 0, *(s.buffer.getvalue().decode() for s in streams)
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done
