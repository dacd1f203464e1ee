import json

from playwright.sync_api import expect

from tests.support.api import Answer
from tests.support.mounts import McpServer, PluginServer, register, tool
from tests.support.server import ok, scope
from tests.web.console.actions import agree, choose, follow, heading, press, send

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_mcp_server_is_added_tried_watched_and_unmounted(page, visit, admin, domain):
    path, schema = f"{domain}/docs", {"type": "object", "properties": {"word": {"type": "string"}}}
    ok(admin.call("/system/secret/set", name=domain, value="the-token"))
    with McpServer(tool("look", f"Look up a quokka {MARKUP}", inputSchema=schema), tool(MARKUP)) as mcp:
        visit("/mounts")
        press(page, "Add a mount")
        dialog = page.get_by_role("dialog")
        for label, value in {"URL": mcp.url, "Path": "system/x", "Description": MARKUP}.items():
            dialog.get_by_label(label, exact=True).fill(value)
        dialog.get_by_label("Credential").select_option(domain)
        press(dialog, "Mount")
        expect(dialog.get_by_role("alert")).to_contain_text("belongs to the service itself")
        dialog.get_by_label("Path").fill(path)
        press(dialog, "Mount")
        expect(heading(page)).to_have_text(path)
        expect(page.locator("main")).to_contain_text("Healthy")

        follow(page, "look")
        page.get_by_label("Try it").get_by_role("textbox", name="word").fill("wombat")
        send(page, "wombat")
        assert mcp.received[-1].headers["Authorization"] == "Bearer the-token"

        follow(page.get_by_label("Breadcrumbs"), "docs")
        mcp.on_list = lambda _: Answer({}, 500)
        press(page, "Refresh")
        expect(page.get_by_role("alert")).to_contain_text("last good list")
        visit("/mounts")
        expect(page.get_by_role("row").filter(has_text=path)).to_contain_text("Stale")
        visit("/secrets")
        follow(page.get_by_role("row").filter(has_text=domain), path)

        press(page, "Edit")
        ok(admin.call("/system/registry/update", path=path, patch={"description": "From another tab"}))
        press(dialog, "Save mount")
        expect(dialog.get_by_role("alert")).to_contain_text("someone else has changed this")
        press(dialog, "Cancel")
        press(page, "Edit")
        dialog.get_by_text("More options").click()
        dialog.get_by_label("Changes to its tools").fill('{"prefix": "a_"}')
        press(dialog, "Save mount")
        expect(page.get_by_role("link", name="a_look")).to_be_visible()
        press(page, "Unmount")
        agree(page, "Unmount")
        expect(heading(page)).to_have_text("Mounts")
    assert admin.get(f"/{path}/~help").status_code == 404


def test_an_upload_leads_to_the_form_which_also_takes_http_tools(page, visit, admin, api, domain):
    api.answer = Answer({"jsonrpc": "2.0", "error": {}}, 406)
    visit("/upload")
    page.get_by_label("URL", exact=False).first.fill(f"{api.url}/mcp")
    page.keyboard.press("Enter")
    follow(page, "Mount it")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("URL", exact=True)).to_have_value(f"{api.url}/mcp")
    dialog.get_by_label("Kind").select_option("http")
    tools = [{"name": "drop", "description": "Drop it", "method": "DELETE", "pathTemplate": "/it"}]
    for label, value in {"Path": domain, "Description": "Things", "Tools": json.dumps(tools)}.items():
        dialog.get_by_label(label, exact=True).fill(value)
    press(dialog, "Mount")
    expect(page.get_by_role("link", name="drop")).to_contain_text("Destructive")
    ok(admin.call("/system/registry/delete", path=domain))


def test_a_caller_reaches_a_mounted_tool_from_search(page, visit, admin, domain):
    with McpServer(tool("look", "Look up a quokka")) as mcp:
        ok(register(admin, domain, "mcp", url=mcp.url))
        visit("/search?q=quokka", admin.holder(scope(f"{domain}/**")).key)
        follow(page, "Look up a quokka")
        send(page, "{}")
        expect(page.get_by_role("link", name="Mounts")).to_have_count(0)
    ok(admin.call("/system/registry/delete", path=domain))


