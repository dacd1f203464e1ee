"""What a value in an OpenAPI document is, which decides what a `$ref` in it means."""

from collections.abc import Iterator
from typing import Any, Literal

from ingest.common.values import Path

Role = Literal["object", "objects", "schema", "schemas", "extension", "data"]
"""`objects` and `schemas` hold several, under names that the author chose. In `data`, a `$ref` is just data."""

EXAMPLE_FILES = (".xml", ".csv", ".txt")

_IN_OBJECT: dict[str, Role] = {
    **dict.fromkeys(("schema", "itemSchema", "items"), "schema"),
    **dict.fromkeys(("schemas", "definitions"), "schemas"),
    **dict.fromkeys(("example", "x-example", "value", "dataValue", "default", "enum"), "data"),
    **dict.fromkeys(("paths", "x-ms-paths", "webhooks", "pathItems", "additionalOperations", "callbacks"), "objects"),
    **dict.fromkeys(("parameters", "requestBodies", "responses", "headers", "links", "examples"), "objects"),
    **dict.fromkeys(("content", "mediaTypes", "encoding", "securitySchemes", "securityDefinitions"), "objects"),
}
_IN_SCHEMA: dict[str, Role] = {
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas", "$defs", "definitions"), "schemas"),
    **dict.fromkeys(("example", "examples", "x-example", "default", "enum", "const"), "data"),
    **dict.fromkeys(("description", "discriminator", "xml", "externalDocs", "required"), "object"),
}


def role_of_member(role: Role, key: str, value: Any) -> Role:
    if role == "data" or role == "extension":
        return role
    if role == "schemas":
        return "schema"
    if role == "objects":
        # Swagger keys a response's examples by media type, and they are the data itself.
        is_example = "/" in key and key[0] != "/" and type(value) is dict and _is_bare_example(value)
        return "data" if is_example else "object"
    if key in ("example", "value") and is_example_file(value):
        return "object"
    known = (_IN_SCHEMA if role == "schema" else _IN_OBJECT).get(key)
    return known or ("extension" if key.startswith("x-") else role)


def is_example_file(value: Any) -> bool:
    """`{$ref: order.xml}` is how authors keep an example that is not JSON in a file of its own."""
    return type(value) is dict and value.keys() == {"$ref"} and str(value["$ref"]).endswith(EXAMPLE_FILES)


def role_of_item(role: Role) -> Role:
    return "schema" if role == "schemas" else "object" if role == "objects" else role


def references_in(node: Any, role: Role = "object", at: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each reference object that is part of the description proper."""
    if type(node) is list:
        for index, item in enumerate(node):
            yield from references_in(item, role_of_item(role), (*at, str(index)))
    elif type(node) is dict and role not in ("data", "extension"):
        if type(node.get("$ref")) is str:
            yield at, node
        for key, item in node.items():
            yield from references_in(item, role_of_member(role, key, item), (*at, key))


def _is_bare_example(value: dict[str, Any]) -> bool:
    return value.keys().isdisjoint(("schema", "itemSchema", "examples", "encoding", "$ref"))
