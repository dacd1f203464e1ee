"""`mcp` nodes, against servers that others wrote."""

import httpx
import pytest

from benchmarks.harness import mcp_servers
from benchmarks.harness.mcp import Mcp
from tests.support.mounts import found, health, names, reason, register
from tests.support.people import Browser, query_of
from tests.support.server import ok, scope


@pytest.fixture(scope="module")
def everything():
    with mcp_servers.everything() as url:
        yield url


@pytest.fixture(scope="module")
def fastmcp():
    with mcp_servers.fastmcp() as origin:
        yield origin


def signed_in(url):
    """Gives where the server sends a browser back to."""
    return httpx.get(url, trust_env=False).headers["location"]


def test_the_reference_server(admin, domain, everything):
    assert ok(register(admin, domain, "mcp", url=everything))["health"]["state"] == "ok"
    assert found(admin, "sum of two numbers", spec=domain)[0] == f"/{domain}/get-sum"
    assert "is 5" in ok(admin.call(f"/{domain}/get-sum", a=2, b="3"))
    assert reason(admin.call(f"/{domain}/get-sum", a=2)) == (400, "bad_arguments")
    weather = {"location": "Chicago", "~select": "keys(@)"}
    assert "temperature" in ok(admin.call(f"/{domain}/get-structured-content", weather))
    for name in names(admin, domain):
        assert admin.catalog("inspect", toolPath=f"/{domain}/{name}")["inputSchema"]["type"] == "object"

    for protocol in ("2026-07-28", "2025-11-25"):
        ours = Mcp(admin, f"/{domain}/~mcp", protocol)
        assert [each.type for each in ours.call("get-tiny-image").content] == ["text", "image", "text"]
        assert ours.call("get-resource-links", {"count": 1}).content[-1].type == "resource_link"
        assert ours.call("get-resource-reference").content[1].type == "resource"
        assert ours.call("get-annotated-message", {"messageType": "error"}).content[0].annotations.priority == 1


def test_a_server_made_with_fastmcp(admin, domain, fastmcp):
    ok(register(admin, domain, "mcp", url=f"{fastmcp}/open/mcp"))
    effects = {each["name"]: each["effect"] for each in ok(admin.get(f"/{domain}/~help"))["cmds"]}
    assert (effects["greet"], effects["placeorder"], effects["burn"]) == ("read", "write", "destructive")
    assert ok(admin.call(f"/{domain}/greet", name="world")) == "Hello, world"
    order = {"lines": [{"sku": "a", "parts": [{"sku": "b"}]}]}
    assert ok(admin.call(f"/{domain}/placeOrder", order=order))["lines"][0]["parts"] == [{"sku": "b", "parts": []}]
    assert admin.call(f"/{domain}/placeorder", order={"lines": [{"parts": [{}]}]}).json()["reason"] == "bad_arguments"
    # Under the newer protocol, the server refuses this call unless a header repeats the argument.
    assert ok(admin.call(f"/{domain}/locate", region="Zürich")) == "Zürich"
    assert admin.call(f"/{domain}/burn").json()["message"] == "The tool failed: It is too wet."

    ours, told = Mcp(admin, f"/{domain}/~mcp"), []

    async def note(progress, total, message):
        told.append(message)

    assert ours.call("count", {"to": 4}, progress_callback=note).structured_content == {"result": 4}
    assert told[0] == "At 0" and ours.call("burn").is_error
    assert [len(getattr(each, "data", "")) > 40_000 for each in ours.call("draw").content] == [False, True]
    assert "$ref" not in str(ours.tools()["placeorder"].input_schema)


def test_uploading_a_servers_url_says_how_to_mount_it(admin, domain, everything, fastmcp):
    for url in (everything, f"{fastmcp}/open/mcp", f"{fastmcp}/mcp", f"{admin.url}/~mcp"):
        refused = admin.upload(b"", domain=domain, name="tools", url=url)
        assert reason(refused) == (400, "mcp_server") and "~register" in refused.text, url


