"""openapi-core decodes requests built from generated arguments, for every style and body type."""

import json

import pytest

from benchmarks.decoding import limits
from benchmarks.decoding.roundtrip import UNEXPLAINED, round_trips
from ingest.rows import Source

STRING, INTEGER, NUMBER, BOOLEAN = ({"type": name} for name in ("string", "integer", "number", "boolean"))
FILE = {"type": "string", "format": "binary"}
STRINGS = {"type": "array", "items": STRING}
TREE = {"$ref": "#/components/schemas/Tree"}


def record(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


SIZE = record(h=INTEGER, unit=STRING)
SCALARS = {"string": STRING, "integer": INTEGER, "number": NUMBER, "boolean": BOOLEAN}
VALUES = SCALARS | {"array": STRINGS, "object": SIZE}
TABLE = [
    *(("path", style, VALUES) for style in ("simple", "label", "matrix")),
    *(("query", style, {"array": STRINGS, "object": SIZE}) for style in ("spaceDelimited", "pipeDelimited")),
    ("query", "deepObject", {"object": SIZE, "nested": TREE}),
    ("query", "form", VALUES),
    ("header", "simple", VALUES),
    ("cookie", "form", VALUES),
]
BODIES = {
    "application/json": {"schema": TREE},
    "application/merge-patch+json": {"schema": {"oneOf": [STRING, NUMBER, BOOLEAN, STRINGS, TREE]}},
    "application/x-www-form-urlencoded": {
        "schema": {"allOf": [{"type": "object", "properties": VALUES | {"csv": STRINGS, "json": TREE, "tree": TREE}}]},
        "encoding": {
            "object": {"style": "deepObject", "explode": True},
            "csv": {"style": "form", "explode": False},
            "json": {"contentType": "application/json"},
        },
    },
    "multipart/form-data": {
        "schema": record(note=STRING, tags=STRINGS, tree=TREE, file=FILE, files={"type": "array", "items": FILE})
    },
    "text/plain": {"schema": STRING},
    "application/octet-stream": {"schema": FILE},
}


def taking(location, **declaration):
    parameter = {"name": "value", "in": location, "required": True, **declaration}
    return "/{value}" if location == "path" else "", {"parameters": [parameter]}


OPERATIONS = {
    **{
        f"{location}-{style}-{'exploded' if explode else 'joined'}-{shape}": taking(
            location, style=style, explode=explode, schema=schema
        )
        for location, style, schemas in TABLE
        for explode in (False, True)
        for shape, schema in schemas.items()
    },
    **{
        f"{location}-content": taking(location, content={"application/json": {"schema": TREE}})
        for location in ("path", "query", "header", "cookie")
    },
    "query-reserved": taking("query", allowReserved=True, schema=STRING),
    **{name: ("", {"requestBody": {"required": True, "content": {name: body}}}) for name, body in BODIES.items()},
}


def outcomes_of(name, version):
    suffix, operation = OPERATIONS[name]
    tree = record(name=STRING, height=NUMBER, branches={"type": "array", "items": TREE}) | {"required": ["name"]}
    document = {
        "openapi": version,
        "info": {"title": "Round trip", "version": "1"},
        "paths": {f"/trees{suffix}": {"post": operation}},
        "components": {"schemas": {"Tree": tree}},
    }
    return list(round_trips(Source(json.dumps(document).encode()), calls=20))


def out_of_reach(name):
    """The limit that keeps openapi-core from ever decoding this row. test_styles.py has these rows' exact text."""
    if name.endswith("exploded-object") and name.startswith(("query-form", "cookie")):
        return limits.SPREAD
    if "spaceDelimited-joined" in name:
        return limits.SPACES
    if "Delimited-exploded" in name:
        return limits.SPREAD
    return limits.BRACKETS if "deepObject-joined" in name else None


@pytest.mark.parametrize("version", ["3.0.4", "3.1.1"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_independent_decoder_gets_the_arguments_back(name, version):
    outcomes = outcomes_of(name, version)
    assert len(outcomes) == 20
    assert [outcome.detail for outcome in outcomes if outcome.verdict == UNEXPLAINED] == []
    if limit := out_of_reach(name):
        assert limit in {outcome.verdict for outcome in outcomes}
    else:
        assert any(outcome.same_values for outcome in outcomes)
