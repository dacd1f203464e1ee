"""The official MCP client is sent to the links at which its user approves a call or connects an account."""

import threading

import pytest
from mcp import MCPError, types

from benchmarks.harness.mcp import Mcp
from tests.support.server import ok, scope


@pytest.fixture
def agent(admin, pets, domain):
    return admin.holder(scope(f"apis/{domain}/**"), scope("**", "call", effect="approve", effects=["destructive"]))


class User:
    """Agrees to open each link, and acts there a moment later."""

    def __init__(self, act=None):
        self.links, self._act = [], act

    async def __call__(self, context, params):
        self.links.append(params.url)
        if self._act:
            threading.Timer(0.3, self._act, [params.url.rpartition("/")[2]]).start()
        return types.ElicitResult(action="accept" if self._act else "decline")


def deciding(admin, approve):
    return User(lambda approval: ok(admin.call("/system/approval/decide", id=approval, approve=approve)))


def test_the_call_goes_on_once_its_user_has_approved(admin, agent, api):
    user = deciding(admin, True)
    result = Mcp(agent, elicitation_callback=user).call("delete_pet", {"petId": "7"})
    assert (result.is_error, len(user.links), api.targets) == (False, 1, ["/pets/7"])


@pytest.mark.parametrize("opens", [True, False])
def test_a_denial_or_a_declined_link_is_an_error_for_the_model(admin, agent, api, opens):
    user = deciding(admin, False) if opens else User()
    result = Mcp(agent, elicitation_callback=user).call("delete_pet", {"petId": "7"})
    assert result.structured_content["reason"] == ("approval_denied" if opens else "approval_required")
    assert (len(user.links), api.received) == (1, [])


def test_an_older_client_gets_the_link_and_repeats_its_call(admin, agent, api):
    client = Mcp(agent, protocol="2025-11-25", elicitation_callback=User())
    with pytest.raises(MCPError) as raised:
        client.call("delete_pet", {"petId": "7"})
    [link] = raised.value.error.data["elicitations"]
    assert (raised.value.error.code, link["mode"], "elicitationId" in link) == (-32042, "url", True)
    ok(admin.call("/system/approval/decide", id=link["url"].rpartition("/")[2], approve=True))
    assert not client.call("delete_pet", {"petId": "7"}).is_error and api.targets == ["/pets/7"]


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
def test_a_client_that_opens_no_links_passes_the_id_itself(admin, agent, protocol):
    client = Mcp(agent, protocol=protocol)
    offered = client.tools()
    assert ["approval" in offered[name].input_schema["properties"] for name in ("delete_pet", "get_pet")] == [
        True,
        False,
    ]
    error = client.call("delete_pet", {"petId": "7"}).structured_content
    assert f'"approval": "{error["approval"]["id"]}"' in error["message"]
    ok(admin.call("/system/approval/decide", id=error["approval"]["id"], approve=True))
    assert not client.call("delete_pet", {"petId": "7", "approval": error["approval"]["id"]}).is_error


def test_a_script_is_never_run_again_by_the_client(admin, agent, pets):
    user, code = deciding(admin, True), f"await call({pets.tools['DELETE /pets/{petId}']!r}, {{'petId': '7'}})"
    result = Mcp(agent, elicitation_callback=user).call("run", {"code": code})
    assert (user.links, "url" in result.structured_content["approval"]) == ([], True)


def test_an_account_is_connected_and_then_the_call_approved(admin, agent, api, domain):
    def act(name):
        if name.startswith("ap_"):
            return ok(admin.call("/system/approval/decide", id=name, approve=True))
        return ok(agent.call("/system/account/set", domain=domain, value="mine"))

    admin.configure(domain, auth={"default": {"perUser": True}})
    assert not Mcp(agent, elicitation_callback=(user := User(act))).call("delete_pet", {"petId": "7"}).is_error
    assert [link.split("/")[-2] for link in user.links] == ["connect", "approvals"]
    assert [each.headers["Authorization"] for each in api.received] == ["Bearer mine"]
