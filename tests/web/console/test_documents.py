import json
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, Answer, document
from tests.support.server import ok, refused
from tests.web.console.actions import agree, follow, press

FEWER_PETS = {label: operation for label, operation in PETS.items() if label != "GET /wages"}
DROP = """(zone, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_dropped_document_can_be_called_in_mock_mode_and_the_call_is_charted(page, visit, domain):
    visit("/upload")
    page.locator(".drop").evaluate(DROP, {f"{domain}.json": json.dumps(document(PETS))})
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


def choose(page, content, name="pets.json"):
    page.get_by_label("Document").set_input_files(
        {"name": name, "mimeType": "", "buffer": json.dumps(content).encode()}
    )


def stored(admin, domain):
    collection = ok(admin.get(f"/admin/specs/{domain}/pets"))
    return collection["revision"], collection["countMethods"]


@pytest.mark.also_in_firefox
def test_replace_stores_only_what_was_reviewed_over_the_revision_that_was_reviewed(page, visit, admin, api, domain):
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    api.answer = Answer(document(FEWER_PETS))
    visit(f"/upload?domain={domain}&name=pets")
    page.get_by_label("Or a URL").fill(f"{api.url}/pets.json")
    press(page, "Upload")
    page.get_by_text("would replace revision 1").wait_for()

    api.answer = Answer(document({"GET /pets": PETS["GET /pets"]}))
    press(page, "Replace")
    expect(page.get_by_role("alert")).to_contain_text("the document has changed")
    expect(page.locator(".finding", has_text="Breaking")).to_have_count(4)
    assert stored(admin, domain) == (1, 5)

    ok(admin.upload(document(FEWER_PETS), domain=domain, name="pets"))
    press(page, "Replace")
    expect(page.get_by_role("alert")).to_contain_text("someone stored revision 2")
    assert stored(admin, domain) == (2, 4)
    press(page, "Replace")
    page.get_by_text("Stored as revision 3").wait_for()
    assert stored(admin, domain) == (3, 1)


def test_a_refresh_is_reviewed_and_a_file_or_a_rollback_says_what_it_does_to_refreshes(page, visit, admin, api, domain):
    api.answer = Answer(document(PETS))
    ok(admin.upload(b"", domain=domain, name="pets", url=f"{api.url}/pets.json"))
    admin.configure(domain, refresh=3600)
    visit(f"/apis/{domain}?tab=document")
    press(page, "Refresh now")
    page.get_by_text("Already up to date").wait_for()
    api.answer = Answer(document(FEWER_PETS))
    press(page, "Refresh now")
    expect(page.get_by_role("dialog").locator(".finding", has_text="/wages")).to_contain_text("Breaking")
    assert stored(admin, domain) == (1, 5)
    agree(page, "Store as revision 2")
    page.get_by_text("Refreshed to revision 2").wait_for()

    follow(page, "Revisions")
    press(page, "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("A refresh every 3,600 seconds will undo this")
    api.answer = Answer(document({"GET /pets": PETS["GET /pets"]}))
    ok(admin.post(f"/admin/specs/{domain}/pets/refresh"))
    agree(page, "Roll back")
    page.get_by_text("someone stored revision 3").wait_for()
    assert stored(admin, domain) == (3, 1)

    follow(page, "New version")
    choose(page, document(PETS))
    press(page, "Upload")
    page.get_by_text("it can no longer be refreshed").wait_for()


def test_mock_mode_for_a_new_collection_leaves_the_others_real(page, visit, admin, api, domain, pets):
    visit(f"/upload?domain={domain}")
    choose(page, document(FEWER_PETS), "second.json")
    press(page, "Upload")
    press(page, "Add collection")
    press(page, "Try it in mock mode")
    expect(page.locator(".page-head")).to_contain_text("Mock")
    ok(admin.call(pets.tools["GET /pets"]))
    assert api.targets == ["/pets"]


def test_a_file_that_was_edited_after_it_was_chosen_is_named_and_the_form_outlasts_back(page, visit, domain, tmp_path):
    file = tmp_path / "pets.json"
    file.write_text("{")
    visit("/upload")
    page.get_by_label("Document").set_input_files(file)
    page.get_by_label("Spec name").fill(domain)
    visit("/keys")
    page.go_back()
    expect(page.get_by_label("Spec name")).to_have_value(domain)
    press(page, "Upload")
    page.get_by_role("alert").wait_for()

    file.write_text(json.dumps(document(PETS)))
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("pets.json was changed or moved after you chose it")
    page.get_by_label("Document").set_input_files(file)
    press(page, "Upload")
    page.get_by_text("Stored as revision 1").wait_for()


SPLIT = {
    "pets.json": document({}) | {"paths": {"/pets": {"$ref": "pfäde.json"}}},
    "pfäde.json": {"get": {}, "post": {}},
}


@pytest.mark.also_in_firefox
def test_files_that_are_dropped_together_are_one_document(page, visit, admin, domain):
    visit(f"/upload?domain={domain}")
    page.locator(".drop").evaluate(DROP, {name: json.dumps(content) for name, content in SPLIT.items()})
    press(page, "Upload")
    page.get_by_text("Stored as revision 1").wait_for()
    assert stored(admin, domain) == (1, 2)


def test_a_dropped_folder_is_one_document_without_its_hidden_files(page, visit, admin, domain, tmp_path):
    for name, content in (SPLIT | {".git/other.json": document(PETS)}).items():
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "pets" / name).write_text(json.dumps(content))
    visit(f"/upload?domain={domain}")
    box, devtools = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    drag = {"x": box["x"] + 20, "y": box["y"] + 20}
    drag["data"] = {"items": [], "files": [str(tmp_path / "pets")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", drag | {"type": step})
    page.get_by_text("2 files").wait_for()
    press(page, "Upload")
    page.get_by_text("Stored as revision 1").wait_for()
    assert stored(admin, domain) == (1, 2)


def test_problems_beyond_those_listed_are_counted(page, visit, admin, domain):
    broken = {f"GET /p{number}": {"parameters": [{"$ref": f"#/absent/{number}"}]} for number in range(310)}
    ok(admin.upload(document(broken), domain=domain, baseUrl="http://127.0.0.1:9"))
    visit(f"/apis/{domain}")
    expect(page.get_by_role("link", name="Document")).to_have_text("Document310")


def test_a_secret_that_was_stored_meanwhile_can_download_the_url_that_was_entered(page, visit, admin, api, domain):
    api.answer = lambda request: Answer(document(PETS), 200 if request.headers["Authorization"] else 401)
    visit("/upload")
    page.get_by_label("Or a URL").fill(f"{api.url}/{domain}.json")
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("Choose a stored secret")
    visit("/secrets")
    ok(admin.call("/system/secret/set", name=domain, value="abc"))
    visit("/upload")
    page.get_by_text("More options", exact=True).click()
    page.get_by_label("Download with the secret").select_option(domain)
    press(page, "Upload")
    page.get_by_text("Stored as revision 1").wait_for()
    assert api.received[-1].headers["Authorization"] == "Bearer abc"
