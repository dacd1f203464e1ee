"""`http` nodes: the request that each call makes."""

import json

import pytest

from tests.support.api import Answer
from tests.support.mounts import reason, register
from tests.support.server import ok, scope


def declared(name, method, template, **more):
    return {"name": name, "description": name, "method": method, "pathTemplate": template} | more


TOOLS = [
    declared("Find", "GET", "/users/{id}"),
    declared("me", "get", "/users/me"),
    declared("all", "GET", "/users"),
    declared("change", "PATCH", "users/{id}/notes?kind=short"),
    declared("drop", "DELETE", "/users/{id}"),
    declared("look_up", "POST", "/search", effect="read"),
]


@pytest.fixture
def users(admin, api, domain):
    ok(register(admin, domain, "http", endpoint=f"{api.url}/v1/", tools=TOOLS, headers={"X-Team": "a"}))
    return f"/{domain}"


@pytest.mark.parametrize(
    ("name", "arguments", "method", "target", "body"),
    [
        ("find", {"id": "a/b c", "tag": ["x", "y"], "body": 1}, "GET", "/v1/users/a%2Fb%20c?tag=x&tag=y&body=1", None),
        ("drop", {"id": 7, "force": True}, "DELETE", "/v1/users/7?force=true", None),
        (
            "change",
            {"id": 7, "text": None, "body": [1]},
            "PATCH",
            "/v1/users/7/notes?kind=short",
            {"text": None, "body": [1]},
        ),
        ("look_up", {}, "POST", "/v1/search", {}),
    ],
)
def test_arguments_fill_the_path_and_then_the_query_or_the_body(
    admin, api, users, name, arguments, method, target, body
):
    assert ok(admin.call(f"{users}/{name}", arguments)) == {"ok": True}
    [sent] = api.received
    assert (sent.method, sent.target, json.loads(sent.body or b"null")) == (method, target, body)
    assert sent.headers["X-Team"] == "a" and "Authorization" not in sent.headers


def test_effects_come_from_the_method_unless_they_are_declared(admin, users):
    effects = [each["effect"] for each in ok(admin.get(f"{users}/~help"))["cmds"]]
    assert effects == ["read", "read", "read", "write", "destructive", "read"]


def test_an_argument_cannot_lead_to_another_tool(admin, api, users):
    assert reason(admin.call(f"{users}/find")) == reason(admin.call(f"{users}/find", id="..")) == (400, "bad_arguments")
    for effect in ("deny", "approve"):
        agent = admin.holder(scope(f"{users}/**"), scope(f"{users}/me", "call", effect=effect))
        assert agent.call(f"{users}/find", id="ME").status_code == 404
    assert api.received == []
    ok(agent.call(f"{users}/find", id="you"))
    ok(admin.call(f"{users}/find", id="me"))


def test_failures_keep_their_meaning_and_pages_are_followed(admin, api, users):
    api.answer = Answer({"why": "gone"}, 404)
    assert admin.call(f"{users}/all").json()["upstream"] == {"status": 404, "body": {"why": "gone"}}
    api.answer = Answer({}, 401)
    assert f"`config` of {users}" in admin.call(f"{users}/all").json()["message"]
    api.answer = lambda sent: Answer([2]) if sent.query else Answer([1], headers={"Link": '<?page=2>; rel="next"'})
    assert ok(admin.call(f"{users}/all", {"~pages": 5}))["items"] == [1, 2]


def test_each_caller_can_send_a_token_of_their_own(admin, api, domain):
    ok(register(admin, domain, "http", endpoint=api.url, tools=TOOLS, perUser=True, authScheme="Token"))
    person = admin.holder(scope(f"{domain}/**"), owner=domain)
    assert reason(person.call(f"/{domain}/me")) == (403, "not_connected")
    assert admin.holder().call("/system/account/set", domain=domain, value="x").status_code == 404
    ok(person.call("/system/account/set", domain=domain, value="adas-token"))
    ok(person.call(f"/{domain}/me"))
    assert [each.headers["Authorization"] for each in api.received] == ["Token adas-token"]
    assert reason(admin.call(f"/{domain}/me")) == (403, "not_connected")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"endpoint": "ftp://x"}, "`config.endpoint`"),
        ({"endpoint": "http://a:b@x"}, "user or password"),
        ({"tools": [TOOLS[0], TOOLS[0] | {"name": "FIND"}]}, "twice"),
        ({"tools": [declared("a/b", "GET", "/")]}, "a name of letters"),
        ({"tools": [declared("a", "BREW", "/")]}, "`method`"),
        ({"tools": [declared("a", "GET", "/../x")]}, "`pathTemplate`"),
        ({"tools": [declared("a", "GET", "http://other/x")]}, "`pathTemplate`"),
        ({"tools": [declared("a", "GET", "/{open")]}, "`pathTemplate`"),
        ({"tools": [declared("a", "GET", "/", inputSchema={"type": "array"})]}, "`inputSchema`"),
        ({"headers": {"Host": "x"}}, "Host"),
        ({"authRef": "a", "authScheme": "a\nb"}, "`config.authScheme`"),
        ({"authRef": "plugin:a"}, "without `:`"),
        ({"authRef": "a", "perUser": True}, "perUser"),
        ({"rateLimit": "often"}, "often"),
        ({"timout": 3}, "`timeout`"),
    ],
)
def test_a_config_that_could_never_work_is_refused(admin, api, domain, config, said):
    refused = register(admin, domain, "http", **{"endpoint": api.url, "tools": TOOLS} | config)
    assert refused.status_code == 400 and said in refused.json()["message"], refused.text
    assert admin.get(f"/{domain}/~help").status_code == 404
