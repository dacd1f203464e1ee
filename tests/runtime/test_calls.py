import base64
import json

import pytest

from tests.support.api import PETS, Answer, Api, document, json_content
from tests.support.server import ok, refused, scope


def test_a_reply_comes_bare_with_its_status_and_paging_headers(admin, api, pets):
    headers = {"Link": '</pets?page=2>; rel="next"', "ETag": '"v1"', "Set-Cookie": "session=1"}
    api.answer = Answer({"id": 2**70}, 201, headers)
    response = admin.call(pets.tools["POST /pets"], body={"name": "Rex"})
    assert (response.status_code, response.json(), response.headers["x-upstream-status"]) == (200, {"id": 2**70}, "201")
    assert [response.headers.get(name) for name in headers] == [headers["Link"], '"v1"', None]
    assert admin.key not in str(api.received[0].headers)


def test_a_header_outside_latin_1_does_not_cost_the_reply(admin, api, pets):
    api.answer = Answer({"ok": True}, 201, {"Location": "/pets/猫".encode().decode("latin-1")})
    response = admin.call(pets.tools["GET /pets"])
    assert (ok(response), response.headers["location"]) == ({"ok": True}, "/pets/猫")


@pytest.mark.parametrize(
    ("content_type", "body", "value"),
    [
        ("text/plain; charset=iso-8859-1", b"caf\xe9", "café"),
        ("image/png", b"\x89PNG\0", {"contentType": "image/png", "base64": base64.b64encode(b"\x89PNG\0").decode()}),
        ("application/json", b"", ""),
    ],
)
def test_replies_that_are_not_json(admin, api, pets, content_type, body, value):
    api.answer = Answer(body, headers={"Content-Type": content_type})
    assert ok(admin.call(pets.tools["GET /pets"])) == value


