"""Parameter objects of OpenAPI 3 and Swagger 2."""

from typing import Any, cast

from ingest.common import media
from ingest.common.arguments import HEADER_NAME, RESERVED_HEADERS, TRANSPORT_HEADERS, key_of
from ingest.common.values import Path, flag, mapping, sequence, text
from ingest.model import Location, Parameter, Schema, Style
from ingest.openapi.paths import demands_slash
from ingest.openapi.reader import Node, Reader

Declared = dict[tuple[str, str], tuple[Node, Path]]
"""Parameter objects with their places, by name and location."""

STYLES: dict[str, tuple[Style, ...]] = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "querystring": ("form",),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
"""What each location allows, its default first."""

_DELIMITED: dict[str, Style] = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_NOT_SCHEMA_KEYWORDS = ("required", "description", "deprecated", "examples")


def declared_parameters(reader: Reader, owner: Node, at: Path) -> Declared:
    declared: Declared = {}
    for index, item in enumerate(sequence(owner.get("parameters"))):
        written_at = (*at, "parameters", str(index))
        node, place = reader.follow(item, written_at)
        name, location = text(node.get("name")), text(node.get("in"))
        location = "formData" if location.lower() == "formdata" else location.lower()
        if location == "body" or (name and (location in STYLES or location == "formData")):
            if (key := key_of(name, location)) in declared:
                message = f"The parameter {name!r} is repeated. The last one is used."
                reader.findings.add("warning", written_at, message, "repeated_key")
            declared[key] = node, place
        elif node:
            message = "The parameter needs a `name` and a known `in`, so it is dropped."
            reader.findings.add("error", place, message, "invalid_parameter")
    return declared


def read_parameter(reader: Reader, node: Node, location: str, at: Path) -> Parameter | None:
    name = text(node.get("name"))
    if location == "header" and not _is_askable_header(reader, name, at):
        return None
    content = mapping(node.get("content"))
    media_type = media.preferred(content)
    if media_type is None:
        schema = parameter_schema(reader, node, at)
    else:
        holder, holder_at = reader.follow(content[media_type], (*at, "content", media_type))
        schema = _with_examples(parameter_schema(reader, holder, holder_at), reader.examples(node, at))
        # A range names no way to write the value. springdoc gives ordinary parameters `*/*`.
        media_type = None if media.essence(media_type) == "*/*" and location != "querystring" else media_type
    style, explode = collection_format(node, location) if reader.is_swagger else _style(node, location)
    is_raw = flag(node.get("x-ms-skip-url-encoding"))
    return Parameter(
        name=name,
        location=cast(Location, location),
        argument=name,
        style=style,
        explode=explode,
        schema=schema,
        required=flag(node.get("required")),
        description=text(node.get("description")),
        deprecated=flag(node.get("deprecated")),
        allow_reserved=is_raw or (flag(node.get("allowReserved")) and (location == "query" or reader.release >= "3.2")),
        spans_segments=location == "path" and (is_raw or _spans_segments(node, reader.schemas.target(schema))),
        media_type=None if media_type is None else media.concrete(media_type),
        item_styles=_item_styles(node) if reader.is_swagger else [],
    )


def parameter_schema(reader: Reader, node: Node, at: Path) -> Schema:
    """Swagger writes the schema's keywords on the parameter itself, and so do careless OpenAPI 3 documents."""
    if "schema" in node:
        schema = reader.schemas.convert(node["schema"], (*at, "schema"))
    else:
        schema = reader.schemas.convert({k: v for k, v in node.items() if k not in _NOT_SCHEMA_KEYWORDS}, at)
    return _with_examples(schema, reader.examples(node, at))


def collection_format(node: Node, location: str) -> tuple[Style, bool]:
    written = text(node.get("collectionFormat"))
    if written in _DELIMITED:
        return _DELIMITED[written], False
    if location in ("path", "header"):
        return "simple", False
    return "form", written == "multi" or node.get("type") != "array"


def _spans_segments(node: Node, schema: Schema) -> bool:
    return flag(node.get("x-multi-segment")) or demands_slash(text(schema.get("pattern")))


def _item_styles(node: Node) -> list[Style]:
    items = mapping(node.get("items"))
    return [collection_format(items, "path")[0], *_item_styles(items)] if items.get("type") == "array" else []


def _style(node: Node, location: str) -> tuple[Style, bool]:
    allowed = STYLES[location]
    style = next((style for style in allowed if style == node.get("style")), allowed[0])
    return style, style in ("form", "cookie") if node.get("explode") is None else flag(node["explode"])


def _is_askable_header(reader: Reader, name: str, at: Path) -> bool:
    if not HEADER_NAME.fullmatch(name):
        message = f"{name!r} cannot be the name of a header, so the parameter is dropped."
        reader.findings.add("warning", at, message, "invalid_parameter")
        return False
    ignored = {"content-type"} if reader.is_swagger else RESERVED_HEADERS
    return name.lower() not in ignored and name.lower() not in TRANSPORT_HEADERS


def _with_examples(schema: Schema, examples: list[Any]) -> Schema:
    if not examples:
        return schema
    return schema | {"examples": examples + [item for item in schema.get("examples", ()) if item not in examples]}
