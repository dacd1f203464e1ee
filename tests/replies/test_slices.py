import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.replies.paths import split_path, write_path
from app.replies.slices import slice_reply
from tests.replies.samples import BIG, CONTENT, SHOP, awkward_text, containers, encoded, refusal, wire
from tests.seeded import seeded

PRETTY = json.dumps(SHOP, indent=2).splitlines()


def test_a_path_gives_the_value_its_lines_and_its_neighbours():
    assert wire(slice_reply(CONTENT, "items.1")) == {
        "slice": {
            "lines": [17, 25],
            "value": SHOP["items"][1],
            "jsonPath": "items.1",
            "context": "object",
            "isComplete": True,
            "nextLine": 26,
            "prevLine": 16,
            "nextPath": "items.2",
            "prevPath": "items.0",
        }
    }


@pytest.mark.parametrize(
    ("path", "value"),
    [("items.-.id", BIG + 29), ("$.items[2].id", BIG + 2), ("items[-2].id", BIG + 28), (r"meta.a\.b", 1), ("$", SHOP)],
)
def test_the_spellings_of_a_path(path, value):
    assert slice_reply(CONTENT, path).slice.value == value


def test_a_line_comes_with_those_around_it_and_its_path():
    result = slice_reply(CONTENT, line=19, around=2).slice
    assert (result.lines, result.fragment) == ((17, 21), "\n".join(PRETTY[16:21]))
    assert (result.json_path, result.is_complete, result.value) == ("items.1.name", False, None)


def test_a_range_that_is_a_whole_value_is_decoded():
    result = slice_reply(CONTENT, line_range="17-25").slice
    assert (result.is_complete, result.value) == (True, SHOP["items"][1])


def test_a_range_stops_at_the_last_line():
    result = slice_reply(CONTENT, line_range="270-9999").slice
    assert (result.lines, result.next_line) == ((270, len(PRETTY)), 0)


def test_a_path_wins_over_a_line_and_a_line_over_a_range():
    assert slice_reply(CONTENT, "total", 9, "1-2").slice.value == 30
    assert slice_reply(CONTENT, None, 9, "1-2", 0).slice.lines == (9, 9)


def test_with_no_position_an_array_gives_its_first_item():
    assert slice_reply(b"[7,8]").slice.value == 7
    assert slice_reply(b'{"a":7}').slice.value == {"a": 7}


def test_a_text_reply_is_read_by_its_own_lines():
    assert slice_reply(encoded("id,name\r\n1,oak\r\n2,elm\r\n"), line_range="2-3").slice.fragment == "1,oak\n2,elm"


def test_one_endless_line_of_text_can_still_be_read_in_parts():
    result = slice_reply(encoded("<p>" * 100_000)).slice
    assert len(result.fragment) < 32_000
    assert result.next_line == result.lines[1] + 1


def test_json_that_indentation_would_blow_up_is_read_by_path_only():
    content = b"[" * 500 + b"1," * 300_000 + b"2" + b"]" * 500
    assert "Use `jsonPath`" in refusal(slice_reply, content, line=1)
    assert slice_reply(content, "0." * 499 + "-").slice.lines == (300_501, 300_501)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"json_path": "item.0"}, "`total`, `meta`, `items`. Did you mean `items`?"),
        ({"json_path": "items.30"}, "from 0 to 29"),
        ({"json_path": "items." + "9" * 5000}, "from 0 to 29"),
        ({"json_path": "total.x"}, "has the type number"),
        ({"line": 0}, f"lines 1 to {len(PRETTY)}"),
        ({"line_range": "900-901"}, f"lines 1 to {len(PRETTY)}"),
        ({"line_range": "9-2"}, "such as `10-40`"),
    ],
)
def test_mistakes_say_how_to_correct_them(arguments, advice):
    assert advice in refusal(slice_reply, CONTENT, **arguments)


@seeded
@given(containers)
def test_lines_and_paths_agree_with_the_printed_reply(reply):
    content = encoded(reply)
    printed = json.dumps(reply, indent=2, ensure_ascii=False).split("\n")
    for number, text in enumerate(printed, 1):
        at_line = slice_reply(content, line=number, around=0).slice
        at_path = slice_reply(content, at_line.json_path or "$").slice
        assert at_line.fragment == text
        assert number in at_path.lines
        first, last = at_path.lines
        written = "".join(line.strip() for line in printed[first - 1 : last]).removesuffix(",")
        assert written.endswith(json.dumps(at_path.value, separators=(",", ": "), ensure_ascii=False))


def read_on(content, json_path):
    part = slice_reply(content, json_path).slice
    yield part.fragment
    while part.next_line:
        part = slice_reply(content, json_path, line_range=f"{part.next_line}-999999").slice
        assert len(json.dumps(part.fragment, ensure_ascii=False).encode()) <= 32 * 1024
        yield part.fragment


@pytest.mark.parametrize("rows", [3000, 9000])
def test_a_long_string_is_read_in_pieces_by_its_own_lines(rows):
    log = "\n".join(f'{number} "é" done' for number in range(rows))
    content = encoded({"job": {"log": log}})
    part = slice_reply(content, "job.log", line_range="2-3").slice
    assert (part.fragment, part.json_path, part.next_line) == ('1 "é" done\n2 "é" done', "job.log", 4)
    assert "\n".join(read_on(content, "job.log")) == log
    assert "\n".join(read_on(encoded(log), "$")) == log


def test_a_long_string_without_breaks_is_folded():
    text = "0123456789" * 4700
    assert "".join(read_on(encoded({"data": text}), "data")).replace("\n", "") == text


@pytest.mark.parametrize("length", [47_000, 470_000])
def test_a_line_with_a_long_string_is_cut_and_says_how_to_read_it(length):
    part = slice_reply(encoded({"a": 1, "data": "x" * length}), line=3).slice
    assert len(part.fragment) < 5000 and "…" in part.fragment
    assert (part.json_path, part.is_complete, "`jsonPath`" in part.hint) == ("data", False, True)


@seeded
@given(st.lists(awkward_text.filter(bool) | st.integers(0, 99), min_size=1, max_size=4))
def test_a_written_path_is_read_back(steps):
    assert split_path(write_path(steps)) == list(map(str, steps))


@seeded
@given(containers, st.text("a0-$.[]\\\n٣", max_size=8))
def test_any_path_gives_a_value_that_its_own_path_gives_too_or_a_clear_error(reply, path):
    try:
        part = slice_reply(encoded(reply), path).slice
    except BridgeError as error:
        assert error.body.message.startswith("Nothing is at")
    else:
        assert slice_reply(encoded(reply), part.json_path or "$").slice == part
