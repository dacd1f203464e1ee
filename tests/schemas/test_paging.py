import msgspec
import pytest

from app.schemas.paging import infer_pagination
from benchmarks.harness.samples import document
from ingest.model import Operation
from ingest.pipeline import ingest
from ingest.rows import Source
from tests.support.api import json_content

TEXT, NUMBER, LIST = {"type": "string"}, {"type": "integer"}, {"type": "array", "items": {"type": "object"}}


def holding(**properties):
    return {"type": "object", "properties": properties}


def inferred(query, reply):
    parameters = [
        {"name": name, "in": "query", "schema": schema, "description": schema.get("description", "")}
        for name, schema in query.items()
    ]
    operation = {"parameters": parameters, "responses": {"200": {"description": "ok", **json_content(reply)}}}
    rows = ingest(Source(content=msgspec.json.encode(document({"GET /things": operation}))), "api", "api")
    stored = msgspec.json.decode(rows.endpoints[0].operation, type=Operation)
    return msgspec.to_builtins(infer_pagination(stored, msgspec.json.decode(rows.schemas)))


@pytest.mark.parametrize(
    ("query", "reply", "expected"),
    [
        ({"page": NUMBER}, holding(next=TEXT, results=LIST), {"type": "url", "next": "next", "items": "results"}),
        (
            {"pageToken": TEXT},
            holding(nextPageToken=TEXT, files=LIST),
            {"type": "cursor", "parameter": "pageToken", "next": "nextPageToken", "items": "files"},
        ),
        (
            {"continue": TEXT},
            holding(metadata=holding(**{"continue": TEXT}), items=LIST),
            {"type": "cursor", "parameter": "continue", "next": "metadata.continue", "items": "items"},
        ),
        (
            {"starting_after": TEXT},
            holding(data=LIST),
            {"type": "lastId", "parameter": "starting_after", "items": "data"},
        ),
        ({"page": NUMBER | {"default": 0}}, LIST, {"type": "page", "parameter": "page", "first": 0}),
        ({"start": NUMBER, "limit": NUMBER}, LIST, {"type": "offset", "parameter": "start"}),
        (
            {"before": TEXT, "after": TEXT | {"description": "As given in the [Link header](x)."}},
            LIST,
            {"type": "link"},
        ),
        ({"limit": NUMBER}, LIST, None),
        ({"after": TEXT | {"format": "date-time"}, "limit": NUMBER}, LIST, None),
        ({"page": NUMBER}, holding(text=TEXT), None),
    ],
    ids=["url", "token", "nested", "last id", "page", "offset", "link", "only a size", "a time", "no list"],
)
def test_paging_is_inferred_from_parameters_and_the_reply(query, reply, expected):
    assert inferred(query, reply) == expected
