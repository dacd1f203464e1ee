"""Sending a call: where it goes, and what is made of its reply."""

import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.harness.programs import program
from tests.support.api import PETS, Answer, Api, json_content, parameter
from tests.support.server import ADMIN_KEY
from tests.web.console.actions import agree, copied, press, send

BIG = 2**63 + 1
REMOVE_PET = {"DELETE /pets/{petId}": PETS["DELETE /pets/{petId}"]}
NOTE = {"requestBody": json_content({"type": "object", "properties": {"note": {"type": "string"}}})}


def test_on_a_narrow_screen_a_button_leads_past_the_reference_to_the_form(page, open_tool):
    open_tool({"POST /orders": NOTE | {"description": "An order.\n\n" + "A line.\n\n" * 30}})
    expect(page.get_by_role("button", name="Try it")).to_be_hidden()
    page.set_viewport_size({"width": 390, "height": 600})
    form = page.get_by_role("region", name="Try it")
    expect(form).not_to_be_in_viewport()
    press(page, "Try it")
    expect(form).to_be_in_viewport()


def test_a_destructive_call_asks_first_and_a_dry_run_sends_nothing(page, open_tool, api):
    api.answer = Answer({"reason": "adopted"}, status=409)
    open_tool(REMOVE_PET)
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


def test_a_call_that_was_promised_a_mock_is_not_sent_once_mock_mode_is_off(page, open_tool, admin, api, domain):
    open_tool(REMOVE_PET, {"mock": True})
    page.get_by_label("petId").fill("7")
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_contain_text("nothing will be sent")
    admin.configure(domain, mock=False)
    agree(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text("Nothing was sent")
    expect(page.get_by_role("region", name="Try it")).to_contain_text(f"Goes to{api.url}")
    expect(page.locator(".badge.mock")).to_have_count(0)
    assert api.received == []


def test_a_call_goes_only_to_the_server_that_was_shown(page, open_tool, admin, api, domain):
    open_tool({"POST /orders": {}})
    with Api() as production:
        admin.configure(f"{domain}/pets", baseUrl=production.url)
        send(page, f"would now go to the real API at {production.url}")
        assert api.received == production.received == []
        expect(page.get_by_role("button", name="Send")).to_have_attribute("aria-busy", "false")
        send(page, "HTTP 200")
        assert production.targets == ["/orders"]


def test_a_tool_that_became_destructive_since_it_was_shown_asks_first(page, open_tool, admin, api, domain):
    open_tool({"POST /orders": {}})
    admin.configure(domain, overrides={"POST /orders": {"effect": "destructive"}})
    send(page, "now counts as destructive")
    expect(page.get_by_role("button", name="Send")).to_have_attribute("aria-busy", "false")
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_contain_text("is destructive")
    assert api.received == []


def test_a_dry_run_does_not_hide_the_reply_of_a_call_in_flight(page, open_tool, api):
    released = threading.Event()
    api.answer = lambda _: released.wait(20) and Answer({"order": "placed"})
    open_tool({"POST /orders": {}})
    press(page, "Send")
    press(page, "Dry run")
    page.get_by_label("Request").wait_for()
    released.set()
    expect(page.get_by_label("Reply body")).to_contain_text("placed")


def test_a_binary_reply_has_its_own_size_and_is_saved_as_its_type(page, open_tool, api):
    picture = bytes(range(256)) * 600
    api.answer = Answer(picture, headers={"Content-Type": "image/png"})
    open_tool({"GET /photo": {"operationId": "getPhoto"}})
    send(page, "150.0 KB")
    with page.expect_download() as download:
        press(page, "Save as a file")
    assert (download.value.suggested_filename, Path(download.value.path()).read_bytes()) == ("get_photo.png", picture)


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_the_copied_curl_command_makes_the_same_call_in_a_shell(page, open_tool, api, repeats):
    program("curl")
    note = 'it\'s "$HOME" `id` \\ é😀\n!' * repeats
    open_tool({"POST /orders": NOTE | {"parameters": [parameter("n", type="integer")]}})
    page.get_by_label("n", exact=True).fill(str(BIG))
    page.get_by_label("body.note").evaluate("(box, text) => { box.value = text }", note)
    press(page, "Copy as curl")
    command = copied(page)
    assert ADMIN_KEY not in command
    environment = {"PATH": os.environ["PATH"], "SPECBRIDGE_KEY": ADMIN_KEY}
    subprocess.run(["sh"], input=command.encode(), env=environment, check=True, capture_output=True)
    assert api.targets == [f"/orders?n={BIG}"]
    assert json.loads(api.received[0].body) == {"note": note}
