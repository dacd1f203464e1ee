import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.harness.programs import program
from tests.support.api import PETS, Answer, document, json_content, parameter
from tests.support.server import ADMIN_KEY, ok
from tests.web.console.actions import agree, copied, press

BIG = 2**63 + 1
ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "note": {"type": "string"},
        "size": {"enum": ["small", "large"]},
        "gift": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "address": {"type": "object", "properties": {"city": {"type": "string"}}},
        "limit": {"anyOf": [{"type": "integer"}, {"enum": ["none"]}]},
    },
}
PLACE_ORDER = {"POST /orders": {"requestBody": json_content(ORDER)}}


@pytest.fixture
def open_tool(visit, admin, api, domain):
    def upload_and_open(operations):
        [path] = admin.tools(ok(admin.upload(document(operations), domain=domain, baseUrl=api.url))).values()
        visit(path)

    return upload_and_open


def test_on_a_narrow_screen_a_button_leads_past_the_reference_to_the_form(page, open_tool):
    open_tool(PLACE_ORDER)
    expect(page.get_by_role("button", name="Try it")).to_be_hidden()
    page.set_viewport_size({"width": 390, "height": 600})
    form = page.get_by_role("region", name="Try it")
    expect(form).not_to_be_in_viewport()
    press(page, "Try it")
    expect(form).to_be_in_viewport()


def test_the_form_sends_each_kind_of_value_and_big_integers_survive_both_ways(page, open_tool, api):
    api.answer = Answer({"id": BIG + 2}, status=201)
    open_tool(PLACE_ORDER)
    page.get_by_label("body.id").fill(str(BIG))
    page.get_by_label("body.size").select_option(label="large")
    page.get_by_label("body.gift").select_option(label="false")
    for name in ("tags", "address", "limit"):
        page.get_by_label("Add a field to body", exact=True).select_option(label=name)
    press(page, "Add an item to body.tags")
    page.keyboard.type("red")
    page.get_by_label("body.address.city").fill("Oslo")
    page.get_by_label("Kind of body.limit").select_option(index=1)
    page.get_by_label("body.limit", exact=True).select_option(label="none")
    press(page, "JSON")
    press(page, "Form")
    press(page, "Send")

    expect(page.get_by_label("Result")).to_contain_text("HTTP 201")
    expect(page.get_by_label("Reply body")).to_contain_text(str(BIG + 2))
    sent = {"id": BIG, "size": "large", "gift": False, "tags": ["red"], "address": {"city": "Oslo"}, "limit": "none"}
    assert json.loads(api.received[0].body) == sent


def test_json_that_the_form_has_no_field_for_is_kept(page, open_tool):
    given = {"body": {"note": "", "id": None, "tags": [], "address": {}, "__proto__": {"a": 1}}}
    open_tool(PLACE_ORDER)
    press(page, "JSON")
    page.get_by_role("textbox", name="Arguments").fill("{oops")
    press(page, "Form")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    page.get_by_role("textbox", name="Arguments").fill(json.dumps(given))
    press(page, "Form")
    press(page, "JSON")
    assert json.loads(page.get_by_role("textbox", name="Arguments").input_value()) == given


def test_a_file_arrives_byte_for_byte(page, open_tool, api):
    content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    open_tool({"PUT /photo": {"requestBody": {"content": content}}})
    page.get_by_label("body", exact=True).set_input_files({"name": "a", "mimeType": "", "buffer": bytes(range(256))})
    page.get_by_text("344 B of base64").wait_for()
    press(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text("HTTP 200")
    assert api.received[0].body == bytes(range(256))


def test_a_destructive_call_asks_first_and_a_dry_run_sends_nothing(page, open_tool, api):
    api.answer = Answer({"reason": "adopted"}, status=409)
    open_tool({"DELETE /pets/{petId}": PETS["DELETE /pets/{petId}"]})
    page.get_by_label("petId").fill("7")
    press(page, "Dry run")
    expect(page.get_by_label("Request")).to_contain_text(f"DELETE {api.url}/pets/7")
    press(page, "Send")
    agree(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Send")
    agree(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text("HTTP 409")
    expect(page.get_by_label("Reply body")).to_contain_text("adopted")
    assert api.targets == ["/pets/7"]


def test_the_copied_curl_command_makes_the_same_call_in_a_shell(page, open_tool, api):
    program("curl")
    note = 'it\'s "$HOME" `id` \\ é\n!'
    open_tool({"POST /orders": PLACE_ORDER["POST /orders"] | {"parameters": [parameter("n", type="integer")]}})
    page.get_by_label("n", exact=True).fill(str(BIG))
    page.get_by_label("body.note").fill(note)
    press(page, "Copy as curl")
    command = copied(page)
    assert ADMIN_KEY not in command
    environment = {"PATH": os.environ["PATH"], "SPECBRIDGE_KEY": ADMIN_KEY}
    subprocess.run(["sh", "-c", command], env=environment, check=True, capture_output=True)
    assert api.targets == [f"/orders?n={BIG}"]
    assert json.loads(api.received[0].body) == {"note": note}
