import pytest

from tests.upstream.request.calls import build, refusal, target, with_parameter


@pytest.mark.parametrize(
    ("base", "path", "url"),
    [
        ("http://api.test/", "/pets", "http://api.test/pets"),
        ("http://api.test:8080/v1/", "/pets/", "http://api.test:8080/v1/pets/"),
        ("http://api.test/v1", "/", "http://api.test/v1/"),
        ("http://api.test/v1?tenant=a%20b#top", "/pets?all", "http://api.test/v1/pets?tenant=a%20b&all"),
        ("http://bücher.test/é", "/書 a%2Fb:list", "http://xn--bcher-kva.test/%C3%A9/%E6%9B%B8%20a%2Fb:list"),
        ("http://[::1]:9", "/#Action=List?x=1", "http://[::1]:9/"),
        ("http://api.test", "/pets{?page,size}", "http://api.test/pets"),
    ],
)
def test_the_base_url_and_the_path_key_are_joined(base, path, url):
    assert build({}, {}, path=path, base=base).url == url


def test_a_path_value_stays_inside_its_segment():
    assert target(with_parameter("path", "../a?b#c {v}%2Fé")) == "/t/..%2Fa%3Fb%23c%20%7Bv%7D%252F%C3%A9"


@pytest.mark.parametrize("name", ["+name", "proxy+", "*rest", "name=shelves/*"])
def test_a_placeholder_that_spans_segments_keeps_slashes(name):
    assert target(build({}, {name: "a/b c?"}, path=f"/t/{{{name}}}")) == "/t/a/b%20c%3F"


def test_azures_unencoded_parameters_keep_slashes():
    assert target(with_parameter("path", "a/b c?", **{"x-ms-skip-url-encoding": True})) == "/t/a/b%20c%3F"


def test_before_3_2_allow_reserved_is_for_the_query_only():
    operation = {"parameters": [{"name": "v", "in": "path", "allowReserved": True}]}
    assert target(build(operation, {"v": "a:b"}, path="/t/{v}", version="3.1.0")) == "/t/a%3Ab"


@pytest.mark.parametrize("style", ["simple", "label", "matrix"])
@pytest.mark.parametrize("value", ["", ".", "..", [], [""], ["."], None])
def test_an_empty_or_dot_path_value_is_refused(value, style):
    assert "`v` is part of the path" in refusal(with_parameter, "path", value, style=style)


@pytest.mark.parametrize(
    ("value", "declared"),
    [
        (["", ""], {"style": "label", "explode": True}),
        ("%2e%2E", {"allowReserved": True}),
        ("%2e", {"allowReserved": True, "path": "/t/.{v}/x"}),
        ("a/../../admin", {"name": "+v", "path": "/t/{+v}"}),
    ],
)
def test_a_segment_that_becomes_dots_is_refused(value, declared):
    assert "another endpoint" in refusal(with_parameter, "path", value, **declared)


def test_a_query_in_the_path_key_is_sent_with_the_parameters():
    assert target(with_parameter("query", 1, path="/t?acl&kind=é#part")) == "/t?acl&kind=%C3%A9&v=1"


def test_a_declared_parameter_replaces_the_same_field_of_the_path_key():
    assert target(with_parameter("query", 2, path="/t?v=1&a=b")) == "/t?a=b&v=2"
    assert target(with_parameter("query", None, path="/t?v=1&a=b")) == "/t?v=1&a=b"


@pytest.mark.parametrize("location", ["path", "query"])
def test_a_placeholder_in_the_path_keys_query_is_filled_once(location):
    assert target(with_parameter(location, "a&b", path="/t?q={v}")) == "/t?q=a%26b"
    assert target(with_parameter(location, "", path="/t?v={v}")) == "/t?v="


def test_an_object_cannot_override_a_field_of_the_path_key():
    assert "already sets `action`" in refusal(with_parameter, "query", {"action": "delete"}, path="/t?action=list")


@pytest.mark.parametrize(
    ("path", "value", "sent"),
    [
        ("/t?v={v}&a=b", None, "/t?a=b"),
        ("/t?q={v}", None, "/t"),
        ("/t?v={v}", ["x", "y"], "/t?v=x&v=y"),
        ("/t?q=name:{v}", "x", "/t?q=name:x"),
    ],
)
def test_a_query_parameter_in_the_path_key_stays_optional_and_keeps_its_style(path, value, sent):
    assert target(with_parameter("query", value, path=path)) == sent
