"""A real `specbridge connect`, and a run that kills it and its service while they work off a Mailbox."""

import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from benchmarks.harness.programs import free_port
from benchmarks.harness.samples import document
from benchmarks.harness.service import COMMAND, Client, Server, environment, eventually, ok, scope

JOB = {"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}}
JOBS = {
    "POST /jobs": {
        "operationId": "runJob",
        "tags": ["jobs"],
        "requestBody": {"required": True, "content": {"application/json": {"schema": JOB}}},
    }
}
AHEAD = 10
LONGEST_JOB_SECONDS = 0.04
LATEST_KILL_SECONDS = 0.3


class Connected:
    """`with Connected(home, url, key, "api.json", "--base-url", …) as device:` runs until the block ends."""

    def __init__(self, home, url, key, *arguments, **variables):
        self.log_file = Path(home).with_name(f"device-{time.monotonic_ns()}.log")
        given = environment(home, admin_key=None, url=url, key=key) | variables
        with self.log_file.open("wb") as log:
            words = [*COMMAND, "connect", *map(str, arguments)]
            self.process = subprocess.Popen(words, env=given, stdout=log, stderr=log, start_new_session=True)

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for(self, text, times=1):
        def has_said():
            is_running = self.process.poll() is None
            assert is_running or self.log.count(text) >= times, self.log
            return self.log.count(text) >= times

        eventually(has_said, seconds=120)
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Kills:
    """A caller keeps a few writes queued, and repeats any that was not answered under its idempotency key."""

    def __init__(self, folder, database_url, seed):
        self.runs = Counter()
        """How often the API was asked to do each job."""
        self.queued = {}
        self.killed = Counter()
        self._folder, self._database_url, self._port = Path(folder), database_url, free_port()
        self._moments, self._pauses = random.Random(seed), random.Random(seed)
        self._is_over = threading.Event()
        self._stack = ExitStack()

    def __enter__(self):
        with self._stack as stack:
            self._api = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), self._handler()))
            threading.Thread(target=self._api.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(self._api.shutdown)
            (self._folder / "jobs.json").write_text(json.dumps(document(JOBS)))
            self._start_service()
            stack.callback(lambda: self._service.kill())
            self._key = self._service.admin.holder(scope("device/jobs/**", "register")).key
            self._caller = Client(self._service.url, self._service.admin.holder(scope("device/**")).key)
            self._start_device()
            stack.callback(lambda: self._device.kill())
            self._device.wait_for("Connected")
            self._queuing = threading.Thread(target=self._keep_queuing, daemon=True)
            self._queuing.start()
            stack.callback(self._is_over.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kill(self, side):
        """Kills the `service` or the `device` at a random moment of their work, and starts it again."""
        done = len(self.runs)
        eventually(lambda: len(self.runs) > done, seconds=120, pause=0.005)
        time.sleep(self._moments.uniform(0, LATEST_KILL_SECONDS))
        self.killed[side] += 1
        (self._service if side == "service" else self._device).kill()
        (self._start_service if side == "service" else self._start_device)()

    def outcomes(self):
        """Lets the Mailbox drain, checks every promise, and counts the operations by state and runs."""
        self._is_over.set()
        self._queuing.join()
        admin = self._service.admin
        eventually(lambda: ok(admin.call("/system/device/list"))["items"][0]["pending"] == 0, seconds=120)
        listed, page = [], {"cursor": None}
        while "cursor" in page:
            page = ok(admin.call("/system/operation/list", opts={"limit": 200, "cursor": page["cursor"]}))
            listed += [each["operationId"] for each in page["items"]]
        assert sorted(listed) == sorted(self.queued.values()), "an operation was lost, or was queued twice"
        found = Counter()
        for number, operation_id in self.queued.items():
            operation, runs = ok(admin.call("/system/operation/get", operationId=operation_id)), self.runs[number]
            if operation["state"] == "succeeded":
                assert (runs, operation["result"]) == (1, {"done": number}), (runs, operation)
            else:
                said = operation["state"], operation["executionMayHaveOccurred"]
                assert said == ("result_unknown", True) and runs <= 1, (runs, operation)
            found[operation["state"], runs] += 1
        unknown = found["result_unknown", 0] + found["result_unknown", 1]
        assert unknown <= self.killed["device"], "only a device that is killed may lose an outcome"
        return found

    def _start_service(self):
        options = {"database_url": self._database_url, "device_lease_seconds": 2, "secret_key": "kills"}
        self._service = Server(self._folder / "service", "--port", self._port, **options).__enter__()

    def _start_device(self):
        arguments = self._folder / "jobs.json", "--base-url", f"http://127.0.0.1:{self._api.server_port}"
        self._device = Connected(self._folder / "device", self._service.url, self._key, *arguments)

    def _keep_queuing(self):
        is_unanswered = False
        while is_unanswered or not self._is_over.is_set():
            number = len(self.queued)
            if not is_unanswered and number >= len(self.runs) + self.killed["device"] + AHEAD:
                time.sleep(0.005)
                continue
            is_unanswered = True
            body, headers = {"body": {"number": number}, "~delivery": "mailbox"}, {"x-tb-idempotency-key": str(number)}
            with suppress(httpx.TransportError):
                response = self._caller.post("/device/jobs/jobs/run_job", json=body, headers=headers)
                assert response.status_code == 202, response.text
                self.queued[number], is_unanswered = response.json()["operationId"], False
            time.sleep(0.05 * is_unanswered)

    def _handler(self):
        runs, pauses = self.runs, self._pauses

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                # A device may be killed in the middle of its request, or before the reply.
                with suppress(ValueError, ConnectionError):
                    number = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["number"]
                    runs[number] += 1
                    time.sleep(pauses.uniform(0, LONGEST_JOB_SECONDS))
                    body = json.dumps({"done": number}).encode()
                    self.send_response(200)
                    self.send_header("Content-Type", "application/json")
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler
