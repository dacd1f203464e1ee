"""Inputs that are over the default limits, and a service with a cap on its memory to send them to."""

import io
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat

from benchmarks.harness.programs import program
from benchmarks.harness.samples import document
from benchmarks.harness.service import Server, ok
from ingest.rows import MEGABYTE

GIGABYTE = 1024 * MEGABYTE
BLOCK = b" " * MEGABYTE
HEAD = 'openapi: "3.1.0"\ninfo: {title: Excess, version: "1"}\npaths: {}\n'
DEEP = "[" * 100_000 + "]" * 100_000
TOOLS = "/apis/excess/api/all"


@cache
def gzip_bomb():
    """Inflates to 2 GB. After a full flush each block compresses to the same bytes, so it is made in no time."""
    packer = zlib.compressobj(wbits=31)
    first, other = (packer.compress(BLOCK) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * 2047


@cache
def archive(files, megabytes):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.writestr("openapi.yaml", HEAD)
        for number in range(files):
            with packed.open(f"{number}.yaml", "w") as file:
                file.writelines(repeat(BLOCK, megabytes))
    return content.getvalue()


def aliases():
    levels = [f"x-{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 12)]
    return "\n".join([HEAD, "x-0: &a0 word", *levels])


class ExcessiveApi(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        if self.path == "/inflating":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in {"/inflating": [gzip_bomb()], "/endless": repeat(BLOCK), "/modest": [b"{}"]}[self.path]:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@contextmanager
def capped_service(home):
    """The cap is on each process's data, since address space also counts what is reserved and never used."""
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), ExcessiveApi)
    threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
    try:
        with Server(home, launcher=[program("prlimit"), f"--data={GIGABYTE}"]) as server:
            server.upstream = f"http://127.0.0.1:{upstream.server_port}"
            names = ("inflating", "endless", "modest")
            described = document({f"GET /{name}": {"operationId": name, "tags": ["all"]} for name in names})
            ok(server.admin.upload(described, domain="excess", name="api", baseUrl=server.upstream))
            yield server
    finally:
        upstream.shutdown()
        upstream.server_close()


def upload(make):
    return lambda server: server.admin.post("/admin/specs?domain=refused", content=make())


def download(path):
    return lambda server: server.admin.upload(b"", domain="refused", url=server.upstream + path)


def call(tool, make=bytes):
    return lambda server: server.admin.post(f"{TOOLS}/{tool}", content=make())


def form(server):
    return server.admin.post("/admin/specs?domain=refused", files={"file": BLOCK * 65})


UPLOAD = "SPECBRIDGE_MAX_UPLOAD_BYTES", 64 * MEGABYTE
ARGUMENTS = "SPECBRIDGE_MAX_ARGUMENT_BYTES", 16 * MEGABYTE
NESTING = "SPECBRIDGE_MAX_NESTING", 256
REPLY = "SPECBRIDGE_MAX_REPLY_BYTES", 32 * MEGABYTE

# How to send each, and the setting and value that its refusal must name.
EXCESSES = {
    "upload of 65 MB": (upload(lambda: BLOCK * 65), *UPLOAD),
    "chunked upload of 65 MB": (upload(lambda: repeat(BLOCK, 65)), *UPLOAD),
    "form upload of 65 MB": (form, *UPLOAD),
    "download that inflates to 2 GB": (download("/inflating"), *UPLOAD),
    "endless download": (download("/endless"), *UPLOAD),
    "archive that inflates to 300 MB": (
        upload(lambda: archive(1, 300)),
        "SPECBRIDGE_MAX_UNPACKED_BYTES",
        256 * MEGABYTE,
    ),
    "archive of 20,001 files": (upload(lambda: archive(20_000, 0)), "SPECBRIDGE_MAX_UNPACKED_FILES", 20_000),
    "YAML aliases": (upload(aliases), "SPECBRIDGE_MAX_ALIAS_EXPANSION", 100),
    "deep YAML": (upload(lambda: f"{HEAD}x-deep: {DEEP}"), *NESTING),
    "deep JSON": (upload(lambda: f'{{"openapi": "3.1.0", "x-deep": {DEEP}}}'), *NESTING),
    "arguments of 17 MB": (call("modest", lambda: BLOCK * 17), *ARGUMENTS),
    "chunked arguments of 17 MB": (call("modest", lambda: repeat(BLOCK, 17)), *ARGUMENTS),
    "deep arguments": (call("modest", lambda: f'{{"body": {DEEP}}}'), *NESTING),
    "reply that inflates to 2 GB": (call("inflating"), *REPLY),
    "endless reply": (call("endless"), *REPLY),
}


def beside_other_calls(server, send):
    """The reply to an excess, and the replies to the ordinary calls that were made meanwhile."""
    others = []
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, server)
        while not others or not wait([sending], timeout=0.01).done:
            others.append(server.admin.call(f"{TOOLS}/modest"))
    return sending.result(), others
