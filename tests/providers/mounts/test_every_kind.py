"""A mounted tool gets everything that an endpoint has. Each kind serves the same three tools, and takes every test."""

import json
from contextlib import ExitStack

import pytest

from benchmarks.harness.mcp import Mcp
from tests.search.test_meaning import Embedder
from tests.support.api import Answer, Api, document, json_content, parameter
from tests.support.hosted import Hosted
from tests.support.mounts import McpServer, PluginServer, found, mount_remote, names, reason, register
from tests.support.server import eventually, ok, scope
from tests.support.steps import audit

KINDS = ["http", "mcp", "remote", "tool"]
SECRET = "mount-credential-4711"
COUNT = {"type": "object", "properties": {"count": {"type": "integer", "maximum": 5000}}, "required": ["count"]}
TOOLS = {
    "list_shipments": ("List shipments", "read", "GET", COUNT),
    "create_refund": ("Create a refund", "write", "POST", {"type": "object"}),
    "delete_customer": ("Delete a customer", "destructive", "DELETE", {"type": "object"}),
}
DECLARED = [
    {"name": name, "description": text, "effect": effect, "inputSchema": schema}
    for name, (text, effect, _, schema) in TOOLS.items()
]


class Mounted:
    """One kind's mount, at `<kind>/shop`. `ran` has the tools that its server has run."""

    def __init__(self, kind, admin, stack, folder):
        self.kind, self.admin, self.ran = kind, admin, []
        self.mount = self.node = f"{kind}/shop"
        self.config = getattr(self, f"_serve_{kind}")(stack, folder)
        ok(register(admin, self.mount, kind, **self.config))

    def path(self, name):
        return f"/{self.node}/{name}"

    def run(self, name, arguments, headers):
        self.ran.append(name)
        return {"items": [{"id": n} for n in range(int(arguments.get("count", 0)))], "seen": str(headers)}

    def _api(self, stack):
        api = stack.enter_context(Api())
        api.answer = lambda sent: Answer(self.run(sent.target[1:].partition("?")[0], sent.query, sent.headers))
        return api

    def _serve_http(self, stack, _):
        tools = [each | {"method": TOOLS[each["name"]][2], "pathTemplate": f"/{each['name']}"} for each in DECLARED]
        return {"endpoint": self._api(stack).url, "tools": tools, "authRef": "token"}

    def _serve_mcp(self, stack, _):
        hints = {"read": {"readOnlyHint": True}, "write": {}, "destructive": {"destructiveHint": True}}
        server = stack.enter_context(McpServer(*(each | {"annotations": hints[each["effect"]]} for each in DECLARED)))

        def on_call(message):
            value = self.run(message["params"]["name"], message["params"]["arguments"], server.received[-1].headers)
            return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}

        server.on_call = on_call
        return {"url": server.url, "authRef": "token"}

    def _serve_tool(self, stack, _):
        server = stack.enter_context(PluginServer(*DECLARED))
        server.on_call = lambda message: Answer(
            {"content": self.run(*message["arguments"].values(), server.received[-1].headers)}
        )
        ok(
            self.admin.call(
                "/system/plugin/write", server.manifest("shop", auth={"kind": "bearer", "secretRef": "token"})
            )
        )
        return {"provider": "shop"}

    def _serve_remote(self, stack, folder):
        other = stack.enter_context(Hosted(folder / "other")).admin
        operations = {
            f"{method} /{name}": {"operationId": name, "summary": text, "tags": ["all"]}
            for name, (text, _, method, _) in TOOLS.items()
        }
        operations["GET /list_shipments"] |= {
            "parameters": [parameter("count", type="integer", maximum=5000) | {"required": True}],
            "responses": {"200": {"description": "ok", **json_content({"type": "object"})}},
        }
        ok(other.upload(document(operations), domain="shop", name="v1", baseUrl=self._api(stack).url))
        other.configure("shop", auth={"default": {"secret": "token"}}, **{"~secrets": {"token": SECRET}})
        self.node += "/apis/shop/v1/all"
        mount_remote(self.admin, self.mount, other.url, other.key)
        return {"baseUrl": other.url, "skRef": f"{self.mount}-key"}


