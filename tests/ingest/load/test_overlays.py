import json

import pytest

from ingest.export import bundled
from ingest.pipeline import read_document
from ingest.rows import IngestError, Limits, Source

HEAD = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": {}}


def overlay(*actions, version="1.1.0"):
    return {"overlay": version, "info": {"title": "Fixes", "version": "1"}, "actions": list(actions)}


def applied(value, *actions, version="1.1.0"):
    """What becomes of a value at `$['x-v']`, and the reasons of the problems. In a path, V stands for that place."""
    actions = [{k: v.replace("V", "$['x-v']") if k in ("target", "copy") else v for k, v in a.items()} for a in actions]
    source = Source(json.dumps(HEAD | {"x-v": value}).encode(), overlays=[overlay(*actions, version=version)])
    return json.loads(bundled(source, Limits())).get("x-v"), [p.reason for p in read_document(source).problems]


@pytest.mark.parametrize(
    ("before", "action", "after"),
    [
        (
            {"a": 1, "b": {"c": [1]}},
            {"target": "V", "update": {"a": None, "b": {"c": [2], "d": 3}}},
            {"a": None, "b": {"c": [1, 2], "d": 3}},
        ),
        ([1], {"target": "V", "update": [2, 3]}, [1, 2, 3]),
        ([1], {"target": "V", "update": {"a": 1}}, [1, {"a": 1}]),
        ({"a": "old"}, {"target": "V.a", "update": False}, {"a": False}),
        ([{"n": 1}, {"n": 2}], {"target": "V[?@.n == 2]", "update": {"m": 0}}, [{"n": 1}, {"n": 2, "m": 0}]),
        (list(range(12)), {"target": "V[?@ != 5]", "remove": True}, [5]),
        ([1, 2, 3], {"target": "V[0, 0, -1, 2]", "remove": True}, [2]),
        ({"a": {"a": {"a": 1}}, "b": 2}, {"target": "V..a", "remove": True}, {"b": 2}),
        ({"a": 1}, {"target": "V.a", "remove": False}, {"a": 1}),
        ({"a": 1}, {"target": "V.a", "remove": True, "update": 2}, {}),
        (
            {"a": {"n": [1]}, "b": {"m": 2}},
            {"target": "V.*", "copy": "V.a"},
            {"a": {"n": [1, 1]}, "b": {"m": 2, "n": [1]}},
        ),
    ],
)
def test_actions(before, action, after):
    assert applied(before, action) == (after, [])


def test_each_target_gets_a_value_of_its_own_and_actions_build_on_each_other():
    actions = {"target": "V.*", "update": {"tags": ["x"]}}, {"target": "V.a.tags", "update": "y"}
    assert applied({"a": {}, "b": {}}, *actions) == ({"a": {"tags": ["x", "y"]}, "b": {"tags": ["x"]}}, [])


def test_a_change_reaches_only_one_use_of_a_yaml_anchor():
    text = b"openapi: 3.1.0\ninfo: {title: a, version: '1'}\npaths:\n  /a: &same {get: {summary: Old}}\n  /b: *same\n"
    fix = overlay({"target": "$.paths['/b'].get.summary", "update": "New"})
    assert [each.summary for each in read_document(Source(text, overlays=[fix])).operations] == ["Old", "New"]


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ({"target": "V.gone", "remove": True}, "overlay_unmatched"),
        ({"target": "V.*", "update": {"n": 1}}, "overlay_conflict"),
        ({"target": "V", "update": {"new": 1, "a": {"type": ["string", "null"]}}}, "overlay_conflict"),
        ({"target": "V.a", "update": "text"}, "overlay_conflict"),
        ({"target": "V.a", "copy": "V.*"}, "overlay_conflict"),
        ({"target": "V.a", "copy": "V.gone"}, "overlay_conflict"),
    ],
)
def test_an_action_that_does_not_fit_is_reported_and_costs_only_itself(action, reason):
    after = applied({"a": {"type": "string"}, "b": 1}, action, {"target": "V.b", "update": 2})
    assert after == ({"a": {"type": "string"}, "b": 2}, [reason])


def test_version_one_lets_a_value_change_its_shape():
    action = {"target": "V", "update": {"type": ["string", "null"], "kept": None}}
    after = applied({"type": "string", "kept": {"a": 1}}, action, version="1.0.0")
    assert after == ({"type": ["string", "null"], "kept": {"a": 1}}, [])


def test_a_reference_that_an_overlay_mends_is_no_problem_any_more():
    get = {"get": {"parameters": [{"$ref": "gone.yaml"}], "responses": {"200": {"$ref": "lost.yaml"}}}}
    content = json.dumps(HEAD | {"paths": {"/a": get}}).encode()
    fix = overlay({"target": "$.paths.*.get.parameters", "remove": True})
    assert [p.details["reference"] for p in read_document(Source(content, overlays=[fix])).problems] == ["lost.yaml"]


@pytest.mark.parametrize(
    ("actions", "line", "words"),
    [
        ("- target: $.info\n  updates: {}", 4, "Did you mean `update`?"),
        ("- target: $.paths.*.get.x-internal\n  remove: true", 3, "Write `['x-internal']`"),
        ("- target: $.paths./pets.get\n  remove: true", 3, "Write `['/pets']`"),
        ("- target: $.info\n  remove: yes", 4, "`true` or `false`"),
        ("- target: $.info", 3, "does nothing"),
        ("- target: $\n  remove: true", 3, "cannot be removed"),
        ("- target: $.a\n  copy: $.b", 4, "version 1.1"),
        ("- target: $.a\n  remove: true\n  target: $.b", 5, "written twice"),
        ("- target: $.a\n remove: true", 4, "Broken YAML"),
        ("", 2, "at least one action"),
    ],
)
def test_a_mistake_is_refused_with_its_line(actions, line, words):
    with pytest.raises(IngestError) as refusal:
        read_document(Source(json.dumps(HEAD).encode(), overlays=[f"overlay: 1.0\nactions:\n{actions}"]))
    assert (refusal.value.reason, refusal.value.details["line"]) == ("bad_overlay", line)
    assert words in str(refusal.value)


def test_copies_cannot_blow_a_document_up():
    doubling = [{"target": "$['x-v']", "copy": "$['x-v']"}] * 60
    with pytest.raises(IngestError, match="SPECBRIDGE_MAX_ALIAS_EXPANSION"):
        read_document(Source(json.dumps(HEAD | {"x-v": [1]}).encode(), overlays=[overlay(*doubling)]))
