import pytest

from tests.ingest.builders import messages, only, openapi, operation, posting, read, ref, zipped

YAML = "openapi: 3.1.0\ninfo: {title: a, version: '1'}\npaths: "
JSON = '{"openapi": "3.1.0", "info": {"title": "a", "version": "1"}, "paths": '


@pytest.mark.parametrize(("start", "end"), [(YAML, ""), (JSON, "}")], ids=["yaml", "json"])
def test_a_repeated_path_keeps_the_operations_of_both_with_their_own_parameters(start, end):
    first = '{"parameters": [{"name": "q", "in": "query", "schema": {}}], "get": {}, "put": {"summary": "old"}}'
    document = read(f'{start}{{"/a": {first}, "/a": {{"put": {{"summary": "new"}}, "post": {{}}}}}}{end}')
    found = [(each.method, each.summary, len(each.parameters)) for each in document.operations]
    assert found == [("GET", "", 1), ("PUT", "new", 0), ("POST", "", 0)]
    said = "#/paths/~1a: The key '/a' is repeated. Their operations are merged, with only the last `put`."
    assert messages(document) == said


def test_a_repeated_key_is_reported_in_the_file_that_has_it():
    document = read(zipped({"api.yaml": YAML + "{/a: {$ref: a.json}}", "a.json": '{"get": {}, "get": {}}'}))
    assert messages(document) == "a.json#/get: The key 'get' is repeated. Only its last value is used."


def test_overriding_a_merged_key_is_no_repeat():
    document = read(YAML + "{/a: {get: &a {summary: a, tags: [t]}, put: {<<: *a, summary: b}}}")
    assert [(each.summary, each.tags) for each in document.operations] == [("a", ["t"]), ("b", ["t"])]
    assert messages(document) == ""


@pytest.mark.parametrize(("files", "examples"), [({"tree.xml": "<tree/>"}, ["<tree/>"]), ({}, [])])
def test_an_example_in_an_xml_file_is_included_or_left_out(files, examples):
    content = {"application/xml": {"examples": {"oak": {"value": {"$ref": "tree.xml"}}}}}
    root = openapi({"/a": {"get": {"responses": {"200": {"description": "ok", "content": content}}}}})
    document = read(zipped({"api.json": root} | files))
    assert document.operations[0].responses[0].examples == examples
    assert ("leads nowhere" in messages(document)) == (not files)


def test_a_schema_too_costly_to_validate_with_is_reported():
    schemas = {f"S{n}": {"anyOf": [ref(f"S{n + 1}")] * 2} for n in range(20)} | {"S20": {"type": "string"}}
    assert "values are not checked against it" in messages(read(openapi(posting(ref("S0")), schemas=schemas)))


def test_an_operations_relative_server_lies_on_the_documents_server():
    paths = {"/a": {"get": operation(servers=[{"url": "/v2"}])}}
    assert only(openapi(paths, servers=[{"url": "https://api.test/v1"}])).servers == ["https://api.test/v2"]
