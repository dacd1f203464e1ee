import re

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft202012Validator

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker
from app.schemas.views.cut import Cutter
from app.schemas.views.inputs import input_schema
from app.schemas.views.outputs import cut_arguments
from app.schemas.views.portable import portable_schema
from tests.schemas.build import INTEGER, NULL, STRING, array, parameter, posting, record, ref, size, taking, web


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


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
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
