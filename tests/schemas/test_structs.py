from typing import Annotated, Any, Literal

from jsonschema_rs import Draft202012Validator
from msgspec import UNSET, Meta, Struct, UnsetType

from app.schemas.structs import struct_schema


class Page(Struct):
    """For maintainers only."""

    limit: Annotated[int, Meta(ge=1)] = 10


class Search(Struct, rename="camel"):
    """For maintainers only."""

    title: str
    spec_id: Annotated[str | None, Meta(description="Which spec")] = None
    effect: Literal["read", "write"] | None = None
    page: Page | None = None
    offset: int | UnsetType = 0
    body: Annotated[Any, Meta(description="Anything")] = UNSET
    values: dict[str, Any] = {}


class Tree(Struct):
    children: "list[Tree]"


def test_a_struct_becomes_a_compact_schema():
    assert struct_schema(Search) == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "specId": {"type": "string", "description": "Which spec"},
            "effect": {"type": "string", "enum": ["read", "write"]},
            "page": {"type": "object", "properties": {"limit": {"type": "integer", "minimum": 1, "default": 10}}},
            "offset": {"type": "integer", "default": 0},
            "body": {"description": "Anything"},
            "values": {"type": "object", "properties": {}},
        },
        "required": ["title"],
    }


def test_a_recursive_struct_keeps_a_reference_under_an_object_root():
    schema = struct_schema(Tree)
    validator = Draft202012Validator(schema, offline=True)
    assert schema["type"] == "object"
    assert validator.is_valid({"children": [{"children": []}]})
    assert not validator.is_valid({"children": [{"children": [1]}]})
