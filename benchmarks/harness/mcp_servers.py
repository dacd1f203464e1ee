"""MCP servers that others wrote, on loopback: the protocol's reference server, and one made with FastMCP."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from benchmarks.harness.programs import free_port, missing, program, running
from benchmarks.harness.real_servers import SERVERS

# Where .ci/run installs them.
EVERYTHING = Path(sys.prefix, "everything/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
FASTMCP_PYTHON = Path(sys.prefix, "fastmcp/bin/python")
# It has no setting for its address, and would listen on all of them.
ON_LOOPBACK = """
import { Server } from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done); };
"""


@contextmanager
def everything(port=None):
    """Gives its URL. One of its tools prints its environment, so it is given none."""
    EVERYTHING.exists() or missing("the MCP reference server is not installed")
    port = port or free_port()
    command = [program("node"), "--import", f"data:text/javascript,{quote(ON_LOOPBACK)}", EVERYTHING, "streamableHttp"]
    with running(command, port, env={"PORT": str(port)}):
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def fastmcp():
    """Gives its origin."""
    FASTMCP_PYTHON.exists() or missing("FastMCP is not installed")
    port, variables = free_port(), {"PATH": os.environ["PATH"], "FASTMCP_CHECK_FOR_UPDATES": "off"}
    with running([FASTMCP_PYTHON, SERVERS / "fastmcp_tools.py", str(port)], port, env=variables):
        yield f"http://127.0.0.1:{port}"