@pytest.fixture(scope="module")
def everything(module_home, module_database_url, tmp_path_factory):
    with ExitStack() as stack:
        settings = {"database_url": module_database_url, "embeddings": stack.enter_context(Embedder()).url}
        admin = stack.enter_context(Hosted(module_home, embeddings_model="topics", **settings)).admin
        ok(admin.call("/system/secret/set", name="token", value=SECRET))
        yield {kind: Mounted(kind, admin, stack, tmp_path_factory.mktemp(kind)) for kind in KINDS}


@pytest.fixture(params=KINDS)
def shop(request, everything):
    everything[request.param].ran.clear()
    return everything[request.param]


@pytest.fixture
def admin(shop):
    return shop.admin


@pytest.fixture
def agent(admin, shop):
    return admin.holder(scope(f"{shop.mount}/**"))


def test_it_is_found_by_words_and_by_meaning(admin, agent, shop):
    assert found(agent, "create a refund")[0] == shop.path("create_refund")
    [item] = ok(agent.call("/~search", query="refund"))["items"]
    assert (item["path"], item["tool"]["name"]) == (shop.node, "create_refund")
    eventually(lambda: admin.catalog("info")["search"]["meaning"] == "ready")
    assert found(agent, "parcels")[0] == shop.path("list_shipments")
    assert found(admin, "parcels", spec=shop.mount, effect="read") == [shop.path("list_shipments")]


def test_it_is_inspected_and_called_through_every_entrance_and_audited(admin, agent, shop):
    path, expected = shop.path("list_shipments"), [{"id": 0}, {"id": 1}]
    [hit] = agent.catalog("search", query="list shipments", effect="read")["endpoints"]
    shown = agent.catalog("inspect", endpointId=hit["id"])
    assert (shown["toolPath"], shown["effect"], shown["inputSchema"]["required"]) == (path, "read", ["count"])
    assert agent.catalog("inspect", toolPath=path, part="parameters/count")["value"]["schema"]["maximum"] == 5000
    [command] = ok(agent.get(f"{path}/~help"))["cmds"]
    ok(agent.call(path, command["example"] | {"~dry_run": True}))

    assert ok(agent.call(path, count=2))["items"] == expected
    assert agent.catalog("invoke_read", endpointId=hit["id"], parameters={"count": 2})["body"]["items"] == expected
    over_mcp = Mcp(agent).call("list_shipments", {"count": 2}).structured_content
    assert over_mcp.get("body", over_mcp)["items"] == expected
    script = f"[each['id'] for each in (await call({path!r}, {{'count': 2}}))['items']]"
    assert agent.catalog("run", code=script)["result"] == [0, 1]
    records = [each for each in audit(admin, keyId=agent.key_id) if each["tool"] == path]
    assert [each["outcome"] for each in records] == ["ok"] * 4 + ["dry_run"]
    assert "parentId" in records[0] and records[1]["entrance"] == "mcp" and len(shop.ran) == 4


def test_its_arguments_are_checked_and_forgiven_before_anything_is_sent(agent, shop):
    path = shop.path("list_shipments")
    for arguments in ({}, {"count": "many"}, {"count": 5001}, {"count": 1, "~selct": "items"}):
        assert reason(agent.call(path, arguments)) == (400, "bad_arguments")
    assert reason(agent.call("/catalog/invoke_read", toolPath=shop.path("create_refund"))) == (400, "not_read_only")
    assert shop.ran == []
    assert len(ok(agent.call(path, count="3"))["items"]) == 3


def test_its_reply_is_selected_stored_saved_and_masked(agent, shop):
    path = shop.path("list_shipments")
    assert ok(agent.call(path, {"count": 3, "~select": "items[].id"})) == [0, 1, 2]
    assert Mcp(agent).call("list_shipments", {"count": 2, "select": "items[1]"}).structured_content["body"] == {"id": 1}
    stored = Mcp(agent).call("list_shipments", {"count": 5000}).structured_content["fileRef"]["path"]
    assert agent.catalog("response_slice", path=stored, jsonPath="items.4999")["slice"]["value"] == {"id": 4999}
    saved = ok(agent.call(path, {"count": 1, "~save": True}))["fileRef"]["path"]
    whole = agent.get(f"/~files/{saved}").json()
    assert whole["items"] == [{"id": 0}] and "Bearer ***" in whole["seen"] and agent.key not in whole["seen"]


