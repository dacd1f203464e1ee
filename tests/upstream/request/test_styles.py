import pytest

from tests.upstream.request.calls import build, refusal, target, with_parameter

VALUES = ("oak", ["ash", "elm"], {"h": 3, "w": 4})
JSON = {"application/json": {}}


def written(location, value, **declared):
    request = with_parameter(location, value, **declared)
    if location in ("header", "cookie"):
        return request.headers.get("v" if location == "header" else "Cookie")
    return target(request)[len("/t/") :]


@pytest.mark.parametrize(
    ("location", "style", "explode", "expected"),
    [
        ("path", "simple", False, ["oak", "ash,elm", "h,3,w,4"]),
        ("path", "simple", True, ["oak", "ash,elm", "h=3,w=4"]),
        ("path", "label", False, [".oak", ".ash,elm", ".h,3,w,4"]),
        ("path", "label", True, [".oak", ".ash.elm", ".h=3.w=4"]),
        ("path", "matrix", False, [";v=oak", ";v=ash,elm", ";v=h,3,w,4"]),
        ("path", "matrix", True, [";v=oak", ";v=ash;v=elm", ";h=3;w=4"]),
        ("query", "form", False, ["v=oak", "v=ash,elm", "v=h,3,w,4"]),
        ("query", "form", True, ["v=oak", "v=ash&v=elm", "h=3&w=4"]),
        ("query", "spaceDelimited", False, ["v=oak", "v=ash%20elm", "v=h%203%20w%204"]),
        ("query", "spaceDelimited", True, ["v=oak", "v=ash&v=elm", "h=3&w=4"]),
        ("query", "pipeDelimited", False, ["v=oak", "v=ash%7Celm", "v=h%7C3%7Cw%7C4"]),
        ("query", "pipeDelimited", True, ["v=oak", "v=ash&v=elm", "h=3&w=4"]),
        ("query", "deepObject", False, ["v=oak", "v%5B0%5D=ash&v%5B1%5D=elm", "v%5Bh%5D=3&v%5Bw%5D=4"]),
        ("query", "deepObject", True, ["v=oak", "v%5B0%5D=ash&v%5B1%5D=elm", "v%5Bh%5D=3&v%5Bw%5D=4"]),
        ("header", "simple", False, ["oak", "ash,elm", "h,3,w,4"]),
        ("header", "simple", True, ["oak", "ash,elm", "h=3,w=4"]),
        ("cookie", "form", False, ["v=oak", "v=ash,elm", "v=h,3,w,4"]),
        ("cookie", "form", True, ["v=oak", "v=ash; v=elm", "h=3; w=4"]),
        ("cookie", "cookie", False, ["v=oak", "v=ash,elm", "v=h,3,w,4"]),
        ("cookie", "cookie", True, ["v=oak", "v=ash; v=elm", "h=3; w=4"]),
    ],
)
def test_the_style_table(location, style, explode, expected):
    assert [written(location, value, style=style, explode=explode) for value in VALUES] == expected


@pytest.mark.parametrize(
    ("collection_format", "in_url", "in_header"),
    [("csv", "a,b", "a,b"), ("ssv", "a%20b", "a b"), ("tsv", "a%09b", "a\tb"), ("pipes", "a%7Cb", "a|b")],
)
def test_swagger_collection_formats_apply_in_every_location(collection_format, in_url, in_header):
    parameters = [
        {"name": location, "in": location, "type": "array", "collectionFormat": collection_format}
        for location in ("path", "query", "header")
    ]
    arguments = {parameter["name"]: ["a", "b"] for parameter in parameters}
    request = build({"parameters": parameters}, arguments, path="/{path}", version="2.0")
    assert (target(request), request.headers["header"]) == (f"/{in_url}?query={in_url}", in_header)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        ("", ""),
        (False, "false"),
        (1.0, "1"),
        (-0.0, "0"),
        (100.0, "100"),
        (-2.5, "-2.5"),
        (1e21, "1" + "0" * 21),
        (1e-7, "0.0000001"),
        (2**70, str(2**70)),
        ("a&b=c+d #é%", "a%26b%3Dc%2Bd%20%23%C3%A9%25"),
    ],
)
def test_how_a_scalar_is_spelled(value, text):
    assert written("query", value) == f"v={text}"


@pytest.mark.parametrize("value", [None, [], {}])
def test_a_blank_parameter_is_left_out_unless_it_is_required(value):
    assert [written(location, value) for location in ("query", "header", "cookie")] == ["", None, None]
    assert written("query", value, required=True) == "v="


