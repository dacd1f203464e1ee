"""The pages over the system's tools: keys, secrets and activity."""

import json
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from app.storage import audit
from tests.support.api import PETS, document
from tests.support.server import Client, ok, refused, scope
from tests.support.steps import settings_for, transaction
from tests.web.console.actions import agree, copied, follow, heading, press


def test_a_read_only_key_is_copied_as_mcp_configuration_then_disabled_and_revoked(page, visit, server, admin, domain):
    tools = admin.tools(ok(admin.upload(document(PETS), domain=domain)))
    admin.configure(domain, mock=True)
    visit(f"/apis/{domain}")
    press(page, "Connect an agent")
    expect(page.get_by_label("MCP URL")).to_have_text(f"{server.url}/~mcp")
    press(page, "Make a key")
    page.get_by_label("Name").fill(f"agent:{domain}")
    press(page, "Create key")
    press(page, "Copy configuration")
    entry = json.loads(copied(page))["mcpServers"]["specbridge"]
    assert entry["url"] == f"{server.url}/~mcp"
    key = entry["headers"]["Authorization"].removeprefix("Bearer ")
    visit("/keys")  # What is shown only once stays through a change of page.
    press(page, "stdio")
    entry = json.loads(page.get_by_label("MCP configuration", exact=True).inner_text())["mcpServers"]["specbridge"]
    assert (entry["args"], entry["env"]) == (["mcp"], {"SPECBRIDGE_URL": server.url, "SPECBRIDGE_KEY": key})
    press(page, "Done")

    with Client(server.url, key) as agent:
        assert [spec["domain"] for spec in agent.catalog("spec_list")["specs"]] == [domain]
        ok(agent.call(tools["GET /pets"]))
        refused(agent.call(tools["POST /pets"], body={"name": "Rex"}), 404, "not_found")
        row = page.get_by_role("row", name=f"agent:{domain}")
        press(row, "Disable")
        expect(row).to_contain_text("Disabled")
        assert agent.call(tools["GET /pets"]).status_code == 401
    press(row, "Revoke")
    agree(page, "Revoke")
    expect(row).to_have_count(0)


def test_a_key_gains_scopes_and_an_expiry_but_never_overwrites_another_admins_change(page, visit, admin, domain):
    given = scope(f"apis/{domain}/**", "read register", effects=["write"])
    key_id = ok(admin.call("/system/sk/write", owner=domain, scopes=[given]))["key"]["id"]
    visit("/keys")
    row = page.get_by_role("row", name=key_id)
    expect(row).to_contain_text("no such spec")
    press(row, "Edit")
    press(page, "Add a scope")
    page.keyboard.type("apis/*/*/payouts")
    page.get_by_role("group", name="Scope 2").get_by_label("Allow, deny or hold").select_option("Deny")
    page.get_by_label("Expires").select_option("In 30 days")
    page.get_by_text("More options").click()
    page.get_by_label("Rate limit").fill("often")
    page.get_by_label("Name").fill("  ")
    assert not page.get_by_label("Name").evaluate("box => box.validity.valid")
    page.get_by_label("Name").fill(domain)
    page.keyboard.press("Escape")
    press(page, "Save key")
    expect(page.get_by_role("alert")).to_contain_text("“Rate limit” must look like")
    page.get_by_label("Rate limit").fill("")
    press(page, "Save key")
    expect(row).to_contain_text("Expires in 30 days")
    scopes = ok(admin.call("/system/sk/get", id=key_id))["scopes"]
    assert scopes == [given, scope("apis/*/*/payouts", effect="deny")]

    press(row, "Edit")
    press(page.get_by_role("group", name="Scope 1"), "Remove this scope")
    ok(admin.call("/system/sk/update", id=key_id, patch={"scopes": []}))
    press(page, "Save key")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed this")
    assert ok(admin.call("/system/sk/get", id=key_id))["scopes"] == []


def test_secrets_show_what_uses_them_and_one_that_came_into_use_is_not_deleted(page, visit, admin, api, domain):
    ok(admin.upload(document(PETS), domain=domain, baseUrl=api.url))
    visit(f"/secrets?filter={domain}")
    press(page, "New secret")
    page.get_by_label("Name", exact=True).fill(domain)
    page.get_by_label("Value").fill("open-sesame")
    press(page, "Save secret")
    row = page.get_by_role("row", name=domain)
    expect(row).to_contain_text("Unused")
    press(row, "Delete")
    admin.configure(domain, auth={"default": {"secret": domain}})
    agree(page, "Delete")
    expect(row).to_contain_text("credential default")
    expect(page.get_by_role("status")).to_contain_text("has begun to use this secret")

    ok(admin.delete(f"/admin/specs/{domain}"))
    visit(f"/secrets?filter={domain}")
    press(row, "Delete")
    agree(page, "Delete")
    expect(row).to_have_count(0)


def test_activity_counts_every_record_and_narrows_by_outcome_and_key(page, visit, server, admin, domain):
    [kept, gone] = [ok(admin.call("/system/sk/write", owner="twin", scopes=[]))["key"]["id"] for _ in range(2)]
    ok(admin.call("/system/sk/delete", id=gone))
    at, tool = datetime.now(UTC) - timedelta(minutes=5), f"/apis/{domain}/pets/pets/list_pets"
    calls = [(gone, "unavailable")] * 9 + [(kept, "ok")] * 2100
    with transaction(settings_for(server.home, None)) as connection:
        audit.add(connection, [audit.Record(at, "r", key, "twin", "http", tool, outcome, 5) for key, outcome in calls])

    visit("/activity")
    page.get_by_label("API", exact=True).select_option(domain)
    expect(page.locator(".figures")).to_contain_text("Calls2,109Errors9")
    press(page, "Show more")
    expect(page.locator("tbody tr")).to_have_count(100)
    follow(page.get_by_role("banner"), "Keys")
    expect(heading(page)).to_have_text("Keys")
    page.go_back()
    expect(page.get_by_role("row", name=tool)).to_have_count(100)
    page.get_by_label("Outcome").select_option("Any error")
    expect(page.get_by_role("row", name=f"twin Revoked {gone}")).to_have_count(9)
    expect(page.get_by_label("Key or person")).to_contain_text(f"twin · {gone} · revoked (9)")

    ok(admin.call("/catalog/spec_list"))
    visit("/")
    visit("/activity?kind=lookup&key=admin")
    expect(page.locator("tbody tr").first).to_contain_text("/catalog/spec_list")
