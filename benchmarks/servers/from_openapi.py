"""FastMCP with its default settings: `from_openapi.py PORT UPSTREAM DOCUMENT`. Runs in an environment of its own."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

import httpx2
from fastmcp import FastMCP  # type: ignore[import-not-found]

if __name__ == "__main__":
    port, upstream, document = sys.argv[1:]
    print("Imported", version("fastmcp"), time.time(), time.process_time(), flush=True)
    client = httpx2.AsyncClient(base_url=upstream, trust_env=False)
    server = FastMCP.from_openapi(json.loads(Path(document).read_bytes()), client)
    server.run(transport="http", host="127.0.0.1", port=int(port))
