"""Selections that match nothing, and stored replies, on each entrance."""

import json

import pytest

from benchmarks.harness.mcp import Mcp
from tests.support.api import PETS, Answer, document
from tests.support.hosted import Hosted
from tests.support.server import ok, refused

PET = {"id": "p1", "名前": "Rex", "owner": None}
REX = {"name": "Rex"}


def stored(client, handle):
    return client.catalog("response_slice", path=handle)["slice"]["value"]


def test_invoke_and_mcp_give_null_with_the_keys_and_the_reply(admin, api, pets):
    api.answer = Answer(PET, 201)
    arguments = {"endpointId": pets.ids["POST /pets"], "requestBody": REX, "select": "body.id"}
    for result in (
        admin.catalog("invoke", **arguments),
        Mcp(admin, "/~mcp?tools=lean").call("invoke", arguments).structured_content,
        Mcp(admin, f"/{pets.path}/~mcp").call("create_pet", {"body": REX, "select": "body.id"}).structured_content,
    ):
        assert (result["statusCode"], result["body"], result["keys"]) == (201, None, list(PET))
        assert "matched nothing" in result["note"]
        assert stored(admin, result["fileRef"]["path"]) == PET


@pytest.mark.parametrize(("endpoint", "arguments"), [("GET /pets", {}), ("POST /pets", {"body": REX})])
def test_a_tool_path_gives_null_and_says_why_in_headers(admin, api, pets, endpoint, arguments):
    api.answer = Answer(PET)
    arguments = arguments | {"~select": "body.id"}
    response = admin.call(pets.tools[endpoint], arguments)
    assert ok(response) is None
    assert "matched nothing" in response.headers["x-specbridge-notice"]
    assert json.loads(response.headers["x-specbridge-reply-keys"]) == list(PET)
    assert stored(admin, response.headers["x-specbridge-file-ref"]) == PET
    assert "`名前`" in admin.post(pets.tools[endpoint], json=arguments, headers={"accept": "text/markdown"}).text


def test_a_null_that_the_reply_holds_gets_no_note(admin, api, pets):
    api.answer = Answer(PET)
    result = admin.catalog("invoke", endpointId=pets.ids["GET /pets"], select="owner")
    assert (result["body"], set(result)) == (None, {"statusCode", "headers", "body"})


def test_a_long_list_of_misses_gives_way_to_the_keys_of_the_items(admin, api, pets):
    api.answer = Answer([PET] * 9000)
    result = admin.catalog("invoke", endpointId=pets.ids["GET /pets"], select="[].{name: name}")
    assert (result["body"], result["keys"]) == (None, list(PET))
    assert admin.catalog("response_filter", path=result["fileRef"]["path"])["total"] == 9000


def test_a_write_whose_reply_cannot_be_stored_gives_it_in_an_error(home, api):
    api.answer = Answer(PET, 201)
    with Hosted(home, stored_reply_bytes=1) as service:
        tools = service.admin.tools(ok(service.admin.upload(document(PETS), domain="pets", baseUrl=api.url)))
        read = service.admin.call(tools["GET /pets"], {"~select": "body.id"})
        write = service.admin.call(tools["POST /pets"], {"body": REX, "~select": "body.id"})
    assert (ok(read), "x-specbridge-file-ref" in read.headers) == (None, False)
    assert "The call succeeded" in refused(write, 400, "invalid_argument")
    assert write.json()["upstream"] == {"status": 201, "body": PET}


@pytest.mark.parametrize("path", [None, "log"])
def test_a_long_string_is_read_whole_by_ranges(admin, api, pets, path):
    lines = [f"line {number} of the log" for number in range(2400)]
    api.answer = Answer({"log": "\n".join(lines)} if path else "\n".join(lines))
    handle = admin.catalog("invoke", endpointId=pets.ids["GET /pets"])["fileRef"]["path"]
    read, first = [], 1
    while first:
        part = admin.catalog("response_slice", path=handle, jsonPath=path, range=f"{first}-9999")["slice"]
        read, first = read + part["fragment"].split("\n"), part["nextLine"]
    assert read == lines


@pytest.mark.parametrize("steps", [300, 450, 1300])
def test_a_long_selection_on_a_large_reply_is_applied_or_refused_as_too_deep(admin, api, pets, steps):
    api.answer = Answer([{"name": "x" * 200_000}])
    response = admin.call(pets.tools["GET /pets"], {"~select": "@" + "|@" * steps + "|length(@)"})
    if steps == 300:
        assert ok(response) == 1
    else:
        assert "nested too deeply" in refused(response, 400, "invalid_argument") and not api.received