@pytest.mark.parametrize(
    ("upstream", "status", "code"),
    [
        (401, 403, "permission_denied"),
        (410, 404, "not_found"),
        (412, 409, "conflict"),
        (429, 429, "rate_limited"),
        (422, 400, "invalid_argument"),
        (502, 503, "unavailable"),
    ],
)
def test_an_upstream_error_keeps_its_reason(admin, api, pets, upstream, status, code):
    api.answer = Answer({"why": "no luck"}, upstream, {"Retry-After": "7"})
    response = admin.call(pets.tools["GET /pets"])
    message = refused(response, status, code)
    assert str(upstream) in message and "no luck" in message
    assert response.json()["upstream"] == {"status": upstream, "body": {"why": "no luck"}}
    assert response.headers["retry-after"] == "7"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"limt": 1}', "Did you mean `limit`"),
        ('{"limit": "one"}', "limit"),
        ('{"~dry_run": "yes"}', "true or false"),
        ('{"~select": "a[["}', "JMESPath"),
        ('{"~other": 1}', "~other"),
        ("[1]", "JSON object"),
        ('{"limit": ', "JSON object"),
        (b'{"limit": "\xff"}', "JSON object"),
        ('{"limit": ' + "[" * 300 + "]" * 300 + "}", "SPECBRIDGE_MAX_NESTING is 256"),
        ('{"limit": ' + "[" * 100_000, "SPECBRIDGE_MAX_NESTING is 256"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_arguments_send_nothing(admin, api, pets, content, said):
    assert said in refused(admin.post(pets.tools["GET /pets"], content=content), 400, "invalid_argument")
    assert api.received == []


def test_a_dry_run_shows_the_request_and_sends_nothing(admin, api, pets):
    by_path = ok(admin.call(pets.tools["POST /pets"], {"body": {"name": "Rex"}, "~dry_run": True}))
    assert (by_path["method"], by_path["url"], by_path["body"]) == ("POST", f"{api.url}/pets", '{"name":"Rex"}')
    invoked = admin.catalog("invoke", endpointId=pets.ids["POST /pets"], requestBody={"name": "Rex"}, dryRun=True)
    assert (invoked, api.received) == (by_path, [])


def test_a_selection_that_fails_after_the_call_does_not_lose_the_reply(admin, api, pets):
    api.answer = Answer({"id": "p1"}, 201)
    response = admin.call(pets.tools["POST /pets"], {"body": {"name": "Rex"}, "~select": "abs(id)"})
    assert "The call succeeded" in refused(response, 400, "invalid_argument")
    assert response.json()["upstream"] == {"status": 201, "body": {"id": "p1"}}
    assert response.headers["x-upstream-status"] == "201"


def test_a_blocked_redirect_does_not_pass_for_an_unsent_request(admin, api, pets):
    with Api() as elsewhere:
        api.answer = Answer({}, 303, {"Location": elsewhere.url})
        message = refused(admin.call(pets.tools["POST /pets"], body={"name": "Rex"}), 403, "permission_denied")
    assert message.startswith("The request was sent, but its redirect was not followed.")
    assert (api.targets, elsewhere.targets) == (["/pets"], [])


def test_a_document_without_a_server_says_what_to_set(admin, domain):
    report = ok(admin.upload(document(PETS), domain=domain))
    assert any("baseUrl" in problem["message"] for problem in report["problems"])
    assert "baseUrl" in refused(admin.call(admin.tools(report)["GET /pets"]), 503, "unavailable")


def test_a_private_server_that_only_the_document_names_is_not_called(admin, api, domain):
    report = ok(admin.upload(document(PETS, servers=[{"url": api.url}]), domain=domain))
    tool = admin.tools(report)["GET /pets"]
    assert any("SPECBRIDGE_ALLOW_HOSTS" in problem["message"] for problem in report["problems"])
    refused(admin.call(tool), 403, "permission_denied")
    assert api.received == []
    admin.configure(domain, servers={api.url: api.url})
    assert ok(admin.call(tool)) == {"ok": True}


class TestMock:
    @pytest.fixture
    def tool(self, admin, domain):
        media = {"application/json": {"schema": {"type": "object"}, "example": {"id": "p1"}}}
        operation = PETS["POST /pets"] | {"responses": {"201": {"description": "ok", "content": media}}}
        report = ok(admin.upload(document({"POST /pets": operation}), domain=domain))
        admin.configure(domain, mock=True)
        return admin.catalog("endpoint_by_spec", specId=report["specId"])["endpoints"][0]

    def test_every_reply_says_that_it_is_a_mock(self, admin, tool):
        response = admin.call(tool["toolPath"], body={"name": "Rex"})
        assert (ok(response), response.headers["x-specbridge-mock"]) == ({"id": "p1"}, "true")
        assert "mock" in admin.post(tool["toolPath"], json={"body": {"name": "Rex"}}, headers={"accept": "*/*"}).text
        invoked = admin.catalog("invoke", endpointId=tool["id"], requestBody={"name": "Rex"})
        assert (invoked["statusCode"], invoked["mock"]) == (201, True)

    def test_arguments_are_still_checked(self, admin, tool):
        assert "name" in refused(admin.call(tool["toolPath"], body={}), 400, "invalid_argument")


class TestOverrides:
    def test_an_added_header_survives_a_re_upload(self, admin, api, pets, upload):
        admin.configure(pets.domain, overrides={"POST *": {"headers": {"Idempotency-Key": "Makes a retry safe."}}})
        upload(PETS | {"GET /new": {}})
        ok(admin.call(pets.tools["POST /pets"], {"body": {"name": "Rex"}, "Idempotency-Key": "k1"}))
        assert api.received[0].headers["Idempotency-Key"] == "k1"
        refused(admin.call(pets.tools["GET /pets"], {"Idempotency-Key": "k1"}), 400, "invalid_argument")

    def test_a_changed_effect_opens_a_tool_to_read_only_keys(self, admin, upload):
        found = upload({"POST /find": {"operationId": "find", "requestBody": json_content({})}})
        reader = admin.holder(scope(f"{found.path}/**", effects=["read"]))
        refused(reader.call(found.tools["POST /find"]), 404, "not_found")
        admin.configure(found.domain, overrides={"find": {"effect": "read"}})
        ok(reader.call(found.tools["POST /find"]))
        assert [hit["path"] for hit in reader.catalog("search", query="find", effect="read")["endpoints"]] == ["/find"]

    def test_a_relaxed_body_is_sent_as_given(self, admin, api, pets):
        refused(admin.call(pets.tools["POST /pets"], body={"name": 5}), 400, "invalid_argument")
        admin.configure(pets.domain, overrides={"POST /pets": {"body": "relaxed"}})
        ok(admin.call(pets.tools["POST /pets"], body={"name": 5}))
        assert json.loads(api.received[0].body) == {"name": 5}


def test_a_call_is_refused_if_it_would_not_go_where_its_caller_was_told(admin, api, pets):
    def remove(**expected):
        return admin.call(pets.tools["DELETE /pets/{petId}"], {"petId": "1", "~expect": expected})

    admin.configure(pets.domain, mock=True)
    assert ok(admin.call(pets.tools["GET /pets"], {"~dry_run": True}))["mock"]
    assert remove(mock=True).status_code == 200
    refused(remove(mock=False), 409, "conflict")
    admin.configure(pets.domain, mock=False)
    error = remove(mock=True).json()
    assert (error["reason"], error["details"]) == ("not_as_expected", {"mock": False, "origin": api.url})
    refused(remove(origin="http://127.0.0.1:1"), 409, "conflict")
    refused(remove(mocked=True), 400, "invalid_argument")
    assert api.received == []
    ok(remove(mock=False, origin=api.url))
    assert api.targets == ["/pets/1"]


def test_a_read_whose_documented_type_is_refused_asks_once_more_for_any(admin, api, upload):
    csv = {"responses": {"200": {"description": "ok", "content": {"text/csv": {}}}}}
    tools = upload({"GET /export": csv, "POST /export": csv}).tools
    api.answer = Answer({}, 406)
    for tool in ("GET /export", "POST /export"):
        refused(admin.call(tools[tool]), 400, "invalid_argument")
    asked = [(request.method, request.headers["Accept"]) for request in api.received]
    assert asked == [("GET", "text/csv"), ("GET", "*/*"), ("POST", "text/csv")]
