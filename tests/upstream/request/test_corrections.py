"""Settings that correct how a request is written, through the service."""

from urllib.parse import unquote

import pytest

from tests.ingest.builders import openapi, operation, parameter, postman
from tests.support.server import ok, refused

OBJECT = {"schema": {"type": "object"}}
FORM = "application/x-www-form-urlencoded"
NESTED = {"tags": ["a", "b"], "lines": [{"n": 1}]}


@pytest.fixture
def served(admin, api, domain):
    """Uploads a document, changes its settings, and gives its tool paths."""

    def serve(document, **settings):
        report = ok(admin.upload(document, domain=domain, baseUrl=api.url))
        ok(admin.patch(f"/admin/specs/{domain}", json=settings))
        return admin.tools(report)

    return serve


@pytest.mark.parametrize(
    ("nesting", "wanted"),
    [
        (None, "v[tags][0]=a&v[tags][1]=b&v[lines][0][n]=1"),
        ("brackets", "v[tags][]=a&v[tags][]=b&v[lines][][n]=1"),
        ("json", 'v={"tags":["a","b"],"lines":[{"n":1}]}'),
    ],
)
def test_nested_values_are_written_as_the_setting_says(admin, api, served, nesting, wanted):
    taking = operation(
        parameters=[parameter("v", style="deepObject", **OBJECT)], requestBody={"content": {FORM: OBJECT}}
    )
    tools = served(openapi({"/a": {"post": taking}}), nestedValues=nesting)
    ok(admin.call(tools["POST /a"], {"v": NESTED, "body": {"v": NESTED}}))
    (request,) = api.received
    assert (unquote(request.target), unquote(request.body.decode())) == (f"/a?{wanted}", wanted)


def test_an_override_names_the_media_type_and_the_closest_pattern_wins(admin, api, served):
    merge = {"schema": {"type": "object", "required": ["name"]}}
    body = {"content": {"application/json": {"schema": {"type": "array"}}, "application/merge-patch+json": merge}}
    paths = {path: {"post": operation(requestBody=body)} for path in ("/v3/kv/a/b", "/v3/other")}
    overrides = {"POST /v3/kv/*": {"mediaType": "application/merge-patch+json"}, "* /v3/*": {"mediaType": "text/json"}}
    tools = served(openapi(paths), overrides=overrides)

    assert "name" in refused(admin.call(tools["POST /v3/kv/a/b"], {"body": {}}), 400, "invalid_argument")
    ok(admin.call(tools["POST /v3/kv/a/b"], {"body": {"name": "oak"}}))
    ok(admin.call(tools["POST /v3/other"], {"body": []}))
    assert [each.headers["Content-Type"] for each in api.received] == ["application/merge-patch+json", "text/json"]


def test_a_media_type_must_be_one(admin, served, domain):
    served(openapi({"/a": {"get": operation()}}))
    for value in ("json", "*/*", "a/b\n", "a/b; c\r\nX: y"):
        patch = {"overrides": {"*": {"mediaType": value}}}
        assert "mediaType" in refused(admin.patch(f"/admin/specs/{domain}", json=patch), 400, "invalid_argument")


def test_suggested_effects_can_be_set_as_they_are(admin, api, domain):
    report = ok(admin.upload(openapi({"/a/search": {"post": operation()}}), domain=domain, baseUrl=api.url))
    (suggestion,) = report["problems"]
    overrides = suggestion["details"]["overrides"] | {"GET /a/*": {"effect": "read"}, "POST /a/s*": {"body": "strict"}}
    changed = ok(admin.patch(f"/admin/specs/{domain}", json={"overrides": overrides}))
    assert [problem["details"]["name"] for problem in changed["problems"]] == ["GET /a/*"]
    [endpoint] = admin.catalog("endpoint_by_spec", specId=report["specId"])["endpoints"]
    assert admin.catalog("inspect", endpointId=endpoint["id"])["effect"] == "read"


def test_an_effect_that_is_set_is_no_longer_suggested(admin, api, served, domain):
    document = openapi({f"/{name}/search": {"post": operation()} for name in "ab"})
    served(document, overrides={"POST /a/*": {"effect": "write"}})
    (collection,) = ok(admin.get(f"/admin/specs/{domain}"))["collections"]
    assert [list(each["details"]["overrides"]) for each in collection["problems"]] == [["POST /b/search"]]
    served(document, overrides={"POST /b/search": {"effect": "read"}})
    assert ok(admin.upload(document, domain=domain))["problems"] == []


def test_the_word_before_a_postman_key_is_advised_and_the_key_is_not_shown(admin, api, domain):
    request = {"url": "https://a.example/", "header": "Authorization: Token made-up"}
    (problem,) = ok(admin.upload(postman({"request": request}), domain=domain, baseUrl=api.url))["problems"]
    assert problem["details"]["prefix"] == "Token"
    assert "made-up" not in str(problem)


def test_a_postman_request_sends_its_enabled_values(admin, api, served):
    request = {"url": "https://a.example/?Action=Create&limit=5&kind=oak", "header": "Version: 2"}
    tools = served(postman({"name": "Make", "request": request}))
    ok(admin.call(tools["GET /"], {"limit": 9, "kind": ""}))
    assert (api.received[0].target, api.received[0].headers["Version"]) == ("/?Action=Create&limit=9", "2")
