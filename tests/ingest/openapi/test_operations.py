import pytest

from ingest.model import Encoding, Link, SecurityScheme
from ingest.schemas.repairs import BINARY
from tests.ingest.builders import (
    messages,
    only,
    openapi,
    operation,
    parameter,
    posting,
    read,
    ref,
    rows,
    swagger,
    taking,
)


def arguments(document):
    return [each.argument for each in only(document).parameters]


@pytest.mark.parametrize(
    ("declared", "style", "explode"),
    [
        (parameter("a"), "form", True),
        (parameter("a", style="pipeDelimited"), "pipeDelimited", False),
        (parameter("a", "header"), "simple", False),
        (parameter("a", "cookie"), "form", True),
        (parameter("a", style="matrix"), "form", True),
    ],
)
def test_style_and_explode_get_their_defaults(declared, style, explode):
    (found,) = only(taking(declared)).parameters
    assert (found.style, found.explode) == (style, explode)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("form", False)),
        ({"collectionFormat": "multi"}, ("form", True)),
        ({"collectionFormat": "tsv"}, ("tabDelimited", False)),
    ],
)
def test_collection_formats_become_styles(fields, expected):
    array = {"name": "a", "type": "array", "items": {"type": "string"}} | fields
    found = only(taking(array | {"in": "query"}, array | {"in": "formData"}, build=swagger))
    assert (found.parameters[0].style, found.parameters[0].explode) == expected
    assert found.body.encoding == {"a": Encoding(None, *expected)}


def test_an_operation_overrides_its_paths_parameters():
    item = {
        "parameters": [parameter("a"), parameter("b")],
        "get": operation(parameters=[parameter("b", required=True)]),
    }
    assert [(each.name, each.required) for each in only(openapi({"/a": item})).parameters] == [
        ("a", False),
        ("b", True),
    ]


def test_ambiguous_arguments_carry_their_location():
    declared = [parameter("id", "path"), parameter("id"), parameter("body"), parameter("~x"), parameter("query.id")]
    expected = ["path.id", "query.id", "query.body", "query.~x", "query.query.id"]
    assert arguments(taking(*declared, path="/a/{id}")) == expected


def test_path_parameters_are_made_to_match_the_placeholders():
    declared = [parameter("TreeID", "path", schema={"type": "integer"}), parameter("unused", "path")]
    document = read(taking(*declared, path="/{treeId}/{leaf}?q={term}#{never}"))
    found = [(each.name, each.schema["type"], each.required) for each in document.operations[0].parameters]
    assert found == [("treeId", "integer", True), ("leaf", "string", True), ("term", "string", True)]
    assert all(name in messages(document) for name in ("TreeID", "{leaf}", "unused"))


def test_a_query_template_lists_query_parameters():
    found = only(taking(parameter("page", "path"), path="/a{?page,size}")).parameters
    assert [(each.name, each.location, each.required) for each in found] == [
        ("page", "query", False),
        ("size", "query", False),
    ]


def test_credentials_and_reserved_headers_are_not_asked_for():
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}
    declared = [parameter(name, "header") for name in ("x-key", "Accept", "Authorization", "Content-Length", "X-Own")]
    assert arguments(taking(*declared, components=schemes, security=[{"key": []}])) == ["X-Own"]
    assert arguments(taking(*declared, components=schemes, security=[])) == ["x-key", "X-Own"]


@pytest.mark.parametrize(
    ("offered", "sent"),
    [
        (["text/plain", "application/x-www-form-urlencoded", "application/vnd.a+json"], "application/vnd.a+json"),
        (["multipart/form-data", "application/x-www-form-urlencoded"], "application/x-www-form-urlencoded"),
        (["application/json-patch+json", "application/merge-patch+json"], "application/merge-patch+json"),
        (["application/*+json", "text/json", "application/json"], "application/json"),
        (["*/*"], "application/json"),
        (["image/*"], "application/octet-stream"),
        (["a/b\r\nX-Other: c"], "application/json"),
    ],
)
def test_the_best_media_type_is_sent(offered, sent):
    body = {"content": {media_type: {} for media_type in offered}}
    assert only(openapi({"/a": {"post": operation(requestBody=body)}})).body.media_type == sent


@pytest.mark.parametrize(
    ("media_type", "schema", "is_binary"),
    [
        ("application/octet-stream", {}, True),
        ("image/png", {"type": "string"}, True),
        ("*/*", {"type": "string", "format": "binary", "maxLength": 9}, True),
        ("application/octet-stream", {"type": "string", "format": "byte"}, False),
        ("application/sdp", {"type": "string"}, False),
    ],
)
def test_bodies_of_bytes_are_marked(media_type, schema, is_binary):
    assert only(openapi(posting(schema, media_type))).body.schema == (BINARY if is_binary else schema)


def test_files_in_a_3_1_multipart_body_are_marked():
    image = {"type": "string", "contentMediaType": "image/png"}
    fields = {"one": image, "many": {"items": ref("Image")}, "coded": image | {"contentEncoding": "base64"}}
    schemas = {"Form": {"properties": fields}, "Image": image}
    found = only(openapi(posting(ref("Form"), "multipart/form-data"), "3.1.0", schemas)).body.schema["properties"]
    assert found == {"one": image | BINARY, "many": {"items": image | BINARY}, "coded": fields["coded"]}


