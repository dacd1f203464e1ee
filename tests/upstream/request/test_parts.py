"""Which members of a multipart body are files, what their parts say, and when multipart is chosen."""

import email
import email.policy
import json

import pytest

from tests.ingest.builders import only, swagger
from tests.upstream.request.calls import build

MULTIPART, JSON = "multipart/form-data", "application/json"
FILE, TEXT = {"type": "string", "format": "binary"}, {"type": "string"}
OAK = "b2Fr"


def sent(content, value, **options):
    return build({"requestBody": {"content": content}}, {"body": value}, **options)


def parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\n\n".encode()
    return list(email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts())


def holding(**properties):
    return {"schema": {"type": "object", "properties": properties}}


@pytest.mark.parametrize(
    ("version", "name", "value", "wanted"),
    [
        ("3.1.0", "leaf", OAK, ("leaf", "application/octet-stream", b"oak")),
        ("3.1.0", "leaf", "an oak", ("leaf", "application/octet-stream", b"an oak")),
        ("3.1.0", "leaf", {"a": 1}, (None, JSON, b'{"a":1}')),
        ("3.0.3", "file", OAK, ("file", "application/octet-stream", b"oak")),
        ("3.0.3", "leaf", OAK, (None, "text/plain", b"b2Fr")),
    ],
)
def test_a_part_with_no_type_is_a_file(version, name, value, wanted):
    (part,) = parts(sent({MULTIPART: holding(**{name: {}})}, {name: value}, version=version))
    assert (part.get_filename(), part.get_content_type(), part.get_payload(decode=True)) == wanted


def test_the_parts_of_an_array_follow_their_encodings():
    declared = {
        "schema": {"type": "array", "prefixItems": [{"type": "object"}]},
        "prefixEncoding": [{"contentType": "application/ld+json"}, {"contentType": "image/png"}],
        "itemEncoding": {"contentType": "text/plain"},
    }
    found = parts(sent({"multipart/mixed": declared}, [{"a": 1}, OAK, OAK]))
    assert [(part.get_content_type(), part.get_payload(decode=True)) for part in found] == [
        ("application/ld+json", b'{"a":1}'),
        ("image/png", b"oak"),
        ("text/plain", b"b2Fr"),
    ]


def test_a_part_has_the_headers_that_the_document_fixes():
    values = {"Content-ID": {"const": "<leaf>"}, "X-Rate": {"default": 5}, "X-Open": TEXT, "X-Bad": {"const": "a\r\nb"}}
    values["Content-Transfer-Encoding"] = {"enum": ["base64"]}
    headers = {name: {"schema": schema} for name, schema in values.items()}
    (part,) = parts(sent({MULTIPART: holding(leaf=FILE) | {"encoding": {"leaf": {"headers": headers}}}}, {"leaf": OAK}))
    assert [part[name] for name in values] == ["<leaf>", "5", None, None, "base64"]
    assert part.get_payload(decode=True) == b"oak"


SAME = dict.fromkeys((JSON, MULTIPART), holding(name=TEXT, scan=FILE, pages={"type": "array", "items": FILE}))
DIFFERENT = {JSON: holding(name=TEXT, scan=TEXT), MULTIPART: holding(scan=FILE, photo=FILE)}


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (SAME, {"scan": OAK}),
        (SAME, {"pages": [OAK]}),
        (DIFFERENT, {"photo": OAK}),
        (DIFFERENT, {"scan": f"data:text/plain;base64,{OAK}"}),
    ],
)
def test_a_file_goes_as_multipart(content, value):
    assert [part.get_payload(decode=True) for part in parts(sent(content, value))] == [b"oak"]


@pytest.mark.parametrize(("content", "value"), [(SAME, {"name": OAK, "pages": []}), (DIFFERENT, {"scan": OAK})])
def test_without_a_file_json_is_still_preferred(content, value):
    assert json.loads(sent(content, value).body) == value


def test_an_empty_consumes_clears_the_documents():
    body = {"name": "body", "in": "body", "schema": {"type": "object"}}
    paths = {"/a": {"post": {"consumes": [], "parameters": [body]}}}
    assert only(swagger(paths, consumes=["application/xml"])).body.media_type == JSON
