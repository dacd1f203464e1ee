"""The README's walk-through, run as it is written."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.server import COMMAND, Server

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def test_each_command_prints_what_the_readme_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    serve_arguments = re.search(r"specbridge serve (.*)", README)[1].split()
    walk = re.search(r"```console\n(.*?)```", README, re.DOTALL)[1]
    steps = re.findall(r"^\$ specbridge (.*)\n((?:[^$].*\n)*)", walk, re.MULTILINE)
    assert len(steps) == walk.count("$ ") > 0

    with Server(tmp_path / "home", *serve_arguments, admin_key=None) as server:
        assert "Admin key: tbk_" in server.log and "problem" not in server.log
        for command, shown in steps:
            done = subprocess.run(
                [*COMMAND, *shlex.split(command)], env=server.environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            # A line with only an ellipsis stands for lines left out.
            assert re.fullmatch(".*".join(map(re.escape, shown.split("…\n"))), done.stdout, re.DOTALL), done.stdout
