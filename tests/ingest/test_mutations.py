"""Whatever is wrong with one part of a document, the rest loads."""

import copy
import random

import msgspec
import pytest

from ingest.export import resolved
from ingest.model import Operation
from ingest.pipeline import compare
from ingest.rows import IngestError, Limits
from tests.ingest.builders import (
    openapi,
    operation,
    parameter,
    postman,
    read,
    ref,
    rows,
    source,
    swagger,
    validator,
    zipped,
)

ROUNDS = 300

ODD = [
    *(None, True, False, 0, -1, 2.5, 10**30, "", "x", "(", "{", "#", "null", "file", "array", "http://[", "\x00\ud800"),
    *([], [None], [[]], ["a", 1], [{}], {}, {"a": None}, {"": {}}, {"type": []}, {"enum": [{}]}),
    *({"$ref": target} for target in ("#", "#/paths", "#/info/title", "#/gone", "other.json", "http://[", 5, {})),
    ref("Tree"),
    ref("Oak"),
]
TREE = {
    "type": "object",
    "required": ["kind"],
    "properties": {
        "kind": {"type": "string", "enum": ["oak"], "pattern": "^o", "nullable": True, "xml": {"attribute": True}},
        "height": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "multipleOf": 2, "example": 2},
        "photo": {"type": "string", "contentMediaType": "image/png", "maxLength": 9, "readOnly": True},
        "rings": {"type": "array", "items": [ref("Tree"), {"format": "binary"}], "additionalItems": False},
    },
    "patternProperties": {"^x": {"not": {"const": 1}}},
    "dependentRequired": {"kind": ["height"]},
    "additionalProperties": {"$id": "urn:tree", "$anchor": "a", "anyOf": [{"$ref": "#a"}, {"type": "null"}]},
    "oneOf": [ref("Oak")],
    "discriminator": {"propertyName": "kind", "mapping": {"oak": "Oak"}},
}
SCHEMAS = {"Tree": TREE, "Oak": {"allOf": [ref("Tree")]}}
CONTENT = {"schema": ref("Tree"), "examples": {"a": {"value": {}}}, "encoding": {"photo": {"contentType": "image/png"}}}
REPLY = {
    "description": "ok",
    "content": {"*/*": CONTENT},
    "links": {"a": {"operationId": "a", "parameters": {"id": "1"}}},
}
OPENAPI = openapi(
    {
        "/trees/{id}": {
            "parameters": [parameter("id", "path", style="label"), parameter("X-A", "header", explode=True)],
            "servers": [{"url": "https://{a}.example", "variables": {"a": {"default": "b", "enum": ["b"]}}}],
            "put": operation(
                operationId="a",
                tags=["t"],
                parameters=[{"name": "q", "in": "query", "content": {"application/json": CONTENT}}],
                requestBody={"required": True, "content": {"multipart/form-data": CONTENT}},
                responses={"200": {"$ref": "#/components/responses/Tree"}},
                security=[{"o": ["read"]}],
            ),
            "get": operation(requestBody={"content": {"text/plain": {"schema": {"$ref": "other.json#/Leaf"}}}}),
        }
    },
    "3.1.0",
    SCHEMAS,
    tags=[{"name": "t", "description": "d"}],
    components={
        "responses": {"Tree": REPLY},
        "securitySchemes": {"o": {"type": "oauth2", "flows": {"password": {"tokenUrl": "/t"}}}},
    },
)
FIELD = {"name": "f", "type": "array", "items": {"type": "string"}, "collectionFormat": "pipes"}
SWAGGER = swagger(
    {
        "/trees": {
            "post": operation(parameters=[FIELD | {"in": "formData"}, FIELD | {"in": "query"}], schemes=["http"]),
            "put": {
                "parameters": [{"name": "b", "in": "body", "schema": ref("Tree")}],
                "responses": {"200": {"description": "", "schema": ref("Oak"), "examples": {"text/xml": "<a/>"}}},
            },
        }
    },
    host="a.example",
    basePath="/v1",
    consumes=["application/json"],
    produces=["text/xml"],
    securityDefinitions={"k": {"type": "apiKey", "in": "query", "name": "k"}},
    components={"schemas": SCHEMAS},
)
PAIRS = [{"key": "a", "value": "{{v}}", "description": {"content": "d"}, "type": "text"}, {"key": "a"}]
URL = {"raw": "{{v}}/:a?a=1", "protocol": "http", "host": ["{{v}}"], "path": [":a"], "query": PAIRS, "variable": PAIRS}
BODIES = [
    {"mode": "raw", "raw": '{"a": [{"b": [1]}, {"b": [null]}]}', "options": {"raw": {"language": "json"}}},
    {"mode": "formdata", "formdata": PAIRS},
    {"mode": "graphql", "graphql": {"query": "{a}", "variables": "{}"}},
]
REQUESTS = [{"name": "R", "request": {"method": "PUT", "url": URL, "header": PAIRS, "body": body}} for body in BODIES]
POSTMAN = postman(
    {"name": "F", "item": REQUESTS, "auth": {"type": "oauth2", "oauth2": [{"key": "scope", "value": "a"}]}},
    {"request": "a.example/b", "response": [{"code": 200, "body": "[1]", "header": PAIRS}]},
    variable=[{"key": "v", "value": "a.example"}],
)


def slots(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from slots(value)


def mutated(document, chance):
    """Up to three values are damaged, but never what says which kind of document it is."""
    document = msgspec.json.decode(msgspec.json.encode(document))
    for _ in range(chance.randint(1, 3)):
        markers = ("openapi", "swagger", "info", "item", "paths")
        parent, key = chance.choice([(p, k) for p, k in slots(document) if p is not document or k not in markers])
        if chance.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(chance.choice(ODD))
    if "item" in document:
        document["item"].append({"request": "a.example/untouched"})
    else:
        document["paths"]["/untouched"] = {"get": operation()}
    return document


def upload(document):
    return zipped({"api.json": document, "other.json": {"Leaf": {"type": "string"}}}, entry="api.json")


@pytest.mark.parametrize("original", [OPENAPI, SWAGGER, POSTMAN], ids=["openapi", "swagger", "postman"])
def test_a_malformed_value_costs_only_its_own_part(original):
    for seed in range(ROUNDS):
        damaged = upload(mutated(original, random.Random(seed)))
        endpoints = rows(damaged, strict=seed % 50 == 0).endpoints
        assert endpoints[-1].path == "/untouched", seed
        document = read(damaged)
        for endpoint in endpoints:
            found = msgspec.json.decode(endpoint.operation, type=Operation)
            for part in filter(None, [*found.parameters, found.body, *found.responses]):
                validator(document, part.schema or {}).is_valid({"kind": "oak", "other": 1})
        if seed % 5 == 0:
            assert resolved(damaged, Limits())
            assert any(name.endswith("/untouched") for name in compare(upload(original), damaged, Limits()).added)


@pytest.mark.parametrize(
    "content", [upload(SWAGGER).content, b"# YAML\n" + msgspec.json.encode(SWAGGER)], ids=["zip", "yaml"]
)
def test_damaged_bytes_load_or_are_refused_with_a_reason(content):
    outcomes = set()
    for seed in range(ROUNDS):
        chance, damaged = random.Random(seed), bytearray(content)
        damaged[chance.randrange(len(damaged))] = chance.choice(b"\x00\x01\xff\t\n &*!|>%:-[{\"'\\a0")
        try:
            rows(source(bytes(damaged)))
            outcomes.add("loaded")
        except IngestError:
            outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}
