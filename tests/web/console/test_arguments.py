"""The form of a tool: nothing is sent that was not entered, and nothing that was entered is lost."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.api import Answer, json_content, parameter
from tests.web.console.actions import follow, heading, press, send

BIG = 2**63 + 1
TEXT = {"type": "string"}
FILE = {"type": "string", "format": "binary"}


def record(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


ORDER = record(
    id={"type": "integer"},
    note=TEXT,
    size={"enum": ["small", "large"]},
    gift={"type": "boolean"},
    tags={"type": "array", "items": TEXT},
    address=record(city=TEXT),
    limit={"anyOf": [{"type": "integer"}, {"enum": ["none"]}]},
)
PLACE_ORDER = {"POST /orders": {"requestBody": json_content(ORDER)}}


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
    press(page, "JSON")
    press(page, "Form")
    send(page, "HTTP 201")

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


def test_examples_are_placeholders_and_only_what_was_entered_is_sent(page, open_tool, api):
    repository = record("topics", name=TEXT, description=TEXT, private={"type": "boolean"}, topics={"type": "array"})
    example = {"name": "Hello-World", "description": "First", "private": True, "topics": ["a"]}
    body = {"content": {"application/json": {"schema": repository, "example": example}}}
    open_tool({"PATCH /repos/{repo}": {"requestBody": body}})
    expect(page.get_by_label("body.name")).to_have_attribute("placeholder", "e.g. Hello-World")
    send(page, "repo")
    page.get_by_label("repo", exact=True).fill("mine")
    page.get_by_label("body.description").fill("Edited")
    send(page, "topics")
    assert api.received == []
    page.get_by_label("Send body.topics empty").check()
    send(page, "HTTP 200")
    assert (api.targets, json.loads(api.received[0].body)) == (["/repos/mine"], {"description": "Edited", "topics": []})


@pytest.mark.also_in_firefox
def test_a_file_keeps_its_bytes_name_and_type_and_none_is_made_up(page, open_tool, api):
    content = {"multipart/form-data": {"schema": record("photo", photo=FILE)}}
    open_tool({"POST /photos": {"requestBody": {"required": True, "content": content}}})
    send(page, "invalid_argument")
    photo = {"name": "my cat; é.png", "mimeType": "image/png", "buffer": bytes(range(256))}
    page.get_by_label("body.photo").set_input_files(photo)
    page.get_by_text("my cat; é.png · image/png · 256 B").wait_for()
    send(page, "HTTP 200")
    [request] = api.received
    assert 'filename="my cat; é.png"\r\nContent-Type: image/png\r\n\r\n'.encode() + photo["buffer"] in request.body


def test_a_changed_choice_keeps_shared_fields_and_fills_its_constant(page, open_tool, api):
    card = record("kind", kind={"const": "card"}, amount={"type": "integer"}, number=TEXT)
    bank = record("kind", kind={"enum": ["bank"]}, amount={"type": "integer"}, iban=TEXT)
    open_tool({"POST /payments": {"requestBody": json_content({"oneOf": [card, bank]})}})
    choice = page.get_by_label("Kind of body")
    expect(choice.locator("option")).to_have_text(['as object with kind "card"', 'as object with kind "bank"'])
    page.get_by_label("body.amount").fill("5")
    page.get_by_label("body.number").fill("4242")
    choice.select_option(index=1)
    send(page, "HTTP 200")
    assert json.loads(api.received[0].body) == {"kind": "bank", "amount": 5}
    choice.select_option(index=0)
    expect(page.get_by_label("body.number")).to_have_value("4242")


@pytest.mark.also_in_firefox
def test_enter_is_no_line_break_and_back_returns_to_the_form_and_its_reply(page, open_tool, api):
    open_tool({"GET /pets": {"summary": "List pets", "parameters": [parameter("q", type="string")]}})
    page.get_by_label("q", exact=True).fill("rex")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Result")).to_contain_text("HTTP 200")
    follow(page.get_by_role("banner"), "Keys")
    expect(heading(page)).to_have_text("Keys")
    page.evaluate("history.back()")
    expect(page.get_by_label("q", exact=True)).to_have_value("rex")
    expect(page.get_by_label("Result")).to_contain_text("HTTP 200")
    assert api.targets == ["/pets?q=rex"]


def test_enter_in_a_write_leads_to_the_button_and_shift_enter_breaks_the_line(page, open_tool, api):
    open_tool(PLACE_ORDER)
    page.get_by_label("body.note").fill("one")
    for key in ("Shift+Enter", "2", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_focused()
    send(page, "HTTP 200")
    assert [json.loads(request.body) for request in api.received] == [{"note": "one\n2"}]
