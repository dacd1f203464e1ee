import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from ingest.rows import Limits
from ingest.validate import validate
from tests.ingest.builders import messages, openapi, posting, ref, rows, source, zipped

ROOT = """\
openapi: 3.0.3
info:
  title: Trees
paths:
  /trees:
    $ref: paths/trees.yaml
components:
  schemas:
    Unused:
      items:
        $ref: '#/components/schemas/Gone'
"""
PATH_ITEM = """\
get:
  parameters:
    - {name: a, in: query, schema: {type: string}}
    - name: limit
      in: query
      schema:
        type: integer
        default: many
  responses:
    200:
      description: null
"""


def test_each_problem_has_its_file_and_line():
    problems = validate(zipped({"api.yaml": ROOT, "paths/trees.yaml": PATH_ITEM}), Limits())
    assert [(each.file, each.line, each.pointer) for each in problems] == [
        ("api.yaml", 2, "#/info"),
        ("api.yaml", 10, "#/components/schemas/Unused/items"),
        ("paths/trees.yaml", 6, "#/get/parameters/1/schema"),
        ("paths/trees.yaml", 11, "#/get/responses/200/description"),
    ]


def test_json_has_lines_too():
    text = json.dumps(openapi(posting({"title": "🌳", "items": ref("Gone")})), indent="\t")
    (problem,) = validate(source(text), Limits())
    assert '"items"' in text.splitlines()[problem.line - 1]


def test_a_repeated_key_is_reported_once():
    text = "openapi: 3.1.0\ninfo: {title: a, version: '1'}\npaths:\n  /a: {get: {}}\n  /a: {get: {}}\n"
    assert [(each.line, each.pointer) for each in validate(source(text), Limits())] == [(5, "#/paths/~1a")]


def test_an_unreadable_file_is_one_problem():
    (problem,) = validate(source("openapi: 3.0.0\ninfo: [\npaths: }"), Limits())
    assert (problem.severity, problem.line) == ("error", 3)


def test_only_a_strict_ingest_runs_the_full_check():
    document = openapi(schemas={"Height": {"type": "integer", "default": "many"}})
    assert messages(rows(document)) == ""
    assert "'many' is not of type 'integer'" in messages(rows(document, strict=True))


def test_the_full_check_downloads_nothing():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        remote = {"$ref": f"http://127.0.0.1:{server.server_port}/tree.json"}
        schemas = {
            "A": remote,
            "B": {"properties": {"a": remote}, "default": {"a": 1}},
            "C": {"$schema": remote["$ref"]},
        }
        for version in ("3.0.3", "3.1.0"):
            assert validate(source(openapi(posting(remote), version, schemas)), Limits())
        server.shutdown()
    assert asked == []
