import pytest
from mcp import MCPError

from app.core.tool_sets import covers, segments_of
from benchmarks.harness.mcp import Mcp
from tests.support.api import Answer
from tests.support.configs import http_mount
from tests.support.server import ok, refused, scope


@pytest.mark.parametrize(
    ("pattern", "is_covered"),
    [
        ("apis/shop", True),
        ("/APIS/shop/main/pets/list_pets/", True),
        ("apis/*/main", True),
        ("**/list_*", True),
        ("apis/shop/**", True),
        ("apis/sho", False),
        ("apis/shop/list_*", False),
        ("apis/shop/main/pets/list_pets/*", False),
        ("apis/s?op", False),
        ("apis/[s]hop", False),
    ],
)
def test_patterns(pattern, is_covered):
    assert covers(segments_of(pattern), ("apis", "shop", "main", "pets", "list_pets")) == is_covered


def test_a_set_lists_just_those_of_its_tools_that_the_caller_may_use(admin, api, pets, domain):
    ok(admin.call("/system/registry/write", http_mount(api.url) | {"path": f"tools/{domain}"}))
    patterns = [f"{pets.path}/staff", f"{pets.path}/**/list_pets", f"tools/{domain}", "apis/gone"]
    shown = ok(admin.call("/system/toolset/write", name=domain, tools=patterns, instructions="Be brief."))
    assert (shown["count"], shown["unmatched"]) == (4, ["apis/gone"])
    target = f"/~mcp?set={domain}"
    client = Mcp(admin, target)
    assert set(client.tools()) == {"delete_pet", "list_wages", "list_pets", "ping"}
    assert client.instructions() == "Be brief." and not client.call("ping").is_error
    for outside in ("create_pet", "invoke"):
        with pytest.raises(MCPError, match="Unknown tool"):
            client.call(outside)

    assert set(Mcp(admin.holder(scope("apis/**", effects=["read"])), target).tools()) == {"list_wages", "list_pets"}
    assert set(Mcp(admin, f"/tools{target}").tools()) == {"ping"}
    stranger = admin.holder(scope("apis/other/**"))
    assert Mcp(stranger, target).tools() == {} and "brief" not in Mcp(stranger, target).instructions()
    refused(stranger.call("/system/toolset/write", name=domain, tools=["**"]), 404, "not_found")
    ok(admin.call("/system/registry/delete", path=f"tools/{domain}"))


def test_a_change_shows_at_once_and_catalog_tools_must_be_named(admin, api, pets, domain):
    ok(admin.call("/system/toolset/write", name=domain, tools=[f"*/{domain}/**/list_pets", "*/search"]))
    client = Mcp(admin, f"/~mcp?set={domain}")
    assert set(client.tools()) == {"list_pets"} and "response_filter" not in client.instructions()
    refused(admin.call("/system/toolset/write", name=domain, tools=["**"], expect={}), 409, "conflict")
    ok(admin.call("/system/toolset/write", name=domain, tools=[pets.tools["GET /wages"], "catalog/response_*"]))
    assert {"list_wages", "response_filter"} <= set(client.tools()) and "list_pets" not in client.tools()
    api.answer = Answer([{"name": "Rex"}] * 9000)
    handle = client.call("list_wages").structured_content["fileRef"]["path"]
    assert "Rex" in client.call("response_slice", {"path": handle, "jsonPath": "8999"}).content[0].text

    refused(admin.post(f"/~mcp?set={domain}&tools=all", json={}), 400, "invalid_argument")
    refused(admin.call("/system/toolset/write", name=domain, tools=["apis//x"]), 400, "invalid_argument")
    ok(admin.call("/system/toolset/delete", name=domain))
    assert "no tool set" in refused(admin.post(f"/~mcp?set={domain}", json={}), 404, "not_found")
