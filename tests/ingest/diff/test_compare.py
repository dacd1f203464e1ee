import pytest

from ingest.pipeline import compare
from ingest.rows import Limits
from tests.ingest.builders import openapi, operation, parameter, posting, ref, rows, source

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def between(old, new):
    return compare(source(old), source(new), Limits())


def breaks(old, new):
    return [each.message for each in between(old, new).differences if each.breaking]


def holding(leaf):
    """The schema is reached through a cycle of two others."""
    schemas = {
        "Tree": {"properties": {"branches": {"type": "array", "items": ref("Branch")}}},
        "Branch": {"allOf": [{"properties": {"tree": ref("Tree"), "leaf": ref("Leaf")}}]},
        "Leaf": leaf,
    }
    return openapi(posting(ref("Tree")) | {"/other": {"get": operation()}}, schemas=schemas)


@pytest.mark.parametrize(
    ("wide", "narrow", "message"),
    [
        ({"type": "number"}, WHOLE, "` no longer takes the type number."),
        (TEXT | {"nullable": True}, TEXT, "` no longer takes the type null."),
        ({"oneOf": [TEXT, WHOLE]}, TEXT, "` no longer takes the type integer."),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, '` no longer takes "b".'),
        (TEXT, TEXT | {"enum": ["a"]}, '` now takes only "a".'),
        (WHOLE | {"maximum": 9}, WHOLE | {"maximum": 5}, "` now has maximum 5 (it was 9)."),
        ({"minimum": 0}, {"minimum": 0, "exclusiveMinimum": True}, "` now has exclusiveMinimum 0."),
        (TEXT, TEXT | {"pattern": "^a"}, "` has a new `pattern` rule."),
        ({"properties": {"a": TEXT}}, {"properties": {"a": TEXT}, "required": ["a"]}, ".a` is now required."),
        ({"properties": {"a": TEXT, "b": TEXT}}, {"properties": {"a": TEXT}}, ".b` was removed."),
    ],
)
def test_narrowing_breaks_and_widening_does_not(wide, narrow, message):
    assert breaks(holding(wide), holding(narrow)) == [f"`body.branches[].leaf{message}"]
    widened = between(holding(narrow), holding(wide))
    assert (widened.changed, [each.breaking for each in widened.differences]) == (["POST /trees"], [False])


def test_a_required_read_only_property_breaks_nothing():
    marked = {"properties": {"id": TEXT | {"readOnly": True}}, "required": ["id"]}
    assert breaks(holding({"properties": {}}), holding(marked)) == []


def getting(path, *parameters):
    return openapi({path: {"get": operation(operationId="list", parameters=list(parameters))}})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (getting("/a"), openapi(), "The tool was removed."),
        (getting("/a"), getting("/b"), "The tool moved to GET /b, which has another tool path."),
        (getting("/a/{x}"), getting("/a/{y}"), "The argument `x` is now `y`."),
        (getting("/a", parameter("q")), getting("/a"), "The argument `q` was removed."),
        (getting("/a"), getting("/a", parameter("q", required=True)), "The required argument `q` was added."),
        (getting("/a", parameter("q")), getting("/a", parameter("q", required=True)), "`q` is now required."),
        (
            openapi(posting(TEXT)),
            openapi(posting(TEXT, "text/plain")),
            "The body is now sent as text/plain, not application/json.",
        ),
    ],
)
def test_what_breaks_callers(old, new, message):
    assert breaks(old, new) == [message]


def test_a_first_upload_only_adds():
    comparison = compare(None, source(getting("/a")), Limits())
    assert (comparison.added, [each.breaking for each in comparison.differences]) == (["GET /a"], [False])


def test_digests_change_with_what_an_operation_reaches_and_nothing_else():
    def digests(leaf):
        return [each.digest for each in rows(holding(leaf)).endpoints]

    first, reordered, reworded = (
        digests({"type": "string", "title": "A"}),
        digests({"title": "A", "type": "string"}),
        digests({"type": "string", "title": "B"}),
    )
    assert first == reordered
    assert [a == b for a, b in zip(first, reworded, strict=True)] == [False, True]


def test_an_operation_is_still_itself_when_a_twin_comes_or_goes():
    alone = openapi({"/t/{x}": {"get": operation()}})
    with_twin = openapi({"/t/{y}": {"get": operation()}, "/t/{x}": {"get": operation()}})
    came, went = between(alone, with_twin), between(with_twin, alone)
    assert (came.added, came.removed, went.added, went.removed) == (["GET /t/{y}"], [], [], ["GET /t/{y}"])


def served(*urls, scheme=None):
    schemes = {"securitySchemes": {"key": scheme or KEY}}
    servers = [{"url": url} for url in urls or ["https://a.example"]]
    return openapi({"/a": {"get": operation()}}, servers=servers, components=schemes, security=[{"key": []}])


KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}


@pytest.mark.parametrize(
    ("new", "breaking", "message"),
    [
        (served("https://b.example"), True, "The server is now https://b.example. It was https://a.example."),
        (served("https://a.example/v2"), False, "The server is now https://a.example/v2. It was https://a.example."),
        (served("https://a.example", "https://b.example"), False, "The other servers are now: https://b.example."),
        (
            served(scheme=KEY | {"in": "query"}),
            True,
            "The security scheme `key` is now apiKey, in the query X-Key. It was apiKey, in the header X-Key.",
        ),
        (served(scheme=KEY | {"description": "Ours."}), False, "The security scheme `key` is described differently."),
    ],
)
def test_servers_and_security_schemes_are_compared(new, breaking, message):
    found = between(served(), new).differences
    assert [(each.endpoint, each.breaking, each.message) for each in found] == [("*", breaking, message)]
