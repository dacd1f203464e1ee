"""Whatever a server gives as a tool's schemas, the tool can be listed, described and checked."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.providers.declared.provider import tool_in
from app.providers.declared.tool import DeclaredDescription
from app.runtime.places import Target
from app.runtime.registry.reading import Declarations, read_listing
from app.schemas.views.plain import Dialect
from tests.seeded import examples

NAMES = st.sampled_from(["a", "b", "body", "select", "cursor", "~x", "é/~ ", ""])
REFERENCES = st.sampled_from(["#", "#/$defs/a", "#/definitions/b", "#/properties/a", "other.json"])
TYPES = st.sampled_from(["object", "array", "string", "integer", "null", "file"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 5) | NAMES | TYPES | st.sampled_from(["3", "[1]", "{", "(["]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
PLAIN = ["type", "enum", "const", "default", "required", "pattern", "minimum", "readOnly", "description", "items"]


def with_keywords(inner):
    entry = st.one_of(
        st.tuples(st.sampled_from(["properties", "properties", "$defs", "definitions"]), st.dictionaries(NAMES, inner)),
        st.tuples(st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]), st.lists(inner, max_size=3)),
        st.tuples(st.sampled_from(["items", "not", "additionalProperties", "if"]), inner),
        st.tuples(st.sampled_from(PLAIN), VALUES),
        st.tuples(st.just("required"), st.lists(NAMES, max_size=2)),
        st.tuples(st.just("$ref"), REFERENCES),
        st.tuples(st.just("type"), TYPES),
    )
    return st.lists(entry, max_size=4).map(dict)


SCHEMAS = with_keywords(st.recursive(st.booleans() | with_keywords(st.booleans()), with_keywords, max_leaves=6))


def described(takes, gives=None):
    page = msgspec.json.encode([{"name": "t", "inputSchema": takes, "outputSchema": gives}])
    [listed] = read_listing("m", Declarations([page]), 10).tools
    tool, target = tool_in(listed.detail), Target(path="m/t", kind="mcp", summary="", effect="read")
    return tool, DeclaredDescription(tool, target, None, "", None)


@examples(60)
@given(SCHEMAS, SCHEMAS, st.dictionaries(NAMES, VALUES, max_size=3))
def test_any_schema_can_be_shown_and_checked_against(takes, gives, arguments):
    tool, description = described(takes, gives)
    for is_strict in (False, True):
        assert description.portable(Dialect(is_strict)).schema["type"] == "object"
    assert description.input_schema(brief=True)["type"] == "object"
    msgspec.json.encode([description.output_schema(), description.example(), tool.checker.is_quick(arguments)])
    try:
        checked = tool.checker.check(arguments, 10)
    except BridgeError as error:
        assert error.body.reason == "bad_arguments" and "`" in str(error)
    else:
        assert tool.checker.check(checked, 10) == checked


def test_a_schema_that_would_take_forever_is_not_validated_with():
    links = {f"n{n}": {"anyOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2, "minProperties": 0} for n in range(60)}
    for top in ("n0", "n3", "n7"):
        tool, _ = described({"$ref": f"#/$defs/{top}", "$defs": links | {"n60": {"required": ["never"]}}})
        assert tool.checker.check({"a": 1}, 10) == {"a": 1}


def test_a_large_schema_is_cut_for_models():
    wide = {"properties": {f"field{n}": {"type": "string", "description": "Words " * 20} for n in range(400)}}
    _, description = described(wide, wide)
    views = description.input_schema(brief=True), description.output_schema(), description.portable(Dialect()).schema
    assert all(len(msgspec.json.encode(view)) < 17_000 for view in views)
    assert len(description.input_schema()["properties"]) == 400


def test_a_closed_property_may_refer_to_its_parent():
    parent = {"properties": {"id": {"type": "integer"}, "next": {"$ref": "#", "additionalProperties": False}}}
    assert described(parent)[0].checker.check({"id": "1"}, 10) == {"id": 1}
