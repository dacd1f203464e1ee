import pytest
from jsonschema_rs import Draft202012Validator

from app.core.errors import BridgeError
from app.schemas.views.inputs import input_schema
from app.schemas.views.inspection import describe_operation
from app.schemas.views.outputs import brief_input_schema, output_schema
from app.schemas.views.parts import describe_part
from ingest.model import Body, Operation, Response
from tests.schemas.build import (
    BINARY,
    INTEGER,
    NULL,
    STRING,
    array,
    parameter,
    posting,
    record,
    ref,
    returning,
    size,
    web,
)

PET = record(
    ["id", "name"],
    id=INTEGER | {"readOnly": True},
    name=STRING | {"maxLength": 9},
    secret=STRING | {"writeOnly": True},
    items=array(record(price={"anyOf": [ref("Price"), NULL]})),
)
SCHEMAS = {"Pet": PET, "Price": INTEGER | {"minimum": 1}}
UPDATE = Operation(
    "PUT",
    "/pets/{id}",
    operation_id="updatePet",
    summary="Update a pet",
    description="All of it.",
    tags=["pets"],
    parameters=[
        parameter("id", INTEGER, "path", "path.id"),
        parameter("id", argument="query.id"),
        parameter("state", {"enum": ["new", "old"]}, description="Which state"),
    ],
    body=Body("application/json", ref("Pet"), True, "The pet"),
    responses=[Response("200", "Done", "application/json", ref("Pet")), Response("404", "No such pet")],
    security=[{"key": []}],
)
PRICE = {"type": ["integer", "null"], "minimum": 1}


def pointers(view):
    if isinstance(view, dict):
        yield from [view["x-more"]] if "x-more" in view else []
        view = list(view.values())
    for member in view if isinstance(view, list) else ():
        yield from pointers(member)


def read_everything(operation, schemas, view):
    """The text of a view and of all the parts that it leads to."""
    texts, pending, asked = [str(view)], list(pointers(view)), set()
    while pending:
        if (part := pending.pop()) not in asked:
            asked.add(part)
            page = describe_part(operation, schemas, part)
            assert size(page) <= 16_000
            texts.append(str(page))
            pending += pointers(page)
    return "".join(texts)


def test_a_small_operation_comes_whole():
    shared = {"name": PET["properties"]["name"], "items": array(record(price=PRICE))}
    sent = record(["name"], secret=STRING | {"writeOnly": True}, **shared)
    received = record(["id", "name"], id=INTEGER | {"readOnly": True}, **shared)
    assert describe_operation(UPDATE, SCHEMAS) == {
        "id": "updatePet",
        "tags": ["pets"],
        "summary": "Update a pet",
        "description": "All of it.",
        "parameters": [
            {"name": "id", "in": "path", "argument": "path.id", "required": True, "schema": INTEGER},
            {"name": "id", "in": "query", "argument": "query.id", "schema": STRING},
            {"name": "state", "in": "query", "description": "Which state", "schema": {"enum": ["new", "old"]}},
        ],
        "requestBody": {"description": "The pet", "required": True, "content": {"application/json": {"schema": sent}}},
        "responses": {
            "200": {"description": "Done", "content": {"application/json": {"schema": received}}},
            "404": {"description": "No such pet"},
        },
        "security": [{"key": []}],
    }


