import pytest
from msgspec import UNSET

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker, from_invoke
from ingest.schemas.cost import mark_costly
from tests.schemas.build import INTEGER, NULL, STRING, array, nested, parameter, posting, record, ref, taking

SHARED = [parameter("id", location="path", argument="path.id"), parameter("id", argument="query.id")]
SHAPE = {
    "oneOf": [
        record(["kind", "radius"], kind={"const": "round"}, radius=INTEGER),
        record(["kind", "side"], kind={"enum": ["square"]}, side=INTEGER),
    ]
}


def check(operation, arguments, schemas=None):
    return ArgumentChecker(operation, schemas or {}).check(arguments)


def refusal(operation, arguments, schemas=None):
    with pytest.raises(BridgeError) as caught:
        check(operation, arguments, schemas)
    assert caught.value.body.code == "invalid_argument"
    return caught.value.body.message


def test_only_null_and_empty_array_optional_parameters_are_left_out():
    operation = taking(*(parameter(name, {"default": 5}) for name in "abcdef"))
    arguments = {"a": None, "b": [], "c": 0, "d": "", "e": False}
    assert check(operation, arguments) == {"c": 0, "d": "", "e": False}
    assert len(arguments) == 5


@pytest.mark.parametrize(
    ("schema", "given", "ready"),
    [
        (record(), '{"id": 9007199254740993}', {"id": 9007199254740993}),
        ({"properties": {}}, " {}", {}),
        ({"anyOf": [array(INTEGER), NULL]}, "[1]", [1]),
        (STRING, "true", "true"),
        ({"type": ["object", "string"]}, "{}", "{}"),
        ({}, "[1", "[1"),
    ],
)
def test_a_json_string_is_read_only_where_a_string_does_not_fit(schema, given, ready):
    assert check(posting(schema, parameter("p", schema)), {"body": given, "p": given}) == {"body": ready, "p": ready}


@pytest.mark.parametrize(
    ("text", "said"),
    [('{"a":', "can't be read as JSON"), ("[" * 300 + "]" * 300, "NESTING is 256"), ("[" * 10**5, "NESTING is 256")],
    ids=["broken", "deep", "endless"],
)
def test_a_bad_json_string_is_refused(text, said):
    assert said in refusal(posting({"type": ["object", "array"]}), {"body": text})


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        (INTEGER, "one", '`body` must be of type integer (got "one")'),
        (INTEGER, True, "must be of type integer"),
        ({"maximum": 2**63 - 1}, 2**63, "must be at most 9223372036854775807"),
        ({"enum": ["asc", "desc"]}, "dsc", 'one of "asc", "desc" (got "dsc"). Did you mean `desc`?'),
        ({"pattern": r"^\p{L}+$"}, "a1", "must match the pattern"),
        (record(items=array(record(price=INTEGER))), {"items": [{}, {"price": "x"}]}, "`body.items[1].price` must"),
        (record(title=STRING) | {"additionalProperties": False}, {"titel": ""}, "Did you mean `title`?"),
        ({"patternProperties": {"^x-": INTEGER}}, {"x-a": ""}, "`body.x-a` must be of type integer"),
        ({"prefixItems": [STRING], "items": False}, ["a", "b"], "`body[1]` is not allowed"),
        (SHAPE, {"kind": "square", "side": "two"}, "`body.side` must be of type integer"),
        (SHAPE, {"kind": "square", "radius": 2}, "`body.side` is required"),
        (SHAPE, {"kind": "oval"}, '`body.kind` must be one of "round", "square"'),
        (SHAPE, {}, '`body.kind` is required: one of "round", "square"'),
        ({"anyOf": [record(), {"enum": [""]}]}, "x", 'must be one of "", or of type object'),
        ({"anyOf": [STRING, INTEGER]}, [], "must be of type string or integer"),
        ({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {}, "needs one of `a`, `b`"),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1, "b": 1}, "exactly one of its 2"),
        ({"if": {"required": ["a"]}, "then": {"required": ["b"]}}, {"a": 1}, "`body.b` is required"),
        (STRING | {"pattern": "a"}, "\ud800", "surrogate"),
    ],
    ids=ascii,
)
def test_a_fault_names_its_place_and_what_was_expected(schema, value, said):
    assert said in refusal(posting(schema), {"body": value})


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("units", "Did you mean `unit`?"),
        ("id", "Write `path.id` or `query.id`"),
        ("title", "put it inside `body`"),
        ("~other", "Those are ~dry_run, ~select"),
        ("zzz", "It takes: path.id, query.id, unit, body"),
    ],
)
def test_an_unknown_argument_gets_a_hint(name, said):
    operation = posting(record(title=STRING), *SHARED, parameter("unit"), required=False)
    assert said in refusal(operation, {"path.id": "a", name: 1})


def test_several_faults_come_at_once_in_a_bounded_message():
    operation = posting(array({"enum": list(range(5000))}), parameter("city", INTEGER, "path"))
    message = refusal(operation, {"k" * 10**5: 1, "body": ["x" * 10**5] * 100})
    assert "`city` is required" in message and "`body[1]`" in message and message.endswith("more faults.")
    assert len(message) < 2100


