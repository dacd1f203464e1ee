import pytest

from app.schemas.check.arguments import ArgumentChecker, reached_schemas
from tests.schemas.build import INTEGER, STRING, array, nested, parameter, posting, record, ref, returning
from tests.schemas.check.test_arguments import SHAPE, check, refusal

NODE = {"Node": {"anyOf": [record(next=ref("Node")), record(["next"], next=ref("Node"))]}}
BACKTRACKING = STRING | {"pattern": r"^(?:(\w+\s?)*(?<!\s)|.*!)$"}
UNIQUE = {"type": "array", "uniqueItems": True}


def is_quick(schema, body, **fields):
    return ArgumentChecker(posting(schema, parameter("limit", INTEGER), **fields), NODE).is_quick({"body": body})


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (record(title=STRING, labels=UNIQUE), {"title": "word " * 2000, "labels": ["a", "b"]}),
        (array(SHAPE), [{"kind": "round", "radius": 1}] * 50),
        (STRING | {"pattern": r"^(\w+\s?)*$"}, "a" * 200),
        (STRING | {"pattern": r"^(?!\s*$).+"}, "a name"),
        (STRING | {"pattern": r"^.{0,65535}$"}, "a" * 2000),
        ({"enum": [str(number) for number in range(5000)]}, "7"),
        (record(size=INTEGER), {"size": "5"}),
        (record(["size"], size=INTEGER), {}),
        (record(), '{"a": 1}'),
        (record(), '{"a":'),
    ],
    ids=range(10),
)
def test_ordinary_calls_and_mistakes_are_quick(schema, body):
    assert is_quick(schema, body)


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (UNIQUE, [10**20 + number for number in range(2000)]),
        (BACKTRACKING, "a" * 16 + "!"),
        (STRING | {"pattern": "(.{0,100}){10}x"}, "é" * 2000),
        ({"patternProperties": {BACKTRACKING["pattern"]: {}}}, {"a" * 16 + "!": 1}),
        ({"propertyNames": BACKTRACKING}, {"a" * 16 + "!": 1}),
        ({"not": {"contains": BACKTRACKING}}, ["a" * 16 + "!"]),
        (array(BACKTRACKING), '["aaaaaaaaaaaaaaaa!"]'),
        ({"enum": [str(number) for number in range(5000)]}, "seven"),
        ({"multipleOf": 0.01}, 10**4000),
        (ref("Node"), nested(30, {})),
        ({}, [[]] * 100_000),
        (array({}), "[" + "[]," * 100_000 + "[]]"),
        (STRING, "a" * 10_000_000),
    ],
    ids=range(13),
)
def test_whatever_may_take_long_is_not_quick(schema, body):
    assert not is_quick(schema, body)


def test_a_form_takes_longer_to_write_than_json():
    body = {"ids": list(range(600))}
    assert is_quick({}, body) and not is_quick({}, body, media_type="application/x-www-form-urlencoded")


def test_only_the_schemas_of_the_request_are_reached():
    schemas = {"A": array(ref("B")), "B": STRING, "C": INTEGER, "D": STRING}
    assert reached_schemas(posting(ref("A"), parameter("p", ref("C"))), schemas).keys() == {"A", "B", "C"}
    assert reached_schemas(returning(ref("D")), schemas) == {}


@pytest.mark.parametrize("items", [[1, 1.0], [10**20, 1e20], [{"a": 1, "b": [2]}, {"b": [2], "a": 1}], [0, -0.0]])
def test_items_that_json_schema_calls_equal_repeat(items):
    assert "must not repeat" in refusal(posting(UNIQUE), {"body": items})


def test_items_that_only_python_calls_equal_do_not_repeat():
    items = [1, True, "1", 0, False, None, "None", [], {}, [1], [True], *(10**20 + n for n in range(50_000))]
    assert check(posting(UNIQUE), {"body": items}) == {"body": items}
    assert "must be one of" in refusal(posting({"enum": [1, [0]]}), {"body": True})
