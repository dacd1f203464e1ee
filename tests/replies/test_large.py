"""Read in pieces, a reply gives what it gives when it is decoded at once, in a fraction of the memory."""

import json
import pickle
import tracemalloc
from functools import partial
from unittest.mock import patch

import jmespath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.replies import interpreter, large, lines, writing
from app.replies.compress import compress
from app.replies.filters import filter_reply
from app.replies.outline import outline
from app.replies.selection import apply_selection, compile_selection, select
from app.replies.slices import slice_reply
from tests.replies.samples import encoded, refusal, wire
from tests.seeded import seeded

texts = st.text('ab,]}"\\\r\né😀', max_size=12)
replies = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | texts,
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["a", "b", 'c"]', "d"]), inner),
    max_leaves=25,
)
spellings = st.fixed_dictionaries({"ensure_ascii": st.booleans(), "indent": st.sampled_from([None, 1])})
piece_sizes = st.integers(16, 48)

EXPRESSIONS = [
    *("@", "a", "a.b", "[0]", "[-1]", "[1:]", "[::-2]", "[5:1:-1]", "[:2]", "[]", "[][]", "[*]", "*", "*.a", "[*].a"),
    *("[?a]", "[?@ == `1`]", "[?@ > 'a']", "[?!@]", "[*].[a, @]", "{x: a, y: @}", "[@, @][]", "a || b", "[0] == [1]"),
    *("length(@)", "keys(@)", "values(@)", "type(@)", "reverse(@)", "to_string(@)", "to_array(@)", "map(&a, @)"),
    *("contains(@, `1`)", "not_null(a, @)", "max(@)", "sum([?type(@) == 'number'])", "merge(@, @)", "@ == [@][0]"),
    *("sort([?type(@) == 'string'])", "min_by(@, &length(to_string(@)))", "avg([?type(@) == 'number'])"),
]


def outcome(function, *arguments, **keywords):
    try:
        return wire(pickle.loads(pickle.dumps(function(*arguments, **keywords))))
    except BridgeError as error:
        return error.body.code


def selected(content, expression):
    result = apply_selection(content, compile_selection(expression))
    return json.loads(result.json), result.matched, result.keys


def readings(content):
    yield outcome(outline, content)
    for path in (None, "a", "1", "-", "a.0", "2.b"):
        yield outcome(filter_reply, content, path, page=2, page_size=2)
        yield outcome(filter_reply, content, path, search="B,")
        yield outcome(filter_reply, content, path, condition="a > a")
        for mode in ("first_of_array", "sample_array", "truncate_strings", "keys_only", "select_keys"):
            yield outcome(compress, content, mode, path, 1, 2, 3, ["a", "b.a"])
        yield outcome(slice_reply, content, path)
    for line in range(1, 30):
        part = outcome(slice_reply, content, line=line, around=1)
        yield part if isinstance(part, str) else (part["slice"]["lines"], part["slice"].get("jsonPath"))
        yield part if isinstance(part, str) else part["slice"]["fragment"].replace("…", "")
    for expression in EXPRESSIONS:
        yield expression, outcome(selected, content, expression)


@seeded
@given(replies, spellings, piece_sizes)
def test_every_tool_gives_the_same_in_pieces_as_whole(reply, spelling, size):
    content = json.dumps(reply, **spelling).encode()
    whole = list(readings(content))
    with patch.object(large, "PIECE_BYTES", size), patch.object(interpreter, "BATCH_COST", size):
        for in_pieces, expected in zip(readings(content), whole, strict=True):
            assert in_pieces == expected


@seeded
@given(replies, piece_sizes)
def test_a_selection_in_pieces_gives_what_the_library_does(reply, size):
    for expression in EXPRESSIONS:
        try:
            expected = jmespath.search(expression, reply)
        except (ValueError, TypeError):
            continue
        with patch.object(large, "PIECE_BYTES", size):
            assert json.loads(select(encoded(reply), compile_selection(expression))) == expected, expression


@seeded
@given(st.text("ab\r\n😀", max_size=80), piece_sizes)
def test_lines_are_folded_alike_wherever_the_pieces_end(text, size):
    expected = [
        part
        for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        for part in ([line] if len(line) <= 6 else [line[start : start + 3] for start in range(0, len(line), 3)])
    ]
    with patch.object(large, "PIECE_BYTES", size), patch.multiple(lines, LONGEST_LINE=6, FOLDED_LINE=3):
        assert list(lines.text_lines(large.load(large.Source(encoded(text))))) == expected


def test_items_deeper_than_the_scanner_matches_are_still_read():
    item = "[" * 30 + "7" + "]" * 30
    content = f"[{','.join([item, '1'] * 1500)}]".encode()
    assert filter_reply(content, page=1500, page_size=2).items == [json.loads(item), 1]


@pytest.mark.parametrize("content", [b"[" + b"1," * 50_000, b'"' + b"a" * 70_000 + b'\\ud800"', b"[" * 70_000], ids=len)
def test_a_large_reply_that_is_not_json_is_a_clear_error(content):
    assert "read in parts" in refusal(outline, content)


LARGE = {
    "objects": lambda: encoded([{"id": number, "tags": [[], {}]} for number in range(12_000)]),
    "digits": lambda: b"[" + b"1," * 200_000 + b"2]",
    "text": lambda: encoded("😀\n" + "1,oak\n" * 60_000),
}
TOOLS = {
    "outline": outline,
    "slice": partial(slice_reply, line=50_000),
    "filter": partial(filter_reply, search="2"),
    "compress": partial(compress, mode="truncate_strings"),
    "select": partial(select, expression=compile_selection("[*]")),
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("kind", LARGE)
def test_a_large_reply_takes_at_most_four_more_times_its_size(kind, tool):
    content = LARGE[kind]()

    def peak():
        tracemalloc.start()
        try:
            TOOLS[tool](content)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with patch.object(large, "PIECE_BYTES", 2048):
        # A first run also counts what is done once: compiling the scanner, and the coverage tool's rewriting of code.
        assert any(peak() < 4 * len(content) for _ in range(3))


@pytest.mark.parametrize("expression", ["sort(@)", "[*].{value: @}", "[@, @, @]"])
def test_a_selection_that_would_not_fit_in_memory_is_refused(expression):
    with patch.object(writing, "_LEAST_ROOM", 0):
        assert "budget of" in refusal(select, b"[" + b"1," * 100_000 + b"2]", compile_selection(expression))
