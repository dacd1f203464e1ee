import base64

import msgspec
import pytest
from jsonschema_rs import Draft202012Validator

from app.schemas.examples.calls import example_call
from app.schemas.examples.mock import mock_reply
from app.schemas.views.inputs import input_schema
from app.upstream.messages import Reply
from tests.schemas.build import BINARY, INTEGER, STRING, array, parameter, posting, record, ref, returning, taking, web

SCHEMAS = {
    "Tree": record(["children"], children=array(ref("Tree"))),
    "Sum": {"oneOf": [record(["left", "right"], left=ref("Sum"), right=ref("Sum")), INTEGER]},
    "Endless": record(["next"], next=ref("Endless")),
}


@pytest.mark.parametrize(
    "schema",
    [
        *(STRING | {"format": name} for name in ("date-time", "date", "email", "uri", "uuid", "ipv6", "duration")),
        STRING | {"minLength": 40},
        STRING | {"maxLength": 2},
        STRING | {"pattern": r"^[A-Z]{2}\d{4}-[^/]+$"},
        STRING | {"pattern": r"^\p{Lu}(?<rest>\p{L}+)$", "minLength": 30},
        STRING | {"pattern": "^ssh-", "minLength": 12},
        INTEGER | {"exclusiveMinimum": 10, "multipleOf": 7},
        INTEGER | {"exclusiveMaximum": -3},
        INTEGER | {"minimum": 2**63 - 1},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.1},
        INTEGER | {"examples": ["ten"], "default": 0, "minimum": 1},
        array(STRING | {"format": "uuid"}, minItems=3, uniqueItems=True),
        array({"enum": ["a", "b"]}, minItems=2, uniqueItems=True),
        {"type": "array", "prefixItems": [INTEGER, STRING], "minItems": 2},
        array(INTEGER, contains={"minimum": 5}),
        {"type": "object", "minProperties": 2, "additionalProperties": INTEGER},
        {"minProperties": 1, "patternProperties": {"^x-": INTEGER}, "additionalProperties": False},
        {"allOf": [record(["a"], a=INTEGER), record(["b"], a={"minimum": 5}, b=STRING)]},
        record(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"oneOf": [record(a=STRING) | {"additionalProperties": False}, record() | {"additionalProperties": False}]},
        record(["a"], a=STRING) | {"if": {"required": ["a"]}, "then": record(["b"], b=INTEGER)},
        ref("Tree"),
        ref("Sum"),
    ],
    ids=str,
)
def test_an_example_fits_the_input_schema(schema):
    operation = posting(record(["value"], value=schema))
    validator = Draft202012Validator(input_schema(operation, SCHEMAS), validate_formats=True, offline=True)
    validator.validate(example_call(operation, SCHEMAS))


def test_an_example_has_required_arguments_and_the_body_of_a_write():
    given = [parameter("city", STRING | {"examples": ["Oslo"]}, required=True), parameter("unit")]
    operation = posting(record(n=INTEGER), *given, required=False, examples=[{"n": "wrong"}, {"n": 7}])
    assert example_call(operation, {}) == {"city": "Oslo", "body": {"n": 7}}


def test_an_example_can_be_sent():
    values = [parameter("a", STRING | {"examples": [".."]}, "path"), parameter("b", record(w=INTEGER), "path")]
    assert example_call(taking(*values, path="/{a}/{b}"), {}) == {"a": "string", "b": {"w": 1}}
    upload = posting(record(["file"], file=BINARY), media_type="multipart/form-data", examples=[{"file": "@a.png"}])
    assert base64.b64decode(example_call(upload, {})["body"]["file"], validate=True)


@pytest.mark.parametrize(
    "schema",
    [ref("Endless"), INTEGER | {"minimum": 2, "maximum": 1}, STRING | {"pattern": "^((a{99}){99}){9}$"}],
)
def test_there_is_no_example_rather_than_a_wrong_one(schema):
    assert example_call(posting(schema), SCHEMAS) is None


def test_a_mock_prefers_the_documents_example():
    reply = mock_reply(returning(record(id=INTEGER), "201", examples=[{"id": 2**63}]), {})
    assert reply == Reply(201, {"content-type": "application/json"}, b'{"id":9223372036854775808}')


def test_a_mock_has_every_property_of_a_reply():
    schema = record(id=INTEGER | {"readOnly": True}, key=STRING | {"writeOnly": True}, tags=array({"enum": ["a"]}))
    reply = mock_reply(returning(schema, "2XX"), {})
    assert (reply.status, reply.json) == (200, b'{"id":1,"tags":["a"]}')


def test_a_mock_of_a_huge_recursive_schema_is_small_and_valid():
    schemas = web()
    for schema in schemas.values():
        schema["properties"] |= {f"part{n}": array(ref(f"Model{n}")) for n in range(20)}
    reply = mock_reply(returning(ref("Model0")), schemas)
    body = msgspec.json.decode(reply.json)
    assert len(reply.json) <= 24_000 and body.keys() == schemas["Model0"]["properties"].keys()
    Draft202012Validator(ref("Model0") | {"$defs": schemas}).validate(body)


@pytest.mark.parametrize(
    ("operation", "body"),
    [
        (taking(), ""),
        (returning(record(), "204"), ""),
        (returning(STRING, media_type="text/plain", examples=["pong"]), "pong"),
        (returning(BINARY, media_type="image/bmp"), {"contentType": "image/bmp", "base64": "ZXhhbXBsZQ=="}),
    ],
)
def test_a_mock_that_is_not_json_looks_like_a_real_reply(operation, body):
    assert msgspec.json.decode(mock_reply(operation, {}).json) == body


def test_an_xml_mock_is_text_even_if_the_example_cannot_be_written():
    operation = returning(record(n=INTEGER) | {"xml": {"name": "a"}}, media_type="text/xml", examples=[{"<": 1}])
    assert "<a><n>1</n></a>" in msgspec.json.decode(mock_reply(operation, {}).json)
