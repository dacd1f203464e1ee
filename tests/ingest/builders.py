"""Small documents and uploads for the ingest tests."""

import io
import json
import zipfile

import jsonschema_rs

from ingest.pipeline import ingest, read_document
from ingest.rows import Source

OK = {"200": {"description": "ok"}}


def openapi(paths=None, version="3.0.3", schemas=None, **top):
    document = {"openapi": version, "info": {"title": "Trees", "version": "1"}, "paths": paths or {}} | top
    if schemas:
        document["components"] = document.get("components", {}) | {"schemas": schemas}
    return document


def swagger(paths=None, **top):
    return {"swagger": "2.0", "info": {"title": "Trees", "version": "1"}, "paths": paths or {}} | top


def postman(*items, **top):
    return {"info": {"name": "Trees"}, "item": list(items)} | top


def operation(**fields):
    return {"responses": OK} | fields


def parameter(name, location="query", **fields):
    return {"name": name, "in": location, "schema": {"type": "string"}} | fields


def taking(*parameters, path="/a", build=openapi, **top):
    return build({path: {"get": operation(parameters=list(parameters))}}, **top)


def posting(schema, media_type="application/json"):
    """Paths with one operation, whose body has this schema."""
    return {"/trees": {"post": operation(requestBody={"content": {media_type: {"schema": schema}}})}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def encoded(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def source(content, **fields):
    return content if isinstance(content, Source) else Source(encoded(content), **fields)


def zipped(files, method=zipfile.ZIP_DEFLATED, **fields):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, encoded(content))
    return Source(buffer.getvalue(), **fields)


def read(content, **fields):
    return read_document(source(content, **fields))


def rows(content, **options):
    return ingest(source(content), "trees", "trees.json", **options)


def only(content):
    (found,) = read(content).operations
    return found


def messages(result):
    return "\n".join(f"{problem.pointer}: {problem.message}" for problem in result.problems)


def validator(document, schema):
    return jsonschema_rs.Draft202012Validator(schema | {"$defs": document.schemas}, offline=True)


def accepts(document, value):
    """Whether the first operation takes this body."""
    return validator(document, document.operations[0].body.schema).is_valid(value)
