"""Gitea, etcd, Jupyter Server and a Django REST framework shop, each on loopback and in a folder of its own."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness.programs import free_port, missing, program, running
from benchmarks.harness.service import eventually, ok

SERVERS = Path(__file__).parents[1] / "servers"
# Where .ci/run installs those from conda-forge.
INSTALLED = str(Path(sys.prefix, "servers", "bin"))
TOKEN = "0123456789abcdef0123456789abcdef01234567"
GITEA_USER = "agent"
GITEA_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[attachment]
ALLOWED_TYPES = */*
"""


class Real(httpx.Client):
    """A direct client of a server. `source` is its description's path there, or the description itself."""

    def __init__(self, port, source, token=None, prefix=None):
        self.url, self.source, self.token, self.prefix = f"http://127.0.0.1:{port}", source, token, prefix
        headers = {"authorization": f"{prefix} {token}"} if token else {}
        super().__init__(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def json(self, method, path, body=None, **options):
        return self.request(method, path, json=body, **options).raise_for_status().json()

    def description(self):
        return self.source if isinstance(self.source, bytes) else self.get(self.source).raise_for_status().content


def python_with(*modules):
    for module in modules:
        find_spec(module) or missing(f"{module} is not installed")
    return sys.executable


@contextmanager
def gitea(folder, is_admin=False):
    port, settings, binary = free_port(), folder / "app.ini", Path(program("gitea", INSTALLED))
    settings.write_text(GITEA_SETTINGS.format(port=port))
    # Gitea refuses to run as root, and another user may not reach the folder that it is installed in.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        binary = shutil.copy(binary, folder)
        for each in (folder, settings):
            shutil.chown(each, user)
    command = [binary, "--config", settings, "--work-path", folder]
    variables = {"HOME": str(folder), "USER": user or "gitea", "PATH": os.environ["PATH"]}
    options = {"user": user, "cwd": folder, "env": variables}
    with running([*command, "web"], port, **options):
        account = ["--username", GITEA_USER, "--password", TOKEN, "--email", "agent@example.com"]
        creation = [
            *command,
            "admin",
            "user",
            "create",
            *account,
            *["--admin"] * is_admin,
            "--must-change-password=false",
        ]
        subprocess.run(creation, check=True, capture_output=True, **options)
        with Real(port, b"") as client:
            wanted = {"name": "jobs", "scopes": ["all"]}
            token = client.json("POST", f"/api/v1/users/{GITEA_USER}/tokens", wanted, auth=(GITEA_USER, TOKEN))["sha1"]
        with Real(port, "/swagger.v1.json", token, "token") as client:
            yield client


@contextmanager
def etcd(folder):
    port = free_port()
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    command = [program("etcd", INSTALLED), "--listen-client-urls", clients, "--advertise-client-urls", clients]
    command += ["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers]
    command += ["--initial-cluster", f"default={peers}"]
    with running(command, port, cwd=folder), Real(port, (SERVERS / "etcd.yaml").read_bytes()) as client:
        eventually(lambda: client.get("/health").is_success)
        yield client


@contextmanager
def jupyter(folder):
    port, files = free_port(), folder / "files"
    files.mkdir()
    command = [
        python_with("jupyter_server"),
        "-m",
        "jupyter_server",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--allow-root",
    ]
    command += [f"--IdentityProvider.token={TOKEN}", "--FileContentsManager.delete_to_trash=False", "--no-browser"]
    with (
        running(command, port, cwd=files, env={"HOME": str(folder), "PATH": os.environ["PATH"]}),
        Real(port, "/api/spec.yaml", TOKEN, "token") as client,
    ):
        yield client


@contextmanager
def shop(folder):
    port, python = free_port(), python_with("rest_framework", "drf_spectacular")
    with (
        running([python, SERVERS / "shop.py", str(port), TOKEN], port, cwd=folder),
        Real(port, "/schema", TOKEN, "Token") as client,
    ):
        yield client


@contextmanager
def real_servers():
    """Starts all four, and gives their clients by name."""
    with ExitStack() as stack:
        yield {
            start.__name__: stack.enter_context(start(Path(stack.enter_context(TemporaryDirectory()))))
            for start in (gitea, etcd, jupyter, shop)
        }


def connect(admin, name, server):
    """Uploads a server's description and binds its token. Returns its tools' paths by `METHOD /path`."""
    base_url = server.url + ("/api/v1" if name == "gitea" else "")
    report = ok(admin.upload(server.description(), domain=name, name="api", baseUrl=base_url))
    if server.token:
        binding = {"secret": name, "name": "Authorization", "prefix": server.prefix}
        admin.configure(name, auth={"default": binding}, **{"~secrets": {name: server.token}})
    return admin.tools(report)