@pytest.mark.parametrize(
    ("value", "declared", "query"),
    [
        ({"a": {"b": [1, {"c": True}]}, "n": None}, {"style": "deepObject"}, "v[a][b][0]=1&v[a][b][1][c]=true"),
        ([{"price": "p"}, {"price": "q"}], {}, "v[0][price]=p&v[1][price]=q"),
        ({"sort": ["a", "b"], "range": {"gt": 1}, "n": None}, {}, "sort=a&sort=b&range[gt]=1"),
        ([1, 2], {"name": "ids[]"}, "ids[]=1&ids[]=2"),
        ([{"id": 1}], {"name": "rows[]"}, "rows[0][id]=1"),
        ({"a&b=": 1}, {}, "a%26b%3D=1"),
        (1, {"name": "$top"}, "$top=1"),
    ],
)
def test_nested_values_and_awkward_names_in_a_query(value, declared, query):
    assert written("query", value, **declared) == query.replace("[", "%5B").replace("]", "%5D")


def test_allow_reserved_lets_through_only_what_cannot_end_the_value():
    value = "a/b:c@d%2F,?&#+; 5%"
    assert written("query", value, allowReserved=True) == "v=a/b:c@d%2F,?%26%23%2B;%205%25"
    assert written("path", value, allowReserved=True) == "a%2Fb:c@d%2F,%3F&%23+;%205%25"
    assert written("cookie", value, allowReserved=True) == "v=a/b:c@d%2F%2C?&#+%3B%205%25"


def test_content_parameters_are_written_in_their_media_type():
    assert written("query", {}, content=JSON) == "v=%7B%7D"
    assert written("path", ["é"], content=JSON) == "%5B%22%C3%A9%22%5D"
    assert written("header", {"path": "/é\n"}, content=JSON) == r'{"path":"/\u00e9\n"}'
    assert written("query", "a b", content={"text/plain": {}}) == "v=a%20b"


def test_a_querystring_parameter_is_the_whole_query():
    form = {"application/x-www-form-urlencoded": {}}
    assert written("querystring", {"a": "x+y", "b": [1, 2]}, content=form) == "a=x%2By&b=1&b=2"
    assert written("querystring", "a=1&b=é#", content=form) == "a=1&b=%C3%A9%23"
    assert written("querystring", {"a": 1}, content=JSON) == "%7B%22a%22%3A1%7D"


def test_headers_and_the_cookie_style_are_not_percent_encoded():
    assert written("header", 'W/"é 5%"') == 'W/"é 5%"'
    assert written("cookie", "YQ==/%", style="cookie") == "v=YQ==/%"
    assert written("cookie", "é; admin=1") == "v=%C3%A9%3B%20admin%3D1"
    assert written("cookie", {"a=1; b": 2}) == "a%3D1%3B%20b=2"
    assert "cannot hold `;`" in refusal(written, "cookie", "x; admin=1", style="cookie")


@pytest.mark.parametrize("location", ["header", "cookie"])
@pytest.mark.parametrize("value", ["a\r\nb: c", "a\x00", ["ok", "\x7f"], {"key": "\n"}])
def test_control_characters_in_a_header_or_cookie_are_refused(location, value):
    assert f"`v` is sent as a {location}" in refusal(written, location, value)


def test_a_declared_header_and_the_one_we_would_write_go_out_as_one():
    parameters = [{"name": "a", "in": "cookie"}, {"name": "cookie", "in": "header"}]
    assert build({"parameters": parameters}, {"a": 1, "cookie": "b=2"}).headers == {"cookie": "b=2; a=1"}
    operation = {"produces": ["application/json"], "parameters": [{"name": "accept", "in": "header"}]}
    assert build(operation, {"accept": "text/csv"}, version="2.0").headers == {"Accept": "text/csv"}


def test_accept_comes_from_the_responses():
    assert build({"responses": {"200": {"content": {"text/csv": {}}}}}, {}).headers == {"Accept": "text/csv"}


def test_text_that_is_not_unicode_is_refused():
    assert "surrogate" in refusal(written, "query", "\ud800")


def test_each_level_of_a_swagger_array_has_its_own_collection_format():
    inner = {"type": "array", "items": {"type": "integer"}}
    parameter = {"name": "v", "in": "query", "type": "array", "collectionFormat": "pipes", "items": inner}
    assert target(build({"parameters": [parameter]}, {"v": [[1, 2], [3]]}, version="2.0")) == "/t?v=1%2C2%7C3"