def test_a_plugin_is_registered_mounted_turned_off_and_deleted(page, visit, admin, domain):
    dialog, row = page.get_by_role("dialog"), page.get_by_role("row").filter(has_text=domain)
    with PluginServer(tool("send")) as plugin:
        plugin.healthy, plugin.exports[0]["description"] = False, MARKUP
        visit("/mounts")
        follow(page, "Plugins")
        press(page, "Add a plugin")
        dialog.get_by_label("Id").fill(domain)
        dialog.get_by_label("URL").fill(f"{plugin.url}/plugin")
        press(dialog, "Register")
        expect(dialog.get_by_role("alert")).to_contain_text("not healthy")
        plugin.healthy = True
        press(dialog, "Register")
        token = page.get_by_role("group", name="Token").inner_text()
        press(page, "Done")

        press(row, "Mount")
        dialog.get_by_label("Path").fill(domain)
        press(dialog, "Mount")
        expect(page.locator("main")).to_contain_text(MARKUP)
        ok(admin.call(f"/{domain}/send"))
        assert plugin.received[-1].headers["Authorization"] == f"Bearer {token}"

        visit("/mounts?tab=plugins")
        plugin.healthy = False
        press(row, "Check")
        expect(page.get_by_text("/healthz answered 200")).to_be_visible()
        press(row, "Edit")
        ok(admin.call("/system/secret/set", name=domain, value="from-another-tab"))
        ok(admin.call("/system/plugin/update", id=domain, patch={"auth": {"kind": "bearer", "secretRef": domain}}))
        dialog.get_by_label("Its mounts may be called").uncheck()
        press(dialog, "Save plugin")
        expect(row).to_contain_text("Off")
        assert ok(admin.call("/system/plugin/get", id=domain))["auth"]["secretRef"] == domain
    press(row, "Delete")
    agree(page, "Delete")
    expect(row).to_have_count(0)
    ok(admin.call("/system/registry/delete", path=domain))


def test_an_export_that_needs_a_credential_is_mounted_with_one(page, visit, admin, domain):
    dialog = page.get_by_role("dialog")
    with PluginServer(tool("send")) as plugin:
        plugin.exports[0] |= {"description": "Sends", "auth": {"kind": "single", "required": True}}
        ok(admin.call("/system/plugin/write", plugin.manifest(domain)))
        ok(admin.call("/system/secret/set", name=domain, value="for-the-export"))
        visit("/mounts?tab=plugins")
        press(page.get_by_role("row").filter(has_text=domain), "Mount")
        dialog.get_by_label("Path").fill(domain)
        press(dialog, "Mount")
        expect(dialog.get_by_role("alert")).to_contain_text("Name its secret in “Credential”")
        dialog.get_by_label("Credential").select_option(domain)
        press(dialog, "Mount")
        expect(heading(page)).to_have_text(domain)
    ok(admin.call("/system/registry/delete", path=domain))
    ok(admin.call("/system/plugin/delete", id=domain))


def test_a_key_that_only_keeps_the_gateway_hosts_adds_and_removes_one(page, visit, admin, domain):
    host, dialog = f"{domain}.example", page.get_by_role("dialog")
    visit("/", admin.holder(scope("system/federation", "read admin")).key)
    follow(page, "Mounts")
    press(page, "Add a host")
    dialog.get_by_label("Host").fill(f"https://{host}")
    press(dialog, "Add")
    expect(dialog.get_by_role("alert")).to_contain_text("no scheme")
    dialog.get_by_label("Host").fill(host)
    press(dialog, "Add")
    press(page.get_by_role("row").filter(has_text=host), "Remove")
    agree(page, "Remove")
    expect(page.get_by_text("Host removed")).to_be_visible()
    assert host not in admin.call("/system/federation/list").text


def test_a_note_is_written_and_never_replaces_one_that_was_not_shown(page, visit, admin, domain):
    dialog, row = page.get_by_role("dialog"), page.get_by_role("row").filter(has_text=domain)
    ok(register(admin, domain, "context", provider="storage"))
    visit(f"/mounts/{domain}")
    press(page, "Note")
    dialog.get_by_label("Text").fill(MARKUP)
    press(dialog, "Save note")
    expect(page.locator("main")).to_contain_text(MARKUP)

    choose(page, "Notes")
    press(page, "New note")
    dialog.get_by_label("Text").fill("Another.")
    for path, said in {"nowhere": "nothing at that path", domain: "has a note already"}.items():
        dialog.get_by_label("Path").fill(path)
        press(dialog, "Save note")
        expect(dialog.get_by_role("alert")).to_contain_text(said)
    press(dialog, "Cancel")

    press(row, "Edit")
    dialog.get_by_label("Text").fill("From this tab.")
    ok(admin.call("/system/annotation/set", path=domain, text="From another tab."))
    press(dialog, "Save note")
    expect(dialog.get_by_role("alert")).to_contain_text("someone else has changed this")
    expect(dialog).to_contain_text("From another tab.")
    assert ok(admin.call("/system/annotation/get", path=domain))["text"] == "From another tab."
    press(dialog, "Save note")
    expect(row).to_contain_text("From this tab.")
    expect(page.locator("main")).to_be_focused()
    press(row, "Remove")
    agree(page, "Remove")
    expect(row).to_have_count(0)
    ok(admin.call("/system/registry/delete", path=domain))