def test_a_swagger_file_makes_the_form_multipart():
    body = only(taking({"name": "f", "in": "formData", "type": "file", "required": True}, build=swagger)).body
    assert (body.media_type, body.required, body.schema["properties"]) == ("multipart/form-data", True, {"f": BINARY})


def test_an_empty_body_on_get_is_ignored_and_a_real_one_is_not():
    def body(schema):
        return only(openapi({"/a": {"get": posting(schema)["/trees"]["post"]}})).body

    assert body({"type": "object", "properties": {}, "additionalProperties": False}) is None
    assert body({"type": "object"}) is not None


def test_a_body_behind_a_dangling_reference_can_still_be_sent():
    document = read(openapi({"/a": {"post": operation(requestBody={"$ref": "#/gone"})}}))
    assert document.operations[0].body.schema == {}
    assert "#/gone" in messages(document)


def test_accept_comes_from_the_good_replies():
    def accept(*offered):
        good = {"description": "", "content": {media_type: {} for media_type in offered}}
        bad = {"description": "", "content": {"application/problem+json": {}}}
        return only(openapi({"/a": {"get": {"responses": {"200": good, "404": bad}}}})).accept

    assert (accept("text/xml", "application/json"), accept("image/png"), accept()) == (
        "application/json",
        "image/png",
        None,
    )


def test_links_name_their_operation_either_way():
    values = {"parameters": {"id": "$response.body#/id"}}
    links = {"a": {"operationId": "one"} | values, "b": {"operationRef": "#/paths/~1a~1%7Bid%7D/get"} | values}
    paths = {
        "/a": {"post": {"responses": {"201": {"description": "", "links": links}}}},
        "/a/{id}": {"get": operation(operationId="one")},
    }
    assert read(openapi(paths)).operations[0].responses[0].links == [Link("GET", "/a/{id}", values["parameters"])] * 2


HOME = "http://user:secret@docs.example/v3/api-docs?key=1"
REGIONAL = {"url": "https://{region}.example/", "variables": {"region": {"default": "eu"}}}


@pytest.mark.parametrize(
    ("document", "url", "servers"),
    [
        (openapi(servers=[REGIONAL]), None, ["https://eu.example"]),
        (openapi(servers=[{"url": "/v1"}]), None, ["/v1"]),
        (openapi(servers=[{"url": "/v1"}]), HOME, ["http://docs.example/v1"]),
        (openapi(), HOME, ["http://docs.example"]),
        (openapi(), None, []),
        (openapi(servers=[{"url": "api.example/v1"}]), None, ["https://api.example/v1"]),
        (swagger(host="a.example", basePath="/v1", schemes=["http"]), None, ["http://a.example/v1"]),
        (swagger(host="a.example", schemes=["http", "https"]), None, ["https://a.example", "http://a.example"]),
        (swagger(host="localhost:8080"), None, ["http://localhost:8080"]),
        (swagger(basePath="/v1"), HOME, ["http://docs.example/v1"]),
    ],
)
def test_servers(document, url, servers):
    assert read(document, url=url).outline.servers == servers


def test_usage_counts_servers_and_requirements():
    item = {"servers": [{"url": "https://b.example"}], "get": operation(security=[])}
    paths = {"/a": {"get": operation(), "put": operation()}, "/b": item}
    usage = rows(openapi(paths, servers=[{"url": "https://a.example"}], security=[{"k": [], "j": []}, {}])).usage
    assert (usage.servers, usage.own_servers) == ({"https://a.example": 2, "https://b.example": 1}, 1)
    assert usage.requirements == [([["j", "k"], []], 2)]


def test_security_schemes_have_one_shape():
    oauth = {"type": "oauth2", "flow": "application", "tokenUrl": "/token", "scopes": {}}
    document = swagger(host="a.example", securityDefinitions={"b": {"type": "basic"}, "o": oauth})
    assert read(document).outline.security_schemes == {
        "b": SecurityScheme("basic"),
        "o": SecurityScheme("oauth2", token_urls={"clientCredentials": "https://a.example/token"}),
    }


def test_3_2_operations_and_media_types():
    lines = {"content": {"application/jsonl": {"$ref": "#/components/mediaTypes/Lines"}}}
    item = {"query": operation(requestBody=lines), "additionalOperations": {"COPY": operation()}}
    components = {"mediaTypes": {"Lines": {"itemSchema": {"type": "integer"}}}}
    document = read(openapi({"/a": item, "x-note": {"get": {}}}, "3.2.0", components=components, webhooks={"w": {}}))
    assert [(each.method, each.effect) for each in document.operations] == [("QUERY", "read"), ("COPY", "write")]
    assert document.operations[0].body.schema == {"type": "array", "items": {"type": "integer"}}
    assert [(each.severity, each.pointer) for each in document.problems] == [("info", "#/webhooks")]


def test_the_structure_check_points_at_the_very_value():
    document = read(openapi({"/a": {"get": {"responses": {"200": {"description": None}}}}}))
    assert messages(document) == '#/paths/~1a/get/responses/200/description: null is not of type "string".'


def test_problems_beyond_the_cap_are_counted():
    problems = read(openapi({f"/{n}": {"get": {}} for n in range(230)})).problems
    assert (len(problems), problems[-1].message[:16]) == (201, "30 more problems")
