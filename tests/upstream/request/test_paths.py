"""Path keys in the spellings of routers and generators."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.upstream.request import build_request
from tests.ingest.builders import only, parameter, taking
from tests.seeded import examples
from tests.upstream.request.calls import BASE, build, target

SPELLINGS = [
    "{%s}",
    ":%s",
    "<%s>",
    "<int:%s>",
    "{%s:[0-9]{2,4}}",
    "{%s: \\d+}",
    "{%s?}",
    "{{%s}}",
    "(?P<%s>[^/]+)",
    ":%s(\\d+)",
]
VALUES = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=6).filter(
    lambda v: v not in (".", "..")
)
PIECES = [*"/{}:<>()?#&=*+.\\[]% é", "a", "b", "{a}", "{+b}", "(?P<a>", "{?a,b}"]


def filled(path, arguments, **declared):
    parameters = [parameter(name, "path", required=True, **declared) for name in arguments]
    return target(build({"parameters": parameters}, arguments, path=path))


@pytest.mark.parametrize(
    ("path", "declared", "wanted"),
    [
        ("/files/<path:v>", {}, "/files/a/b"),
        ("/files/{v:.*}", {}, "/files/a/b"),
        ("/files/*v", {}, "/files/a/b"),
        ("/files/:v.json", {}, "/files/a%2Fb.json"),
        ("/files/:v-draft", {}, "/files/a%2Fb-draft"),
        ("/files/{v}:v", {}, "/files/a%2Fb:v"),
        ("/files/{v}:copy", {}, "/files/a%2Fb:copy"),
        ("{v}/leaves", {}, "/a/b/leaves"),
        ("/{v}", {"schema": {"pattern": "^a/[^/]+$"}}, "/a/b"),
        ("/{v}", {"schema": {"pattern": "^[a-z/]+$"}}, "/a%2Fb"),
        ("/{v}", {"schema": {"pattern": "^\\w+(/\\w+)?$"}}, "/a%2Fb"),
        ("/{v}", {"schema": {"pattern": "^\\d+|\\w+/\\w+$"}}, "/a%2Fb"),
        ("/{v}", {"schema": {"pattern": "^arn:aws:iam::role/.+"}}, "/a%2Fb"),
    ],
)
def test_which_values_keep_their_slashes(path, declared, wanted):
    assert filled(path, {"v": "a/b"}, **declared) == wanted


def test_a_routers_placeholder_needs_no_declaration():
    assert target(build({}, {"id": "7"}, path="/trees/:id")) == "/trees/7"


@examples(200)
@given(st.lists(st.tuples(st.sampled_from(["", "/v1", "/a.b"]), st.sampled_from(SPELLINGS), VALUES), max_size=4))
def test_each_value_fills_one_segment_whatever_the_spelling(segments):
    path = "/t" + "".join(f"{before}/{spelling % f'p{n}'}" for n, (before, spelling, _) in enumerate(segments))
    wanted = "/t" + "".join(f"{before}/{quote(value, safe='')}" for before, _, value in segments)
    assert filled(path, {f"p{n}": value for n, (_, _, value) in enumerate(segments)}) == wanted


@examples(200)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), st.booleans())
def test_any_key_gives_arguments_that_fill_it(key, is_declared):
    operation = only(taking(*[parameter("a", "path")] * is_declared, path=key))
    url = build_request(operation, {}, BASE, {each.argument: "x" for each in operation.parameters}).url
    assert url.removeprefix(BASE)[:1] in ("", "/", "?")
    assert url.isascii() and not set(url) & set("{}# ")
