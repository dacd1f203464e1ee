import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.replies.filters import filter_reply
from tests.replies.samples import BIG, CONTENT, SHOP, containers, encoded, refusal, wire
from tests.seeded import seeded


def numbers(**arguments):
    return [item["id"] - BIG for item in filter_reply(CONTENT, "items", page_size=50, **arguments).items]


def test_items_come_in_pages():
    assert wire(filter_reply(CONTENT, "items", page=4, page_size=8)) == {
        "page": 4,
        "pageSize": 8,
        "total": 30,
        "totalPages": 4,
        "items": SHOP["items"][24:],
        "strategy": "memory",
    }
    assert filter_reply(CONTENT, "items", page=9).items == []
    assert len(filter_reply(encoded(list(range(99))), page_size=1000).items) == 50


def test_search_looks_in_every_value_but_not_in_keys():
    assert numbers(search="TREE 29") == [29]
    assert numbers(search=str(BIG + 7)) == [7]
    assert numbers(search="u2", condition="price < 10") == [2, 5]
    assert numbers(search="login") == []


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (f"id = {BIG + 1}", [1]),
        ("price>=42", [28, 29]),
        ("price == 3", [2]),
        ("price <= 1.5", [0, 1]),
        ("name = 'Tree 3'", [3]),
        ("name > Tree 8", [9]),
        ("name contains ee 17", [17]),
        ("name contains a=b", []),
        ("sold != true", list(range(1, 30, 2))),
        ("owner.login = u0", list(range(0, 30, 3))),
    ],
)
def test_a_condition_picks_items(condition, expected):
    assert numbers(condition=condition) == expected


def test_amounts_in_strings_are_ordered_as_numbers_and_a_missing_member_is_null():
    content = encoded([{"n": "9"}, {"n": "10"}, {"n": None}, {}, 4])
    assert filter_reply(content, condition="n > 9").items == [{"n": "10"}]
    assert filter_reply(content, condition="n != null").items == [{"n": "9"}, {"n": "10"}]


def test_a_text_reply_is_searched_by_line():
    assert filter_reply(encoded("ok\nERROR: disk\nok"), search="error").items == [{"line": 2, "text": "ERROR: disk"}]


def test_mistakes_say_how_to_correct_them():
    assert "one of: `items`" in refusal(filter_reply, CONTENT)
    assert "Did you mean `price`?" in refusal(numbers, condition="prise > 1")
    assert "`field op value`" in refusal(numbers, condition="cheap")
    assert "start at 1" in refusal(numbers, page=0)


def test_a_string_in_a_reply_is_searched_by_line():
    assert filter_reply(encoded({"log": "ok\nERROR"}), "log", "error").items == [{"line": 2, "text": "ERROR"}]


def test_a_search_that_finds_no_line_is_not_a_mistake_in_the_condition():
    assert filter_reply(encoded("a\nb"), search="c", condition="line > 1").total == 0


COMPARISONS = {"=": operator.eq, "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
amounts = st.integers() | st.floats(-1e15, 1e15)


@seeded
@given(st.lists(amounts, min_size=1), st.sampled_from(list(COMPARISONS)), amounts, st.sampled_from(["", " "]))
def test_a_condition_on_numbers_agrees_with_arithmetic(values, sign, operand, gap):
    content = encoded([{"a": {"n": value}} for value in values])
    result = filter_reply(content, condition=f"a.n{gap}{sign}{gap}{operand}")
    assert result.total == sum(COMPARISONS[sign](value, operand) for value in values)


@seeded
@given(
    st.lists(containers, max_size=3),
    st.lists(st.sampled_from([*"a0.[]\\'\"=!<> ٣²", " contains ", "1e9999", "-", "null", "\ud800"]), max_size=7).map(
        "".join
    ),
)
def test_any_condition_gives_some_of_the_items_or_a_clear_error(items, condition):
    try:
        result = filter_reply(encoded(items), condition=condition)
    except BridgeError as error:
        assert error.body.message.startswith(("`filter` is", "No item has"))
    else:
        assert all(item in items for item in result.items) and result.total == len(result.items)
