import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.files import CONTENT
from tests.support.server import eventually, ok, scope
from tests.support.stores import SKILL, Shelf
from tests.web.console.actions import agree, follow, heading, press


def test_a_context_is_made_filled_edited_and_removed(page, visit, admin, domain):
    visit("/stores")
    press(page, "New store")
    page.get_by_label("Path", exact=True).fill(f"team/{domain}")
    page.get_by_label("What it holds").fill("Plans")
    agree(page, "Mount")
    press(page, "New entry")
    page.get_by_label("Path", exact=True).fill("plans/<b>?.md")
    page.get_by_label("Text").fill("<img src=x>")
    press(page, "Add a field")
    page.get_by_label("Field 1 name").fill("owner")
    page.get_by_label("Field 1 value").fill("x" * 20_000)
    agree(page, "Save")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"Put the rest in the content\.$"))
    page.get_by_label("Field 1 value").fill("ops")
    agree(page, "Save")
    expect(page.get_by_label("Content")).to_have_text("<img src=x>")

    shelf = Shelf(admin, f"team/{domain}")
    press(page, "Edit")
    page.get_by_label("Text").fill("mine")
    ok(shelf.call("update", path="plans/<b>?.md", patch={"content": "theirs"}))
    agree(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("another version")
    agree(page, "Cancel")
    follow(page.get_by_label("Breadcrumbs"), "plans")
    expect(page.get_by_role("row").last).to_contain_text("<b>?.mdowner: ops")

    press(page, "New entry")
    page.get_by_label("Or a file").set_input_files({"name": "cat.png", "mimeType": "image/png", "buffer": CONTENT})
    agree(page, "Save")
    expect(heading(page)).to_have_text("cat.png")
    press(page, "Edit")
    press(page, "Add a field")
    page.get_by_label("Field 1 name").fill("seen")
    agree(page, "Save")
    expect(page.get_by_text("Entry saved")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download")
    assert Path(download.value.path()).read_bytes() == CONTENT
    assert shelf.get("plans/cat.png")["metadata"] == {"seen": ""}

    visit("/stores")
    for verb in ("Unmount", "Delete"):
        press(page.get_by_role("row", name=f"team/{domain}"), verb)
        agree(page, verb)
    expect(page.get_by_role("row", name=f"team/{domain}")).to_have_count(0)


def test_skills_are_published_and_read(page, visit, admin, domain, pets, tmp_path):
    hub = Shelf.mounted(admin, f"hubs/{domain}", "skillhub")
    for name, content in {"SKILL.md": SKILL.encode(), "logo.png": CONTENT[:99], ".env": b"KEY=1"}.items():
        (tmp_path / name).write_bytes(content)
    visit(f"/mounts/{hub.path}")
    follow(page, "Contents")
    press(page, "Publish a folder")
    page.get_by_label("Folder").set_input_files(tmp_path)
    agree(page, "Publish")
    expect(page.get_by_role("group", name="SKILL.md")).to_contain_text("# Forms")
    assert [each["path"] for each in ok(hub.call("get", id="pdf-forms"))["files"]] == ["SKILL.md", "logo.png"]

    visit(f"/stores/{hub.path}")
    press(page, "Write one for an API")
    page.get_by_role("dialog").get_by_role("combobox").select_option(domain)
    agree(page, "Publish")
    follow(page, "references/pets.md")
    expect(page.get_by_role("group", name="references/pets.md")).to_contain_text("List pets")


def test_a_reader_is_offered_no_change(page, visit, admin, domain):
    shelf = Shelf.mounted(admin, f"team/{domain}")
    ok(shelf.write("a.json", {"$ref": "x"}, metadata={"topic": "rex"}))
    visit("/stores", admin.holder(scope(f"{shelf.path}/**", "read")).key)
    follow(page, shelf.path)
    page.get_by_label("Search paths and metadata").fill("REX")
    page.keyboard.press("Enter")
    follow(page, "a.json")
    expect(page.get_by_label("Content")).to_contain_text('"$ref": "x"')
    expect(page.locator(".page-head button")).to_have_text(["Download", "Copy ref"])


def test_a_held_file_is_saved_once_it_is_approved(page, visit, admin, domain):
    shelf = Shelf.mounted(admin, f"team/{domain}")
    writer = admin.holder(scope(f"{shelf.path}/**", "read write"), scope(f"{shelf.path}/**", "write", effect="approve"))
    visit(f"/stores/{shelf.path}", writer.key)
    press(page, "New entry")
    page.get_by_label("Or a file").set_input_files({"name": "cat.png", "mimeType": "image/png", "buffer": b"\0cat"})
    agree(page, "Save")
    [held] = eventually(lambda: ok(writer.call("/system/approval/list"))["items"])
    ok(admin.call("/system/approval/decide", id=held["id"], approve=True))
    agree(page, "Save")
    expect(heading(page)).to_have_text("cat.png")
    assert shelf.get("cat.png")["size"] == 4
