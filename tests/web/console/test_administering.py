import json
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.api import PETS, Answer, Api, document
from tests.support.server import ok, refused
from tests.web.console.actions import agree, follow, press

FEWER_PETS = {label: operation for label, operation in PETS.items() if label != "GET /wages"}
DROP = """(zone, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_dropped_document_can_be_called_in_mock_mode_and_the_call_is_charted(page, visit, domain):
    visit("/upload")
    page.locator(".drop").evaluate(DROP, [f"{domain}.json", json.dumps(document(PETS))])
    press(page, "Upload")
    expect(page.get_by_role("main")).to_contain_text("no usable server for 5 operations. Set a base URL under Settings")
    press(page, "Try it in mock mode")
    follow(page, "List pets")
    press(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text("HTTP 200Mock")
    visit(f"/activity?spec={domain}")
    expect(page.get_by_role("img", name="Volume of 1 call")).to_be_visible()
    expect(page.get_by_role("row").last).to_contain_text("list_pets")


def test_a_new_version_is_previewed_then_compared_downloaded_and_rolled_back(page, visit, admin, domain):
    def endpoints():
        return ok(admin.get(f"/admin/specs/{domain}/pets"))["countMethods"]

    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    newer = json.dumps(document(FEWER_PETS)).encode()
    visit(f"/apis/{domain}")
    follow(page, "New version")
    page.get_by_label("Document").set_input_files({"name": "v2.json", "mimeType": "", "buffer": newer})
    press(page, "Upload")
    expect(page.locator(".finding", has_text="/wages")).to_contain_text("Breaking")
    assert endpoints() == 5
    press(page, "Replace")
    follow(page, "Browse endpoints")
    assert endpoints() == 4

    follow(page, "Revisions")
    expect(page.locator(".finding")).to_contain_text("/wages")
    with page.expect_download() as download:
        press(page.get_by_role("row", name="Current"), "Download")
    assert Path(download.value.path()).read_bytes() == newer
    press(page, "Roll back")
    agree(page, "Roll back")
    expect(page.get_by_role("row", name="Current")).to_contain_text("rollback to 1")
    assert endpoints() == 5


def test_a_zip_under_another_name_can_replace_the_collection_that_exists(page, visit, admin, domain, tmp_path):
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    with zipfile.ZipFile(tmp_path / f"{domain}.zip", "w") as archive:
        archive.writestr("openapi.json", json.dumps(document(FEWER_PETS)))
    visit("/upload")
    page.get_by_label("Document").set_input_files(archive.filename)
    press(page, "Upload")
    press(page, "Replace pets instead")
    press(page, "Replace")
    page.get_by_text("Stored as revision 2").wait_for()
    collections = ok(admin.get(f"/admin/specs/{domain}"))["collections"]
    assert [(each["name"], each["countMethods"]) for each in collections] == [("pets", 4)]


def test_a_document_from_a_url_shows_its_last_refresh_error_and_can_be_deleted(page, visit, admin, api, domain):
    api.answer = Answer(document(PETS))
    visit("/upload")
    page.get_by_label("Or a URL").fill(f"{api.url}/{domain}.json")
    press(page, "Upload")
    follow(page, "Browse endpoints")
    follow(page, "Document")
    api.answer = Answer({}, status=500)
    press(page, "Refresh now")
    expect(page.get_by_role("alert")).to_contain_text("The last refresh failed")

    follow(page, "Settings")
    press(page, "Delete this spec")
    agree(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("APIs")
    refused(admin.get(f"/admin/specs/{domain}"), 404, "not_found")


def test_calls_follow_the_base_url_and_a_credential_moves_only_when_rebound(page, visit, admin, api, domain):
    schemes = {"securitySchemes": {"shopKey": {"type": "apiKey", "in": "header", "name": "X-Key"}}}
    secured = document(PETS, components=schemes, security=[{"shopKey": []}])
    path = admin.tools(ok(admin.upload(secured, domain=domain, baseUrl=api.url)))["GET /pets"]
    visit(f"/apis/{domain}?tab=credentials")
    expect(page.locator(".finding")).to_contain_text("Set one under Credentials.")
    press(page.get_by_role("group", name="shopKey"), "Set")
    page.get_by_label("Secret").fill("open-sesame")
    press(page, "Save credential")
    page.get_by_text(f"Sent only to {api.url}").wait_for()
    ok(admin.call(path))
    assert api.received[0].headers["X-Key"] == "open-sesame"

    with Api() as moved:
        follow(page, "Settings")
        page.get_by_label("Base URL").fill(moved.url)
        press(page, "Save, and use the spec's")
        page.get_by_text("the spec's base URL").wait_for()
        refused(admin.call(path), 403, "permission_denied")
        follow(page, "See why")
        press(page, "Rebind")
        agree(page, "Rebind")
        page.get_by_text(f"Sent only to {moved.url}").wait_for()
        ok(admin.call(path))
        assert moved.received[0].headers["X-Key"] == "open-sesame"
