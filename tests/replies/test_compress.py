import pytest

from app.replies.compress import compress
from tests.replies.samples import BIG, CONTENT, SHOP, encoded, refusal, wire


def test_first_of_array_keeps_one_item_and_the_count():
    assert compress(CONTENT, "first_of_array", "items").body == {
        "compressed": {"type": "array", "length": 1, "original": 30, "item": SHOP["items"][0]}
    }
    assert compress(b"[]", "first_of_array").body == {"compressed": {"type": "array", "length": 0, "original": 0}}


@pytest.mark.parametrize(
    ("head", "tail", "sample"), [(2, 1, [0, 1, 4]), (2, 0, [0, 1]), (0, 2, [3, 4]), (4, 9, [0, 1, 2, 3, 4])]
)
def test_sample_array_keeps_the_ends_without_repeating_an_item(head, tail, sample):
    result = compress(b"[0,1,2,3,4]", "sample_array", None, head, tail).body["compressed"]
    assert (result["sample"], result["skipped"]) == (sample, 5 - len(sample))


def test_truncate_strings_cuts_between_characters_at_any_depth():
    content = encoded({"a": ["日本語です", "ok"], "n": BIG})
    assert compress(content, "truncate_strings", string_length=2).body == {"a": ["日本...", "ok"], "n": BIG}


def test_keys_only_replaces_values_with_their_types():
    assert compress(CONTENT, "keys_only").body == {
        "total": "number",
        "meta": {"a.b": "number", "next": "null"},
        "items": "array",
    }
    assert compress(b'[{"a":true},{"a":false}]', "keys_only").body == [{"a": "bool"}]


def test_select_keys_reaches_nested_members_and_names_those_it_missed():
    result = compress(CONTENT, "select_keys", "items", select_keys=["id", "owner.login", "colour"])
    assert result.body[1] == {"id": BIG + 1, "owner.login": "u1"}
    assert result.hint.startswith("No item has `colour`.")
    assert compress(CONTENT, "select_keys", "meta", select_keys=["a.b"]).body == {"a.b": 1}


def test_a_null_result_is_still_a_body():
    assert wire(compress(CONTENT, "truncate_strings", "meta.next")) == {"body": None}


def test_mistakes_say_which_arrays_and_keys_there_are():
    assert "one of: `items`" in refusal(compress, CONTENT, "sample_array")
    assert "one of: `items`" in refusal(compress, CONTENT, "select_keys", select_keys=["id"])
    assert "Did you mean `name`?" in refusal(compress, CONTENT, "select_keys", "items", select_keys=["nmae"])
    assert "`id`, `name`" in refusal(compress, CONTENT, "select_keys", "items")
