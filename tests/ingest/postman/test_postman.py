import msgspec
import pytest

from ingest.model import SecurityScheme
from ingest.schemas.repairs import BINARY
from tests.ingest.builders import accepts, only, postman, read, rows


def request(name="Plant", url="https://a.example/trees", method="POST", **fields):
    return {"name": name, "request": {"method": method, "url": url} | fields}


def keyed(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


@pytest.mark.parametrize(
    "url",
    [
        "{{base}}/{{version}}/trees/:id/leaf_{{leaf}}?depth=2",
        {"host": ["{{base}}"], "path": ["{{version}}", "trees", ":id", "leaf_{{leaf}}"], "query": keyed(depth="2")},
    ],
)
def test_a_url_gives_the_server_path_and_parameters(url):
    variables = keyed(base="https://{{host}}/api", host="a.example", version="v2", leaf="7")
    document = read(postman(request(url=url), variable=variables))
    (found,) = document.operations
    assert (document.outline.servers, found.path) == (["https://a.example/api"], "/v2/trees/{id}/leaf_{leaf}")
    assert [(each.name, each.location, each.required, each.schema.get("examples")) for each in found.parameters] == [
        ("id", "path", True, None),
        ("leaf", "path", True, ["7"]),
        ("depth", "query", False, ["2"]),
    ]


def test_a_request_with_an_unknown_host_borrows_no_other():
    document = read(postman(request(), request(url="{{elsewhere}}/a")))
    assert (document.outline.servers, [each.servers for each in document.operations]) == (
        [],
        [["https://a.example"], []],
    )


def test_the_innermost_folder_is_the_tag():
    folder = {
        "name": "Outer",
        "item": [{"name": "Oaks, Elms", "item": [request()]}, {"name": "樹木", "item": [request()]}],
    }
    tags = [each.tags for each in read(postman(folder, request("On Top"))).operations]
    assert tags == [["oaks--elms"], ["樹木"], ["on-top"]]


def test_requests_that_share_a_route_are_told_apart_by_name():
    endpoints = rows(postman(request("Oak"), request("Elm"), request("Elm"))).endpoints
    assert len({each.id for each in endpoints}) == len({each.identity for each in endpoints}) == 3
    assert [each.tool_name for each in endpoints[:2]] == ["post_trees_oak", "post_trees_elm"]
    assert rows(postman(request("Elm"), request("Oak"))).endpoints[1].identity == endpoints[0].identity


def test_a_json_example_gives_a_lenient_schema():
    raw = '{"name": "{{name}}", // the name\n "height": 3, "age": {{age}},'
    raw += '"home": "http://a", "leaves": [{"a": 1}, {"b": ""}]}'
    document = read(postman(request(body={"mode": "raw", "raw": raw})))
    assert accepts(document, {"height": 2.5, "age": 40, "other": 1})
    assert not accepts(document, {"leaves": [{"b": 1}]})


@pytest.mark.parametrize(
    ("body", "media_type", "part"),
    [
        ({"mode": "urlencoded", "urlencoded": keyed(a="oak")}, "application/x-www-form-urlencoded", "a"),
        ({"mode": "formdata", "formdata": [{"key": "f", "type": "file"}]}, "multipart/form-data", "binary"),
        ({"mode": "graphql", "graphql": {"query": "{ trees }"}}, "application/json", "variables"),
        ({"mode": "raw", "raw": "<a/>", "options": {"raw": {"language": "xml"}}}, "application/xml", "string"),
        ({"mode": "file", "file": {}}, "application/octet-stream", BINARY["format"]),
    ],
)
def test_every_body_mode(body, media_type, part):
    found = only(postman(request(body=body))).body
    assert found.media_type == media_type
    assert repr(part) in repr(found.schema)


def test_saved_replies_give_the_output_schema():
    saved = {"name": "Made", "code": 201, "body": '{"id": "t1"}'}
    success = only(postman(request() | {"response": [saved]})).success
    assert (success.status, success.schema["properties"]) == ("201", {"id": {"type": "string"}})


def test_auth_becomes_schemes_and_its_values_stay_out():
    key = {"type": "apikey", "apikey": keyed(key="X-Key", value="hunter2")}
    collection = postman(
        request(header=keyed(**{"X-Key": "hunter2", "X-Token": "hunter2"})),
        request(auth={"type": "noauth"}, body={"mode": "raw", "raw": '{"password": "hunter2"}'}),
        request(auth={"type": "basic", "basic": {"password": "hunter2"}}, url="https://me:hunter2@a.example/"),
        request(auth={"type": "noauth"}, header=keyed(Authorization="Bearer hunter2")),
        auth=key,
    )
    document = read(collection)
    assert [each.security for each in document.operations] == [[{"X-Key": []}], [], [{"basic": []}], [{"bearer": []}]]
    assert document.outline.security_schemes["X-Key"] == SecurityScheme("apiKey", "", "header", "X-Key")
    assert b"hunter2" not in msgspec.json.encode(document)


def test_enabled_values_are_presets_unless_they_are_secret_or_stand_in():
    url = "https://a.example/?Action=Create&acl&q=&tag=a%20b&tag={{kind}}&id={{unset}}&size=<integer>&api_key=hunter2"
    headers = [*keyed(Version="2"), {"key": "version", "value": "1", "disabled": True}]
    headers += [{"key": "Trace", "value": "on", "disabled": True}]
    found = only(postman(request(url=url, header=headers), variable=keyed(kind="oak")))
    presets = {each.name: each.preset for each in found.parameters if each.preset is not None}
    assert presets == {"Action": "Create", "acl": "", "tag": ["a b", "oak"], "Version": "2"}


@pytest.mark.parametrize(
    ("kind", "settings", "name"),
    [("oauth2", {"addTokenTo": "queryParams"}, "access_token"), ("jwt", {"addTokenTo": "queryParam"}, "token")],
)
def test_a_token_may_go_in_the_query(kind, settings, name):
    (scheme,) = read(postman(request(auth={"type": kind, kind: settings}))).outline.security_schemes.values()
    assert (scheme.location, scheme.name) == ("query", name)
