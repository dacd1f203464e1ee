import json

import pytest

from app.replies.selection import apply_if_quick, apply_selection, compile_selection, select
from tests.replies.samples import BIG, CONTENT, encoded, refusal


def selected(expression, content=CONTENT):
    return json.loads(select(content, compile_selection(expression)))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("items[?price > `42`].{id: id, by: owner.login}", [{"id": BIG + 29, "by": "u2"}]),
        (f"items[?id == `{BIG + 1}`].name", ["Tree 1"]),
        ("join(', ', sort_by(items, &price)[:2].name)", "Tree 0, Tree 1"),
        ("length(items)", 30),
        ("absent", None),
        ("items[?name > `1`]", []),
    ],
)
def test_an_expression_picks_from_the_reply(expression, expected):
    assert selected(expression) == expected


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("items[", "not JMESPath"),
        ("$.items", "not JMESPath"),
        ("", "not JMESPath"),
        ("items[?lenght(name) > `1`]", "Did you mean `length`?"),
        ("join(items)", "takes 2"),
        ("items[::0]", "step of 0"),
        ("(" * 1500 + "a" + ")" * 1500, "nested too deeply"),
        ("a" * 5000, "limit of 4000"),
    ],
    ids=range(8),
)
def test_a_bad_expression_is_refused_before_there_is_a_reply(expression, advice):
    assert advice in refusal(compile_selection, expression)


def test_a_type_error_names_the_function_without_quoting_the_reply():
    assert "abs() takes number, not array" in refusal(selected, "abs(items)")


@pytest.mark.parametrize(
    "expression",
    [
        "|".join(["[@,@]"] * 60),
        "|".join(["[@,@][]"] * 60),
        "|".join(["{a:@,b:@}"] * 60),
        "|".join(["to_string([@])"] * 60),
        "join(to_string(@), @)",
        "[*].[`" + json.dumps("x" * 3000) + "`]",
        "[*].{" + "k" * 3000 + ": @}",
        "map(&'" + "x" * 3000 + "', @)",
    ],
    ids=["lists", "flattening", "objects", "escaping", "join", "literals", "keys", "map"],
)
def test_an_expression_that_multiplies_the_reply_is_refused(expression):
    assert "budget" in refusal(selected, expression, encoded(["word"] * 5000))


def test_reshaping_every_item_of_a_long_reply_is_within_the_budget():
    content = encoded([{"id": n, "text": "x" * 500} for n in range(10_000)])
    assert len(selected("{all: [].{key: id, whole: @}}", content)["all"]) == 10_000


@pytest.mark.parametrize(
    "expression", ["body.id", "items[].nmae", "items[99]", "{id: body.id}", "items[].{a: nmae}", "[*].id", "total[0]"]
)
def test_a_selection_that_matches_nothing_says_so_with_the_keys(expression):
    result = apply_selection(CONTENT, compile_selection(expression))
    assert (result.matched, result.reply_type, result.keys) == (False, "object", ["total", "meta", "items"])


@pytest.mark.parametrize(
    ("expression", "reply"),
    [
        ("next", {"next": None}),
        ("items[].id", {"items": []}),
        ("[?id > `1`]", [{"id": 1}, {}]),
        ("[].id", [{"id": None}, {}]),
        ("{a: id, b: absent}", {"id": 0}),
    ],
)
def test_a_real_null_or_empty_list_is_a_match(expression, reply):
    assert apply_selection(encoded(reply), compile_selection(expression)).matched


def test_an_array_offers_the_keys_of_its_items():
    result = apply_selection(encoded([{"id": 1}, {"name": "a"}]), compile_selection("items[].id"))
    assert (result.matched, result.reply_type, result.keys) == (False, "array", ["id", "name"])


def test_only_a_small_selection_of_a_small_reply_is_quick():
    assert apply_if_quick(CONTENT, compile_selection("items[:2].name")).json == b'["Tree 0","Tree 1"]'
    for costly in ("@" + "|[*]" * 300, " && ".join(["@ == @"] * 100)):
        assert apply_if_quick(encoded([0] * 1000), compile_selection(costly)) is None
    assert apply_if_quick(encoded([0] * 100_000), compile_selection("[0]")) is None


@pytest.mark.parametrize("expression", ["to_string(&a)", "contains(@, &a)", "&a", "[&a]", "map(&a, &b)"])
def test_a_misplaced_expression_reference_is_refused_before_there_is_a_reply(expression):
    assert "`&` belongs only in" in refusal(compile_selection, expression)


@pytest.mark.parametrize("expression", ["map(@, @)", "max_by(items, @)"])
def test_a_missing_expression_reference_is_a_clear_error(expression):
    assert "does not fit" in refusal(selected, expression)
