"""What gateways and generators write beyond the specification."""

import pytest

from tests.ingest.builders import openapi, operation, parameter, read, swagger, taking


def reasons(document):
    return [problem.reason for problem in document.problems]


@pytest.mark.parametrize(
    ("url", "value", "wanted"),
    [
        ("https://a.example/{v}", "/dev", "https://a.example/dev"),
        ("/{v}", "/dev", "/dev"),
        ("{v}/api", "https://a.example/", "https://a.example/api"),
        ("https://a.example/{v}/api", "", "https://a.example/api"),
        ("https://{v}/api", "http://a.example", "http://a.example/api"),
    ],
)
def test_a_server_variable_repeats_nothing_beside_it(url, value, wanted):
    assert read(openapi(servers=[{"url": url, "variables": {"v": {"default": value}}}])).outline.servers == [wanted]


def test_azures_host_template_is_used_or_reported():
    def hosted(**variable):
        host = {"hostTemplate": "{name}.a.example/trees", "parameters": [{"$ref": "#/parameters/Name"}]}
        declared = {"Name": {"name": "name", "in": "path", "required": True, "type": "string"} | variable}
        return read(swagger(basePath="/v1", parameters=declared, **{"x-ms-parameterized-host": host}))

    assert hosted(default="oak").outline.servers == ["https://oak.a.example/trees/v1"]
    assert [(problem.reason, problem.details) for problem in hosted().problems] == [
        ("server_variable", {"template": "{name}.a.example/trees/v1"})
    ]


def test_an_any_route_gives_the_usual_methods():
    item = {"get": operation(operationId="see"), "x-amazon-apigateway-any-method": operation(operationId="any")}
    document = read(openapi({"/a": item}))
    assert [(each.operation_id, bool(each.body)) for each in document.operations] == [
        ("see", False),
        ("any_post", True),
        ("any_put", True),
        ("any_patch", True),
        ("any_delete", False),
    ]
    assert reasons(document) == ["any_method"]


def test_an_authorization_parameter_is_reported_unless_a_scheme_sends_it():
    header = parameter("authorization", "header")
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    assert reasons(read(taking(header))) == ["authorization_parameter"]
    assert reasons(read(taking(header, components=schemes, security=[{"token": []}]))) == []


def test_problems_that_are_cut_short_are_still_counted():
    paths = {f"/{n}/{{id}}": {"get": operation(parameters=[{"in": "query"}] * (n < 50))} for n in range(250)}
    note = read(openapi(paths)).problems[-1]
    assert (note.reason, note.details) == (
        "problems_omitted",
        {"omitted": 100, "counts": {"error": 50, "warning": 250, "info": 0}},
    )
