"""Servers to mount, whose every answer a test can choose, and the steps that mount them."""

import base64
import json
from itertools import count
from urllib.parse import urlsplit

from tests.support.api import Answer, Api
from tests.support.server import ok

SSE = {"Content-Type": "text/event-stream"}


def register(client, path, kind, virtualize=None, description="Mounted for a test", **config):
    body = {"path": path, "kind": kind, "description": description, "config": {"kind": kind, **config}}
    return client.post(f"/{path}/~register", json=body | ({"virtualize": virtualize} if virtualize else {}))


def health(client, path):
    return ok(client.call("/system/registry/get", path=path))["health"]


def names(client, path, query=""):
    return [each["name"] for each in ok(client.get(f"/{path}/~help{query}"))["cmds"]]


def reason(response):
    return response.status_code, response.json().get("reason")


def found(client, query, **more):
    return [hit["toolPath"] for hit in client.catalog("search", query=query, **more)["endpoints"]]


def tool(name, description="A tool", **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}} | more


def text(said):
    return {"content": [{"type": "text", "text": said}]}


def events(*messages):
    return Answer((f"data: {json.dumps({'jsonrpc': '2.0'} | each)}\n\n".encode() for each in messages), headers=SSE)


class McpServer(Api):
    """Speaks the protocol of 2025, with sessions. `on_call` gives a result, or a whole `Answer`."""

    def __init__(self, *tools):
        super().__init__()
        self.tools, self.sessions, self._numbers = list(tools), set(), count()
        self.on_list = lambda message: {"tools": self.tools}
        self.on_call = lambda message: text(json.dumps(message["params"].get("arguments")))
        self.answer = self.speak

    def messages(self, method):
        sent = [json.loads(each.body) for each in self.received if each.body]
        return [each for each in sent if each.get("method") == method]

    def speak(self, request):
        session, message = request.headers.get("Mcp-Session-Id"), json.loads(request.body or b"{}")
        if message.get("method") == "initialize":
            self.sessions.add(session := f"s{next(self._numbers)}")
            about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "t", "version": "1"}}
            return Answer({"jsonrpc": "2.0", "id": message["id"], "result": about}, headers={"Mcp-Session-Id": session})
        if session not in self.sessions:
            return Answer(
                {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No session"}},
                404 if session else 400,
            )
        if request.method == "DELETE":
            self.sessions.remove(session)
        if request.method == "GET":
            return self.on_resume(request)
        if "id" not in message or "method" not in message:
            return Answer(b"", 202)
        result = (self.on_list if message["method"] == "tools/list" else self.on_call)(message)
        return (
            result if isinstance(result, Answer) else Answer({"jsonrpc": "2.0", "id": message["id"], "result": result})
        )


class PluginServer(Api):
    def __init__(self, *tools):
        super().__init__()
        self.tools, self.healthy = list(tools), True
        self.exports = [{"id": "actions", "profile": "tools/v1", "auth": {"kind": "none"}}]
        self.on_call = lambda message: Answer({"content": message["arguments"]})
        self.answer = self.speak

    def manifest(self, name, **more):
        fixed = {"protocolVersion": "plugin/v2", "healthPath": "/healthz", "enabled": True}
        return fixed | {"id": name, "endpoint": f"{self.url}/plugin", "auth": {"kind": "platform-token"}} | more

    def speak(self, request):
        if request.method == "GET":
            described = {"protocolVersion": "plugin/v2", "exports": self.exports}
            return Answer(
                {"/plugin/healthz": {"healthy": self.healthy}, "/plugin/~describe": described}[request.target]
            )
        message = json.loads(request.body)
        is_for_tools = decoded(request, "X-TB-Context", json.loads)["exportId"] == "actions"
        return Answer(self.tools) if is_for_tools and message["tool"] == "list" else self.on_call(message)


def decoded(request, header, read=bytes.decode):
    return read(base64.urlsafe_b64decode(request.headers[header] + "=="))


def mount_remote(admin, path, url, key=None, **config):
    ok(admin.call("/system/federation/add", host=urlsplit(url).hostname))
    if key:
        ok(admin.call("/system/secret/set", name=f"{path}-key", value=key))
        config["skRef"] = f"{path}-key"
    return ok(register(admin, path, "remote", baseUrl=url, **config))
