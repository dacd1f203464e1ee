import re

import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, document
from tests.support.server import ok, refused, scope
from tests.web.console.actions import agree, follow, heading, press


def settings(admin, target):
    return ok(admin.get(f"/admin/specs/{target}"))["settings"]


def save(page, verb="Save settings"):
    press(page, verb)
    expect(page.get_by_text("Not saved yet")).to_be_hidden()


def test_a_collections_settings_are_its_own_and_can_undo_the_specs(page, visit, admin, domain):
    for name in ("one", "two"):
        ok(admin.upload(document(PETS), domain=domain, name=name))
    admin.configure(domain, mock=True)
    visit(f"/apis/{domain}/one?tab=settings")
    page.get_by_label("Mock mode").uncheck()
    page.get_by_text("More options").click()
    page.get_by_label("Timeout").fill("2.5")
    page.get_by_label("Nested values").select_option("json")
    save(page)
    assert settings(admin, f"{domain}/one") == {"mock": False, "timeout": 2.5, "nestedValues": "json"}
    assert (settings(admin, domain), settings(admin, f"{domain}/two")) == ({"mock": True}, {})
    press(page, "Whole spec")
    page.get_by_text("has its own “Mock mode”, which wins: off").wait_for()


@pytest.mark.also_in_firefox
def test_unsaved_settings_outlast_a_tab_and_never_replace_another_admins_unseen(page, visit, admin, domain, pets):
    visit(f"/apis/{domain}?tab=settings")
    page.get_by_label("Title").fill("Mine")
    follow(page, "Revisions")
    page.get_by_text("Current").wait_for()
    admin.configure(domain, llmTitle="Theirs", instructions="Be kind")
    follow(page, "Settings")
    expect(page.get_by_label("Title")).to_have_value("Mine")
    press(page, "Save settings")
    press(page, "Show what is stored now")
    page.get_by_text("Someone else stored Theirs").wait_for()
    assert settings(admin, domain)["llmTitle"] == "Theirs"
    save(page)
    assert settings(admin, domain) == {"llmTitle": "Mine", "instructions": "Be kind"}


def test_where_calls_go_lists_every_server_and_one_can_be_mapped(page, visit, admin, api, domain):
    operations = {
        "GET /pets": {"servers": [{"url": "https://pets.invalid/v2"}]},
        "GET /wages": {},
    }
    path = admin.tools(ok(admin.upload(document(operations, servers=[{"url": "/v1"}]), domain=domain)))["GET /pets"]
    visit(f"/apis/{domain}?tab=settings")
    rows = page.locator(".card", has_text="Where calls go").locator(".row")
    expect(rows.filter(has_text="No server")).to_contain_text("1 operation")
    press(rows.filter(has_text="https://pets.invalid/v2"), "Map")
    page.get_by_label("Send these calls to").fill(api.url)
    agree(page, "Save mapping")
    expect(rows.filter(has_text=f"{api.url}/v2")).to_contain_text("mapped from the document's https://pets.invalid")
    ok(admin.call(path))
    assert api.targets == ["/v2/pets"]


def test_deleting_names_the_keys_that_stay_and_spares_a_collection_that_was_not_shown(page, visit, admin, domain, pets):
    admin.holder(scope(f"apis/{domain}/**"), owner="agent:leftover")
    visit(f"/apis/{domain}?tab=settings")
    press(page, "Delete this spec")
    expect(page.get_by_role("dialog")).to_contain_text(f"would reach a new spec named {domain}: agent:leftover")
    ok(admin.upload(document(PETS), domain=domain, name="newer"))
    agree(page, "Delete")
    page.get_by_text("the spec's collections have changed").wait_for()
    assert len(ok(admin.get(f"/admin/specs/{domain}"))["collections"]) == 2


def test_a_tool_is_renamed_corrected_and_hidden_on_its_page_and_restored_in_settings(page, visit, admin, domain, pets):
    admin.configure(domain, virtualize={"rename": {"list_wages": "pay"}})
    old = pets.tools["POST /pets"]
    new = old.replace("create_pet", "adopt")
    visit(old)
    press(page, "Customize")
    page.get_by_label("Name", exact=True).fill("adopt")
    page.get_by_label("Effect").select_option("destructive")
    press(page, "Save tool")
    page.wait_for_url(f"**{new}?view=admin")
    expect(page.locator(".page-head")).to_contain_text("Destructive")
    assert settings(admin, domain)["virtualize"] == {"rename": {"list_wages": "pay", "create_pet": "adopt"}}

    press(page, "Hide this tool")
    agree(page, "Hide")
    hidden = page.get_by_role("group", name="create_pet: Hidden")
    hidden.wait_for()
    refused(admin.get(f"{new}/~help"), 404, "not_found")
    press(hidden, "Undo")
    expect(hidden).to_be_hidden()
    assert ok(admin.get(f"{new}/~help"))["cmds"][0]["effect"] == "destructive"


def test_suggested_effects_are_listed_before_they_are_applied(page, visit, admin, domain, upload):
    path = upload({"POST /pets/search": {"operationId": "searchPets"}}).tools["POST /pets/search"]
    visit(f"/apis/{domain}?tab=document")
    press(page, "Apply")
    expect(page.get_by_role("dialog")).to_contain_text("POST /pets/search")
    agree(page, "Apply")
    page.get_by_text("None were found").wait_for()
    assert ok(admin.get(f"{path}/~help"))["cmds"][0]["effect"] == "read"

    visit(f"{path}?view=admin")
    expect(page.get_by_label("Effect")).to_have_value("read")
    page.get_by_label("Effect").select_option("")
    press(page, "Save tool")
    expect(page.locator(".page-head")).to_contain_text("Writes")


def test_a_name_that_is_bad_or_taken_is_explained_and_a_new_one_keeps_the_form(page, visit, pets):
    visit(f"{pets.tools['POST /pets']}?view=admin")
    page.get_by_label("body.name").fill("Rex")
    for label, bad, good in (("Name", "a pet", "list_pets"), ("Media type", "json", "")):
        page.get_by_label(label, exact=True).fill(bad)
        press(page, "Save tool")
        expect(page.get_by_role("alert")).to_contain_text(re.compile(f"^“{label}” "))
        page.get_by_label(label, exact=True).fill(good)
    press(page, "Save tool")
    page.get_by_text("That name is taken, so this is list_pets_").wait_for()
    expect(page.get_by_text("Not saved yet")).to_be_hidden()
    assert "/list_pets_" in page.url
    expect(page.get_by_label("body.name")).to_have_value("Rex")


def test_an_admin_who_may_only_read_is_offered_no_change(page, visit, admin, domain, pets):
    ok(admin.upload(document({"GET /pets": {}}), domain=domain, name="pets.json"))
    reader = admin.holder(scope(f"apis/{domain}/**", "read admin", effects=["read"]))
    visit(f"/apis/{domain}?tab=settings", reader.key)
    expect(heading(page)).to_be_visible()
    expect(page.get_by_label("Base URL")).to_be_disabled()
    offered = []
    for tab in ("settings", "revisions", "credentials"):
        visit(f"/apis/{domain}?tab={tab}")
        offered += page.locator("main .button:enabled:visible, main a.button").all_inner_texts()
    assert set(offered) == {"Connect an agent", "Download"}


def test_a_base_url_that_is_refused_is_named_as_the_form_names_it(page, visit, domain, pets):
    visit(f"/apis/{domain}?tab=settings")
    page.get_by_label("Base URL").fill("ftp://127.0.0.1")
    press(page, "Save settings")
    expect(page.get_by_role("alert")).to_contain_text("“Base URL”")