def test_formats_are_not_asserted():
    assert check(posting(STRING | {"format": "email"}), {"body": "me"}) == {"body": "me"}


def test_a_read_only_property_may_be_sent_or_not():
    operation = posting(record(["id"], id=STRING | {"readOnly": True}) | {"additionalProperties": False})
    assert [check(operation, {"body": body})["body"] for body in ({}, {"id": "a"})] == [{}, {"id": "a"}]


def test_an_empty_body_on_get_is_ignored():
    for operation in (taking(), posting(record(q=STRING), method="GET"), posting(record(), method="GET")):
        assert check(operation, {"body": {}}) == {}
    assert "`body.q` is required" in refusal(posting(record(["q"], q=STRING), method="GET"), {"body": {}})


def test_a_body_is_refused_where_none_is_declared():
    assert "takes no request body" in refusal(taking(method="DELETE"), {"body": {"a": 1}})


def test_a_null_body_is_absent_unless_the_body_is_nullable():
    assert check(taking(method="POST"), {"body": None}) == {}
    assert check(posting({}, required=False), {"body": None}) == {}
    assert check(posting({"type": ["object", "null"]}), {"body": None}) == {"body": None}
    assert "`body` is required" in refusal(posting(record()), {"body": None})


def test_a_deep_value_in_a_recursive_union_is_judged_in_bounded_work():
    schemas = {"Node": {"anyOf": [record(next=ref("Node")), record(["next"], next=ref("Node"))]}}
    assert check(posting(ref("Node")), {"body": nested(255, {})}, schemas)
    assert len(refusal(posting(ref("Node")), {"body": nested(255, 1)}, schemas)) < 300


@pytest.mark.parametrize(("keyword", "count"), [("anyOf", 40), ("allOf", 40), ("allOf", 400)])
def test_a_schema_that_doubles_at_each_level_still_checks_the_rest(keyword, count):
    schemas = {f"S{n}": {keyword: [ref(f"S{n + 1}"), ref(f"S{n + 1}")]} for n in range(count)} | {f"S{count}": STRING}
    assert mark_costly(schemas)
    operation = posting(record(a=ref("S0"), b=INTEGER))
    assert "`body.b` must be of type integer" in refusal(operation, {"body": {"a": 1, "b": ""}}, schemas)


@pytest.mark.parametrize("last", [STRING, record(next=ref("S0"))], ids=["chain", "cycle"])
def test_unions_that_overlap_at_each_level_are_checked_only_near_the_top(last):
    members = [ref(f"S{n + 1}") for n in range(45)]
    schemas = {f"S{n}": {"anyOf": [record(next=m), record(["next"], next=m)]} for n, m in enumerate(members)}
    schemas["S45"] = dict(last)
    assert mark_costly(schemas)
    assert check(posting(ref("S0")), {"body": nested(45, 1)}, schemas)
    assert "must be of type object" in refusal(posting(ref("S0")), {"body": {"next": 1}}, schemas)


def test_unions_whose_members_differ_are_checked_at_any_depth():
    schemas = {
        f"S{n}": {"anyOf": [record(next=ref(f"S{n + 1}")), record(["b"], b=ref(f"S{n + 1}"))]} for n in range(45)
    }
    schemas["S45"] = STRING
    assert mark_costly(schemas) == []
    assert refusal(posting(ref("S0")), {"body": nested(45, 1)}, schemas)


def test_invoke_takes_bare_and_prefixed_names():
    operation = posting({}, *SHARED, parameter("body", argument="query.body"), parameter("limit"))
    arguments = from_invoke(operation, {"path.id": "p", "body": "x", "query.limit": "3"}, [1])
    assert check(operation, arguments) == {"path.id": "p", "query.body": "x", "limit": "3", "body": [1]}
    assert "Write `path.id` or `query.id`" in refusal(operation, from_invoke(operation, {"id": "p"}, UNSET))


@pytest.mark.parametrize(
    ("parameters", "said"), [({"limit": 1, "query.limit": 2}, "given twice"), ({"body": {}}, "as `requestBody`")]
)
def test_invoke_refuses_unclear_parameters(parameters, said):
    with pytest.raises(BridgeError, match=said):
        from_invoke(posting({}, parameter("limit")), parameters, UNSET)


def test_a_json_string_keeps_to_the_nesting_that_is_set():
    checker = ArgumentChecker(posting(array({})), {})
    assert checker.check({"body": "[[[]]]"}, 3) == {"body": [[[]]]}
    with pytest.raises(BridgeError, match="SPECBRIDGE_MAX_NESTING is 3"):
        checker.check({"body": "[[[[]]]]"}, 3)


@pytest.mark.parametrize(("name", "meant"), [("dryRun", "~dry_run"), ("dry_run", "~dry_run"), ("select", "~select")])
def test_a_misplaced_control_field_is_pointed_to_its_place(name, meant):
    assert f"The control field is `{meant}`" in refusal(taking(), {name: True})
    for spelling in (name, meant):
        with pytest.raises(BridgeError, match="beside `parameters`"):
            from_invoke(taking(), {spelling: True}, UNSET)
    assert from_invoke(taking(parameter(name)), {name: "x"}, UNSET) == {name: "x"}
