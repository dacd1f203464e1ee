"""A real `specbridge serve` on loopback, and a client for it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import httpx

ADMIN_KEY = "tbk_test-admin-key-0000000"
COMMAND = [sys.executable, "-m", "app.cli"]


class Client(httpx.Client):
    def __init__(self, url, key):
        headers = {"authorization": f"Bearer {key}", "accept": "application/json"}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.url, self.key = url, key
        # Tests make many clients in passing, and a socket left to the collector is a warning.
        weakref.finalize(self, self._transport.close)

    def call(self, path, arguments=None, /, **more):
        return self.post(path, json=(arguments or {}) | more)

    def catalog(self, tool, /, **arguments):
        return ok(self.call(f"/catalog/{tool}", arguments))

    def upload(self, document, /, **fields):
        content = document if isinstance(document, bytes | str) else json.dumps(document)
        return self.post("/admin/specs", params=fields, content=content)

    def configure(self, target, /, **settings):
        return ok(self.patch(f"/admin/specs/{target}", json=settings))

    def tools(self, report):
        """The tool paths of an upload's first thousand endpoints, by `METHOD /path`."""
        listed = self.catalog("endpoint_by_collection", collectionId=report["collectionId"], limit=1000)["endpoints"]
        return {f"{endpoint['method']} {endpoint['path']}": endpoint["toolPath"] for endpoint in listed}

    def holder(self, *scopes, **fields):
        """A client with a new key. Its `key_id` is the key's id."""
        issued = ok(self.call("/system/sk/write", {"owner": "agent:test", "scopes": scopes} | fields))
        client = Client(self.url, issued["secret"])
        client.key_id = issued["key"]["id"]
        return client


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def scope(pattern, actions="read call", **fields):
    return {"pattern": pattern, "actions": actions.split(), **fields}


def eventually(condition, seconds=20, pause=0.05):
    """Waits for a condition and returns its value. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def environment(home, **settings):
    """Settings are named as in `Settings`. One that is None is left unset."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPECBRIDGE_")}
    settings = {"home": home, "admin_key": ADMIN_KEY, "embeddings": "off"} | settings
    return inherited | {f"SPECBRIDGE_{name.upper()}": str(v) for name, v in settings.items() if v is not None}


class Server:
    """`with Server(home, "--workers", "2", max_nesting=8) as server:` serves until the block ends."""

    def __init__(self, home, *arguments, launcher=(), command=COMMAND, **settings):
        self.home = Path(home)
        self.environment = environment(home, **settings)
        self.log_file = self.home.with_name(f"{self.home.name}-{time.monotonic_ns()}.log")
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("wb") as log:
            words = [*launcher, *command, "serve", "--port", "0", *map(str, arguments)]
            self.process = subprocess.Popen(words, env=self.environment, stdout=log, stderr=log, start_new_session=True)

    @property
    def log(self):
        return self.log_file.read_text()

    def __enter__(self):
        try:
            self.url = eventually(self._address, seconds=120)
            self.admin = Client(self.url, self.environment.get("SPECBRIDGE_ADMIN_KEY", "none"))
            ok(self.admin.get("/healthz"))
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.stop()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _address(self):
        assert self.process.poll() is None, f"the service did not start:\n{self.log}"
        found = re.search(r"Serving at (\S+)", self.log)
        return found and found[1]
