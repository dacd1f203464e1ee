import email
import email.policy
from base64 import b64encode
from urllib.parse import parse_qsl

import pytest

from tests.upstream.request.calls import build, refusal, with_body

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
FILE = {"type": "string", "format": "binary"}
BYTES = bytes(range(256))
BASE64 = b64encode(BYTES).decode()


def holding(**properties):
    return {"type": "object", "properties": properties}


def parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(
    ("media_type", "value", "body"),
    [
        ("application/json", {}, b"{}"),
        ("application/json", None, b"null"),
        ("application/json", "true", b'"true"'),
        ("application/vnd.api+json; version=2", [2**70, "é"], f'[{2**70},"é"]'.encode()),
        ("application/x-amz-json-1.1", False, b"false"),
        ("text/plain", 'say "hi"\n', b'say "hi"\n'),
        ("text/plain", "", b""),
        ("text/plain", 3.0, b"3"),
        ("text/csv; charset=iso-8859-1", "é", b"\xe9"),
        ("application/yaml", {"a": [1]}, b'{"a":[1]}'),
        ("application/x-ndjson", [{"a": "\n"}, 2], b'{"a":"\\n"}\n2\n'),
        ("application/jsonl", "1\n2\n", b"1\n2\n"),
        ("application/json-seq", [1, 2], b"\x1e1\n\x1e2\n"),
        ("application/octet-stream", BASE64, BYTES),
        ("image/png", BASE64[:76] + "\r\n" + BASE64[76:], BYTES),
        (FORM, {}, b""),
        (FORM, "a=1&b=2", b"a=1&b=2"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_body_is_written_in_its_media_type(media_type, value, body):
    request = with_body(media_type, {}, value)
    assert (request.headers["Content-Type"], request.body) == (media_type, body)


def test_text_beyond_ascii_names_its_charset():
    request = with_body("text/plain", {}, "é")
    assert (request.headers["Content-Type"], request.body) == ("text/plain; charset=utf-8", "é".encode())


def test_no_body_means_no_content_type():
    requests = [
        build({"requestBody": {"content": {"application/json": {}}}}, {}),
        with_body("text/plain", {}, None),
        *(with_body("application/json", {}, value, method="get") for value in ({}, [], "", None)),
    ]
    assert [(request.headers, request.body) for request in requests] == [({}, None)] * 6


@pytest.mark.parametrize("method", ["get", "delete", "query"])
def test_a_declared_body_is_sent_whatever_the_method(method):
    assert with_body("application/json", {}, {"a": 0}, method=method).body == b'{"a":0}'


def test_what_cannot_be_written_is_refused():
    assert "`body` is binary" in refusal(with_body, "application/pdf", FILE, "not base64!")
    assert "`body.scan` is binary" in refusal(with_body, MULTIPART, holding(scan=FILE), {"scan": "é"})
    assert "iso-8859-1" in refusal(with_body, "text/plain; charset=iso-8859-1", {}, "日本")
    assert "as an object" in refusal(with_body, MULTIPART, {}, "text")


def test_a_form_repeats_flat_arrays_and_brackets_anything_deeper():
    value = {"To": ["a", "b"], "items": [{"price": "p&q", "tax": [1]}], "meta": {"k": ""}, "none": None, "on": False}
    assert parse_qsl(with_body(FORM, {}, value).body.decode(), keep_blank_values=True) == [
        ("To", "a"),
        ("To", "b"),
        ("items[0][price]", "p&q"),
        ("items[0][tax][0]", "1"),
        ("meta[k]", ""),
        ("on", "false"),
    ]


@pytest.mark.parametrize(
    ("encoding", "value", "body"),
    [
        ({"style": "deepObject", "explode": True}, ["a"], b"v%5B0%5D=a"),
        ({"explode": False}, ["a", "b,c"], b"v=a,b%2Cc"),
        ({"style": "form"}, {"h": 3}, b"h=3"),
        ({"style": "pipeDelimited"}, [1, 2], b"v=1%7C2"),
        ({"contentType": "application/json"}, [{"a": 1}], b"v=%5B%7B%22a%22%3A1%7D%5D"),
        ({"allowReserved": True}, "a/b&c", b"v=a/b%26c"),
    ],
)
def test_a_form_member_follows_its_encoding(encoding, value, body):
    assert with_body(FORM, {}, {"v": value}, encoding={"v": encoding}).body == body


def test_multipart_has_text_json_and_file_parts():
    schema = holding(photo=FILE, scans={"type": "array", "items": FILE}, digest={"type": "string", "format": "byte"})
    value = {
        "photo": BASE64,
        "scans": ["YQ==", ""],
        "digest": "YQ==",
        "tags": ["é", 1.0],
        "rows": [{"a": 1}],
        "note": "<b>",
        "ids": [1, 2],
        "none": None,
    }
    encoding = {
        "photo": {"contentType": "image/png, image/jpeg"},
        "note": {"contentType": "text/html"},
        "ids": {"explode": False},
    }
    assert parts(with_body(MULTIPART, schema, value, encoding=encoding)) == [
        ("photo", "photo.png", "image/png", BYTES),
        ("scans", "scans", "application/octet-stream", b"a"),
        ("scans", "scans", "application/octet-stream", b""),
        ("digest", None, None, b"YQ=="),
        ("tags", None, None, "é".encode()),
        ("tags", None, None, b"1"),
        ("rows", None, "application/json", b'{"a":1}'),
        ("note", None, "text/html", b"<b>"),
        ("ids", None, None, b"1,2"),
    ]


def test_files_are_found_through_references_and_the_alternative_that_fits():
    schemas = {
        "File": FILE,
        "Link": holding(kind={"const": "link"}, data={"type": "string"}),
        "Upload": {"allOf": [holding(kind={"const": "upload"}, data={"$ref": "#/components/schemas/File"})]},
    }
    schema = {"oneOf": [{"$ref": f"#/components/schemas/{name}"} for name in ("Upload", "Link")]}
    sent = [
        with_body(MULTIPART, schema, {"data": "YQ==", "kind": kind}, schemas=schemas) for kind in ("upload", "link")
    ]
    assert [parts(request)[0][3] for request in sent] == [b"a", b"YQ=="]


def test_a_member_that_is_a_file_or_text_is_a_file_only_if_it_is_base64():
    schema = holding(v={"anyOf": [FILE, {"type": "string"}]})
    assert parts(with_body(MULTIPART, schema, {"v": "YQ=="}))[0][3] == b"a"
    assert parts(with_body(MULTIPART, schema, {"v": "https://a.test"})) == [("v", None, None, b"https://a.test")]


def test_a_data_url_gives_a_file_its_type_and_name():
    value = {"a": "data:audio/mpeg;name=my%20talk%0D%0A.mp3;base64,YQ==", "b": "data:image/png;base64,YQ=="}
    assert parts(with_body(MULTIPART, holding(a=FILE, b=FILE), value)) == [
        ("a", "my talk%0D%0A.mp3", "audio/mpeg", b"a"),
        ("b", "b.png", "image/png", b"a"),
    ]


def test_a_part_name_cannot_add_headers_or_parameters():
    request = with_body(MULTIPART, {}, {'a"; filename="x\r\nB: c\\': "v"})
    assert parts(request) == [("a%22; filename=%22x%0D%0AB: c\\", None, None, b"v")]


def test_content_cannot_end_its_part():
    earlier = with_body(MULTIPART, {}, {"v": "x"}).body
    assert parts(with_body(MULTIPART, {}, {"v": earlier.decode()})) == [("v", None, None, earlier)]
