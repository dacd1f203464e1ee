import json
from copy import deepcopy
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema_rs import Draft202012Validator
from msgspec import UNSET

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker, from_invoke
from app.schemas.examples.calls import example_call
from app.schemas.views.inputs import input_schema
from tests.schemas.build import INTEGER, NULL, STRING, array, parameter, posting, record, ref, taking
from tests.schemas.check.test_arguments import check, refusal
from tests.seeded import seeded

NUMBER = {"type": "number"}
BOOLEAN = {"type": "boolean"}
INT64 = STRING | {"format": "int64"}


@pytest.mark.parametrize(
    ("schema", "given", "ready"),
    [
        (INTEGER, "5", 5),
        (INTEGER, "-9007199254740993", -9007199254740993),
        (INTEGER, "5.0", 5),
        (NUMBER, "2.50", 2.5),
        (BOOLEAN, "false", False),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [INTEGER, {"enum": ["all"]}]}, "5", 5),
        (INT64, 2**63 - 1, "9223372036854775807"),
        ({"anyOf": [INT64, NULL]}, -1, "-1"),
        (STRING | {"format": "uint64"}, 2**63, "9223372036854775808"),
        (record(ids=array(INTEGER), name=STRING), {"ids": ["1", 2], "name": "3"}, {"ids": [1, 2], "name": "3"}),
        (
            {"patternProperties": {"^n": INTEGER}, "additionalProperties": BOOLEAN},
            {"n": "1", "b": "true"},
            {"n": 1, "b": True},
        ),
        ({"anyOf": [record(a=INTEGER), record(a=NUMBER), NULL]}, {"a": "1"}, {"a": 1}),
        ({"if": {"required": ["a"]}, "then": record(b=INTEGER)}, {"a": 0, "b": "1"}, {"a": 0, "b": 1}),
        ({"type": ["string", "integer"]}, "5", "5"),
        ({"anyOf": [record(a=INTEGER), record(a=STRING)]}, {"a": "1"}, {"a": "1"}),
    ],
)
def test_a_value_that_can_mean_only_one_thing_is_converted(schema, given, ready):
    result = check(posting(schema, parameter("p", schema)), {"p": given, "body": given})
    assert json.dumps(result) == json.dumps({"p": ready, "body": ready})


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        *(
            (INTEGER, text)
            for text in ("007", "+5", " 5", "5\n", "٥", "2.5", "1_000", "0x10", "-0", "true", "9" * 5000)
        ),
        *((NUMBER, text) for text in ("NaN", "1e999", "1e-999", "0.10000000000000000001", "2,5", ".5")),
        *((BOOLEAN, value) for value in ("1", "yes", "False", 1)),
        *((INT64, value) for value in (2**63, 1.5, 1e18, True)),
        (STRING, 5),
        (NULL, "null"),
        (array(INTEGER), "5"),
        ({"anyOf": [record(a=INTEGER, b=STRING), record(a=STRING, b=INTEGER)]}, {"a": "1", "b": "2"}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_ambiguous_or_would_lose_something_is_refused(schema, given):
    assert "`body" in refusal(posting(schema), {"body": given})


def test_a_refusal_names_only_what_is_still_wrong():
    operation = taking(parameter("page", INTEGER), parameter("limit", INTEGER | {"maximum": 100}))
    assert (
        refusal(operation, {"page": "2", "limit": "500"}) == "Invalid arguments: `limit` must be at most 100 (got 500)."
    )


def test_an_empty_string_is_absent_only_for_an_optional_parameter_that_rules_it_out():
    operation = taking(parameter("q"), parameter("state", {"enum": ["open"]}), parameter("ids", array(INTEGER)))
    assert check(operation, {"q": "", "state": "", "ids": ""}) == {"q": ""}
    assert "`n` must be" in refusal(taking(parameter("n", INTEGER, required=True)), {"n": ""})
    assert "`body.n` must be" in refusal(posting(record(n=INTEGER)), {"body": {"n": ""}})


def test_a_required_parameter_gets_its_default():
    schemas = {"User": STRING | {"default": "me"}}
    user, limit = parameter("user", ref("User"), "path"), parameter("limit", INTEGER | {"default": 20})
    operation = taking(user, limit, path="/users/{user}")
    for arguments in ({}, {"user": None}, from_invoke(operation, {}, UNSET)):
        assert check(operation, arguments, schemas) == {"user": "me"}
    assert check(operation, {"user": "ann"}, schemas) == {"user": "ann"}
    assert "required" not in input_schema(operation, schemas)
    assert example_call(operation, schemas) == {}


@pytest.mark.parametrize("schema", [STRING | {"default": ""}, {"default": None}, {"enum": ["a"], "default": "b"}])
def test_a_blank_or_unfitting_default_leaves_the_parameter_required(schema):
    assert "`p` is required" in refusal(taking(parameter("p", schema, required=True)), {})


def test_a_json_string_is_unwrapped_for_an_untyped_body():
    operation = posting({"description": "Anything"}, parameter("p", {}))
    assert check(operation, {"body": '{"a":1}', "p": "[1]"}) == {"body": {"a": 1}, "p": "[1]"}
    for text in ("5", '"a"', "[draft] notes"):
        assert check(operation, {"body": text}) == {"body": text}
    assert check(posting({}, media_type="text/plain"), {"body": "{}"}) == {"body": "{}"}


numerals = st.from_regex(r"[-+ ]?[0-9]{1,22}(\.[0-9]{0,22})?([eE]-?[0-9]{1,3})?", fullmatch=True)


@seeded
@given(numerals | st.floats().map(repr) | st.text("0123456789.-etrufals", max_size=6))
def test_a_converted_number_is_exactly_the_one_that_was_written(text):
    try:
        number = check(posting(NUMBER), {"body": text})["body"]
    except BridgeError:
        return
    assert Decimal(json.dumps(number)) == Decimal(text)


KEYS = st.sampled_from("ab")
SCHEMAS = st.recursive(
    st.sampled_from([STRING, INTEGER, NUMBER, BOOLEAN, INT64, NULL, {"enum": [1, "true"]}, {"maximum": 1}]),
    lambda inner: st.one_of(
        inner.map(array),
        st.dictionaries(KEYS, inner).map(lambda properties: record(**properties)),
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=3), min_size=1
        ),
    ),
    max_leaves=6,
)
VALUES = st.recursive(
    st.sampled_from(["1", "2.5", "true", "a", "", 1, 7, 2.5, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=4,
)


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(member) for key, member in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value if isinstance(value, str) else json.dumps(value)


@seeded
@given(SCHEMAS, st.lists(VALUES, min_size=5, max_size=10))
def test_what_fits_is_unchanged_and_what_is_converted_fits_and_reads_the_same(schema, values):
    checker, fits = ArgumentChecker(posting(record(v=schema)), {}), Draft202012Validator(schema).is_valid
    for value in values:
        before = deepcopy(value)
        try:
            ready = checker.check({"body": {"v": value}})["body"]["v"]
        except BridgeError:
            assert not fits(value)
            continue
        assert fits(ready) and as_text(ready) == as_text(value)
        assert json.dumps(value) == json.dumps(before)
        assert ready is value or not fits(value)
