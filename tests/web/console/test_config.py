"""Overlays, tool sets, and the marks of a configuration file."""

import json

from playwright.sync_api import expect

from tests.support.api import PETS, document
from tests.support.configs import apply
from tests.support.server import Client, ok, scope
from tests.web.console.actions import agree, press

FIXES = "overlay: 1.1.0\nactions:\n  - target: $.paths['/wages']\n    remove: true\n"


def test_overlays_are_uploaded_edited_and_removed(page, visit, admin, domain):
    visit(f"/upload?domain={domain}&name=pets")
    content = json.dumps(document(PETS)).encode()
    page.get_by_label("Document", exact=True).set_input_files({"name": "a.json", "mimeType": "", "buffer": content})
    page.get_by_label("Overlays").set_input_files({"name": "fixes.yaml", "mimeType": "", "buffer": FIXES.encode()})
    press(page, "Upload")
    page.get_by_text("Stored as revision 1").wait_for()
    visit(f"/apis/{domain}?tab=document")
    page.get_by_text("4 endpoints").wait_for()

    press(page.get_by_role("group", name="Overlay 1"), "Edit")
    page.get_by_label("Text").fill(FIXES.replace("['/wages']", "./wages"))
    agree(page, "Save overlay")
    expect(page.get_by_role("alert")).to_contain_text("line 3")
    page.get_by_label("Text").fill(FIXES.replace("/wages", "/gone"))
    agree(page, "Save overlay")
    page.get_by_text("matches nothing").wait_for()
    press(page.get_by_role("group", name="Overlay 1"), "Remove")
    agree(page, "Remove")
    expect(page.get_by_role("group", name="Overlay 1")).to_have_count(0)
    assert ok(admin.get(f"/admin/specs/{domain}/pets"))["settings"] == {}


def test_an_agent_is_connected_to_a_new_tool_set(page, visit, admin, pets, domain):
    visit(f"/apis/{domain}")
    press(page, "Connect an agent")
    press(page, "New tool set")
    page.get_by_label("Name").fill(domain)
    page.get_by_label("Tools", exact=True).fill("")
    page.get_by_label("Find a tool").fill(f"+wages spec:{domain}")
    page.keyboard.press("Enter")
    press(page.locator(".spread", has_text=pets.tools["GET /wages"]), "Add")
    agree(page, "Save tool set")
    expect(page.get_by_label("MCP URL")).to_contain_text(f"/~mcp?set={domain}")
    press(page, "Make a key")
    page.get_by_label("Name").fill("agent:wages")
    agree(page, "Create key")
    server = json.loads(page.get_by_label("MCP configuration").inner_text())["mcpServers"]["specbridge"]
    agent = Client(admin.url, server["headers"]["Authorization"].removeprefix("Bearer "))
    asking = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    listed = ok(agent.post(server["url"], json=asking))["result"]["tools"]
    assert [tool["name"] for tool in listed if not tool["name"].startswith("response_")] == ["list_wages"]

    press(page, "Done")
    visit("/toolsets")
    press(page.get_by_role("row", name=domain), "Edit")
    ok(admin.call("/system/toolset/write", name=domain, tools=["apis/theirs"]))
    agree(page, "Save tool set")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed this")
    agree(page, "Cancel")
    expect(page.get_by_role("row", name=domain)).to_contain_text("apis/theirs")
    press(page.get_by_role("row", name=domain), "Delete")
    agree(page, "Delete")
    expect(page.get_by_role("row", name=domain)).to_have_count(0)


def test_what_a_file_manages_is_marked(page, visit, admin, domain):
    config = {
        "name": domain,
        "secrets": {domain: {"env": "TOKEN"}},
        "specs": {domain: {"collections": {"main": {"source": "pets.json"}}}},
        "keys": {domain: {"scopes": [scope("apis/**")]}},
        "mounts": {
            domain: {"kind": "context", "description": "Notes", "config": {"kind": "context", "provider": "storage"}}
        },
        "toolsets": {domain: {"tools": [f"apis/{domain}"]}},
    }
    ok(apply(admin, config, env={"TOKEN": "token-value"}))
    for address in (
        "/",
        "/keys",
        "/secrets",
        "/toolsets",
        "/mounts",
        f"/mounts/{domain}",
        "/stores",
        f"/apis/{domain}?tab=settings",
    ):
        visit(address)
        expect(page.get_by_text("Managed by catalog.yaml", exact=True)).to_have_count(1)
    page.get_by_text("until the file is applied again").wait_for()
    ok(apply(admin, {"name": domain, "specs": {}}, prune=1))
