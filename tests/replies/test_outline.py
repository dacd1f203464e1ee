import json

import msgspec
import pytest

from app.replies.outline import outline
from tests.replies.samples import CONTENT, SHOP, encoded, refusal, wire


def nested(depth, wrap):
    value = 1
    for _ in range(depth):
        value = wrap(value)
    return value


def test_an_outline_gives_the_shape_and_the_way_in():
    result = wire(outline(CONTENT))["outline"]
    assert (result["type"], result["size"], result["depth"]) == ("object", len(CONTENT), 4)
    assert result["lineCount"] == len(json.dumps(SHOP, indent=2).splitlines())
    assert result["keys"] == ["total", "meta", "items"]
    assert result["schemaHint"] == "{total,meta:{a.b,next},items:[{id,name,price,sold,owner:{login}}]}"
    assert result["navigationHints"]["arrayPaths"] == [{"path": "items", "length": 30, "itemType": "object"}]
    first = result["structure"]["structure"]["items"]["sampleItems"][0]
    assert first["structure"]["id"] == {"type": "number", "value": str(2**64 + 1)}


def test_depth_and_samples_follow_the_arguments():
    result = outline(encoded([[1], [2], [3]]), max_depth=1, max_array_items=2).outline
    assert (result.item_count, result.item_type) == (3, "array")
    assert [(node.item_count, node.sample_items) for node in result.structure.sample_items] == [(1, []), (1, [])]


def test_the_longest_array_is_named_first_however_many_keys_precede_it():
    reply = {f"key{n}": [n] for n in range(500)} | {"data": {"rows": list(range(99))}}
    assert outline(encoded(reply)).outline.navigation_hints.array_paths[0].path == "data.rows"


def test_the_hint_gives_up_inner_keys_before_outer_ones():
    reply = {"items": [{f"field{n}": n for n in range(90)}]} | dict.fromkeys("abcdefghijklmnopqrstuvwxyz")
    assert outline(encoded(reply)).outline.schema_hint.endswith("field19,+70 more}]," + ",".join(list(reply)[1:]) + "}")


def test_a_number_beyond_any_float_does_not_cost_the_outline():
    assert outline(b"[1e999]").outline.structure.sample_items[0].value == "1e999"


def test_a_text_reply_counts_its_own_lines():
    result = outline(encoded("a\r\nb\nc\n")).outline
    assert (result.type, result.line_count) == ("string", 3)


@pytest.mark.parametrize(
    "reply",
    [
        {f"key{n}": [{"a": n}] for n in range(5000)},
        {"😀" * 5000 + str(n): "\x00" * 5000 for n in range(20)},
        [{f"k{n}": {f"m{m}": [m] for m in range(40)} for n in range(40)}] * 5,
        {"": {"": [[]] * 500}},
        "\x00" * 100_000,
        nested(200, lambda inner: [inner]),
        nested(200, lambda inner: {"key" * 20: inner}),
    ],
    ids=["many keys", "huge keys", "wide", "empty keys", "text", "deep arrays", "deep objects"],
)
def test_an_outline_stays_near_two_kilobytes(reply):
    assert len(msgspec.json.encode(outline(encoded(reply), max_depth=1000, max_array_items=1000))) <= 2100


@pytest.mark.parametrize("content", [b"[" * 50_000 + b"]" * 50_000, b"9" * 5000], ids=["nesting", "number"])
def test_json_beyond_the_decoder_is_a_clear_error(content):
    assert "read in parts" in refusal(outline, content)
