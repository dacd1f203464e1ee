"""Requests built from one operation, written as a document would write it."""

import json

import pytest

from app.core.errors import BridgeError
from app.upstream.request import build_request
from ingest.pipeline import read_document
from ingest.rows import Source

BASE = "http://api.test"


def build(operation, arguments, *, path="/t", method="post", schemas=None, base=BASE, version="3.2.0"):
    root = {"swagger" if version == "2.0" else "openapi": version, "info": {"title": "Case", "version": "1"}}
    root |= {"paths": {path: {method: operation}}, "components": {"schemas": schemas or {}}}
    document = read_document(Source(json.dumps(root).encode()))
    return build_request(document.operations[0], document.schemas, base, arguments)


def with_parameter(location, value, *, name="v", path=None, **declared):
    parameter = {"name": name, "in": location, **declared}
    return build({"parameters": [parameter]}, {name: value}, path=path or ("/t/{v}" if location == "path" else "/t"))


def with_body(media_type, schema, value, *, encoding=None, **options):
    content = {media_type: {"schema": schema, "encoding": encoding or {}}}
    return build({"requestBody": {"content": content}}, {"body": value}, **options)


def target(request):
    return request.url.removeprefix(BASE)


def refusal(function, *args, **kwargs):
    with pytest.raises(BridgeError) as caught:
        function(*args, **kwargs)
    assert caught.value.body.code == "invalid_argument"
    return caught.value.body.message
