"""Queries made of operators, against what the operators mean."""

from itertools import permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.search.syntax import MAX_CHARACTERS, parse
from benchmarks.harness.memory_catalog import MemoryCatalog, document, found
from tests.seeded import examples, seeded

WORDS = ["walnut", "juniper", "sycamore"]
METHODS = ["GET", "PUT", "DELETE"]
TAGS = ["north", "far south"]
SUMMARIES = [words for length in (1, 2, 3) for words in permutations(WORDS, length)]
ENDPOINTS = {
    f"{method} /n{number}": {"summary": " ".join(words), "tags": [tag]}
    for number, (method, tag, words) in enumerate(product(METHODS, TAGS, SUMMARIES[::3]))
}

phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
signs = st.sampled_from(["", "+", "-"])
terms = st.one_of(
    st.tuples(st.sampled_from("+-"), st.just(""), phrases),
    st.tuples(signs, st.just("summary"), phrases),
    st.tuples(signs, st.just("method"), st.sampled_from(METHODS)),
    st.tuples(signs, st.just("tag"), st.sampled_from(TAGS)),
)
PIECES = [*'+-"*?~:/\\. \t\n\0a1_天İß\u0301\ud800', "method:", "summary:", "path:", "~2"]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    catalog = MemoryCatalog()
    catalog.put(document(ENDPOINTS, "Trees"))
    return catalog.index(tmp_path_factory.mktemp("index"))


def written(sign, field, value, is_quoted):
    return sign + (f"{field}:" if field else "") + (f'"{value}"' if is_quoted or " " in value else value)


def holds(name, field, value):
    if field == "method":
        return name.startswith(value)
    return value in ENDPOINTS[name]["tags" if field == "tag" else "summary"]


def passes(name, chosen):
    """A sign requires or excludes. Without one, any of a field's values will do."""
    unsigned = {field for sign, field, _ in chosen if not sign}
    return all(holds(name, field, value) == (sign == "+") for sign, field, value in chosen if sign) and all(
        any(holds(name, field, value) for sign, other, value in chosen if not sign and other == field)
        for field in unsigned
    )


@examples(200)
@given(
    st.lists(terms, min_size=1, max_size=4),
    st.booleans(),
    st.sampled_from([" ", "  ", "\t", "\n", "\xa0"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_operators_select_what_they_say_however_they_are_spelled(index, chosen, is_quoted, space, case):
    query = case(space.join(written(*term, is_quoted) for term in chosen))
    assert set(found(index, query)) == {name for name in ENDPOINTS if passes(name, chosen)}


@seeded
@given(st.lists(st.sampled_from([*WORDS, "e-mail", "-5", "+1", "C++", "a:b", "why?", "5~10", "-", "/a/{b}", "tag:"])))
def test_what_is_not_clearly_an_operator_is_text(words):
    request = parse(" ".join(words[:50]))
    assert request.prose.split() == words[:50]
    assert not (request.alternatives or request.filters.required or request.filters.excluded)


@examples(300)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from([1, 1, 500]))
def test_any_text_is_a_query_of_bounded_size(text, repeats):
    request = parse(text * repeats)
    assert len((request.prose + request.exact).encode().decode()) <= MAX_CHARACTERS + 2
    assert request.patterns <= 4