def test_scopes_decide_what_is_seen_and_called(admin, shop):
    careful = admin.holder(
        scope(f"{shop.mount}/**", effects=["read", "write"]), scope("**/create_refund", effect="deny")
    )
    assert names(careful, shop.node) == ["list_shipments"]
    assert set(found(careful, "refund customer shipments")) == {shop.path("list_shipments")}
    assert [each["tool"]["name"] for each in ok(careful.call("/~search", query="e"))["items"]] == ["list_shipments"]
    assert Mcp(careful).tools().keys() & TOOLS.keys() == {"list_shipments"}
    stranger, reader = admin.holder(scope("apis/**")), admin.holder(scope(f"{shop.mount}/**", "read"))
    for client, name in ((careful, "create_refund"), (careful, "delete_customer"), (reader, "create_refund")):
        assert reason(client.call(shop.path(name))) == (404, "absent_or_hidden")
    assert stranger.get(f"/{shop.mount}/~help").status_code == stranger.get(f"/{shop.kind}/~help").status_code == 404
    assert shop.ran == []


def test_a_held_call_waits_for_an_approval_of_its_very_request(admin, shop):
    agent = admin.holder(scope(f"{shop.mount}/**"), scope("**", "call", effect="approve", effects=["destructive"]))
    path = shop.path("delete_customer")
    approval = agent.call(path).json()["approval"]["id"]
    request = json.dumps(ok(admin.call("/system/approval/get", id=approval))["request"])
    assert "delete_customer" in request and "Bearer ***" in request and shop.ran == []
    ok(admin.call("/system/approval/decide", id=approval, approve=True))
    ok(agent.call(path, {"~approval": approval}))
    assert agent.call(path, {"~approval": approval}).status_code == 409 and shop.ran == ["delete_customer"]


def test_it_takes_feedback_and_notes(admin, agent, shop):
    path = shop.path("create_refund")
    entry = ok(agent.post(f"{path}/~feedback", json={"title": "Give cents", "detail": "Not euros."}))
    ok(admin.call("/system/annotation/set", path=path, text="Ask finance first."))
    page, shown = ok(agent.get(f"{path}/~help")), agent.catalog("inspect", toolPath=path)
    assert page["feedback"][0]["id"] == shown["feedback"]["entries"][0]["id"] == entry["id"]
    assert page["note"] == shown["instructions"] == "Ask finance first."
    assert "Ask finance first." in Mcp(agent).tools()["create_refund"].description


def test_it_is_virtualized_and_rate_limited(admin, shop):
    limited, path = admin.holder(scope(f"{shop.mount}/**"), rateLimit="1/day"), f"{shop.kind}/other"
    assert [limited.call(shop.path("create_refund")).status_code for _ in range(2)] == [200, 429]

    changes = {"hide": ["delete_customer"], "rename": {"create_refund": "repay"}, "prefix": "x_"}
    changes["describe"] = {"create_refund": "Hand money back"}
    ok(register(admin, path, shop.kind, changes, rateLimit="1/day", **shop.config))
    node = shop.node.replace(shop.mount, path)
    assert sorted(names(admin, node)) == ["x_list_shipments", "x_repay"]
    assert found(admin, "hand money back", spec=path)[0] == f"/{node}/x_repay"
    items = ok(admin.call("/~search", query="e", opts={"pathPrefix": path}))["items"]
    assert sorted(each["tool"]["name"] for each in items) == ["x_list_shipments", "x_repay"]
    for name in ("delete_customer", "x_delete_customer", "create_refund", "repay"):
        assert admin.call(f"/{node}/{name}").status_code == 404
    denied = admin.holder(scope(f"{path}/**"), scope("**/create_refund", effect="deny"))
    assert denied.call(f"/{node}/x_repay").status_code == 404
    assert [admin.call(f"/{node}/x_repay").status_code for _ in range(2)] == [200, 429]
    assert shop.ran == ["create_refund"] * 2
    ok(admin.call("/system/registry/delete", path=path))