def test_a_large_operation_keeps_what_a_call_needs_and_says_it_was_cut():
    schemas = web()
    body = {"allOf": [ref("Model0"), record(["owner"], owner=record(["kind"], kind={"enum": ["a", "b"]}))]}
    operation = posting(body, *(parameter(f"p{n}", description="Words. " * 99) for n in range(10)))
    operation.description = "A long story. " * 2000
    operation.responses = returning(ref("Model1")).responses
    view = describe_operation(operation, schemas)
    shown = view["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert len(view["parameters"]) == 10
    assert list(shown) == [*schemas["Model0"]["properties"], "owner"]
    assert shown["owner"]["properties"]["kind"] == {"enum": ["a", "b"]}
    assert view["description"].endswith("story…") and "`part`" in view["note"]
    assert size(view) < 4000


def test_recursion_ends_in_a_part_that_can_be_read():
    schemas = {"Node": record(children=array(ref("Node")))}
    operation = posting(ref("Node"))
    assert list(pointers(describe_operation(operation, schemas))) == ["body/children"]
    assert "children" in describe_part(operation, schemas, "body/children")["items"]["properties"]


NAMES = [f"name/{number}~" for number in range(1500)]


@pytest.mark.parametrize(
    "operation",
    [
        posting(record(NAMES[700:], **dict.fromkeys(NAMES, STRING))),
        posting(record(wide=array(record(**dict.fromkeys(NAMES, STRING))))),
        posting(record(kind=array({"enum": NAMES}))),
        posting({"oneOf": [{"const": name} for name in NAMES]}),
        posting({}, *map(parameter, NAMES)),
        returning(array({"additionalProperties": record(**dict.fromkeys(NAMES, STRING))})),
    ],
)
def test_everything_that_is_cut_can_be_reached(operation):
    view = describe_operation(operation, {})
    schema = output_schema(operation, {}) or brief_input_schema(operation, {})
    assert size(view) <= 12_500 and size(schema) <= 16_000
    for start in (view, schema):
        text = read_everything(operation, {}, start)
        assert [name for name in NAMES if repr(name) not in text] == []


def test_long_text_is_read_in_pages():
    operation = Operation("GET", "/", description="長い説明。" * 4000)
    page, text = {"x-more": "description"}, ""
    while "x-more" in page:
        page = describe_part(operation, {}, page["x-more"])
        text += page["text"]
        assert size(page) <= 16_000
    assert text == operation.description


@pytest.mark.parametrize(
    "part",
    [
        "body/items/price",
        "requestBody/items/price",
        "requestBody.items.price",
        "/requestBody/content/application~1json/schema/properties/items/items/properties/price",
        "responses/200/content/application/json/schema/items/PRICE",
        "response/items/0/price",
    ],
)
def test_addresses_are_forgiving(part):
    assert describe_part(UPDATE, SCHEMAS, part) == PRICE


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("description", "All of it."),
        ("parameters/state/enum", ["new", "old"]),
        ("state/description", "Which state"),
        ("parameters/query.id", {"name": "id", "in": "query", "argument": "query.id", "schema": STRING}),
        ("responses/404", {"description": "No such pet"}),
        ("responses/404/description", "No such pet"),
    ],
)
def test_a_part_is_what_the_whole_has_there(part, value):
    assert describe_part(UPDATE, SCHEMAS, part) == value


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ("", "description, security, parameters, body, responses"),
        ("parameters/id", "path.id, query.id, state"),
        ("body/nmae", "Did you mean `name`. Its parts are: name, secret, items"),
        ("responses/500", "200, 404"),
        ("parameters/@9", "only 3 entries"),
        ("body" + "/items" * 500, "at most 200 segments"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unknown_part_is_refused_with_those_that_exist(part, said):
    with pytest.raises(BridgeError, match=said):
        describe_part(UPDATE, SCHEMAS, part)


def test_small_schemas_are_whole():
    assert brief_input_schema(UPDATE, SCHEMAS) == input_schema(UPDATE, SCHEMAS)
    assert list(output_schema(UPDATE, SCHEMAS)["$defs"]["Pet"]["properties"]) == ["id", "name", "items"]
    assert output_schema(returning(None), {}) is None


@pytest.mark.parametrize(
    ("media_type", "declared", "reply"),
    [
        ("image/png", BINARY, {"contentType": "image/png", "base64": "AA=="}),
        ("application/pdf", None, {"contentType": "application/pdf", "base64": "AA=="}),
        ("*/*", BINARY, {"contentType": "application/zip", "base64": "AA=="}),
        ("text/csv", BINARY, "a,b"),
        ("application/octet-stream", record(["id"], id=INTEGER), {"id": 1}),
    ],
)
def test_an_output_schema_describes_a_file_as_it_is_returned(media_type, declared, reply):
    schema = output_schema(returning(declared, media_type=media_type), {})
    assert Draft202012Validator(schema).is_valid(reply)
    assert not Draft202012Validator(schema).is_valid({})
    assert "contentEncoding" not in schema


def test_an_output_schema_loses_depth_then_prose_then_properties():
    def top_level(width):
        schema = output_schema(returning(ref("Model0")), web(width=width))
        Draft202012Validator(schema, offline=True)
        assert size(schema) <= 16_000 and "inspect" in schema["$comment"]
        texts = [value for name, value in schema["properties"].items() if name.startswith("text")]
        return len(texts) == width, all("description" in value for value in texts)

    assert [top_level(width) for width in (25, 300, 2000)] == [(True, True), (True, False), (False, False)]
