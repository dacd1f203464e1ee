"""Runs the official MCP conformance suite against the service. It needs `npx`, with Node.js 22 or later.

The suite calls tools of fixed names, so an API on loopback has endpoints of those names. It sends no key, so an
authenticator lets everyone call that API.
"""

import argparse
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

import uvicorn

from app.core.access import Scope
from app.core.principal import Principal
from app.schemas.examples.files import sample_file
from app.settings import Settings
from app.web.application import create_app
from benchmarks.harness.samples import PIXEL, document
from benchmarks.harness.service import ADMIN_KEY, Client, environment, eventually, ok

SUITE = "@modelcontextprotocol/conformance@0.1.16"
APPLICABLE = (
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-error",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)
REPLIES = {
    "test_simple_text": (200, "text/plain", b"Some text."),
    "test_image_content": (200, "image/png", PIXEL),
    "test_audio_content": (200, "audio/wav", sample_file("audio/wav")),
    "test_error_handling": (500, "text/plain", b"This always fails."),
}


class Upstream(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, content_type, body = REPLIES[self.path[1:]]
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Anyone:
    async def authenticate(self, scope: object) -> Principal:
        return Principal("suite", "agent:suite", [Scope(pattern="apis/**", actions=["read", "call"])])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    with TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as listener:
        app = create_app(Settings.from_environment(environment(home)), authenticators=[Anyone()])
        server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_level="warning"))
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            eventually(lambda: server.started)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            described = document({f"GET /{name}": {"operationId": name} for name in REPLIES})
            ok(
                Client(url, ADMIN_KEY).upload(
                    described, domain="suite", baseUrl=f"http://127.0.0.1:{upstream.server_port}"
                )
            )
            command = ["npx", "--yes", SUITE, "server", "--url", f"{url}/~mcp", "--suite", "all"]
            output = subprocess.run(command, capture_output=True, text=True, cwd=home).stdout
        finally:
            server.should_exit = True
            serving.join()
    results = {
        name: (int(good), int(bad)) for name, good, bad in re.findall(r"(\S+): (\d+) passed, (\d+) failed", output)
    }
    results.pop("Total", None)
    for name, (good, bad) in results.items():
        print(f"{name:32} {good} passed, {bad} failed{'' if name in APPLICABLE else ' (does not apply)'}")
    if failed := [name for name in APPLICABLE if name not in results or results[name][1] or not results[name][0]]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
