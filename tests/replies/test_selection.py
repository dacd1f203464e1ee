import json

import pytest

from app.replies.selection import compile_selection, select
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