def test_one_account_is_authorized_for_everyone(server, domain, fastmcp):
    admin, whoami = server.admin, f"/{domain}/whoami"
    agent, browser = admin.holder(scope(f"{domain}/**")), Browser(server.url)
    assert ok(register(admin, domain, "mcp", url=f"{fastmcp}/mcp", auth="oauth"))["health"]["state"] == "failing"
    assert reason(agent.call(whoami)) == (403, "not_authorized")
    assert reason(agent.post(f"/{domain}/~authorize")) == (403, "may_not_register")
    assert reason(admin.call(f"/{domain}/~authorize", redirectUri="https://example.com/")) == (400, "bad_redirect")

    url = ok(admin.post(f"/{domain}/~authorize"))["authorizationUrl"]
    assert (query_of(url)["resource"], query_of(url)["code_challenge_method"]) == (f"{fastmcp}/mcp", "S256")
    back = signed_in(url)
    assert browser.get(back.replace("state=", "state=x")).status_code == 400
    assert [browser.get(back).status_code for _ in range(2)] == [200, 400]
    assert ok(admin.post(f"/{domain}/~authorize")) == {"status": "authorized"}
    assert health(admin, domain)["tools"] == 2 and (first := ok(agent.call(whoami))) == ok(admin.call(whoami))
    assert not any(":" in each["name"] for each in ok(admin.call("/system/secret/list"))["items"])

    ok(admin.call(f"/{domain}/expire"))
    assert ok(agent.call(whoami)) != first
    ok(admin.call(f"/{domain}/expire", everything=True))
    assert reason(agent.call(whoami)) == (403, "not_authorized")

    # A program takes the code on loopback, and hands it on.
    back = signed_in(ok(admin.call(f"/{domain}/~authorize", redirectUri="http://127.0.0.1:9/cb"))["authorizationUrl"])
    assert back.startswith("http://127.0.0.1:9/cb?")
    assert browser.get("/~oauth/callback", params=query_of(back)).status_code == 200
    ok(agent.call(whoami))
    ok(register(admin, domain, "mcp", url=f"{fastmcp}/mcp", auth="oauth"))
    assert reason(agent.call(whoami)) == (403, "not_authorized")
    ok(admin.call("/system/registry/delete", path=domain))


def test_an_admins_own_client_is_used_and_a_failed_flow_says_why(admin, domain, fastmcp, everything):
    asked = {"redirect_uris": [f"{admin.url}/~oauth/callback"], "token_endpoint_auth_method": "client_secret_post"}
    client = httpx.post(f"{fastmcp}/register", json=asked, trust_env=False).json()
    ok(admin.call("/system/secret/set", name=domain, value=client["client_secret"]))
    own = {"clientId": client["client_id"], "clientSecretRef": domain}
    ok(register(admin, domain, "mcp", url=f"{fastmcp}/mcp", auth="oauth", oauthClient=own))
    url = ok(admin.post(f"/{domain}/~authorize"))["authorizationUrl"]
    assert query_of(url)["client_id"] == client["client_id"]
    assert Browser(admin.url).get(signed_in(url)).status_code == 200
    ok(admin.call(f"/{domain}/expire"))
    ok(admin.call(f"/{domain}/whoami"))

    ok(register(admin, domain, "mcp", url=everything, auth="oauth"))
    assert reason(admin.post(f"/{domain}/~authorize")) == (503, "oauth_unusable")
    ok(register(admin, domain, "mcp", url=everything))
    assert reason(admin.post(f"/{domain}/~authorize")) == (400, "no_oauth")


def test_each_person_connects_their_own_account(admin, domain, fastmcp):
    path, numbers = f"{domain}/docs", []
    ok(register(admin, path, "mcp", url=f"{fastmcp}/mcp", auth="oauth", perUser=True))
    people = [admin.holder(scope(f"{path}/**"), owner=f"{domain}-{number}") for number in (1, 2)]
    for person in people:
        refused = person.call(f"/{path}/whoami")
        assert reason(refused) == (403, "not_connected")
        assert ok(person.call("/system/account/list"))["missing"] == [{"domain": path, "scheme": "mount"}]
        link, browser = refused.json()["details"]["url"], Browser(admin.url, person.key)
        assert reason(Browser(admin.url, admin.key).start_connecting(link)) == (403, "foreign_link")
        assert browser.get(signed_in(ok(browser.start_connecting(link))["url"])).status_code == 302
        assert health(admin, path)["tools"] == 2
        numbers.append(ok(person.call(f"/{path}/whoami"))["result"])
    assert numbers[0] != numbers[1] and reason(admin.call(f"/{path}/whoami")) == (403, "not_connected")
    assert names(admin, path, "?refresh=1") == ["whoami", "expire"] and health(admin, path)["state"] == "ok"
    ok(people[0].call(f"/{path}/expire"))
    assert len({ok(person.call(f"/{path}/whoami"))["result"] for person in people} - set(numbers)) == 2

    ok(admin.call("/system/registry/delete", path=path))
    assert ok(people[0].call("/system/account/list")) == {"items": []}
