import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft202012Validator

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker
from app.schemas.views.cut import Cutter
from app.schemas.views.inputs import input_schema
from app.schemas.views.outputs import cut_arguments
from app.schemas.views.plain import Dialect, plain_schema
from app.schemas.views.portable import portable_schema
from ingest.schemas.walk import nested
from tests.schemas.build import INTEGER, NULL, STRING, array, parameter, posting, record, ref, size, taking, web
from tests.seeded import seeded


def test_awkward_names_get_unique_safe_aliases():
    names = ["filter[name]", "filter_name", "$top", "名前", "住所", "x" * 70, "x" * 71, "select", "größe"]
    portable = portable_schema(taking(*(parameter(name, required=True) for name in names)), {})
    keys = list(portable.schema["properties"])
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in keys)
    assert [portable.aliases.get(key, key) for key in keys] == [*names, "~dry_run", "~select"]
    assert portable.schema["required"] == keys[:-2]
    assert (portable.aliases["top"], portable.aliases["dry_run"]) == ("$top", "~dry_run")


def test_every_argument_has_a_plain_type():
    operation = posting(
        {"oneOf": [record(a=STRING), {"type": "array"}]},
        parameter("name", STRING | {"pattern": r"^\p{L}+$"}),
        parameter("code", ref("Code")),
        parameter("map", {"type": "object"}),
    )
    properties = portable_schema(operation, {"Code": STRING | {"pattern": r"^\d+$"}}).schema["properties"]
    assert [properties[name] for name in ("name", "code", "map")] == [STRING, STRING | {"pattern": r"^\d+$"}, record()]
    assert (properties["body"]["type"], properties["body"]["anyOf"][1]) == (["object", "array"], array({}))


def test_a_huge_schema_is_cut_without_references():
    schema = portable_schema(posting(ref("Model0")), web()).schema
    assert size(schema) <= 8000 and not re.search(r"\$ref|\$defs|x-more", str(schema))
    assert "See inspect, part body/link" in str(schema)


KEYS = st.sampled_from("abc")
LEAVES = [{}, STRING, INTEGER, NULL, {"const": 1}, {"enum": ["a", None]}, {"required": ["a"]}, {"maxItems": 1}]
LEAVES += [
    {"type": "object"},
    {"additionalProperties": False},
    {"exclusiveMinimum": 0},
    {"readOnly": True},
    ref("Tree"),
]


def composites(inner):
    some = st.lists(inner, min_size=1, max_size=3)
    named = st.dictionaries(KEYS, inner, min_size=1)
    keywords = {
        **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), some),
        **dict.fromkeys(("items", "additionalProperties", "not"), inner),
        **dict.fromkeys(("properties", "patternProperties"), named),
    }
    one = st.one_of([st.fixed_dictionaries({keyword: value}) for keyword, value in keywords.items()])
    return st.builds(lambda *parts: parts[0] | parts[1] | parts[2], st.sampled_from(LEAVES), one, one)


SCALARS = [None, 0, 1, 1.5, "a", True, {}, []]
VALUES = [*SCALARS, *([value] for value in SCALARS), *({key: value} for key in "ab" for value in SCALARS)]
VALUES += [["a", 1], {"a": "a", "b": 1, "c": None}, {"a": {"a": 1}}, [{"a": 1}]]


@settings(seeded, max_examples=2 * seeded.max_examples)
@given(st.recursive(st.sampled_from(LEAVES), composites, max_leaves=8), st.integers(100, 600))
def test_a_cut_schema_accepts_whatever_the_whole_does_and_each_refusal_has_a_reason(body, limit):
    operation, schemas = posting(body), {"Tree": record(a=array(ref("Tree")))}
    whole = Draft202012Validator(input_schema(operation, schemas))
    cuts = [
        portable_schema(operation, schemas).schema,
        cut_arguments(Cutter(validating=True), operation, schemas, limit),
    ]
    validators = [Draft202012Validator(cut) for cut in cuts]
    checker = ArgumentChecker(operation, schemas)
    for value in VALUES:
        if whole.is_valid({"body": value}):
            assert [validator.is_valid({"body": value}) for validator in validators] == [True, True], value
        try:
            checker.check({"body": value})
        except BridgeError as error:
            assert "`body" in error.body.message


def broken_rules(schema, strict):
    """What a client or a model vendor would refuse."""
    for node in nested(schema):
        values, declared = node.get("enum", []), node.get("type", [])
        rules = {
            "repeated value": len(set(map(repr, values))) < len(values),
            "untyped enum": values and not declared,
            "unknown name": set(node.get("required", ())) - set(node.get("properties", ())),
            "stray properties": "properties" in node and "object" not in declared,
            "array without items": "array" in declared and "items" not in node,
        }
        if strict:
            rules |= {
                "enum value": not all(value and isinstance(value, str) for value in values),
                "list of types": "type" in node and not isinstance(declared, str),
                "format": declared == "string" and node.get("format", "date-time") != "date-time",
                "keyword": node.keys() & {"default", "additionalProperties"},
            }
        yield from ((rule, node) for rule, is_broken in rules.items() if is_broken)


@pytest.mark.parametrize(
    ("schema", "plain"),
    [
        ({"enum": ["oat", "rye", "oat"]}, STRING | {"enum": ["oat", "rye"]}),
        ({"enum": [1, True, 1]}, {"type": ["integer", "boolean"], "enum": [1, True]}),
        (record(["a", "b"], a=STRING), record(["a"], a=STRING) | {"description": "Needs `b`."}),
        (STRING | {"properties": {"a": STRING}, "required": ["a"], "items": STRING}, STRING),
        (record() | {"oneOf": [{"properties": {"a": STRING}}]}, record() | {"anyOf": [record(a=STRING)]}),
    ],
)
def test_what_clients_refuse_is_put_right(schema, plain):
    assert plain_schema(schema) == plain


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (INTEGER | {"enum": [2, 4], "description": "Size."}, INTEGER | {"description": "Size. One of: 2, 4."}),
        (STRING | {"enum": ["", "daily"]}, STRING | {"description": 'One of: "", "daily".'}),
        ({"enum": ["a", None]}, STRING | {"enum": ["a"], "description": "May be null."}),
        (STRING | {"format": "uri", "default": "a"}, STRING | {"description": 'Default: "a". Format: uri.'}),
        (STRING | {"format": "date-time"}, STRING | {"format": "date-time"}),
        ({"type": ["array", "null"], "items": STRING}, array(STRING, description="May be null.")),
        ({"type": ["string", "integer"], "minimum": 1}, {"anyOf": [STRING, INTEGER | {"minimum": 1}]}),
        ({"properties": {"a": STRING}}, record(a=STRING)),
        (
            record() | {"additionalProperties": STRING},
            record() | {"description": 'Other keys take: {"type":"string"}.'},
        ),
    ],
)
def test_a_strict_schema_says_in_words_what_the_strictest_vendors_refuse(schema, strict):
    assert plain_schema(schema, Dialect(strict=True)) == strict


AWKWARD = [{"enum": ["", 1, 1, None]}, {"type": ["string", "null"], "format": "uri"}, {"default": 1}, {"enum": [None]}]


@seeded
@given(st.recursive(st.sampled_from(LEAVES + AWKWARD), composites, max_leaves=8), st.booleans())
def test_any_schema_keeps_the_rules_of_clients(body, strict):
    schema = portable_schema(posting(body), {"Tree": record(a=array(ref("Tree")))}, Dialect(strict)).schema
    Draft202012Validator(schema)
    assert list(broken_rules(schema, strict)) == []
